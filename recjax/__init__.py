"""Explainable recommendation from review text, in JAX and Flax."""

import importlib
from typing import Any

__version__ = "0.2.0.dev0"

# Each name is imported on first use, so that `recjax --help` and `recjax inspect` do not wait for JAX.
_PUBLIC = {
    "answers.query": ("Query",),
    "data.reviews": ("Reviews",),
    "data.shop": ("generate_shop",),
    "encoders.pretrained": ("load_pretrained",),
    "encoders.transformer": ("FlaxAlbertModel", "FlaxBertModel", "TransformerConfig"),
    "errors": ("InputError",),
    "evaluation.comparison": ("compare",),
    "evaluation.sheets": ("score_study",),
    "highlights.msp": ("best_window", "window_sums"),
    "io.reader": ("read_reviews",),
    "metrics": ("list_metrics", "mae", "mse", "quadratic_weighted_kappa", "ranking_metrics", "rmse"),
    "pipeline.texts": ("encode", "extract"),
    "ratings.benefict": ("Tower",),
    "ratings.mf": ("FactorScorer",),
    "rationales.factors": ("RationaleScorer",),
    "rationales.model": ("bpr_loss",),
    "recommender": ("Recommender",),
    "report.page": ("write_report",),
    "server.process": ("serve",),
    "report.study": ("write_study",),
}
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'recjax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"recjax.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""From each stored format to the next. The names and constants here are those of the release that wrote it."""

import dataclasses
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recjax.data import events
from recjax.data.items import Items
from recjax.data.mapped import Texts
from recjax.data.scale import RatingScale, likely_scale
from recjax.io.dates import to_times
from recjax.opinions.aspects import Aspects
from recjax.pipeline import judging, parts
from recjax.pipeline.parts import Stored
from recjax.pipeline.trained import Trained, tally
from recjax.progress import log
from recjax.text.terms import count_words, document_frequencies
from recjax.training.model import Arrays

_CHOSEN_ON_VALIDATION = {
    *("user_shrinkage", "item_shrinkage", "alpha", "popularity"),
    *("user_weight", "user_smoothing", "item_smoothing"),
}


def migrated(stored: Stored) -> Stored:
    for migration in _MIGRATIONS[stored.manifest["format"] - 1 :]:
        stored = migration(stored)
    return stored


def _from_1_to_2(stored: Stored) -> Stored:
    old, tables = stored.manifest, dict(stored.tables)
    reviews, names = tables.pop("reviews"), old["summary"]["models"]
    columns, order = dict(zip(reviews.column_names, reviews.columns, strict=True)), None
    if "time" in columns:  # Times were kept as they were written.
        times, unread, order, _ = to_times(columns.pop("time"))
        columns |= {"time": times} if times.null_count < len(times) else {}
        columns |= {} if unread is None else {events.UNREAD_TIME: unread}
    tables["events"] = pa.table({role: columns[role] for role in events.ROLES if role in columns})
    tables["items"] = Items.of(reviews.select(["item", "title"] if "title" in columns else ["item"])).table
    # Indices followed the order of first appearance.
    tables |= {f"{side}_ids": pa.table({"id": pc.unique(reviews[side])}) for side in ("user", "item")}
    if "phrases" in tables:
        given = tables["mentions"]["rationale"] if "mentions" in tables else pc.list_flatten(reviews["rationales"])
        tables["phrases"] = tables["phrases"].append_column("phrase", pc.unique(given))

    models = {task: {"name": names[task]} | model for task, model in old["models"].items()}
    arrays = {task: dict(stored.arrays.get(task, {})) for task in models}
    for task, own in arrays.items():
        if task == "ratings":
            own["units"] = dict(zip(("low", "high", "mean", "std"), own.pop("scale").tolist(), strict=True))
        if names[task] in _ARRAYS_OF_FORMAT_1:
            _ARRAYS_OF_FORMAT_1[names[task]](own, tables, models[task]["settings"])

    defaults = {"ratings": "stacked", "top_n": "blend", "rationales": "gated", "highlights": "verdict"}
    defaults["opinions"] = "aspects"
    optional = len(names) > 1 and names.items() <= defaults.items()
    asked = {task: {"name": name, "settings": {}} for task, name in defaults.items() if optional}
    asked |= {task: {"name": model["name"], "settings": _as_asked(model)} for task, model in models.items()}
    # Updates were not counted, and `stacked` did not know where its networks fail. The next update mends both.
    fresh = old["summary"]["validation"] and names.get("ratings") != "stacked"
    manifest = {
        "summary": old["summary"],
        "columns": old["columns"],
        "rating_scale": vars(_scale(np.asarray(reviews["rating"]))) if "rating" in columns else None,
        "date_order": order,
        "recipe": {
            "models": asked,
            "extractor": old["extractor"],
            "seed": old["seed"],
            "optional": list(defaults) * optional,
        },
        "models": models,
        "learned_from": tally(tables["events"]) if fresh else {},
        "changed": {},
        "blocked": [],
    }
    return parts.of_model(_with_aspects(parts.as_model(Stored(manifest, tables, arrays))))


def _with_aspects(trained: Trained) -> Trained:
    """A model that makes cards gains the aspects of its stored reviews."""
    fits, recipe = dict(trained.fits), trained.recipe
    if "text" in trained.reviews and set(fits) != {"ratings"}:
        log.info("Finding the aspects of this older model's reviews. To do that only once, save or update the model.")
        models = recipe.models | {"opinions": Aspects()}
        recipe = dataclasses.replace(recipe, models=models, optional=recipe.optional | {"opinions"})
        fits["opinions"] = models["opinions"].fit(trained.rows, None, recipe.seed)
    phrases, opinions = judging.judged(trained.rows, trained.reviews.texts("summary"), fits, trained.mentions)
    names = trained.summary.models | ({"opinions": "aspects"} if "opinions" in fits else {})
    summary = dataclasses.replace(trained.summary, models=names)
    return dataclasses.replace(trained, recipe=recipe, fits=fits, phrases=phrases, opinions=opinions, summary=summary)


def _scale(ratings: np.ndarray) -> RatingScale:
    scale = likely_scale(ratings)
    return RatingScale(float(ratings.min()), float(ratings.max())) if scale.excludes(ratings).any() else scale


def _as_asked(model: dict[str, Any]) -> dict[str, Any]:
    """The settings without what validation chose, as far as the stored ones tell."""
    settings = {name: value for name, value in model["settings"].items() if name not in _CHOSEN_ON_VALIDATION}
    if model["name"] == "ease":
        del settings["l2"]
        settings["rank"] = None if settings["rank"] == 256 else settings["rank"]
    if run := len(model["curve"]):
        stopped_early = run - settings.pop("epochs") >= settings["patience"]
        settings |= {} if stopped_early else {"epochs": run}
    return settings


def _stacked(arrays: Arrays, _: dict[str, pa.Table], settings: dict[str, Any]) -> None:
    groups = {
        "biases": ["bias", "log_count", "inverse_count"],
        "stars": [*(f"share_{level}" for level in range(5)), "deviation"],
        "company": ["bias", "log_count"],
        "text": ["rating", "bias", "log_length"],
    }
    evidence = arrays["evidence"]
    for side in ("user", "item"):
        facts = evidence[side].pop("facts")
        evidence[side]["names"] = [f"{group}.{name}" for group, names in groups.items() for name in names]
        evidence[side]["statistics"] = np.hstack([facts[group] for group in groups])
    evidence["constants"] = {"bins": 5, "prior_rows": 3, "most_neighbours": 200, "text_l2": 3.0}
    evidence["constants"] |= {"similarity_prior": 0.1, "squared_similarity_prior": 0.003, "similarity_scale": 30}
    groups["neighbours"] = ["residual", "close_residual", "agreeing_residual", "similarity", "mean_similarity", "bias"]
    used = [group for group in groups if group not in settings["without"].split("+")]
    inputs = [f"{group}.{name}.{side}" for group in used for side in ("user", "item") for name in groups[group]]
    shares = np.full(len(arrays["levels"]), 1 / len(arrays["levels"]))
    arrays |= {"inputs": ["biases.sum", *inputs], "lowest_inputs": {}, "level_shares": shares, "trust": 1.0}


def _blend(arrays: Arrays, tables: dict[str, pa.Table], _: dict[str, Any]) -> None:
    signals = "popularity liked_share neighbours coarse_embeddings fine_embeddings history_topics user_topics".split()
    arrays["weights"] = dict(zip(signals, arrays["weights"].tolist(), strict=True))
    arrays["liked_share"], arrays["eigenvectors"] = arrays.pop("liking"), arrays.pop("vectors")
    arrays["liked_from"] = np.where(np.isnan(arrays["liked_from"]), -np.inf, arrays["liked_from"])
    arrays["constants"] = {"ranks": {"coarse_embeddings": 16, "fine_embeddings": 64}, "prior_reviews": 5}
    arrays["constants"] |= {"disliked_weight": 0.5, "history_scale": 1 / 3, "neighbours_scale": 200, "topics_scale": 10}
    if "profiles" in arrays:
        # A word's column was a hash of it. The stored reviews tell which words those were.
        pattern, idf = r"[\p{L}\p{N}']+", arrays.pop("rarity")
        words = count_words(Texts(tables["events"]["text"]), pattern).words
        arrays["topics"] = {
            "pattern": pattern,
            "words": words,
            "columns": np.array([zlib.crc32(word.encode()) % len(idf) for word in words], np.int32),
            "idf": idf,
            "topic_columns": arrays.pop("words"),
            "loadings": arrays.pop("topics"),
            "items": arrays.pop("profiles"),
        }


def _gated(arrays: Arrays, tables: dict[str, pa.Table], _: dict[str, Any]) -> None:
    del arrays["keys"]
    arrays |= {"phrases": tables["phrases"]["phrase"].to_pylist(), "trust": 1.0}
    arrays["facts"]["embeddings"] = arrays["facts"].pop("meanings")
    for side in ("user", "item"):
        arrays[side]["offsets"] = arrays[side].pop("bounds")
    for name in ("inputs", "outputs"):
        arrays["params"][f"{name}_projection"] = arrays["params"].pop(f"{name}_meaning")


def _verdict(arrays: Arrays, *_: Any) -> None:
    arrays["rows"] = int(arrays.get("rows", 0))
    arrays["english"] = True
    arrays["constants"] = {"pair_buckets": 2**18, "pair_multiplier": 1_000_003, "negation_reach": 4}


def _tfidf(arrays: Arrays, tables: dict[str, pa.Table], _: dict[str, Any]) -> None:
    del arrays["digests"], arrays["counts"]
    counts, words = count_words(Texts(tables["events"]["text"]))
    arrays |= {"documents": int(arrays["documents"]), "words": words, "frequencies": document_frequencies(counts)}


_ARRAYS_OF_FORMAT_1: dict[str, Callable[[Arrays, dict[str, pa.Table], dict[str, Any]], None]] = {
    "stacked": _stacked,
    "blend": _blend,
    "gated": _gated,
    "verdict": _verdict,
    "tfidf": _tfidf,
}
_MIGRATIONS = (_from_1_to_2,)

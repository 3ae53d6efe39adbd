"""From a table to trained models: choose on validation rows, then use all rows."""

import dataclasses
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from recjax import catalog
from recjax.catalog import HIGHLIGHTS, RATIONALES
from recjax.corpus import Corpus
from recjax.data.reviews import Reviews
from recjax.data.rows import Rows
from recjax.data.splits import random_split
from recjax.encoders.encoder import UsesEncoder
from recjax.encoders.legibility import point_out_unreadable
from recjax.highlights.model import LENGTH
from recjax.progress import log
from recjax.rationales.extraction.extractor import Extractor, NoRationalesError
from recjax.rationales.extraction.tone import describe
from recjax.results import Summary
from recjax.training import checkpoints, devices
from recjax.training.model import Fit, Model, mean_quality
from recjax.training.ranking import VALIDATION_LISTS

_SHOWN_METRICS = ("rmse", "mae", "ndcg@10", "recall@10")
_MARKS = pa.struct({"spans": pa.list_(pa.list_(pa.int32())), "tone": pa.string()})


@dataclasses.dataclass(frozen=True, eq=False)
class Trained:
    """All that a saved model holds.

    Attributes:
        fits: The model of each task.
        highlights: Each review's highlight (`spans`, `tone`), where there is a highlighter.
        phrases: Each rationale's `tone` and `topic`, where there is a ranker of them.
    """

    corpus: Corpus
    fits: dict[str, Fit[Any]]
    highlights: pa.Table | None
    phrases: pa.Table | None
    extractor: Extractor
    seed: int
    summary: Summary


@checkpoints.job()
def train(reviews: Reviews, models: Mapping[str, Model], extractor: Extractor, seed: int, optional: bool) -> Trained:
    """Trains `models`. If they are `optional`, those that the table cannot serve are left out."""
    started = time.monotonic()
    devices.keep_compilations()
    corpus, chosen = Corpus(reviews), {}
    for task, model in models.items():
        if not optional or catalog.answerable(reviews, model):
            catalog.require_answerable(reviews, model)
            chosen[task] = model.prepared(corpus.rows)
        else:
            log.info("No model for %s: the table has no %s column.", task, " or ".join(model.needs))
    readers = {model.encoder: model.text_encoder() for model in chosen.values() if isinstance(model, UsesEncoder)}
    for encoder in readers.values():
        point_out_unreadable(encoder, corpus.rows.phrases or corpus.rows.texts)
    split = random_split(corpus.rows, seed, test=0)
    corpus = _with_rationales(corpus, chosen, extractor, split.train, optional)
    known, held_out = corpus.rows.take(split.train), corpus.rows.take(split.validation)

    fits, validation = {}, {}
    for task, model in chosen.items():
        chooses = task in catalog.PREDICTORS and len(held_out) > 0
        fit: Fit[Any] = model.fit(known, held_out, seed) if chooses else model.fit(corpus.rows, None, seed)
        if chooses:
            rivals = {catalog.name_of(model): fit}
            for name in catalog.PREDICTORS[task].BASELINES:
                rivals[name] = rivals.get(name) or catalog.create(task, name, {}).fit(known, held_out, seed)
            cases = {name: f.model.quality(f.arrays, known, held_out, VALIDATION_LISTS) for name, f in rivals.items()}
            if all(cases.values()):
                validation[task] = {name: _shown(mean_quality(each)) for name, each in cases.items()}
        fits[task] = _refit(fit, corpus.rows, seed) if chooses else fit
    return _finish(corpus, fits, extractor, seed, validation, started)


@checkpoints.job()
def retrain(trained: Trained, reviews: Reviews) -> Trained:
    """The same models on another table, with the settings that validation chose before."""
    started = time.monotonic()
    devices.keep_compilations()
    fits = dict(trained.fits)
    corpus = _with_rationales(Corpus(reviews), fits, trained.extractor, None, optional=len(fits) > 1)
    fits = {task: _refit(fit, corpus.rows, trained.seed) for task, fit in fits.items()}
    return _finish(corpus, fits, trained.extractor, trained.seed, {}, started)


def _refit(fit: Fit[Any], rows: Rows, seed: int) -> Fit[Any]:
    """The model on `rows`, with the learning curve by which it was chosen."""
    return dataclasses.replace(fit.model.refit(fit, rows, seed), curve=fit.curve, scratch=None)


def _with_rationales(
    corpus: Corpus, tasks: dict[str, Any], extractor: Extractor, train: np.ndarray | None, optional: bool
) -> Corpus:
    """The corpus with rationales, if `tasks` asks for them. Where there are none, an optional task is dropped."""
    try:
        return corpus.with_rationales(extractor, train) if RATIONALES in tasks else corpus
    except NoRationalesError as error:
        if not optional:
            raise
        log.info("No model for rationales. %s", error)
        del tasks[RATIONALES]
        return corpus


def _shown(metrics: dict[str, float]) -> dict[str, float]:
    return {name: metrics[name] for name in _SHOWN_METRICS if name in metrics}


def _finish(
    corpus: Corpus,
    fits: dict[str, Fit[Any]],
    extractor: Extractor,
    seed: int,
    validation: dict[str, Any],
    started: float,
) -> Trained:
    highlights = None
    if fit := fits.get(HIGHLIGHTS):
        highlights = pa.Table.from_struct_array(pa.array(fit.model.mark(fit.arrays, corpus.rows.texts, LENGTH), _MARKS))
    phrases = describe(corpus.rows) if RATIONALES in fits else None
    names = {task: catalog.name_of(fit.model) for task, fit in fits.items()}
    return Trained(
        corpus, fits, highlights, phrases, extractor, seed, Summary(names, validation, time.monotonic() - started)
    )

"""From a table to trained models: choose on validation rows, then use all rows."""

import dataclasses
import time
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recjax.data.reviews import Reviews
from recjax.data.rows import Rows
from recjax.data.splits import latest_split, random_split
from recjax.data.vocabulary import Vocabulary
from recjax.encoders import pretrained
from recjax.encoders.encoder import UsesEncoder
from recjax.encoders.legibility import is_mostly_english, point_out_unreadable
from recjax.highlights.model import LENGTH
from recjax.pipeline import judging, registry
from recjax.pipeline.recipe import Recipe
from recjax.pipeline.registry import HIGHLIGHTS, OPINIONS, RATIONALES, TOP_N
from recjax.pipeline.settings import configure
from recjax.pipeline.trained import Trained, tally
from recjax.progress import log
from recjax.rationales.extraction.extractor import Extractor, NoRationalesError
from recjax.results import Summary
from recjax.training import checkpoints
from recjax.training.model import Fit, mean_quality
from recjax.training.ranker import VALIDATION_LISTS

_SHOWN_METRICS = ("rmse", "mae", "ndcg@10", "recall@10")
_SCORES_IN_VALIDATION = 10**9  # A baseline scores the whole catalogue for each list.
_MARKS = pa.struct({"spans": pa.list_(pa.list_(pa.int32())), "tone": pa.string()})


@checkpoints.job()
def train(reviews: Reviews, recipe: Recipe) -> Trained:
    started = time.monotonic()
    rows, chosen = _rows_for(reviews, recipe), {}
    recipe = _in_the_tables_language(recipe, rows)
    for task, model in recipe.models.items():
        if task not in recipe.optional or registry.answerable(reviews, model):
            registry.require_answerable(reviews, model)
            chosen[task] = model.prepared(rows)
        else:
            log.info("No model for %s: the table has no column with %s.", task, registry.needs_of(model))
    extracts = RATIONALES in chosen and "rationales" not in reviews
    extractor = recipe.extractor.pinned() if extracts else recipe.extractor
    recipe = dataclasses.replace(recipe, models=recipe.models | chosen, extractor=extractor)
    readers = {model.encoder: model.text_encoder() for model in chosen.values() if isinstance(model, UsesEncoder)}
    for encoder in readers.values():
        point_out_unreadable(encoder, rows.phrases or rows.texts)
    splits = dict.fromkeys(chosen, random_split(rows, recipe.seed, test=0))
    splits[TOP_N] = latest_split(rows) or random_split(rows, recipe.seed, test=0)
    rows, mentions = _with_rationales_if_asked(
        reviews, rows, chosen, recipe, splits.get(RATIONALES, splits[TOP_N]).train
    )

    fits: dict[str, Fit[Any]] = {}
    validation = {}
    for task, model in chosen.items():
        known, held_out, _ = map(rows.take, splits[task])
        if task not in registry.PREDICTORS or not held_out:
            fits[task] = model.fit(rows, None, recipe.seed)
            continue
        fit = model.fit(known, held_out, recipe.seed)
        if scores := _beside_baselines(task, fit, known, held_out, recipe.seed):
            validation[task] = scores
        if model.refits_afresh:
            fit = dataclasses.replace(fit, arrays={})
        fits[task] = _refit(fit, rows, recipe.seed)
    return _finish(reviews, rows, mentions, recipe, fits, validation, started)


@checkpoints.job()
def refit(trained: Trained, reviews: Reviews, fresh: np.ndarray | None = None) -> Trained:
    """The same models on another table, with the settings and the networks that validation chose before.

    Where it is the earlier table with some `fresh` rows added or edited, the others keep all that was read in them.
    """
    started = time.monotonic()
    fits, recipe = dict(trained.fits), trained.recipe
    rows, mentions = _rows_for(reviews, recipe), None
    if fresh is not None and trained.mentions is not None:
        mentions = recipe.extractor.extended(trained.mentions, reviews, fresh)
    if mentions:
        rows = _with_mentions(rows, mentions)
    else:
        rows, mentions = _with_rationales_if_asked(reviews, rows, fits, recipe, None)
    kept = () if fresh is None else (HIGHLIGHTS, OPINIONS)
    fits = {task: fit if task in kept else _refit(fit, rows, recipe.seed) for task, fit in fits.items()}
    return _finish(reviews, rows, mentions, recipe, fits, {}, started, None if fresh is None else (trained, fresh))


def lists_new_items(recipe: Recipe) -> bool:
    return bool(getattr(recipe.models.get(TOP_N), "lists_new_items", False))


def _rows_for(reviews: Reviews, recipe: Recipe) -> Rows:
    return Rows.with_new_items(reviews) if lists_new_items(recipe) else Rows.of(reviews)


def _in_the_tables_language(recipe: Recipe, rows: Rows) -> Recipe:
    """For a table that is mostly not in English, the defaults read with the multilingual encoder."""
    readers = [task for task in recipe.optional if getattr(recipe.models[task], "encoder", None) == pretrained.MINILM]
    if not readers or is_mostly_english(rows.texts):
        return recipe
    log.info("Most reviews are not in English, so they are read with %s.", pretrained.MULTILINGUAL)
    changed = {
        task: configure(recipe.models[task], {"encoder": pretrained.MULTILINGUAL, "revision": None}) for task in readers
    }
    return dataclasses.replace(recipe, models=recipe.models | changed)


def with_rationales(
    reviews: Reviews, rows: Rows, extractor: Extractor, train: np.ndarray | None
) -> tuple[Rows, pa.Table | None]:
    """`rows` with rationales: the table's own, or else those that the `train` rows yield, with their mentions."""
    mentions = None if "rationales" in reviews else extractor.mentions(reviews, train)
    rows = rows if mentions is None else _with_mentions(rows, mentions)
    if not (rows.rationales if train is None else rows.rationales[train]).nnz:
        raise NoRationalesError("No training row has a rationale. Bring more rows with rationales.")
    return rows, mentions


def _with_mentions(rows: Rows, mentions: pa.Table) -> Rows:
    # In the order of first mention, held-out rows would decide the indices, and so the ties.
    phrases = Vocabulary(pc.unique(mentions["rationale"]).sort())
    return rows.with_rationales(np.asarray(mentions["row"]), mentions["rationale"], phrases)


def _with_rationales_if_asked(
    reviews: Reviews, rows: Rows, tasks: dict[str, Any], recipe: Recipe, train: np.ndarray | None
) -> tuple[Rows, pa.Table | None]:
    """Where there are no rationales, an optional task is dropped from `tasks`."""
    try:
        return with_rationales(reviews, rows, recipe.extractor, train) if RATIONALES in tasks else (rows, None)
    except NoRationalesError as error:
        if RATIONALES not in recipe.optional:
            raise
        log.info("No model for rationales. %s", error)
        del tasks[RATIONALES]
        return rows, None


def _beside_baselines(task: str, fit: Fit[Any], known: Rows, held_out: Rows, seed: int) -> dict[str, dict[str, float]]:
    """The validation scores of a model and of its task's baselines. Empty where no row can be judged."""
    rivals = {registry.name_of(fit.model): fit, **fit.baselines}
    for name in registry.PREDICTORS[task].BASELINES:
        rivals[name] = rivals.get(name) or registry.create(task, name, {}).fit(known, held_out, seed)
    most = min(VALIDATION_LISTS, _SCORES_IN_VALIDATION // known.item_count + 1) if task == TOP_N else VALIDATION_LISTS
    cases = {name: each.model.quality(each.arrays, known, held_out, most) for name, each in rivals.items()}
    means = {name: mean_quality(each) for name, each in cases.items() if each}
    return {name: {metric: each[metric] for metric in _SHOWN_METRICS if metric in each} for name, each in means.items()}


def _refit(fit: Fit[Any], rows: Rows, seed: int) -> Fit[Any]:
    """The model on `rows`, with the learning curve by which it was chosen."""
    return dataclasses.replace(fit.model.refit(fit, rows, seed), curve=fit.curve)


def _finish(
    reviews: Reviews,
    rows: Rows,
    mentions: pa.Table | None,
    recipe: Recipe,
    fits: dict[str, Fit[Any]],
    validation: dict[str, Any],
    started: float,
    earlier: tuple[Trained, np.ndarray] | None = None,
) -> Trained:
    """`earlier` is a model whose highlights and opinions still hold, and the rows for which they do not."""
    before, fresh = earlier or (None, np.arange(len(rows)))
    highlights = None
    if fit := fits.get(HIGHLIGHTS):
        highlights = pa.Table.from_struct_array(pa.array(fit.model.mark(fit.arrays, rows.texts[fresh], LENGTH), _MARKS))
        if before and before.highlights:
            places = np.arange(len(rows))
            places[fresh] = len(before.highlights) + np.arange(len(fresh))
            highlights = pa.concat_tables([before.highlights.cast(highlights.schema), highlights]).take(places)
    phrases, opinions = judging.judged(rows, reviews.texts("summary"), fits, mentions, before, fresh)
    fits = {task: dataclasses.replace(fit, scratch=None) for task, fit in fits.items()}
    names = {task: registry.name_of(fit.model) for task, fit in fits.items()}
    summary = Summary(names, validation, time.monotonic() - started)
    return Trained(
        reviews, rows, recipe, fits, mentions, highlights, phrases, opinions, summary, tally(reviews.table), {}
    )

"""The ranker's examples: parts of the training rows are hidden in turn, and must be found from the rest."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from recjax.data.rows import Rows
from recjax.data.splits import has_order, pair_ranks, steps_from_the_end

RANDOM, LAST, TIME = QUESTIONS = "random", "last", "time"

_SHARE, _MOST_CUTS = 0.1, 5
_NEW_SHARE = 0.05
_NEARLY_ALL = 0.9


class Fold(NamedTuple):
    """The rows from which signals are made, and those that they should find. No pair has a row in both."""

    known: Int[np.ndarray, " known"]
    wanted: Int[np.ndarray, " wanted"]


def question_of(train: Rows, validation: Rows | None) -> str:
    """What `validation` asks for: what follows a date, what follows each user's rows, or rows from any time."""
    if not has_order(train):
        return RANDOM
    if not validation:
        return TIME if train.dated else LAST
    times, latest = np.nan_to_num(validation.times, nan=np.inf), np.full(train.user_count, -np.inf)
    np.fmax.at(latest, train.users, train.times)
    if train.dated and np.mean(times >= np.nanquantile(train.times, _NEARLY_ALL)) > _NEARLY_ALL / 2:
        return TIME
    returning = np.isfinite(latest[validation.users])
    return LAST if (times >= latest[validation.users])[returning].sum() >= _NEARLY_ALL * returning.sum() else RANDOM


def folds(rows: Rows, question: str, most: int, seed: int) -> Iterator[Fold]:
    """The `most` telling folds for a question."""
    generator = np.random.default_rng([seed, 1])
    every = (
        _last_rows(rows, generator) if question == LAST else _tenths(rows, generator if question == RANDOM else None)
    )
    return (fold for fold in itertools.islice(every, most) if len(fold.known) and len(fold.wanted))


def _last_rows(rows: Rows, generator: np.random.Generator) -> Iterator[Fold]:
    """Half of the users at a time lose their last pair, then their last two, and so on. The first lost is wanted."""
    steps, lengths = steps_from_the_end(rows)
    halves = generator.integers(2, size=rows.user_count)[rows.users]
    for step, half in ((step, half) for step in itertools.count() for half in range(2)):
        chosen = (halves == half) & (lengths > step + 1)
        yield Fold(np.flatnonzero(~chosen | (steps > step)), np.flatnonzero(chosen & (steps == step)))


def _tenths(rows: Rows, generator: np.random.Generator | None) -> Iterator[Fold]:
    """A random tenth of the pairs from all the others, or without a generator, each late tenth from those before it."""
    ranks = pair_ranks(rows, generator)
    tenths = ((ranks.max() - ranks) / (ranks.max() + 1) / _SHARE).astype(int)
    for tenth in range(round(1 / _SHARE) if generator else _MOST_CUTS):
        yield Fold(np.flatnonzero(tenths != tenth if generator else tenths > tenth), np.flatnonzero(tenths == tenth))


def pretended_new(rows: Rows, fold: Fold, seed: int) -> Bool[np.ndarray, " items"]:
    """A few items at random, and other ones for another fold."""
    return np.random.default_rng([seed, len(fold.known), fold.wanted[0]]).random(rows.item_count) < _NEW_SHARE

"""Splits of a table's rows. All rows of one (user, item) pair fall on one side."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from recjax.data.reviews import TEST, UNUSED
from recjax.data.rows import Rows


class Split(NamedTuple):
    """Row numbers, each part in the table's order."""

    train: Int[np.ndarray, " train"]
    validation: Int[np.ndarray, " validation"]
    test: Int[np.ndarray, " test"]


def random_split(rows: Rows, seed: int, validation: float = 0.1, test: float = 0.1) -> Split:
    """A seeded split of the pairs, 80/10/10 by default."""
    return _cut(pair_ranks(rows, np.random.default_rng(seed)), validation, test)


def time_split(rows: Rows, validation: float = 0.1, test: float = 0.1) -> Split:
    """The earliest pairs train and the latest test."""
    return _cut(pair_ranks(rows), validation, test)


def pair_ranks(rows: Rows, generator: np.random.Generator | None = None) -> Int[np.ndarray, " rows"]:
    """The place of each row's pair in a random order, or else by the time of its last row. No time counts as late."""
    pairs = rows.pairs()
    if generator:
        return generator.permutation(pairs.max() + 1)[pairs]
    latest = np.full(pairs.max() + 1, -np.inf)
    np.maximum.at(latest, pairs, np.nan_to_num(rows.times, nan=np.inf))
    return np.argsort(np.argsort(latest, kind="stable"))[pairs]


def last_split(rows: Rows, validation: int = 1, test: int = 1) -> Split:
    """Each user's last pair tests, and the one before it validates. Their first pair always trains.

    Pairs of one time keep the table's order, and those without a time come last.
    """
    steps, lengths = steps_from_the_end(rows)
    parts = np.where(steps == lengths - 1, 0, 2 - np.digitize(steps, [test, test + validation]))
    return Split(*(np.flatnonzero(parts == part) for part in range(3)))


def latest_split(rows: Rows) -> Split | None:
    """The latest rows validate: the last tenth by date, or each user's last by position. None without times."""
    if not has_order(rows):
        return None
    return time_split(rows, test=0) if rows.dated else last_split(rows, test=0)


def has_order(rows: Rows) -> bool:
    """Whether most rows have a time, and not the same one."""
    times = rows.times[~np.isnan(rows.times)]
    return 2 * len(times) > len(rows) and bool(times.min() < times.max())


def steps_from_the_end(rows: Rows) -> tuple[Int[np.ndarray, " rows"], Int[np.ndarray, " rows"]]:
    """For each row, how many of its user's pairs are later than its own, and how many pairs that user has."""
    pairs, backwards = rows.pairs(), np.lexsort((rows.times, rows.users))[::-1]
    firsts = np.sort(np.unique(pairs[backwards], return_index=True)[1])
    users, steps = rows.users[backwards[firsts]], np.empty(len(firsts), int)
    steps[pairs[backwards[firsts]]] = np.arange(len(users)) - np.searchsorted(-users, -users)
    return steps[pairs], np.bincount(users)[rows.users]


def covering_split(rows: Rows, seed: int, validation: float = 0.1, test: float = 0.3) -> Split:
    """The split of BPER's authors: 70/30, with every user, item and rationale in training at least once.

    The `validation` share of the 70 is set aside in the same way.
    """
    return _around(rows, _spare(rows, seed, test), np.ones(len(rows), bool), seed, validation)


def official_split(rows: Rows, sides: Int[np.ndarray, " rows"], seed: int, validation: float = 0.1) -> Split:
    """One of EXTRA's partitions, with validation rows set aside from its training rows."""
    return _around(rows, sides == TEST, sides != UNUSED, seed, validation)


def _cut(ranks: Int[np.ndarray, " rows"], validation: float, test: float) -> Split:
    count = ranks.max() + 1
    test_from = count - int(count * test)
    parts = np.digitize(ranks, [test_from - int(count * validation), test_from])
    return Split(*(np.flatnonzero(parts == part) for part in range(3)))


def _around(
    rows: Rows, test: Bool[np.ndarray, " rows"], used: Bool[np.ndarray, " rows"], seed: int, share: float
) -> Split:
    pairs = rows.pairs()
    known = np.flatnonzero(used & ~np.isin(pairs, pairs[test]))
    validation = _spare(rows.take(known), seed, share)
    return Split(known[~validation], known[validation], np.flatnonzero(test))


def _spare(rows: Rows, seed: int, share: float) -> Bool[np.ndarray, " rows"]:
    """A random `share` of the pairs, or as many as can go without taking anything's last row."""
    generator, pairs = np.random.default_rng(seed), rows.pairs()
    order = generator.permutation(len(rows))
    needed = np.zeros(pairs.max() + 1, bool)
    records, rationales = rows.rationales[order].nonzero()
    for keys, owners in ((rows.users[order], order), (rows.items[order], order), (rationales, order[records])):
        needed[pairs[owners[np.unique(keys, return_index=True)[1]]]] = True
    return np.isin(pairs, generator.permutation(np.flatnonzero(~needed))[: int(len(needed) * share)])

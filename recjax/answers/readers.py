"""Whom a card is for: which aspects they write about, and what they said."""

import collections
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from recjax.answers.tallies import QUOTED_FROM, Opinions

_PRIOR_REVIEWS = 2
_INTEREST_WEIGHT, _MOST_INTEREST, _CARES_FROM = 2.5, 3.0, 1.15
# An aspect's precedence is the sum of what puts it back on a card, and each of these outweighs all after it. That an
# item breaks matters to anyone. Then come what the reader asks for and cares about, and what several say.
NO_BREAKAGE, _UNASKED, LONE_COMPLAINT, _NO_INTEREST, LONE = 16, 8, 4, 2, 1


class Remark(NamedTuple):
    """An opinion of the reader's own, and the item that it is of."""

    row: int
    start: int
    end: int
    aspect: int
    tone: int
    item: int
    quotable: bool


class Interests(NamedTuple):
    """What a reader changes in the order of an item's aspects.

    Attributes:
        pulls: What they add to the precedence and to the salience of each aspect that they wrote of or asked for.
        otherwise: The same for any other.
        cared_for: The aspects that they write of more than others do, or asked for.
        remarks: What they said of each aspect that can be quoted, the clearest first.
    """

    pulls: dict[int, tuple[int, float]]
    otherwise: tuple[int, float]
    cared_for: Collection[int]
    remarks: dict[int, list[Remark]]


NO_INTERESTS = Interests({}, (0, 0.0), (), {})


def remarks_of(opinions: Opinions, items: Int[np.ndarray, " rows"], known_items: int) -> list[Remark]:
    """These opinions, the clearest first. `items` has the item of each row."""
    found = opinions.take(np.argsort(-opinions.clarity, kind="stable"))
    of = items[found.rows]
    quotable = (found.clarity >= QUOTED_FROM) & (found.starts >= 0) & (of < known_items)
    return list(map(Remark, *(column.tolist() for column in (*found[:-1], of, quotable))))


def interests_of(
    remarks: Sequence[Remark], reviews: int, shares: Float[np.ndarray, " aspects"], wanted: Collection[int]
) -> Interests:
    """Of someone who made `remarks` in so many `reviews`. `shares` has each aspect's share of all reviews."""
    mentions = collections.Counter(aspect for _, aspect in {(each.row, each.aspect) for each in remarks})
    # How many times as often as others they write about it, shrunk toward 1.
    ratios = {
        aspect: min((count + _PRIOR_REVIEWS * usual) / (reviews + _PRIOR_REVIEWS) / usual, _MOST_INTEREST)
        for (aspect, count), usual in zip(mentions.items(), shares[list(mentions)].tolist(), strict=True)
    }
    quotable: dict[int, list[Remark]] = {}
    for remark in remarks:
        if remark.quotable:
            quotable.setdefault(remark.aspect, []).append(remark)
    ratios |= dict.fromkeys(wanted, _MOST_INTEREST)

    def pull(ratio: float, asked: bool) -> tuple[int, float]:
        return _UNASKED * (not asked) + _NO_INTEREST * (ratio <= _CARES_FROM), _INTEREST_WEIGHT * math.log(ratio)

    return Interests(
        {aspect: pull(ratio, aspect in wanted) for aspect, ratio in ratios.items()},
        pull(_PRIOR_REVIEWS / (reviews + _PRIOR_REVIEWS), False),
        {aspect for aspect, ratio in ratios.items() if ratio > _CARES_FROM},
        quotable,
    )

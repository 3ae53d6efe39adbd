"""Whom a card is for: which aspects they write about, and what they said."""

import collections
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from recjax.answers.tallies import QUOTED_FROM, Opinions

_PRIOR_REVIEWS = 2
_MOST_INTEREST = 3.0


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
    """How many times as often as others a reader writes about each aspect, shrunk toward 1.

    Attributes:
        ratios: For the aspects that they have written about or asked for.
        otherwise: The ratio for any other.
        wanted: The aspects that they asked for.
        remarks: What they said of each aspect that can be quoted, the clearest first.
    """

    ratios: dict[int, float]
    otherwise: float
    wanted: Collection[int]
    remarks: dict[int, list[Remark]]


NO_INTERESTS = Interests({}, 1.0, (), {})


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
    ratios = {
        aspect: min((count + _PRIOR_REVIEWS * usual) / (reviews + _PRIOR_REVIEWS) / usual, _MOST_INTEREST)
        for (aspect, count), usual in zip(mentions.items(), shares[list(mentions)].tolist(), strict=True)
    }
    quotable: dict[int, list[Remark]] = {}
    for remark in remarks:
        if remark.quotable:
            quotable.setdefault(remark.aspect, []).append(remark)
    otherwise = _PRIOR_REVIEWS / (reviews + _PRIOR_REVIEWS)
    return Interests(ratios | dict.fromkeys(wanted, _MOST_INTEREST), otherwise, wanted, quotable)

"""Which items are getting worse by more than chance explains."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse, stats

from recjax.data.rows import membership

FALSE_DISCOVERY_RATE = 0.05
# The latest third shows a slow decline, and the latest tenth a sudden one.
_RECENT_SHARES = (1 / 3, 1 / 10)
_ATTAINABLE = 0.001


class Rise(NamedTuple):
    """An item whose reviews show a sign more often from a time on: `recent` of `recent_total` against the earlier."""

    item: int
    sign: int
    since: float
    recent: int
    recent_total: int
    earlier: int
    earlier_total: int
    p_value: float


def rises(
    items: Int[np.ndarray, " reviews"], times: Float[np.ndarray, " reviews"], signs: sparse.csr_array
) -> list[Rise]:
    """For each item and sign that some of its reviews show, the likelier rise among its latest reviews.

    `signs` is reviews by signs, 1 where a review shows one, such as a complaint. Each p-value is that of Fisher's exact
    test, one-sided, with Bonferroni's correction for the two places of the cut. Pairs whose totals are too small for
    any outcome to be telling are left out (Tarone 1990), which is decided without a look at the outcome.
    """
    if not signs.nnz:
        return []
    count = int(items.max()) + 1
    of_item, reviews = membership(items, count), np.bincount(items, minlength=count)
    shown = (of_item @ signs).tocoo()
    item, sign, total = shown.row, shown.col, shown.data.astype(int)
    cuts, could_tell = [], np.zeros(len(item), bool)
    for share in _RECENT_SHARES:
        is_recent, since = _latest(items, times, reviews, share)
        recent = (of_item.multiply(is_recent).tocsr() @ signs)[item, sign].astype(int)
        recent_total = np.bincount(items[is_recent], minlength=count)[item]
        could_tell |= _tail(np.minimum(total, recent_total), reviews[item], total, recent_total) <= _ATTAINABLE
        cuts.append((since[item], recent, recent_total, total - recent, reviews[item] - recent_total))
    kept = np.flatnonzero(could_tell)
    tails = np.array([_tail(cut[1][kept], reviews[item[kept]], total[kept], cut[2][kept]) for cut in cuts])
    return [
        Rise(int(item[pair]), int(sign[pair]), *(column[pair].item() for column in cuts[cut]), p_value)  # type: ignore[call-arg]
        for pair, cut, p_value in zip(
            kept, tails.argmin(0), np.minimum(len(cuts) * tails.min(0), 1).tolist(), strict=True
        )
    ]


def significant(tested: list[Rise]) -> list[Rise]:
    """Those that the Benjamini-Hochberg procedure keeps, the surest first."""
    adjusted = stats.false_discovery_control([rise.p_value for rise in tested]) if tested else []
    kept = (rise for rise, value in zip(tested, adjusted, strict=True) if value <= FALSE_DISCOVERY_RATE)
    return sorted(kept, key=lambda rise: rise.p_value)


def _latest(
    items: np.ndarray, times: np.ndarray, reviews: np.ndarray, share: float
) -> tuple[Bool[np.ndarray, " reviews"], Float[np.ndarray, " items"]]:
    """Which reviews are in the latest share of their item's, and from when. Those of one time stay together."""
    firsts = np.cumsum(reviews) - np.maximum(np.round(share * reviews).astype(int), 1)
    since = times[np.lexsort((times, items))][firsts]
    return times >= since[items], since


def _tail(drawn: np.ndarray, population: np.ndarray, marked: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """The hypergeometric probability of `drawn` or more. Most small items share their four numbers with others."""
    cases, places = np.unique(np.stack([drawn - 1, population, marked, draws]), axis=1, return_inverse=True)
    return np.asarray(stats.hypergeom.sf(*cases))[places.ravel()]

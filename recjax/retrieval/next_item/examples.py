"""The ranker's examples: for each user of a fold, a sample of their candidates, with those marked that they liked."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse

from recjax.compute import devices
from recjax.data.rows import Rows
from recjax.retrieval.model import relevant_items
from recjax.retrieval.next_item.signals import Block, Signals

_SAMPLED, _MOST_RIGHT = 48, 8
_EVEN_RANKS = 10
_ANONYMOUS_SHARE = 0.03
_ABSENT = -1e4


class Examples(NamedTuple):
    """Lists of candidates, with the signals that `names` has.

    Attributes:
        offsets: The log of how many candidates each one stands for.
        targets: How much each counts as a right answer.
    """

    names: list[str]
    signals: Float[np.ndarray, "lists sampled signals"]
    offsets: Float[np.ndarray, "lists sampled"]
    targets: Float[np.ndarray, "lists sampled"]


def examples_of(
    signals: Signals,
    known: Rows,
    wanted: Rows,
    candidates: int,
    most_users: int,
    seed: int,
    allowed: Bool[np.ndarray, " items"] | None = None,
) -> Iterator[Examples]:
    """A list for each user whose candidates hold an item that they like in `wanted`. Its signals come from `known`."""
    users, truth = relevant_items(wanted, most_users)
    # Some come without their history, as an anonymous visitor does.
    users = np.where(np.random.default_rng(seed).random(len(users)) < _ANONYMOUS_SHARE, known.user_count - 1, users)

    def sampled(block: Block) -> Examples:
        items, first_scores, links = signals.candidates(block, candidates)
        own = truth[block.lists]
        right = _marks(own, items) & np.isfinite(first_scores)
        found = np.flatnonzero(right.any(1))[:, None]
        chosen, offsets = _sample(first_scores[found[:, 0]], right[found[:, 0]], [seed, int(block.lists[0])])
        values = signals.squashed(signals.sums(block.pasts, items, links)[found, chosen])
        # A user with n right answers counts the root of n times, and the sampled ones stand for all that were found.
        kept = right[found, chosen] & (offsets == 0)
        weights = right.sum(1)[found] / np.diff(own.indptr)[found] ** 0.5
        targets = weights * kept / kept.sum(1, keepdims=True)
        return Examples(signals.names, values.astype(np.float16), offsets, targets.astype(np.float32))

    return devices.overlapped(sampled, signals.blocks(known, users, candidates, allowed))


def _marks(matrix: sparse.csr_array, columns: Int[np.ndarray, "rows count"]) -> Bool[np.ndarray, "rows count"]:
    return matrix[np.repeat(np.arange(len(columns)), columns.shape[1]), columns.ravel()].reshape(columns.shape) > 0


def _sample(
    scores: Float[np.ndarray, "lists count"], right: Bool[np.ndarray, "lists count"], seed: Sequence[int]
) -> tuple[Int[np.ndarray, "lists sampled"], Float[np.ndarray, "lists sampled"]]:
    """A few right candidates, and wrong ones by priority sampling, the higher ranks more often."""
    draws = 1 - np.random.default_rng(seed).random(scores.shape)
    weights = np.where(np.isfinite(scores) & ~right, 1 / (_EVEN_RANKS + (-scores).argsort(1).argsort(1)), 0)
    kept = right & (np.where(right, draws, 2).argsort(1).argsort(1) < _MOST_RIGHT)
    priorities = np.where(kept, np.inf, weights / draws)
    order = np.argsort(-priorities, 1)
    chosen, threshold = order[:, :_SAMPLED], np.take_along_axis(priorities, order[:, _SAMPLED : _SAMPLED + 1], 1)
    stands_for = np.maximum(threshold.sum(1, keepdims=True) / np.where(weights > 0, weights, np.inf), 1)
    offsets = np.where(priorities > 0, np.log(stands_for), _ABSENT).astype(np.float32)
    return chosen, np.take_along_axis(offsets, chosen, 1)

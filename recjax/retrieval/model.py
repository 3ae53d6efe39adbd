"""What every top-N model shares: masking what a user has seen, and judging lists on held-out rows."""

import abc
import dataclasses
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse

from recjax.compute.blocks import evenly_spaced
from recjax.compute.top_k import Scores, best_of
from recjax.data.rows import Rows
from recjax.training.model import Arrays
from recjax.training.ranker import CUTOFF, Ranker, list_quality

Users = Int[np.ndarray, " users"]
Scorer = Callable[[Users], Scores | Float[np.ndarray, "users items"]]
Influence = Callable[[Users, Int[np.ndarray, " users"]], sparse.csr_array]

_MOST_LEFT_OUT = 30
_STEERED_CANDIDATES, _EVEN_RANKS = 200, 3


class Steering(NamedTuple):
    """Which items may be listed, what is added to each one's log-odds, and whether a user's own items may be too."""

    allowed: Bool[np.ndarray, " items"] | None = None
    bonus: Float[np.ndarray, " items"] | None = None
    include_seen: bool = False


UNSTEERED = Steering()


class Lists(NamedTuple):
    """Best first. An item of -1 fills a short list."""

    scores: Float[np.ndarray, "users k"]
    items: Int[np.ndarray, "users k"]

    @classmethod
    def of(cls, scores: np.ndarray, items: np.ndarray) -> "Lists":
        return cls(scores, np.where(np.isfinite(scores), items, -1))


def relevant_items(held_out: Rows, most: int | None) -> tuple[Users, sparse.csr_array]:
    """The users who like an item in `held_out`, `most` of them at most, and the items that each likes there."""
    truth = held_out.liked()
    users = np.flatnonzero(np.diff(truth.indptr))
    users = users[evenly_spaced(len(users), most or len(users))]
    return users, truth[users]


@dataclasses.dataclass(frozen=True)
class RetrievalModel(Ranker):
    """Ranks items from a person's events, not from their id, so it serves people outside the training rows too."""

    least_influence: ClassVar[float] = 0.0  # What adds no more than this to a score is not named as its cause.
    lists_new_items: ClassVar[bool] = False  # Whether it can place an item that has details and no event.

    def precomputed(self, arrays: Arrays) -> Arrays:
        """`arrays` with all that no history changes. It is worked out once, and `scorer` and `top` are given it."""
        return arrays

    @abc.abstractmethod
    def scorer(self, arrays: Arrays, history: Rows) -> Scorer:
        """A function from users of `history` to every item's score."""

    def influence(self, arrays: Arrays, history: Rows) -> Influence:
        """A function from users of `history` and an item for each, to how much each past item adds to its score.

        By default it scores each history again without each of its latest items in turn. A model that knows can say so
        at less cost.
        """

        def gains(users: Users, items: Int[np.ndarray, " users"]) -> sparse.csr_array:
            found = sparse.lil_array((len(users), history.item_count))
            for user in np.unique(users):
                own, pairs = history.of_users(user), np.flatnonzero(users == user)
                whole = np.asarray(self.scorer(arrays, own)(user[None]))[0, items[pairs]]
                for past in np.unique(own.items[-_MOST_LEFT_OUT:]):
                    without = self.scorer(arrays, own.take(np.flatnonzero(own.items != past)))
                    found[pairs, past] = whole - np.asarray(without(user[None]))[0, items[pairs]]
            return found.tocsr()

        return gains

    def top(self, arrays: Arrays, history: Rows, users: Users, k: int, steering: Steering = UNSTEERED) -> Lists:
        """Each user's best items. Scores need not be log-odds, so a bonus is added to a logarithm of the rank."""
        scorer, barred = self.scorer(arrays, history), history.seen() * -np.inf
        allowed, bonus = np.arange(history.item_count) < history.item_count - 1, steering.bonus
        allowed = allowed if steering.allowed is None else allowed & steering.allowed

        def scores(block: np.ndarray) -> Scores:
            made = Scores.of(scorer(users[block]))
            extras = made.extras if steering.include_seen else [*made.extras, barred[users[block]]]
            return dataclasses.replace(made, extras=extras)

        if bonus is None:
            return Lists.of(*best_of(scores, len(users), allowed, k))
        values, items = best_of(scores, len(users), allowed, max(k, _STEERED_CANDIDATES))
        values = np.where(np.isfinite(values), bonus[items] - np.log(_EVEN_RANKS + np.arange(items.shape[1])), -np.inf)
        best = np.argsort(-values, kind="stable")[:, :k]
        return Lists.of(np.take_along_axis(values, best, 1), np.take_along_axis(items, best, 1))

    def quality(self, arrays: Arrays, known: Rows, held_out: Rows, most: int | None = None) -> dict[str, np.ndarray]:
        users, truth = relevant_items(held_out, most)
        if not len(users):
            return {}
        items = self.top(self.precomputed(arrays), known.of_users(users), users, CUTOFF).items
        # Each list gets an equal part of the credit for each item on it, so that the mean is the share that is listed.
        listings = np.append(np.bincount(items[items >= 0], minlength=known.item_count), [np.inf])
        coverage = (1 / listings[items]).sum(1) * len(users) / len(known.item_ids)
        return list_quality(items, truth) | {f"coverage@{CUTOFF}": coverage}

"""What every top-N model shares: masking what a user has seen, and judging lists on held-out rows."""

import abc
import dataclasses
from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse

from recjax.data.rows import Rows
from recjax.training import ranking
from recjax.training.model import Arrays

Users = Int[np.ndarray, " users"]
Scorer = Callable[[Users], ranking.Scores | Float[np.ndarray, "users items"]]


def wanted(known: Rows, held_out: Rows, most: int | None) -> tuple[Users, sparse.csr_array]:
    """The users who like an item in `held_out`, `most` of them at most, and the items that each likes there."""
    truth = held_out.take(np.flatnonzero(known.liked(held_out.ratings))).seen()
    users = np.flatnonzero(np.diff(truth.indptr))
    users = users[ranking.spread(len(users), most or len(users))]
    return users, truth[users]


@dataclasses.dataclass(frozen=True)
class RetrievalModel(ranking.Ranker):
    """Ranks items from a person's reviews, not from their id, so it serves people outside the training rows too."""

    @abc.abstractmethod
    def scorer(self, arrays: Arrays, history: Rows) -> Scorer:
        """A function from users of `history` to every item's score."""

    def top(
        self, arrays: Arrays, history: Rows, users: Users, k: int, allowed: Bool[np.ndarray, " items"] | None = None
    ) -> tuple[Float[np.ndarray, "users k"], Int[np.ndarray, "users k"]]:
        """The scores and the indices of each user's best allowed items outside `history`. -1 fills a short list."""
        history = history.of_users(users)
        scorer, barred = self.scorer(arrays, history), history.seen() * -np.inf
        known = np.arange(history.item_count) < history.item_count - 1

        def scores(block: np.ndarray) -> ranking.Scores:
            made = ranking.Scores.of(scorer(users[block]))
            return dataclasses.replace(made, extras=[*made.extras, barred[users[block]]])

        values, indices = ranking.best_of(scores, len(users), known if allowed is None else known & allowed, k)
        return values, np.where(np.isfinite(values), indices, -1)

    def quality(self, arrays: Arrays, known: Rows, held_out: Rows, most: int | None = None) -> dict[str, np.ndarray]:
        users, truth = wanted(known, held_out, most)
        return ranking.list_quality(self.top(arrays, known, users, ranking.CUTOFF)[1], truth) if len(users) else {}

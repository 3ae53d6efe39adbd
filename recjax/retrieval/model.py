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

Scorer = Callable[[sparse.csr_array], Float[np.ndarray, "users items"]]


@dataclasses.dataclass(frozen=True)
class RetrievalModel(ranking.Ranker):
    """Ranks items for a history, so it serves people from outside the training rows too."""

    @abc.abstractmethod
    def scorer(self, arrays: Arrays) -> Scorer:
        """A function from histories (users by items, 1 where reviewed) to a new array of every item's score."""

    def top(
        self, arrays: Arrays, histories: sparse.csr_array, k: int, allowed: Bool[np.ndarray, " items"] | None = None
    ) -> tuple[Float[np.ndarray, "users k"], Int[np.ndarray, "users k"]]:
        """The scores and the indices of the best allowed items outside each history. -1 fills a list that runs out."""
        scorer, (users, items) = self.scorer(arrays), histories.shape
        barred = np.append(np.flatnonzero(~allowed) if allowed is not None else [], items - 1).astype(int)

        def scores(block: np.ndarray) -> np.ndarray:
            part = histories[block]
            result = scorer(part)
            result[part.nonzero()] = result[:, barred] = -np.inf
            return result

        values, indices = ranking.best_of(scores, users, items, k)
        return values, np.where(np.isfinite(values), indices, -1)

    def quality(self, arrays: Arrays, known: Rows, held_out: Rows, most: int | None = None) -> dict[str, np.ndarray]:
        """The metrics of each user who likes an item in `held_out`, `most` users at most. Empty if nobody does."""
        truth = held_out.take(np.flatnonzero(known.liked(held_out.ratings))).seen()
        users = np.flatnonzero(np.diff(truth.indptr))
        users = users[ranking.spread(len(users), most or len(users))]
        if not len(users):
            return {}
        return ranking.list_quality(self.top(arrays, known.seen()[users], ranking.CUTOFF)[1], truth[users])

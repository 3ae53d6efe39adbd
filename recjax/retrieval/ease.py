"""EASE (Steck 2019), in memory that grows with the catalogue and not with its square."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from recjax.data.rows import Rows
from recjax.errors import require_at_least
from recjax.retrieval.model import RetrievalModel, Scorer, Users
from recjax.training.linear import leading_eigenvectors
from recjax.training.model import Arrays, Fit
from recjax.training.ranking import Scores
from recjax.training.search import choose

_GRID = {"l2": (10.0, 30.0, 100.0, 300.0, 1000.0, 10000.0), "popularity": (-0.4, -0.2, 0.0, 0.2, 0.4)}
_VALIDATION_USERS = 3000


@dataclasses.dataclass(frozen=True)
class Ease(RetrievalModel):
    """EASE with a low-rank inverse. Scores are multiplied by an item's number of reviewers to the `popularity`.

    EASE scores an unseen item j as (x F)_j / (1 - F_jj), where F = G (G + l2)⁻¹ and G = XᵀX. F turns each eigenvalue s
    of G into s / (s + l2). That is kept exact for the `rank` largest. For the small rest it is nearly linear in s, so
    their part of F is a multiple of G, which two sparse products apply.
    """

    rank: int = 256
    l2: float | None = None
    popularity: float | None = None

    def __post_init__(self) -> None:
        require_at_least(1, rank=self.rank, l2=self.l2)
        require_at_least(-1, popularity=self.popularity)

    def fit(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        seen = train.seen()
        values, vectors = leading_eigenvectors(seen, self.rank, seed)
        arrays = {"seen": seen, "values": values, "vectors": vectors}
        loss = (lambda model: model.loss(arrays, train, validation, _VALIDATION_USERS)) if validation else None
        return Fit(choose(self, _GRID, loss), arrays)

    def scorer(self, arrays: Arrays, history: Rows) -> Scorer:
        assert self.l2 is not None
        seen, values, vectors = arrays["seen"], arrays["values"], arrays["vectors"]
        reviewers, by_item = seen.sum(0), seen.T.tocsr()
        slope = 1 / (self.l2 + values[0] / 2)
        bends = values / (values + self.l2) - slope * values
        diagonal = slope * reviewers + np.einsum("ir,ir,r->i", vectors, vectors, bends)
        scale = np.maximum(reviewers, 1) ** self.popularity / np.maximum(1 - diagonal, 1e-3)
        fixed, reviewed = (vectors * bends, scale, reviewers / reviewers.sum(), np.float32(slope)), history.seen()

        def scores(users: Users) -> Scores:
            histories = reviewed[users]
            return Scores(_combine, fixed, ((histories @ by_item @ seen).toarray(), histories @ vectors))

        return scores


def _combine(fixed: Sequence[jax.Array], inputs: Sequence[jax.Array]) -> jax.Array:
    (bent, scale, share, slope), (shared, tastes) = fixed, inputs
    scores = (slope * shared + tastes @ bent.T) * scale
    # A history that shares no other item with anyone says nothing, so it gets the popular items.
    return jnp.where((shared > 0).sum(1, keepdims=True) > 1, scores, share)

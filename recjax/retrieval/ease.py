"""EASE (Steck 2019): exact where a square matrix of the catalogue fits in memory, and of low rank past that."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from scipy import sparse

from recjax.compute.devices import Resident
from recjax.compute.linear import leading_eigenvectors
from recjax.compute.top_k import Scores
from recjax.data.rows import Rows
from recjax.errors import require, require_at_least
from recjax.retrieval.model import Influence, RetrievalModel, Scorer, Users
from recjax.training.model import Arrays, Fit
from recjax.training.search import choose

_GRID = {"l2": (10.0, 30.0, 100.0, 300.0, 1000.0, 10000.0), "popularity": (-0.4, -0.2, 0.0, 0.2, 0.4)}
_VALIDATION_USERS = 3000
_RANK = 256
_ITEMS_PER_BLOCK = 1024


@dataclasses.dataclass(frozen=True)
class Ease(RetrievalModel):
    """EASE. Scores are multiplied by an item's number of reviewers to the power `popularity`.

    It scores an unseen item j as (x F)_j / (1 - F_jj), where F = G (G + l2)⁻¹ and G = XᵀX. F is exact for up to
    `exact_items` items, and takes 4 bytes for each pair of them, unless a `rank` is given.

    F turns each eigenvalue s of G into s / (s + l2). The low-rank form keeps that exact for the `rank` largest, 256 by
    default. For the small rest it is nearly linear in s, so their part of F is a multiple of G, which two sparse
    products apply.
    """

    rank: int | None = None
    l2: float | None = None
    popularity: float | None = None
    exact_items: int = 25_000

    def __post_init__(self) -> None:
        require_at_least(1, rank=self.rank, l2=self.l2)
        require_at_least(-1, popularity=self.popularity)

    def fit(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        seen, exact = train.seen(), self.rank is None and train.item_count <= self.exact_items + 1
        spectrum = (
            {}
            if exact
            else dict(zip(("values", "vectors"), leading_eigenvectors(seen, self.rank or _RANK, seed), strict=True))
        )

        @functools.lru_cache(maxsize=1)
        def arrays(l2: float) -> Arrays:
            return {"seen": seen} | (spectrum or {"filter": _exact_filter(seen, l2)})

        loss = (
            (lambda model: model.loss(arrays(model.l2), train, validation, _VALIDATION_USERS)) if validation else None
        )
        model = choose(self, _GRID, loss)
        return Fit(model, arrays(model.l2))

    def precomputed(self, arrays: Arrays) -> Arrays:
        assert self.l2 is not None
        reviewers, low_rank = arrays["seen"].sum(0), ()
        if "filter" in arrays:
            diagonal = np.diagonal(arrays["filter"])
        else:
            values, vectors = arrays["values"], arrays["vectors"]
            slope = 1 / (self.l2 + values[0] / 2)
            corrections = values / (values + self.l2) - slope * values
            diagonal = slope * reviewers + np.einsum("ir,ir,r->i", vectors, vectors, corrections)
            low_rank = (vectors * corrections, np.float32(slope))  # type: ignore[assignment]
        scale = np.maximum(reviewers, 1) ** self.popularity / np.maximum(1 - diagonal, 1e-3)
        fixed = Resident((scale, reviewers / reviewers.sum(), *low_rank))
        return arrays | {"fixed": fixed, "by_item": arrays["seen"].T.tocsr()}

    def scorer(self, arrays: Arrays, history: Rows) -> Scorer:
        reviewed = history.seen()

        def scores(users: Users) -> Scores:
            histories = reviewed[users]
            shared = histories @ arrays["by_item"] @ arrays["seen"]
            linked = np.diff(shared.indptr)[:, None] > 1
            if "filter" in arrays:
                return Scores(_scaled, arrays["fixed"], (linked, histories @ arrays["filter"]))
            return Scores(_from_spectrum, arrays["fixed"], (linked, shared.toarray(), histories @ arrays["vectors"]))

        return scores

    def influence(self, arrays: Arrays, history: Rows) -> Influence:
        """The score is linear in the history: a past item h adds F_hj to that of j, times j's own factor."""
        reviewed, (scale, _, *low_rank) = history.seen(), arrays["fixed"].tree

        def gains(users: Users, items: np.ndarray) -> sparse.csr_array:
            own = reviewed[users].tocoo()
            pasts, listed = own.col, items[own.row]
            if "filter" in arrays:
                entries = arrays["filter"][pasts, listed]
            else:
                shared = (arrays["by_item"][pasts] * arrays["by_item"][listed]).sum(1)
                entries = low_rank[1] * shared + np.einsum("er,er->e", arrays["vectors"][pasts], low_rank[0][listed])
            return sparse.csr_array((entries * scale[listed], (own.row, pasts)), shape=own.shape)

        return gains


def _exact_filter(seen: sparse.csr_array, l2: float) -> Float[np.ndarray, "items items"]:
    """F = I - l2 (G + l2)⁻¹, by a Cholesky factorisation in place."""
    from scipy.linalg import lapack

    count, by_item = seen.shape[1], seen.T.tocsr()
    matrix, starts = np.empty((count, count), np.float32), range(0, count, _ITEMS_PER_BLOCK)
    for first in starts:
        matrix[first : first + _ITEMS_PER_BLOCK] = (by_item[first : first + _ITEMS_PER_BLOCK] @ seen).toarray()
    matrix.flat[:: count + 1] += l2
    factor, failed = lapack.spotrf(matrix.T, overwrite_a=True)
    require(not failed, f"EASE cannot be solved in float32 with l2={l2}. Raise l2.")
    matrix = lapack.spotri(factor, overwrite_c=True)[0].T
    for first in starts:  # LAPACK fills one triangle.
        rows = slice(first, first + _ITEMS_PER_BLOCK)
        matrix[rows, first:] += np.triu(matrix[first:, rows].T, 1)
    matrix *= -l2
    matrix.flat[:: count + 1] += 1
    return matrix


def _scaled(fixed: Sequence[jax.Array], inputs: Sequence[jax.Array]) -> jax.Array:
    (scale, share, *_), (linked, filtered) = fixed, inputs
    # A history that shares no other item with anyone says nothing, so it gets the popular items.
    return jnp.where(linked, filtered * scale, share)


def _from_spectrum(fixed: Sequence[jax.Array], inputs: Sequence[jax.Array]) -> jax.Array:
    (*_, corrected, slope), (linked, shared, projected) = fixed, inputs
    return _scaled(fixed, (linked, slope * shared + jnp.dot(projected, corrected.T, precision="highest")))

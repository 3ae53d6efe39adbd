"""A few rows of a sparse matrix or product, without SciPy's fixed cost of a tenth of a millisecond for each step."""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from recjax.compute.ragged import Ragged

CALLS_BEFORE_KEEPING = 4

_FEW_ROWS, _FEW_TERMS, _MOST_TERMS_KEPT = 256, 8192, 2**22
_COLUMNS_PER_TERM = 8


class Entries(NamedTuple):
    """A sparse matrix's entries, row by row."""

    rows: Int[np.ndarray, " entries"]
    columns: Int[np.ndarray, " entries"]
    values: Float[np.ndarray, " entries"]

    @classmethod
    def of(cls, matrix: sparse.csr_array, rows: Int[np.ndarray, " rows"]) -> "Entries":
        """Those of `matrix[rows]`."""
        owners, places = Ragged(matrix.indptr, None).places(rows)
        return cls(owners, matrix.indices[places], matrix.data[places])

    def at(self, rows: Int[np.ndarray, "*asked"], columns: Int[np.ndarray, "*#asked"]) -> Float[np.ndarray, "*asked"]:
        """The values at these places, and 0 where there is none. Each row's columns must be in order."""
        if not len(self.rows):
            return np.zeros(rows.shape)
        keys, asked = _keys(self.rows, self.columns), _keys(rows, columns)
        places = np.minimum(np.searchsorted(keys, asked), len(keys) - 1)
        return np.where(keys[places] == asked, self.values[places], 0)


def values_at(
    matrix: sparse.csr_array, rows: Int[np.ndarray, " asked"], columns: Int[np.ndarray, " asked"]
) -> np.ndarray:
    """`matrix[rows, columns]`, where each row's columns are in order."""
    if Ragged(matrix.indptr, None).lengths(rows).sum() > _FEW_TERMS:
        return np.asarray(matrix[rows, columns])
    return Entries.of(matrix, rows).at(np.arange(len(rows)), columns)


def product(left: sparse.csr_array, rows: Int[np.ndarray, " rows"], right: sparse.csr_array) -> Entries:
    """`left[rows] @ right`, with each row's columns in order.

    SciPy also clears an array as wide as `right`. Where the terms are few beside that, sorting them is faster.
    """
    first = Entries.of(left, rows)
    if Ragged(right.indptr, None).lengths(first.columns).sum() > _FEW_TERMS + right.shape[1] // _COLUMNS_PER_TERM:
        offsets = np.searchsorted(first.rows, np.arange(len(rows) + 1)).astype(first.columns.dtype)
        whole = sparse.csr_array((first.values, first.columns, offsets), shape=(len(rows), left.shape[1])) @ right
        whole.sort_indices()
        return Entries(np.repeat(np.arange(len(rows)), np.diff(whole.indptr)), whole.indices, whole.data)
    second = Entries.of(right, first.columns)
    keys, places = np.unique(_keys(first.rows[second.rows], second.columns), return_inverse=True)
    return Entries(keys >> 32, keys & 0xFFFFFFFF, np.bincount(places, first.values[second.rows] * second.values))


class Product:
    """Rows of `left @ right`. Once it has often been asked for a few, it keeps them all, if they are not too many.

    In float64 the terms of float32 factors are exact, so a row is the same whichever way it was worked out.
    """

    def __init__(self, left: sparse.csr_array, right: sparse.csr_array) -> None:
        self._left, self._right, self._short_calls = left.astype(float), right.astype(float), 0

    def rows(self, rows: Int[np.ndarray, " rows"]) -> Entries:
        self._short_calls += len(rows) <= _FEW_ROWS
        if self._short_calls >= CALLS_BEFORE_KEEPING and self._whole is not None:
            return Entries.of(self._whole, rows)
        return product(self._left, rows, self._right)

    @functools.cached_property
    def _whole(self) -> sparse.csr_array | None:
        if np.diff(self._right.indptr)[self._left.indices].sum() > _MOST_TERMS_KEPT:
            return None
        whole = self._left @ self._right
        whole.sort_indices()
        return whole


def _keys(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.asarray(rows.astype(np.int64, copy=False) << 32 | columns)

"""The one ragged array."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int, PyTree
from scipy import sparse

from recjax.compute.blocks import padded


class Ragged(NamedTuple):
    """Rows of unequal length, end to end: row r is `values[offsets[r] : offsets[r + 1]]`.

    `values` may be several arrays in step, and may run on past the last row. It is a pytree, so it passes into `jit`.
    """

    offsets: Any
    values: PyTree

    @classmethod
    def of_columns(cls, matrix: sparse.csr_array) -> "Ragged":
        """The sorted columns in each row of `matrix`, on the device."""
        columns = padded(matrix.sorted_indices().indices)
        return cls(*jax.device_put((matrix.indptr.astype(np.int32), columns.astype(np.int32))))

    @classmethod
    def grouping(cls, groups: Int[np.ndarray, " members"], count: int) -> "Ragged":
        """The places of each of `count` groups' members, in order, on the host."""
        return cls(np.cumsum(np.bincount(groups + 1, minlength=count + 1)), np.argsort(groups, kind="stable"))

    def row(self, row: int) -> Any:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    def concatenated(self, rows: Int[np.ndarray, " rows"]) -> Any:
        """The values of these rows, end to end, on the host."""
        return self.values[self.places(rows)[1]]

    def places(self, rows: Int[np.ndarray, " rows"]) -> tuple[Int[np.ndarray, " values"], Int[np.ndarray, " values"]]:
        """For each value of these rows in turn: which of them it is in, and its place among `values`."""
        lengths = self.lengths(rows)
        owners = np.arange(len(rows)).repeat(lengths)
        return owners, np.arange(len(owners)) + (self.offsets[rows] - lengths.cumsum() + lengths)[owners]

    def lengths(self, rows: Any) -> Any:
        return self.offsets[rows + 1] - self.offsets[rows]

    def at(self, rows: Any, places: Int[ArrayLike, "... width"]) -> tuple[PyTree, Bool[Array, "batch width"]]:
        """The values at these places within each row, and which places the row has. The others give 0."""
        real = jnp.less(places, self.lengths(rows)[:, None])
        flat = self.offsets[rows][:, None] + places
        return jax.tree.map(lambda values: jnp.where(real, jnp.take(values, flat, mode="clip"), 0), self.values), real

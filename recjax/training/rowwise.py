"""Updates that touch only the rows of a table that a batch uses.

A step gathers those rows, with their optimizer moments, into small tables; runs the ordinary module and the ordinary
optax optimizer on them; and writes them back. Devices therefore exchange rows, never whole tables.

A wide table's moments, and its copy from the best epoch, are kept in bfloat16. Training then holds 10 bytes for each
parameter, and not 16.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PyTree, UInt16, UInt32

Touched = Mapping[str, Int[Array, " rows"]]

_WIDE = 256


class Table(nn.Module):
    """A parameter with one row per id. Unlike `nn.Embed`, it also runs on a gathered part of its rows."""

    shape: tuple[int, ...]
    initializer: Callable[..., Array] = nn.initializers.zeros

    @nn.compact
    def __call__(self, ids: Int[Array, "..."]) -> Array:
        rows = self.variable("params", "rows", lambda: self.initializer(self.make_rng("params"), self.shape))
        return jnp.take(rows.value, ids, axis=0, mode="clip")


def compact(
    batch: dict[str, Array], tables: Mapping[str, Sequence[str]], params: PyTree
) -> tuple[dict[str, Array], Touched]:
    """The distinct rows that `batch` uses in each table, and `batch` with its ids pointing into those.

    `tables` maps a field of the batch to the names of the tables that it indexes.
    """
    batch, touched = dict(batch), dict[str, Array]()
    for field, names in tables.items():
        ids, length = batch[field], len(jax.tree.leaves(params[names[0]])[0])
        # Spare places point past the table's end, where a write is dropped.
        rows, places = jnp.unique(ids.ravel(), return_inverse=True, size=min(ids.size, length), fill_value=length)
        batch[field] = places.reshape(ids.shape)
        touched |= dict.fromkeys(names, rows)
    return batch, touched


def narrowed(moments: PyTree, tables: Mapping[str, Sequence[str]]) -> PyTree:
    """A first optimizer state with the wide tables' moments in 16 bits.

    They are held as integers, because on a CPU XLA widens a whole bfloat16 table to write a row of it.
    """
    return jax.tree.map_with_path(
        lambda path, leaf: _rounded(leaf, jnp.uint32(0)) if _is_wide(path, leaf, tables) else leaf, moments
    )


def narrow_copy(params: PyTree, tables: Mapping[str, Sequence[str]]) -> PyTree:
    """A copy of NumPy parameters, with the wide tables in bfloat16."""
    return jax.tree.map_with_path(
        lambda path, leaf: np.array(leaf, jnp.bfloat16 if _is_wide(path, leaf, tables) else None), params
    )


def narrow_shapes(shapes: PyTree, tables: Mapping[str, Sequence[str]]) -> PyTree:
    """Those of a `narrow_copy`."""
    return jax.tree.map_with_path(
        lambda path, leaf: leaf.update(dtype=jnp.bfloat16) if _is_wide(path, leaf, tables) else leaf, shapes
    )


def in_float32(params: PyTree) -> PyTree:
    """A `narrow_copy` as models use it."""
    return jax.tree.map(lambda leaf: leaf.astype(np.float32) if leaf.dtype == jnp.bfloat16 else leaf, params)


def _is_wide(path: tuple[Any, ...], leaf: Array, tables: Mapping[str, Sequence[str]]) -> bool:
    names = {name for each in tables.values() for name in each}
    return leaf.ndim == 2 and leaf.shape[1] >= _WIDE and any(getattr(step, "key", None) in names for step in path)


def _rounded(values: Float[Array, "..."], noise: UInt32[Array, ""]) -> UInt16[Array, "..."]:
    """The upper half of each float32, rounded up or down by `noise` so that it is right on average.

    Rounding to the nearest would lose Adam's steps of a thousandth, and the second moment would never fall.
    """
    return ((jax.lax.bitcast_convert_type(values, jnp.uint32) + (noise >> 16)) >> 16).astype(jnp.uint16)


def _widened(halves: UInt16[Array, "..."]) -> Float[Array, "..."]:
    return jax.lax.bitcast_convert_type(halves.astype(jnp.uint32) << 16, jnp.float32)


def _rows_at(path: tuple[Any, ...], touched: Touched) -> Array | None:
    return next((touched[step.key] for step in path if getattr(step, "key", None) in touched), None)


def gather(tree: PyTree, touched: Touched) -> PyTree:
    """Parameters or optimizer state, with each table cut down to its touched rows."""

    def part(path: tuple[Any, ...], leaf: Array) -> Array:
        rows = _rows_at(path, touched)
        if rows is None:
            return leaf
        taken = jnp.take(leaf, rows, axis=0, mode="clip")
        return _widened(taken) if leaf.dtype == jnp.uint16 else taken

    return jax.tree.map_with_path(part, tree)


def scatter(tree: PyTree, parts: PyTree, touched: Touched, noise: UInt32[Array, ""]) -> PyTree:
    """The inverse of `gather`: `tree` with `parts` written back. `noise` is random, and the same on every device."""

    def whole(path: tuple[Any, ...], leaf: Array, part: Array) -> Array:
        rows = _rows_at(path, touched)
        part = _rounded(part, noise) if rows is not None and leaf.dtype == jnp.uint16 else part
        return part if rows is None else leaf.at[rows].set(part, mode="drop", indices_are_sorted=True)

    return jax.tree.map_with_path(whole, tree, parts)

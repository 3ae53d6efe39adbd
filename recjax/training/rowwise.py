"""Updates that touch only the rows of a table that a batch uses.

A step gathers those rows, with their optimizer moments, into small tables; runs the ordinary module and the ordinary
optax optimizer on them; and writes them back. Devices therefore exchange rows, never whole tables.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PyTree

Touched = Mapping[str, Int[Array, " rows"]]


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


def _rows_at(path: tuple[Any, ...], touched: Touched) -> Array | None:
    return next((touched[step.key] for step in path if getattr(step, "key", None) in touched), None)


def gather(tree: PyTree, touched: Touched) -> PyTree:
    """Parameters or optimizer state, with each table cut down to its touched rows."""

    def part(path: tuple[Any, ...], leaf: Array) -> Array:
        rows = _rows_at(path, touched)
        return leaf if rows is None else jnp.take(leaf, rows, axis=0, mode="clip")

    return jax.tree.map_with_path(part, tree)


def scatter(tree: PyTree, parts: PyTree, touched: Touched) -> PyTree:
    """The inverse of `gather`: `tree` with `parts` written back."""

    def whole(path: tuple[Any, ...], leaf: Array, part: Array) -> Array:
        rows = _rows_at(path, touched)
        return part if rows is None else leaf.at[rows].set(part, mode="drop", indices_are_sorted=True)

    return jax.tree.map_with_path(whole, tree, parts)

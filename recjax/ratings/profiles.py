"""Profiles of users and items from their reviews, without the pair that is being predicted."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from recjax.compute.ragged import Ragged
from recjax.data.rows import membership


class Totals(NamedTuple):
    """The sum and the number of the vectors in each group."""

    sums: Float[ArrayLike, "groups width"]
    counts: Float[ArrayLike, "groups 1"]

    def at(self, groups: ArrayLike) -> "Totals":
        return jax.tree.map(lambda array: array[groups], self)  # type: ignore[no-any-return]


def totals(vectors: Float[np.ndarray, "rows width"], groups: Int[np.ndarray, " rows"], count: int) -> Totals:
    members = membership(groups, count)
    return Totals(members @ vectors, members.sum(1)[:, None])


def leave_one_out_mean(group: Totals, own: Totals, everyone: Totals) -> Float[Array, "batch width"]:
    """(sum - own) / (n - own n): Eq. 1 of Pugoy and Kao (2020) without the pair's own reviews.

    Where the group has no other review, it is the mean of everyone else's.
    """
    others = jax.tree.map(lambda a, b: jnp.where(jnp.greater(group.counts, own.counts), a, b), group, everyone)
    return jnp.subtract(others.sums, own.sums) / jnp.maximum(others.counts - own.counts, 1)


class Documents(NamedTuple):
    """One side's `entries`, reviews or words: a row for each owner, in which each pair's entries stand together.

    The part of its owner's row that training row r's own pair takes up is `own[r]`, as a start and a length.
    """

    entries: Ragged
    own: Any


def documents(
    entries: Int[np.ndarray, "rows width"],
    pairs: Int[np.ndarray, " rows"],
    owners: Int[np.ndarray, " rows"],
    count: int,
) -> Documents:
    """The documents of each row's `entries` for `count` owners. Entries below 0 are padding."""
    # Pairs go in the order of their first rows, which is the table's.
    first_rows = np.unique(pairs, return_index=True)[1][pairs]
    order = np.lexsort((first_rows, owners))
    lengths = (entries >= 0).sum(1)
    starts = np.empty(len(pairs), np.int64)
    starts[order] = np.cumsum(lengths[order]) - lengths[order]
    offsets = np.cumsum(np.bincount(owners + 1, lengths, count + 1))
    own = np.stack([starts[first_rows] - offsets[owners], np.bincount(pairs, lengths)[pairs]], axis=1)
    ordered = entries[order]
    whole = Documents(Ragged(offsets, np.pad(ordered[ordered >= 0], (0, 1))), own)
    return jax.tree.map(lambda part: jnp.asarray(part.astype(np.int32)), whole)  # type: ignore[no-any-return]


def others(
    whole: Documents,
    owners: Int[ArrayLike, " batch"],
    rows: Int[Array, " batch"] | None,
    size: int,
    keys: Array | None = None,
) -> tuple[Int[Array, "batch size"], Bool[Array, "batch size"]]:
    """The first `size` entries of each owner that are not from the pairs of `rows`, and which of them exist.

    With `keys`, one for each owner, the entries start at a random place and wrap around.
    """
    own_start, own_length = (0, 0) if rows is None else jnp.split(whole.own[rows], 2, axis=1)
    available = whole.entries.lengths(owners)[:, None] - own_length
    places = jnp.arange(size)
    real = places < available
    if keys is not None:
        shifts = jax.vmap(lambda key: jax.random.randint(key, (1,), 0, 2**30))(keys)
        places = (places + shifts) % jnp.maximum(available, 1)
    entries, _ = whole.entries.at(owners, places + jnp.where(places >= own_start, own_length, 0))
    return jnp.where(real, entries, 0), real

"""Sets of ids on the device, and uniform draws from outside them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int
from scipy import sparse


class Sets(NamedTuple):
    """One sorted set of ids for each owner: `members[bounds[owner] : bounds[owner + 1]]`."""

    bounds: Int[Array, " owners_and_one"]
    members: Int[Array, " members"]


def padded(array: np.ndarray) -> np.ndarray:
    """`array` with zeros up to the next power of two, so that splits of about one size share their compiled code."""
    return np.pad(array, (0, (1 << len(array).bit_length()) - len(array)))


def sets_of(matrix: sparse.csr_array) -> Sets:
    """The columns in each row of `matrix`."""
    members = padded(matrix.sorted_indices().indices)
    return Sets(*jax.device_put((matrix.indptr.astype(np.int32), members.astype(np.int32))))


def _count_up_to(sets: Sets, owners: Array, values: Array, slope: int) -> Array:
    """How many j have `member_j - slope * j <= value` in each owner's set, by bisection."""
    start, end = (jnp.broadcast_to(sets.bounds[owners + side][:, None], values.shape) for side in (0, 1))

    def halve(bracket: tuple[Array, Array]) -> tuple[Array, Array]:
        low, high = bracket
        middle = low + (high - low) // 2
        right = (low < high) & (sets.members[middle] - slope * (middle - start) <= values)
        return jnp.where(right, middle + 1, low), jnp.where(right, high, middle)

    return jax.lax.while_loop(lambda bracket: (bracket[0] < bracket[1]).any(), halve, (start, end))[0] - start


def draw_outside(
    key: Array, sets: Sets, owners: Int[Array, " batch"], universe: int, count: int
) -> tuple[Int[Array, "batch count"], Bool[Array, "batch count"]]:
    """Ids drawn uniformly from `range(universe)` without each owner's set, and whether there was any to draw.

    The r-th id outside a sorted set is r plus the number of j with `member_j - j <= r`. Nothing is rejected and
    drawn again, so a set that holds everything costs no more than another.
    """
    free = universe - (sets.bounds[owners + 1] - sets.bounds[owners])[:, None]
    ranks = (jax.random.bits(key, (len(owners), count)) >> 1).astype(int) % jnp.maximum(free, 1)
    ids = ranks + _count_up_to(sets, owners, ranks, slope=1)
    return jnp.minimum(ids, universe - 1), jnp.broadcast_to(free > 0, ids.shape)


def contains(sets: Sets, owners: Int[Array, " batch"], ids: Int[Array, "batch count"]) -> Bool[Array, "batch count"]:
    """Whether each id is in its owner's set."""
    below = _count_up_to(sets, owners, ids, slope=0)
    return (below > 0) & (sets.members[sets.bounds[owners][:, None] + below - 1] == ids)

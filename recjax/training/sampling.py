"""Negative sampling on the device: uniform draws from outside sets of ids, each a sorted row of a ragged array."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from recjax.compute.ragged import Ragged


def _count_up_to(sets: Ragged, owners: Array, values: Array, slope: int) -> Array:
    """How many j have `member_j - slope * j <= value` in each owner's set, by bisection."""
    start, end = (jnp.broadcast_to(sets.offsets[owners + side][:, None], values.shape) for side in (0, 1))

    def halve(bracket: tuple[Array, Array]) -> tuple[Array, Array]:
        low, high = bracket
        middle = low + (high - low) // 2
        right = (low < high) & (sets.values[middle] - slope * (middle - start) <= values)
        return jnp.where(right, middle + 1, low), jnp.where(right, high, middle)

    return jax.lax.while_loop(lambda bracket: (bracket[0] < bracket[1]).any(), halve, (start, end))[0] - start


def draw_outside(
    key: Array, sets: Ragged, owners: Int[Array, " batch"], universe: int, count: int
) -> tuple[Int[Array, "batch count"], Bool[Array, "batch count"]]:
    """Ids drawn uniformly from `range(universe)` without each owner's set, and whether there was any to draw.

    The r-th id outside a sorted set is r plus the number of j with `member_j - j <= r`. Nothing is rejected and
    drawn again, so a set that holds everything costs no more than another.
    """
    free = universe - sets.lengths(owners)[:, None]
    ranks = (jax.random.bits(key, (len(owners), count)) >> 1).astype(int) % jnp.maximum(free, 1)
    ids = ranks + _count_up_to(sets, owners, ranks, slope=1)
    return jnp.minimum(ids, universe - 1), jnp.broadcast_to(free > 0, ids.shape)


def contains(sets: Ragged, owners: Int[Array, " batch"], ids: Int[Array, "batch count"]) -> Bool[Array, "batch count"]:
    """Whether each id is in its owner's set."""
    below = _count_up_to(sets, owners, ids, slope=0)
    return (below > 0) & (sets.values[sets.offsets[owners][:, None] + below - 1] == ids)

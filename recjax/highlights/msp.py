"""The fixed-length maximum subarray problem, as a sliding-window sum over a batch."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int


class Window(NamedTuple):
    """Tokens `start` up to, but not including, `end`."""

    start: Int[Array, "..."]
    end: Int[Array, "..."]


def window_sums(weights: Float[ArrayLike, "... tokens"], length: int) -> Float[Array, "... starts"]:
    """Sums of every run of `length` consecutive weights (Pugoy and Kao 2020, Eq. 7)."""
    weights = jnp.asarray(weights, float)
    # Not a difference of cumulative sums, whose rounding would decide between equal windows.
    return jax.lax.reduce_window(
        weights, 0.0, jax.lax.add, (1,) * (weights.ndim - 1) + (length,), (1,) * weights.ndim, "VALID"
    )


@functools.partial(jax.jit, static_argnames="length")
def best_window(
    weights: Float[ArrayLike, "... tokens"],
    length: int,
    *,
    where: Bool[ArrayLike, "... tokens"] | None = None,
    bonus: Float[ArrayLike, "... tokens"] = 0.0,
) -> Window:
    """The first run of `length` tokens with the greatest sum of weights.

    `where` marks the real tokens, which are consecutive. Where there are fewer than `length`, the window is all of
    them. `bonus` is added to the sum of the run that starts at each token.
    """
    weights = jnp.asarray(weights, float)
    real = jnp.ones(weights.shape, bool) if where is None else jnp.broadcast_to(where, weights.shape)
    first, count = real.argmax(-1), real.sum(-1)
    size = jnp.minimum(count, length)
    reach = min(length, weights.shape[-1])
    padded = jnp.pad(jnp.where(real, weights, 0), [(0, 0)] * (weights.ndim - 1) + [(0, reach - 1)])
    starts = jnp.arange(weights.shape[-1])
    inside = (starts >= first[..., None]) & (starts <= (first + count - size)[..., None])
    start = jnp.argmax(jnp.where(inside, window_sums(padded, reach) + bonus, -jnp.inf), axis=-1)
    return Window(start, start + size)

"""Exact top-k lists in blocks of bounded memory, spread over the devices."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PyTree
from scipy import sparse

from recjax.compute import devices
from recjax.compute.blocks import blocks
from recjax.progress import track

_SCORES_PER_BLOCK = 2**21  # With more, the allocator maps fresh pages for every block.
_FEWEST_LISTS_PER_BLOCK = 128  # Fewer, and a product with wide factors waits for memory.
_MOST_SCORES_PER_BLOCK = 2**25
_CHUNK = 32


@dataclasses.dataclass(frozen=True, eq=False)
class Scores:
    """A block of scores that is not yet computed, so that it can be made and ranked on the devices in one step.

    The scores are `function(fixed, inputs)` plus the sparse `extras`. `fixed` is the same for every block, and `inputs`
    has a first axis over the block's lists. NumPy turns it into the array.
    """

    function: Callable[[PyTree, PyTree], Float[Array, "lists candidates"]]
    fixed: devices.Resident
    inputs: PyTree
    extras: Sequence[sparse.csr_array] = ()

    @classmethod
    def of(cls, scores: "Scores | Float[np.ndarray, 'lists candidates']") -> "Scores":
        return scores if isinstance(scores, Scores) else cls(_as_given, _NOTHING, np.asarray(scores, np.float32))

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        return np.asarray(sum(self.extras, np.asarray(_compiled(self.function)(self.fixed.on_one, self.inputs))))


_NOTHING = devices.Resident(())
_compiled = functools.lru_cache(maxsize=64)(jax.jit)


def _as_given(_: PyTree, scores: Array) -> Array:
    return scores


def dot_products(right: Float[Array, "rank candidates"], left: Float[Array, "lists rank"]) -> Array:
    """The function of `Scores` of low rank."""
    return jnp.dot(left, right, precision="highest")


def lists_in_blocks(lists: int, scores_per_list: int, shares: int = 1) -> Iterator[Int[np.ndarray, " block"]]:
    """`blocks` of as many lists as keeps the scores of each of their `shares` in bounded memory."""
    size = max(_SCORES_PER_BLOCK // scores_per_list, _FEWEST_LISTS_PER_BLOCK)
    return blocks(lists, shares * max(1, min(size, _MOST_SCORES_PER_BLOCK // scores_per_list)), shares)


def best_of(
    scores: Callable[[Int[np.ndarray, " block"]], Scores | Float[np.ndarray, "block candidates"]],
    lists: int,
    allowed: Bool[np.ndarray, " candidates"],
    k: int,
) -> tuple[Float[np.ndarray, "lists k"], Int[np.ndarray, "lists k"]]:
    """The k highest scores of each list and their candidates, best first. Ties go to the lower index.

    A candidate that is not `allowed` scores -inf.
    """
    k, shares = min(k, len(allowed)), devices.count()
    if lists == 1:  # On the host, no k compiles.
        row = np.where(allowed, np.asarray(scores(np.zeros(1, int)), np.float32)[0], -np.inf)
        near = np.flatnonzero(row >= np.partition(row, -k)[-k])
        best = near[np.argsort(-row[near], kind="stable")[:k]]
        return row[None, best], best[None]
    values, indices = np.empty((lists, k), np.float32), np.empty((lists, k), np.int32)
    mask = np.stack([allowed] * shares)

    def rank(block: np.ndarray) -> int:
        made = Scores.of(scores(block))
        extras = [_entries(extra, shares) for extra in made.extras]
        best = _ranker(made.function, k)(made.fixed.on_all, mask, devices.split(made.inputs), extras)
        values[block], indices[block] = (np.asarray(part).reshape(-1, k) for part in best)
        return len(block)

    with track("Ranking", lists) as advance:
        for done in devices.overlapped(rank, lists_in_blocks(lists, len(allowed), shares)):
            advance(done)
    return values, indices


def _entries(matrix: sparse.csr_array, shares: int) -> tuple[np.ndarray, np.ndarray]:
    """The flat places and the values of each device's rows, padded to one of few lengths by adding 0 at place 0."""
    rows, columns = matrix.shape[0] // shares, matrix.shape[1]
    flat = (
        np.repeat(np.tile(np.arange(rows, dtype=np.int32) * columns, shares), np.diff(matrix.indptr)) + matrix.indices
    )
    bounds = matrix.indptr[::rows]
    width = max(1 << int(np.diff(bounds).max()).bit_length(), 128 * rows)
    places, values = np.zeros((shares, width), np.int32), np.zeros((shares, width), np.float32)
    for share, (start, end) in enumerate(zip(bounds, bounds[1:], strict=False)):
        places[share, : end - start], values[share, : end - start] = flat[start:end], matrix.data[start:end]
    return places, values


@functools.lru_cache(maxsize=64)
def _ranker(function: Callable[[PyTree, PyTree], Array], k: int) -> Callable[..., PyTree]:
    def best(fixed: PyTree, allowed: Array, inputs: PyTree, extras: Sequence[tuple[Array, Array]]) -> PyTree:
        scores = jnp.where(allowed, function(fixed, inputs), -jnp.inf)
        for places, values in extras:
            scores = scores.ravel().at[places].add(values, mode="promise_in_bounds").reshape(scores.shape)
        return _top_k(scores, k)

    return devices.parallel(best, local=True)


def _top_k(scores: Float[Array, "lists candidates"], k: int) -> tuple[Array, Array]:
    """`jax.lax.top_k`, by way of chunks: the k best candidates lie in the k chunks with the highest maxima."""
    lists, count = scores.shape
    if count < 4 * k * _CHUNK:
        return jax.lax.top_k(scores, k)
    whole = count // _CHUNK * _CHUNK
    _, chunks = jax.lax.top_k(scores[:, :whole].reshape(lists, -1, _CHUNK).max(2), k)
    places = (chunks.sort()[..., None] * _CHUNK + jnp.arange(_CHUNK)).reshape(lists, -1)
    places = jnp.hstack([places, jnp.broadcast_to(jnp.arange(whole, count), (lists, count - whole))])
    values, chosen = jax.lax.top_k(jnp.take_along_axis(scores, places, 1, mode="promise_in_bounds"), k)
    return values, jnp.take_along_axis(places, chosen, 1)

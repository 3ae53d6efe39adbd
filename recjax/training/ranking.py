"""Exact top-k lists in blocks of bounded memory, spread over the devices, and their quality against held-out rows."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PyTree
from scipy import sparse

from recjax.data.rows import Rows
from recjax.metrics import list_metrics
from recjax.progress import track
from recjax.training import devices
from recjax.training.model import Arrays, Predictor

CUTOFF = 10
NDCG = f"ndcg@{CUTOFF}"
VALIDATION_LISTS = 10_000

_SCORES_PER_BLOCK = 2**21  # With more, the allocator maps fresh pages for every block.
_FEWEST_LISTS_PER_BLOCK = 128  # Fewer, and a product with wide factors waits for memory.
_MOST_SCORES_PER_BLOCK = 2**25
_CHUNK = 32


@dataclasses.dataclass(frozen=True)
class Ranker(Predictor):
    """A model that is judged by its top lists."""

    def loss(self, arrays: Arrays, known: Rows, held_out: Rows, most: int = VALIDATION_LISTS) -> float:
        """The negative mean nDCG, for choosing settings."""
        return -float(np.mean(self.quality(arrays, known, held_out, most).get(NDCG, 0)))


@dataclasses.dataclass(frozen=True, eq=False)
class Scores:
    """A block of scores that is not yet computed, so that it can be made and ranked on the devices in one step.

    The scores are `function(fixed, inputs)` plus the sparse `extras`. `fixed` is the same for every block, and `inputs`
    has a first axis over the block's lists. NumPy turns it into the array.
    """

    function: Callable[[PyTree, PyTree], Float[Array, "lists candidates"]]
    fixed: PyTree
    inputs: PyTree
    extras: Sequence[sparse.csr_array] = ()

    @classmethod
    def of(cls, scores: "Scores | Float[np.ndarray, 'lists candidates']") -> "Scores":
        return scores if isinstance(scores, Scores) else cls(_as_given, (), np.asarray(scores, np.float32))

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        return np.asarray(sum(self.extras, np.asarray(_compiled(self.function)(self.fixed, self.inputs))))


_compiled = functools.lru_cache(maxsize=64)(jax.jit)


def _as_given(_: PyTree, scores: Array) -> Array:
    return scores


def dot_products(right: Float[Array, "rank candidates"], left: Float[Array, "lists rank"]) -> Array:
    """The function of `Scores` of low rank."""
    return jnp.dot(left, right, precision="highest")


def blocks(count: int, size: int, multiple: int = 1) -> Iterator[Int[np.ndarray, " size"]]:
    """`range(count)` in blocks of one length, so that one compiled shape serves. The last repeats its last number."""
    size = -(-min(size, 1 << max(count - 1, 0).bit_length()) // multiple) * multiple
    for start in range(0, count, size):
        yield np.minimum(np.arange(start, start + size), count - 1)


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
    values, indices = np.empty((lists, k), np.float32), np.empty((lists, k), np.int32)
    if not lists:
        return values, indices
    fixed = devices.replicate((Scores.of(scores(np.zeros(1, int))).fixed, allowed), local=True)

    def rank(block: np.ndarray) -> int:
        made = Scores.of(scores(block))
        extras = [_entries(extra, shares) for extra in made.extras]
        best = _ranker(made.function, k)(fixed, devices.split(made.inputs), extras)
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
    def best(fixed: PyTree, inputs: PyTree, extras: Sequence[tuple[Array, Array]]) -> PyTree:
        scores = jnp.where(fixed[1], function(fixed[0], inputs), -jnp.inf)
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


def list_quality(ranked: Int[np.ndarray, "lists k"], truth: sparse.csr_array) -> dict[str, Float[np.ndarray, " lists"]]:
    """Each metric at `CUTOFF` for each list. `truth` marks what is relevant to each; -1 in `ranked` is no entry."""
    lists, k = ranked.shape
    hits = np.zeros((lists, CUTOFF), np.float32)
    hits[:, :k] = truth[np.repeat(np.arange(lists), k), np.maximum(ranked, 0).ravel()].reshape(lists, k) * (ranked >= 0)
    metrics = list_metrics(hits, np.diff(truth.indptr))._asdict()
    return {f"{name}@{CUTOFF}": np.asarray(values) for name, values in metrics.items()}


def spread(count: int, most: int) -> Int[np.ndarray, " chosen"]:
    """At most `most` numbers, evenly spread over `range(count)`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)

"""Exact top-k lists in blocks of bounded memory, and their quality against held-out rows."""

import dataclasses
from collections.abc import Callable, Iterator

import jax
import numpy as np
from jaxtyping import ArrayLike, Float, Int
from scipy import sparse

from recjax.data.rows import Rows
from recjax.metrics import list_metrics
from recjax.progress import track
from recjax.training.model import Arrays, Predictor

CUTOFF = 10
NDCG = f"ndcg@{CUTOFF}"
VALIDATION_LISTS = 10_000

_SCORES_PER_BLOCK = 2**22
_top_k = jax.jit(jax.lax.top_k, static_argnums=1)


@dataclasses.dataclass(frozen=True)
class Ranker(Predictor):
    """A model that is judged by its top lists."""

    def loss(self, arrays: Arrays, known: Rows, held_out: Rows, most: int = VALIDATION_LISTS) -> float:
        """The negative mean nDCG, for choosing settings."""
        return -float(np.mean(self.quality(arrays, known, held_out, most).get(NDCG, 0)))


def blocks(count: int, size: int) -> Iterator[Int[np.ndarray, " size"]]:
    """`range(count)` in blocks of one length, so that one compiled shape serves. The last repeats its last number."""
    size = min(size, 1 << max(count - 1, 0).bit_length())
    for start in range(0, count, size):
        yield np.minimum(np.arange(start, start + size), count - 1)


def lists_in_blocks(lists: int, scores_per_list: int) -> Iterator[Int[np.ndarray, " block"]]:
    """`blocks` of as many lists as keeps their scores in bounded memory."""
    return blocks(lists, max(1, _SCORES_PER_BLOCK // scores_per_list))


def best_of(
    scores: Callable[[Int[np.ndarray, " block"]], Float[ArrayLike, "block candidates"]],
    lists: int,
    candidates: int,
    k: int,
) -> tuple[Float[np.ndarray, "lists k"], Int[np.ndarray, "lists k"]]:
    """The k highest scores of each list and their candidates, best first. Ties go to the lower index."""
    k = min(k, candidates)
    values, indices = np.empty((lists, k), np.float32), np.empty((lists, k), np.int32)
    with track("Ranking", lists) as advance:
        for block in lists_in_blocks(lists, candidates):
            values[block], indices[block] = _top_k(scores(block), k)
            advance(len(block))
    return values, indices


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

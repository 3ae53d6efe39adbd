"""What a model that is judged by its top lists is, and the quality of lists against held-out rows."""

import dataclasses

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from recjax.data.rows import Rows
from recjax.metrics import list_metrics
from recjax.training.model import Arrays, Predictor

CUTOFF = 10
NDCG = f"ndcg@{CUTOFF}"
VALIDATION_LISTS = 10_000


@dataclasses.dataclass(frozen=True)
class Ranker(Predictor):
    def loss(self, arrays: Arrays, known: Rows, held_out: Rows, most: int = VALIDATION_LISTS) -> float:
        """The negative mean nDCG, for choosing settings."""
        return -float(np.mean(self.quality(arrays, known, held_out, most).get(NDCG, 0)))


def list_quality(ranked: Int[np.ndarray, "lists k"], truth: sparse.csr_array) -> dict[str, Float[np.ndarray, " lists"]]:
    """Each metric at `CUTOFF` for each list. `truth` marks what is relevant to each; -1 in `ranked` is no entry."""
    lists, k = ranked.shape
    hits = np.zeros((lists, CUTOFF), np.float32)
    hits[:, :k] = truth[np.repeat(np.arange(lists), k), np.maximum(ranked, 0).ravel()].reshape(lists, k) * (ranked >= 0)
    metrics = list_metrics(hits, np.diff(truth.indptr))._asdict()
    return {f"{name}@{CUTOFF}": np.asarray(values) for name, values in metrics.items()}

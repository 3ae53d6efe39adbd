"""What every rationale ranker shares: exact top-k, judging on held-out rows, and the way through the training loop."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PyTree
from scipy import sparse

from recjax.compute.blocks import evenly_spaced
from recjax.compute.top_k import best_of
from recjax.data.rows import Rows, membership
from recjax.errors import require_at_least
from recjax.training import loop
from recjax.training.model import Arrays, Fit, Schedule
from recjax.training.ranker import CUTOFF, Ranker, list_quality

Ids = Int[np.ndarray, " pairs"]


@dataclasses.dataclass(frozen=True, eq=False)
class Started:
    """Scores that a device is working out, in the first `count` columns. NumPy waits for them."""

    scores: Float[Array, "pairs columns"]
    count: int

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        return np.asarray(self.scores)[:, : self.count]


Scorer = Callable[[Ids, Ids], Any]  # whatever NumPy turns into an array of pairs by rationales


def mentions(rows: Rows) -> dict[str, sparse.csr_array]:
    """How often each "user", and each "item", has each rationale."""
    return {side: sparse.csr_array(membership(*group) @ rows.rationales) for side, group in rows.sides().items()}


def triples(rows: Rows) -> dict[str, Int[np.ndarray, " triples"]]:
    """Every (user, item, rationale) of `rows`, with the row that it comes from."""
    row, rationale = (part.astype(np.int32) for part in rows.rationales.nonzero())
    return {"row": row, "user": rows.users[row], "item": rows.items[row], "rationale": rationale}


def bpr_loss(scores: Float[Array, "... candidates"], *, where: Array | None = None) -> Float[Array, "..."]:
    """-Σ_e' ln σ(r_e - r_e'), where e is the first candidate and the others are negatives (Xu et al. 2022, Eq. 3-5).

    `where` marks the negatives that count.
    """
    return -jnp.sum(jax.nn.log_sigmoid(scores[..., :1] - scores[..., 1:]), axis=-1, where=where)


def top(scorer: Scorer, users: Ids, items: Ids, rationales: int, k: int) -> Int[np.ndarray, "pairs k"]:
    """The k best of all `rationales` for each pair."""
    return best_of(lambda block: scorer(users[block], items[block]), len(users), np.ones(rationales, bool), k)[1]


@dataclasses.dataclass(frozen=True)
class RationaleModel(Ranker):
    """Ranks all rationales for a user and an item."""

    needs = ("rationales",)

    @abc.abstractmethod
    def scorer(self, arrays: Arrays) -> Scorer:
        """A function from users and items to the score of every rationale for each pair. It is made once."""

    def quality(self, arrays: Arrays, known: Rows, held_out: Rows, most: int | None = None) -> dict[str, np.ndarray]:
        """The metrics of each row that has a rationale, `most` rows at most. Empty if none has."""
        judged = np.flatnonzero(np.diff(held_out.rationales.indptr))
        rows = held_out.take(judged[evenly_spaced(len(judged), most or len(judged))])
        if not rows:
            return {}
        return list_quality(
            top(self.scorer(arrays), rows.users, rows.items, len(rows.phrases), CUTOFF), rows.rationales
        )


@dataclasses.dataclass(frozen=True)
class NeuralRationaleModel(Schedule, RationaleModel):
    """A ranker that learns by gradient."""

    def run(
        self, task: loop.Task, arrays: Callable[[PyTree], Arrays], train: Rows, validation: Rows | None, seed: int
    ) -> Fit[Self]:
        """Trains on `task`, and stops by the validation nDCG of `arrays(params)`."""
        judged = validation is not None and validation.rationales.nnz > 0
        validate = (lambda params: self.loss(arrays(params), train, validation)) if validation and judged else None
        trained = loop.train(task, self, seed, validate)
        return trained.as_fit(self, arrays(trained.params), sign=-1)


@dataclasses.dataclass(frozen=True)
class FactorModel(NeuralRationaleModel):
    """The settings of the factorization rankers. `l2` penalises the factors that an example touches."""

    searched = {"learning_rate": 3.0, "l2": 10.0}
    refits_afresh = True

    factors: int = 20
    negatives: int = 3
    l2: float = 0.01
    learning_rate: float = 0.01
    batch_size: int = 512
    epochs: int = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, factors=self.factors, negatives=self.negatives)

"""BPER (Li, Zhang and Chen 2023), as Xu et al. (2022) give it in Eq. 1 to 6, and BPER-large."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree

from recjax.compute.blocks import padded
from recjax.compute.ragged import Ragged
from recjax.data.rows import SIDES, Rows
from recjax.errors import require
from recjax.rationales.factors import RationaleScorer, all_scores
from recjax.rationales.model import FactorModel, Scorer, bpr_loss, mentions, triples
from recjax.training.loop import Batch, Task
from recjax.training.model import Arrays, Fit
from recjax.training.sampling import draw_outside
from recjax.training.search import choose

_GRID = {"mu": [step / 10 for step in range(11)]}


@dataclasses.dataclass(frozen=True)
class Bper(FactorModel):
    """BPER. `mu` weighs the user's side against the item's, in ranking only.

    It is the paper's 0.7. With None, as in a comparison, validation rows choose it.
    """

    freed = ("mu",)

    mu: float | None = 0.7

    def __post_init__(self) -> None:
        super().__post_init__()
        require((self.mu or 0) <= 1, f"mu must be from 0 to 1, not {self.mu}.")

    def fit(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        return self.run(self.task(train), dict, train, validation, seed)

    def run(
        self, task: Task, arrays: Callable[[PyTree], Arrays], train: Rows, validation: Rows | None, seed: int
    ) -> Fit[Self]:
        fit = FactorModel.run(choose(self, _GRID, None), task, arrays, train, validation, seed)
        loss = (lambda model: model.loss(fit.arrays, train, validation)) if validation else None
        return dataclasses.replace(fit, model=choose(dataclasses.replace(fit.model, mu=self.mu), _GRID, loss))

    def task(self, train: Rows, embeddings: Callable[[PyTree, PyTree, Array], Array] | None = None) -> Task:
        """Eq. 5. Each side has its own negatives, from outside its own history.

        `embeddings(params, data, rationales)` gives vectors that multiply those rationales' factors.
        """
        count, examples = len(train.phrases), triples(train)
        module = RationaleScorer(train.user_count, train.item_count, count, self.factors)

        def init(key: Array) -> PyTree:
            return module.random_params(key, train) | first_biases(train)

        def draw(data: PyTree, numbers: Array, key: Array) -> Batch:
            batch = {side: data["triples"][side][numbers] for side in SIDES}
            positives = data["triples"]["rationale"][numbers, None]
            for side, side_key in zip(SIDES, jax.random.split(key), strict=True):
                negatives, batch[f"{side}_real"] = draw_outside(
                    side_key, data[side], batch[side], count, self.negatives
                )
                batch[f"{side}_candidates"] = jnp.concatenate([positives, negatives], axis=1)
            # The loop renumbers the fields that index tables. This copy keeps the rationales' own numbers.
            return batch | {"candidates": jnp.stack([batch[f"{side}_candidates"] for side in SIDES], axis=1)}

        def loss(params: PyTree, data: PyTree, batch: Batch) -> Any:
            vectors = embeddings(params, data, batch["candidates"]).swapaxes(0, 1) if embeddings else (None, None)
            total = 0.0
            for side, vector in zip(SIDES, vectors, strict=True):
                arguments = side, batch[side], batch[f"{side}_candidates"], vector
                liking: Any = module.apply({"params": params}, *arguments, method="side")
                total += bpr_loss(liking.scores, where=batch[f"{side}_real"]) + self.l2 * liking.squares
            return total

        data = {side: Ragged.of_columns(history) for side, history in mentions(train).items()} | {
            "triples": jax.tree.map(padded, examples)
        }
        tables: dict[str, tuple[str, ...]] = {side: (f"{side}s",) for side in SIDES}
        tables |= {f"{side}_candidates": (f"{side}_rationales", f"{side}_biases") for side in SIDES}
        return Task(len(examples["row"]), data, init, draw, loss, tables)

    def scorer(self, arrays: Arrays) -> Scorer:
        assert self.mu is not None
        return all_scores(arrays, self.mu, 1 - self.mu)


def first_biases(train: Rows) -> PyTree:
    """Both sides' biases start at each rationale's share of all use, as in the code of BPER's authors."""
    shares = np.float32(train.rationales.sum(0) / train.rationales.nnz)
    return {f"{side}_biases": {"rows": shares} for side in SIDES}


@dataclasses.dataclass(frozen=True)
class BperLarge(Bper):
    """BPER with 768 random factors, under the settings of Table 4."""

    factors: int = 768
    l2: float = 1e-4
    learning_rate: float = 1e-3
    batch_size: int = 32

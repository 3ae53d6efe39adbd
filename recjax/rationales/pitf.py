"""PITF (Rendle and Schmidt-Thieme 2010), as Xu et al. (2022) give it in Eq. 15 and 16."""

import dataclasses
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree

from recjax.compute.blocks import padded
from recjax.compute.ragged import Ragged
from recjax.data.rows import SIDES, Rows, binary, membership
from recjax.rationales.factors import RationaleScorer, all_scores
from recjax.rationales.model import FactorModel, Scorer, bpr_loss, triples
from recjax.training.loop import Batch, Task
from recjax.training.model import Arrays, Fit
from recjax.training.sampling import draw_outside

_ALPHAS = (1.0, 0.3, 3.0)


@dataclasses.dataclass(frozen=True)
class Pitf(FactorModel):
    """PITF. `alpha` weighs ranking rationales against ranking items, whose score is ⟨p_u, q_i⟩."""

    alpha: float | None = None

    def fit(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        alphas = [self.alpha] if self.alpha is not None else _ALPHAS if validation else _ALPHAS[:1]
        models = (dataclasses.replace(self, alpha=alpha) for alpha in alphas)
        fits = (model.run(model.task(train), dict, train, validation, seed) for model in models)
        return max(fits, key=lambda fit: max(fit.curve, default=0))

    def task(self, train: Rows) -> Task:
        count, examples, pairs = len(train.phrases), triples(train), train.pairs()
        module = RationaleScorer(train.user_count, train.item_count, count, self.factors, biased=False)
        examples["pair"] = pairs[examples["row"]]
        # Eq. 16 ranks a pair's item once, however many rationales the pair has.
        examples["share"] = (1 / np.bincount(examples["pair"])[examples["pair"]]).astype(np.float32)
        own = binary(membership(pairs, pairs.max() + 1) @ train.rationales)

        def draw(data: PyTree, numbers: Array, key: Array) -> Batch:
            batch = {name: column[numbers] for name, column in data["triples"].items()}
            item_key, rationale_key = jax.random.split(key)
            items, real_items = draw_outside(
                item_key, data["seen"], batch["user"], train.item_count - 1, self.negatives
            )
            rationales, real = draw_outside(rationale_key, data["own"], batch["pair"], count, self.negatives)
            return batch | {
                "items": jnp.concatenate([batch["item"][:, None], items], axis=1),
                "candidates": jnp.concatenate([batch["rationale"][:, None], rationales], axis=1),
                "real_items": real_items,
                "real": real,
            }

        def loss(params: PyTree, _: PyTree, batch: Batch) -> Any:
            sides: Any = [
                module.apply({"params": params}, side, owners, batch["candidates"], method="side")
                for side, owners in zip(SIDES, (batch["user"], batch["items"][:, 0]), strict=True)
            ]
            item_scores = (params["users"]["rows"][batch["user"], None] * params["items"]["rows"][batch["items"]]).sum(
                -1
            )
            return (
                batch["share"] * bpr_loss(item_scores, where=batch["real_items"])
                + (self.alpha or 0) * bpr_loss(sides[0].scores + sides[1].scores, where=batch["real"])
                + self.l2 * (sides[0].squares + sides[1].squares)
            )

        return Task(
            len(examples["row"]),
            {
                "triples": jax.tree.map(padded, examples),
                "seen": Ragged.of_columns(train.seen()),
                "own": Ragged.of_columns(own),
            },
            lambda key: module.random_params(key, train),
            draw,
            loss,
            {"user": ("users",), "items": ("items",), "candidates": ("user_rationales", "item_rationales")},
        )

    def scorer(self, arrays: Arrays) -> Scorer:
        return all_scores(arrays, 1.0, 1.0)

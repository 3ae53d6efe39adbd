"""Matrix factorization with biases (Koren, Bell and Volinsky 2009): the baseline that reads no text."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Array, Float, Int, PyTree

from recjax.data.rows import Rows
from recjax.errors import require_at_least
from recjax.ratings.bias import BiasedRatingModel
from recjax.ratings.model import Ids, Ratings, Regression, apply_in_blocks
from recjax.training.loop import Batch
from recjax.training.model import Arrays
from recjax.training.rowwise import Table


class FactorScorer(nn.Module):
    """r̂ = b_u + b_i + ⟨p_u, q_i⟩."""

    user_count: int
    item_count: int
    factors: int

    def setup(self) -> None:
        small = nn.initializers.normal(0.03)
        self.users, self.user_biases = Table((self.user_count, self.factors), small), Table((self.user_count,))
        self.items, self.item_biases = Table((self.item_count, self.factors), small), Table((self.item_count,))

    def __call__(self, user: Int[Array, " batch"], item: Int[Array, " batch"]) -> Float[Array, " batch"]:
        return self.user_biases(user) + self.item_biases(item) + (self.users(user) * self.items(item)).sum(-1)

    def squares(self, user: Int[Array, " batch"], item: Int[Array, " batch"]) -> Float[Array, " batch"]:
        return (self.users(user) ** 2 + self.items(item) ** 2).sum(-1)


@dataclasses.dataclass(frozen=True)
class Mf(BiasedRatingModel):
    """Matrix factorization. Its biases start at the bias model's, and shrink as they do; `l2` is for the factors."""

    searched = {"l2": 3.0, "learning_rate": 3.0}

    factors: int = 32
    l2: float = 0.05
    learning_rate: float = 3e-3
    batch_size: int = 256
    epochs: int = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, factors=self.factors)

    def regression(self, train: Rows) -> Regression:
        module = FactorScorer(train.user_count, train.item_count, self.factors)

        def init(key: Array) -> PyTree:
            params = jax.jit(module.init)(key, train.users[:1], train.items[:1])["params"]
            for side, (ids, count) in train.sides().items():
                # Whoever has no rows keeps factors of 0, and so gets the other side's bias alone.
                params[f"{side}s"]["rows"] *= np.bincount(ids, minlength=count)[:, None] > 0
            return params | self.bias_tables(train)

        def penalty(params: PyTree, shares: Array, batch: Batch) -> Array:
            squares: Any = module.apply({"params": params}, batch["user"], batch["item"], method="squares")
            return self.bias_penalty(params, batch, shares) + self.l2 * squares

        def predict(params: PyTree, _: PyTree, batch: Batch) -> Any:
            return module.apply({"params": params}, batch["user"], batch["item"])

        tables = {side: (f"{side}s", f"{side}_biases") for side in train.sides()}
        return Regression(
            self.shrinkage_shares(train), init, predict, lambda params: {"params": params}, penalty, tables
        )

    def score(self, arrays: Arrays, users: Ids, items: Ids) -> Ratings:
        params = arrays["params"]
        module = FactorScorer(len(params["users"]["rows"]), len(params["items"]["rows"]), self.factors)
        return apply_in_blocks(module, "__call__", params, lambda rows: (users[rows], items[rows]), len(users), 16384)

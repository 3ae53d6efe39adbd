"""The mean plus a shrunk bias for the user and one for the item (Koren 2010)."""

import abc
import dataclasses
from typing import Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from recjax.data.rows import Rows
from recjax.ratings.model import Ids, NeuralRatingModel, RatingModel, Ratings, error_of
from recjax.training.loop import Batch
from recjax.training.model import Arrays, Fit
from recjax.training.search import choose

_SHRINKAGES = (0.5, 1.0, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 20.0, 40.0, 100.0)
_SWEEPS = 12


@dataclasses.dataclass(frozen=True)
class Bias(RatingModel):
    """Mean rating plus user and item biases, each shrunk as if by so many reviews at the mean."""

    user_shrinkage: float | None = None
    item_shrinkage: float | None = None

    def learn(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        def loss(model: "Bias") -> float:
            assert validation
            return error_of(model.score(model.solve(train), validation.users, validation.items), train, validation)

        model = choose(
            self, {"user_shrinkage": _SHRINKAGES, "item_shrinkage": _SHRINKAGES}, loss if validation else None
        )
        return Fit(model, model.solve(train))

    def solve(self, rows: Rows) -> Arrays:
        """Minimises Σ (r - b_u - b_i)² + λ_u Σ b_u² + λ_i Σ b_i², by alternating between the two sides."""
        # The tiny term keeps the bias of someone without rows at 0 when nothing shrinks.
        user_weights = np.bincount(rows.users, minlength=rows.user_count) + (self.user_shrinkage or 1e-9)
        item_weights = np.bincount(rows.items, minlength=rows.item_count) + (self.item_shrinkage or 1e-9)
        users = np.zeros(rows.user_count)
        for _ in range(_SWEEPS):
            items = np.bincount(rows.items, rows.ratings - users[rows.users], rows.item_count) / item_weights
            users = np.bincount(rows.users, rows.ratings - items[rows.items], rows.user_count) / user_weights
        return {"users": users, "items": items}

    def score(self, arrays: Arrays, users: Ids, items: Ids) -> Ratings:
        return arrays["users"][users] + arrays["items"][items]


@dataclasses.dataclass(frozen=True)
class BiasedRatingModel(NeuralRatingModel, Bias):
    """A model that learns by gradient on top of shrunk biases, whose shrinkage is chosen first."""

    @abc.abstractmethod
    def score(self, arrays: Arrays, users: Ids, items: Ids) -> Ratings: ...

    def bias_tables(self, train: Rows) -> Arrays:
        """The bias model's solution, as the first values of the tables `user_biases` and `item_biases`."""
        solved = self.solve(train)
        return {f"{side}_biases": {"rows": solved[f"{side}s"].astype(np.float32)} for side in train.sides()}

    def bias_penalty(self, params: PyTree, batch: Batch, shares: Float[Array, "2 rows"]) -> Float[Array, " batch"]:
        """Each example's part of the shrinkage of those tables. `shares` are from `shrinkage_shares`."""
        biases = jnp.stack([params[f"{side}_biases"]["rows"][batch[side]] for side in ("user", "item")])
        return (shares[:, batch["row"]] * biases**2).sum(0)

    def shrinkage_shares(self, train: Rows) -> Float[np.ndarray, "2 rows"]:
        """Its user's and its item's shrinkage, divided evenly among their rows, for each row."""
        sides = (self.user_shrinkage, train.users), (self.item_shrinkage, train.items)
        return np.array([(shrinkage or 0) / np.bincount(ids)[ids] for shrinkage, ids in sides], np.float32)

    def learn(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        tuned = Bias(self.user_shrinkage, self.item_shrinkage).learn(train, validation, seed).model
        return NeuralRatingModel.learn(dataclasses.replace(self, **vars(tuned)), train, validation, seed)

"""What every rating model shares: standard units, the loss, and the way through the training loop."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Array, Float, Int, PyTree

from recjax.compute.blocks import evenly_spaced, request_blocks
from recjax.data.rows import Rows
from recjax.metrics import rmse
from recjax.training import loop
from recjax.training.model import Arrays, Fit, Predictor, Schedule

Ids = Int[np.ndarray, " pairs"]
Ratings = Float[np.ndarray, " pairs"]


class StandardUnits(NamedTuple):
    """The training ratings' range, mean and standard deviation. Models learn in these units, so any scale serves."""

    low: float
    high: float
    mean: float
    std: float

    @classmethod
    def of(cls, rows: Rows) -> "StandardUnits":
        ratings = rows.ratings.astype(float)
        return cls(*map(float, (ratings.min(), ratings.max(), ratings.mean(), ratings.std() or 1.0)))

    def covering(self, rows: Rows) -> "StandardUnits":
        """These standard units, with the range of `rows`."""
        return self._replace(low=float(rows.ratings.min()), high=float(rows.ratings.max()))

    def standard(self, rows: Rows) -> Rows:
        ratings = (rows.ratings.astype(float) - self.mean) / self.std
        return dataclasses.replace(rows, ratings=ratings.astype(np.float32), scale=None)

    def restore(self, scores: Ratings) -> Ratings:
        return np.clip(self.mean + self.std * np.asarray(scores, float), self.low, self.high)


@dataclasses.dataclass(frozen=True)
class RatingModel(Predictor):
    """Predicts a user's rating of an item. A model writes `learn` and `score`, both in standard units."""

    needs: ClassVar[tuple[str, ...]] = ("rating",)

    @abc.abstractmethod
    def learn(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        """`fit`, on the rated rows, with ratings of mean 0 and standard deviation 1."""

    @abc.abstractmethod
    def score(self, arrays: Arrays, users: Ids, items: Ids) -> Ratings:
        """The rating of each pair, in standard units."""

    def fit(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        train, validation = train.rated(), validation.rated() if validation else None
        if not train:  # Every rating fell among the validation rows.
            assert validation
            train, validation = validation, None
        units = StandardUnits.of(train)
        fit = self.learn(units.standard(train), units.standard(validation) if validation else None, seed)
        curve = tuple(float(score * units.std) for score in fit.curve)
        return dataclasses.replace(fit, arrays=fit.arrays | {"units": units._asdict()}, curve=curve)

    def precomputed(self, arrays: Arrays) -> Arrays:
        """`arrays` with what no pair changes, so that many calls of `predict` and `forecast` can share it."""
        return arrays

    def predict(self, arrays: Arrays, users: Ids, items: Ids) -> Ratings:
        """The rating of each pair, within the rating scale."""
        return StandardUnits(**arrays["units"]).restore(self.score(arrays, users, items) if len(users) else np.zeros(0))

    def forecast(self, arrays: Arrays, users: Ids, items: Ids) -> tuple[Ratings, Sequence[dict[str, float] | None]]:
        """`predict`, with the probability of each rating for each pair, or None from a model that has none."""
        return self.predict(arrays, users, items), [None] * len(users)

    def quality(self, arrays: Arrays, known: Rows, held_out: Rows, most: int | None = None) -> dict[str, np.ndarray]:
        rated = held_out.rated()
        rows = rated.take(evenly_spaced(len(rated), most or len(rated)))
        errors = self.predict(arrays, rows.users, rows.items) - rows.ratings
        return {"rmse": errors**2, "mae": np.abs(errors)} if rows else {}


def error_of(scores: Ratings, train: Rows, validation: Rows) -> float:
    """The RMSE of `scores` for the validation rows, once they are kept to the range of `train`."""
    return float(rmse(np.clip(scores, train.ratings.min(), train.ratings.max()), validation.ratings))


@dataclasses.dataclass(frozen=True)
class Regression:
    """A rating model's part of a `loop.Task`. Each training row is an example, and the loss is its squared error.

    Attributes:
        predict: The rating of each row in `batch["row"]`, from inputs that leave that row's own pair out.
        arrays: The arrays that `score` needs, from parameters.
        penalty: What is added to each example's loss.
        examples: The rows to learn from, if not all.
    """

    data: PyTree
    init: Callable[[Array], PyTree]
    predict: Callable[[PyTree, PyTree, loop.Batch], Float[Array, " batch"]]
    arrays: Callable[[PyTree], Arrays]
    penalty: Callable[[PyTree, PyTree, loop.Batch], Float[Array, " batch"] | float] = lambda params, data, batch: 0.0
    tables: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    rates: Mapping[str, float] = dataclasses.field(default_factory=dict)
    examples: Ids | None = None


@dataclasses.dataclass(frozen=True)
class NeuralRatingModel(Schedule, RatingModel):
    """A rating model that learns by gradient. A model writes `regression` and `score`."""

    @abc.abstractmethod
    def regression(self, train: Rows) -> Regression: ...

    def precomputed(self, arrays: Arrays) -> Arrays:
        return arrays | {name: jax.device_put(arrays[name]) for name in ("params", "tower") if name in arrays}

    def learn(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        regression = self.regression(train)

        def draw(data: PyTree, numbers: Array, _: Array) -> loop.Batch:
            return {name: column[numbers] for name, column in data["rows"].items()}

        def loss(params: PyTree, data: PyTree, batch: loop.Batch) -> Array:
            errors = regression.predict(params, data["model"], batch) - batch["rating"]
            return errors**2 + regression.penalty(params, data["model"], batch)

        examples = np.arange(len(train)) if regression.examples is None else regression.examples
        columns = {"row": examples, "user": train.users[examples], "item": train.items[examples]}
        data = {"model": regression.data, "rows": columns | {"rating": train.ratings[examples]}}
        task = loop.Task(len(examples), data, regression.init, draw, loss, regression.tables, regression.rates)
        trained = loop.train(task, self, seed, self.validator(regression, train, validation) if validation else None)
        return trained.as_fit(self, regression.arrays(trained.params))

    def validator(self, regression: Regression, train: Rows, validation: Rows) -> Callable[[PyTree], float]:
        """A function from parameters to their validation RMSE."""
        pairs = validation.users, validation.items
        return lambda params: error_of(self.score(regression.arrays(params), *pairs), train, validation)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _apply(module: nn.Module, method: str, static: tuple[str, ...], params: PyTree, inputs: PyTree) -> Any:
    return module.apply({"params": params}, *static, *inputs, method=method)


def apply_in_blocks(
    module: nn.Module,
    method: str,
    params: PyTree,
    inputs: Callable[[Ids], PyTree],
    count: int,
    size: int = 1024,
    static: tuple[str, ...] = (),
) -> PyTree:
    """`module.method(*static, *inputs(block))` over `range(count)`, compiled once and in bounded memory."""
    params = jax.device_put(params)
    results = [
        jax.tree.map(np.asarray, _apply(module, method, static, params, inputs(block)))
        for block in request_blocks(count, size)
    ]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results)

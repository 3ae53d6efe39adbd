"""What every model is: a frozen config that can be fitted to rows."""

import abc
import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from recjax.data.rows import Rows
from recjax.errors import require, require_at_least, require_choice

Arrays = dict[str, Any]
Kind = TypeVar("Kind", bound="Model", covariant=True)


@dataclasses.dataclass(frozen=True, eq=False)
class Fit(Generic[Kind]):
    """A trained model.

    Attributes:
        model: The config, with whatever was chosen on validation rows filled in.
        arrays: All that answers need: nested dicts of arrays, sparse matrices, and the plain numbers, strings and
            lists that give them meaning. This is what gets saved.
        curve: The validation score after each epoch.
        epoch_seconds: The time from the start to the end of each epoch.
        baselines: The baselines that `fit` had to tune for itself, by name. They are not saved.
        scratch: What `refit` can reuse. It is not saved.
    """

    model: Kind
    arrays: Arrays
    curve: tuple[float, ...] = ()
    epoch_seconds: tuple[float, ...] = ()
    baselines: Mapping[str, "Fit[Any]"] = dataclasses.field(default_factory=dict)
    scratch: Any = None


@dataclasses.dataclass(frozen=True)
class Model(abc.ABC):
    needs: ClassVar[tuple[str, ...]] = ()  # columns, beside user and item
    refits_afresh: ClassVar[bool] = False  # whether `refit` reads none of the earlier arrays, which can then be freed

    def __post_init__(self) -> None:
        numbers = {name: value for name, value in vars(self).items() if isinstance(value, int | float)}
        require_at_least(0, **numbers)

    @abc.abstractmethod
    def fit(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        """Learns from `train`. `validation` chooses the epoch and the settings that are None, and nothing else."""

    def refit(self, fit: Fit[Self], rows: Rows, seed: int) -> Fit[Self]:
        """The model on `rows`, which add the validation rows to the training rows, with the settings as chosen."""
        return self.fit(rows, None, seed)

    def prepared(self, rows: Rows) -> Self:
        """This config with the files that it needs found, so that a mistake is refused before any long work."""
        return self


@dataclasses.dataclass(frozen=True)
class Predictor(Model):
    """A model whose answers can be checked against held-out rows."""

    # The settings that a comparison tunes, each with the factor between neighbouring values, and those that it has
    # `fit` choose by setting them to None.
    searched: ClassVar[Mapping[str, float]] = {}
    freed: ClassVar[tuple[str, ...]] = ()

    @abc.abstractmethod
    def quality(self, arrays: Arrays, known: Rows, held_out: Rows, most: int | None = None) -> dict[str, np.ndarray]:
        """Each metric for each case in `held_out`, `most` cases at most. Empty where there is no case to judge."""


@dataclasses.dataclass(frozen=True)
class Ablatable(Model):
    """A model of named parts. `without` lists those to leave out, joined by "+", to show what each one gives."""

    parts: ClassVar[tuple[str, ...]] = ()

    without: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        for part in filter(None, self.without.split("+")):
            require_choice("part", part, self.parts)

    def uses(self, part: str) -> bool:
        return part not in self.without.split("+")


def mean_quality(cases: dict[str, np.ndarray]) -> dict[str, float]:
    """Each metric over all cases. The cases of "rmse" are squared errors."""
    return {
        name: float(np.mean(values, dtype=float) ** (0.5 if name == "rmse" else 1)) for name, values in cases.items()
    }


@dataclasses.dataclass(frozen=True)
class Schedule(Model):
    """The settings of a model that learns by gradient. Training ends after `patience` epochs without gain."""

    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    batch_size: int = 32
    epochs: int = 20
    patience: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, batch_size=self.batch_size, epochs=self.epochs, patience=self.patience)
        require(self.learning_rate > 0, f"learning_rate must be above 0, not {self.learning_rate}.")

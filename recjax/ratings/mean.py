"""The global mean: the score that any model has to beat."""

import dataclasses
from typing import Self

import numpy as np

from recjax.data.rows import Rows
from recjax.ratings.model import Ids, RatingModel, Ratings
from recjax.training.model import Arrays, Fit


@dataclasses.dataclass(frozen=True)
class Mean(RatingModel):
    """Everyone's mean rating."""

    def learn(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        return Fit(self, {})

    def score(self, arrays: Arrays, users: Ids, items: Ids) -> Ratings:
        return np.zeros(len(users))

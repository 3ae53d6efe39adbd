"""RAND: rationales in a random order."""

import dataclasses
from typing import Self

import numpy as np

from recjax.data.rows import Rows
from recjax.rationales.model import Ids, RationaleModel, Scorer
from recjax.training.model import Arrays, Fit


@dataclasses.dataclass(frozen=True)
class Rand(RationaleModel):
    """A random order, which is the same each time for a pair."""

    def fit(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        return Fit(self, {"seed": np.array(seed), "rationales": np.array(len(train.phrases))})

    def scorer(self, arrays: Arrays) -> Scorer:
        def scores(users: Ids, items: Ids) -> np.ndarray:
            generators = (
                np.random.default_rng([int(arrays["seed"]), *pair]) for pair in zip(users, items, strict=True)
            )
            return np.stack([generator.random(int(arrays["rationales"]), np.float32) for generator in generators])

        return scores

"""The most reviewed items, for everyone alike."""

import dataclasses
from typing import Self

import numpy as np
from scipy import sparse

from recjax.data.rows import Rows
from recjax.retrieval.model import Influence, RetrievalModel, Scorer
from recjax.training.model import Arrays, Fit


@dataclasses.dataclass(frozen=True)
class Popularity(RetrievalModel):
    """Items by their number of reviewers."""

    def fit(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        return Fit(self, {"reviewers": train.seen().sum(0)})

    def scorer(self, arrays: Arrays, history: Rows) -> Scorer:
        return lambda users: np.tile(arrays["reviewers"], (len(users), 1))

    def influence(self, arrays: Arrays, history: Rows) -> Influence:
        return lambda users, _: sparse.csr_array((len(users), history.item_count))

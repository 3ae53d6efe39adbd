"""Counting: a smoothed mix of how often the user, the item and everyone have each rationale."""

import dataclasses
from typing import Self

import numpy as np
from scipy import sparse

from recjax.compute.blocks import REQUEST_BLOCK
from recjax.compute.devices import Resident
from recjax.compute.top_k import Scores, dot_products
from recjax.data.rows import Rows
from recjax.errors import require
from recjax.rationales.model import Ids, RationaleModel, Scorer, mentions
from recjax.training.model import Arrays, Fit
from recjax.training.search import choose

_SMOOTHINGS = (1.0, 3.0, 10.0, 30.0, 100.0)
_GRID = {"user_weight": (0.2, 0.35, 0.5, 0.65, 0.8), "user_smoothing": _SMOOTHINGS, "item_smoothing": _SMOOTHINGS}
_VALIDATION_ROWS = 4000


@dataclasses.dataclass(frozen=True)
class Counts(RationaleModel):
    """w (c_ue + a g_e) / (n_u + a) + (1 - w) (c_ie + b g_e) / (n_i + b), with g_e the rationale's share of all use."""

    user_weight: float | None = None
    user_smoothing: float | None = None
    item_smoothing: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require((self.user_weight or 0) <= 1, f"user_weight must be from 0 to 1, not {self.user_weight}.")

    def fit(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        arrays = mentions(train)
        loss = (lambda model: model.loss(arrays, train, validation, _VALIDATION_ROWS)) if validation else None
        return Fit(choose(self, _GRID, loss), arrays)

    def scorer(self, arrays: Arrays) -> Scorer:
        assert self.user_weight is not None
        shares = Resident(np.array([arrays["user"].sum(0) / max(arrays["user"].sum(), 1)], np.float32))
        sides = ("user", self.user_weight, self.user_smoothing), ("item", 1 - self.user_weight, self.item_smoothing)

        def scores(users: Ids, items: Ids) -> Scores | np.ndarray:
            own, common = 0, 0
            for ids, (side, weight, smoothing) in zip((users, items), sides, strict=True):
                counts, prior = arrays[side][ids], smoothing or 1e-6
                scale = weight / (counts.sum(1)[:, None] + prior)
                own, common = own + counts * scale, common + prior * scale
            if len(users) == REQUEST_BLOCK:  # Too few to be worth compiling for.
                return np.asarray(common * shares.tree + own)
            return Scores(dot_products, shares, np.float32(common), [sparse.csr_array(own)])

        return scores

"""SE-BPER: BPER whose factors start from the rationales' embeddings (Xu et al. 2022, Eq. 10 to 12)."""

import dataclasses
from typing import Self

import numpy as np
from jaxtyping import Float

from recjax.data.rows import SIDES, Rows, binary
from recjax.encoders import pretrained
from recjax.errors import require
from recjax.rationales.bper import BperLarge, first_biases
from recjax.rationales.model import mentions
from recjax.rationales.semantic import ReadsRationales
from recjax.training.model import Fit

Vectors = Float[np.ndarray, "rationales hidden"]


def mean_vectors(rows: Rows, vectors: Vectors) -> dict[str, Float[np.ndarray, "owners hidden"]]:
    """Eq. 11 and 12: the mean vector of each user's, and each item's, set of rationales. An empty set gives 0."""
    sets = {side: binary(history) for side, history in mentions(rows).items()}
    return {side: (owned / np.maximum(owned.sum(1), 1)[:, None]).tocsr() @ vectors for side, owned in sets.items()}


@dataclasses.dataclass(frozen=True)
class SeBper(ReadsRationales, BperLarge):
    """SE-BPER. The factors are as wide as the encoder, and start at its vectors times `start_scale`."""

    encoder: str = pretrained.ALBERT
    start_scale: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.factors == BperLarge.factors, "SE-BPER has as many factors as its encoder. Leave factors unset.")

    def fit(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        return self.fit_from(self.rationale_vectors(train, seed), train, validation, seed)

    def refit(self, fit: Fit[Self], rows: Rows, seed: int) -> Fit[Self]:
        return self.fit(rows, None, seed) if fit.scratch is None else self.fit_from(fit.scratch, rows, None, seed)

    def rationale_vectors(self, train: Rows, seed: int) -> Vectors:
        """e_[CLS] of every rationale."""
        return self.text_encoder().encode(train.phrases).vectors

    def start(self, vectors: Vectors, train: Rows) -> dict[str, dict[str, np.ndarray]]:
        """The first parameters."""
        scaled = np.float32(self.start_scale) * vectors
        params = {f"{side}s": {"rows": means} for side, means in mean_vectors(train, scaled).items()}
        return params | {f"{side}_rationales": {"rows": scaled} for side in SIDES} | first_biases(train)

    def fit_from(self, vectors: Vectors, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        """Trains as BPER, from these rationale vectors."""
        task = dataclasses.replace(self.task(train), init=lambda _: self.start(vectors, train))
        return dataclasses.replace(self.run(task, dict, train, validation, seed), scratch=vectors)

"""BPER+: BPER whose rationale factors are multiplied by a projection of BERT's [CLS] (Xu et al. 2022, Eq. 7 to 9)."""

import dataclasses
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Array, PyTree

from recjax.compute.precision import Dense
from recjax.data.rows import SIDES, Rows
from recjax.encoders.tuning import encode_distinct, token_table
from recjax.rationales.bper import Bper
from recjax.rationales.semantic import ReadsRationales
from recjax.training.model import Arrays, Fit


@dataclasses.dataclass(frozen=True)
class BperPlus(ReadsRationales, Bper):
    """BPER+. BERT is frozen, as SE-BPER's paper describes it, unless `fine_tune`, as in its authors' code."""

    fine_tune: bool = False
    encoder_learning_rate: float = 1e-5
    projection_learning_rate: float = 1e-4

    def fit(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        encoder, projection = self.text_encoder(), Dense(self.factors, use_bias=False)
        frozen = encoder.encode(train.phrases).vectors
        module = encoder.tunable() if self.fine_tune else None

        def project(params: PyTree, vectors: Any) -> Any:
            return projection.apply({"params": params["projection"]}, vectors)

        def embeddings(params: PyTree, data: PyTree, rationales: Array) -> Any:
            if module is None:
                return project(params, data["texts"][rationales])
            return project(
                params, encode_distinct(module, params["encoder"], data["texts"], rationales, pooling=self.pooling)
            )

        plain = self.task(train, embeddings)

        def init(key: Array) -> PyTree:
            params = plain.init(key) | {"projection": projection.init(jax.random.fold_in(key, 1), frozen[0])["params"]}
            return params | ({"encoder": encoder.files.params()} if self.fine_tune else {})

        def arrays(params: PyTree) -> Arrays:
            vectors = encoder.encode_with(params["encoder"], train.phrases) if self.fine_tune else frozen
            projected = np.asarray(project(params, vectors))
            kept = {name: table for name, table in params.items() if name not in ("encoder", "projection")}
            return kept | {
                name: {"rows": params[name]["rows"] * projected} for name in (f"{s}_rationales" for s in SIDES)
            }

        task = dataclasses.replace(
            plain,
            data=plain.data | {"texts": token_table(encoder, train.phrases) if self.fine_tune else frozen},
            init=init,
            rates={"encoder": self.encoder_learning_rate, "projection": self.projection_learning_rate},
        )
        return self.run(task, arrays, train, validation, seed)

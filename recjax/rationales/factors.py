"""The one scorer of the factorization rankers: user-rationale factors plus item-rationale factors."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PyTree

from recjax.compute.devices import Resident
from recjax.compute.top_k import Scores, dot_products
from recjax.data.rows import SIDES, Rows
from recjax.rationales.model import Ids, Scorer
from recjax.training.model import Arrays
from recjax.training.rowwise import Table


class Preferences(NamedTuple):
    scores: Float[Array, "batch candidates"]
    squares: Float[Array, " batch"]  # of the factors that were used, for an L2 penalty


class RationaleScorer(nn.Module):
    """r_ue = ⟨p_u, o_e^U⟩ + b_e^U and r_ie = ⟨q_i, o_e^I⟩ + b_e^I (Xu et al. 2022, Eq. 1 and 2).

    Each side has the tables `{side}s`, `{side}_rationales` and, if `biased`, `{side}_biases`.
    """

    user_count: int
    item_count: int
    rationale_count: int
    factors: int
    biased: bool = True

    @nn.compact
    def side(
        self,
        side: str,
        owners: Int[Array, " batch"],
        rationales: Int[Array, "batch candidates"],
        embeddings: Float[Array, "batch candidates factors"] | None = None,
    ) -> Preferences:
        """One side's scores. `embeddings` multiply the rationales' factors, as in BPER+ (Eq. 8 and 9)."""
        count = self.user_count if side == "user" else self.item_count
        owner = Table((count, self.factors), _uniform, name=f"{side}s")(owners)
        factors = Table((self.rationale_count, self.factors), _uniform, name=f"{side}_rationales")(rationales)
        scores = (owner[:, None] * (factors if embeddings is None else factors * embeddings)).sum(-1)
        if self.biased:
            scores += Table((self.rationale_count,), name=f"{side}_biases")(rationales)
        return Preferences(scores, (owner**2).sum(-1) + (factors**2).sum((1, 2)))

    def __call__(
        self,
        users: Int[Array, " batch"],
        items: Int[Array, " batch"],
        rationales: Int[Array, "batch candidates"],
        mu: float = 0.7,
    ) -> Float[Array, "batch candidates"]:
        """r_uie = μ r_ue + (1 - μ) r_ie (Eq. 6)."""
        return mu * self.side("user", users, rationales).scores + (1 - mu) * self.side("item", items, rationales).scores

    @nn.nowrap
    def random_params(self, key: Array, train: Rows) -> PyTree:
        """Factors uniform in ±0.005, and 0 for whoever has no training row."""

        @jax.jit
        def draw(key: Array, known: dict[str, Array]) -> PyTree:
            first = jnp.zeros(1, int)
            params = self.init(key, first, first, first[None])["params"]
            return params | {name: {"rows": params[name]["rows"] * mask[:, None]} for name, mask in known.items()}

        return draw(key, {f"{side}s": np.bincount(ids, minlength=n) > 0 for side, (ids, n) in train.sides().items()})


def _uniform(key: Array, shape: tuple[int, ...]) -> Array:
    return jax.random.uniform(key, shape, minval=-0.005, maxval=0.005)


def _as_rows(tables: list[Array]) -> Float[Array, "rank rationales"]:
    return jnp.vstack([table.T for table in tables])


def all_scores(params: Arrays, user_weight: float, item_weight: float) -> Scorer:
    """The weighted sum of the two sides' scores for every rationale, as one matrix product."""
    weights = {"user": user_weight, "item": item_weight}
    none = np.zeros(len(params["user_rationales"]["rows"]), np.float32)
    biases = sum((weights[side] * params[name]["rows"] for side in SIDES if (name := f"{side}_biases") in params), none)
    factors = Resident([*(params[f"{side}_rationales"]["rows"] for side in SIDES), biases], _as_rows)

    def scores(users: Ids, items: Ids) -> Scores:
        owners = [weights[side] * params[f"{side}s"]["rows"][ids] for side, ids in (("user", users), ("item", items))]
        return Scores(dot_products, factors, np.column_stack([*owners, np.ones(len(users), np.float32)]))

    return scores

"""DeepCoNN (Zheng, Noroozi and Yu 2017): convolutions over each side's reviews, then a factorization machine."""

import dataclasses
import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PyTree

from recjax.compute.precision import Dense, matmul
from recjax.data.rows import SIDES, Rows
from recjax.errors import require_at_least
from recjax.ratings import profiles
from recjax.ratings.model import Ids, Ratings, Regression, apply_in_blocks
from recjax.ratings.words import WordModel, with_given_words
from recjax.training.loop import Batch, dropout
from recjax.training.model import Arrays


class FactorizationMachine(nn.Module):
    """w_0 + Σ w_i z_i + Σ_{i<j} ⟨v_i, v_j⟩ z_i z_j (Rendle 2010)."""

    factors: int

    @nn.compact
    def __call__(self, z: Float[Array, "batch width"]) -> Float[Array, " batch"]:
        v = self.param("factors", nn.initializers.normal(0.05), (z.shape[-1], self.factors))
        return Dense(1, name="linear")(z)[:, 0] + 0.5 * (matmul(z, v) ** 2 - matmul(z**2, v**2)).sum(-1)


class DeepConnNetwork(nn.Module):
    config: "DeepConn"
    word_shape: tuple[int, ...] = ()

    @nn.compact
    def latent(self, side: str, words: Int[Array, "batch places"], keys: Array | None = None) -> Array:
        """x_u or y_i: the factors of one side, from its document."""
        config = self.config
        vectors = self.param(f"{side}_words", nn.initializers.normal(0.1), self.word_shape)
        peaks = config.convolution(f"{side}_cnn")(vectors, words)
        peaks = dropout(peaks, config.dropout, keys, SIDES.index(side))
        return nn.relu(Dense(config.factors, name=f"{side}_dense")(peaks))

    @nn.compact
    def rate(self, user: Float[Array, "batch factors"], item: Float[Array, "batch factors"]) -> Array:
        return FactorizationMachine(self.config.machine_factors, name="machine")(jnp.concatenate([user, item], axis=1))

    def __call__(
        self, user_words: Int[Array, "batch places"], item_words: Int[Array, "batch places"], keys: Array | None = None
    ) -> Float[Array, " batch"]:
        return self.rate(self.latent("user", user_words, keys), self.latent("item", item_words, keys))


@dataclasses.dataclass(frozen=True)
class DeepConn(WordModel):
    """DeepCoNN. A side's document is the first `document_words` words of its reviews."""

    document_words: int = 1000
    machine_factors: int = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, document_words=self.document_words, machine_factors=self.machine_factors)

    def regression(self, train: Rows) -> Regression:
        words, given = self.read_words(train.texts, self.document_words)
        module, pairs = DeepConnNetwork(self, given.shape), train.pairs()
        data = {side: profiles.documents(words, pairs, *group) for side, group in train.sides().items()}

        @functools.partial(jax.jit, static_argnums=2)
        def documents(whole: profiles.Documents, owners: Array, size: int) -> Array:
            return profiles.others(whole, owners, None, size)[0]

        def init(key: Array) -> PyTree:
            blank = np.zeros((1, self.document_words), np.int32)
            return with_given_words(jax.jit(module.init)(key, blank, blank)["params"], given)

        def predict(params: PyTree, data: PyTree, batch: Batch) -> Any:
            both = (profiles.others(data[side], batch[side], batch["row"], self.document_words)[0] for side in SIDES)
            return module.apply({"params": params}, *both, batch["key"])

        def latents(params: PyTree, side: str) -> np.ndarray:
            def inputs(owners: Ids) -> PyTree:
                return (documents(data[side], owners, self.document_words),)

            return apply_in_blocks(module, "latent", params, inputs, train.sides()[side][1], static=(side,))

        return Regression(
            data,
            init,
            predict,
            lambda params: {"params": {"machine": params["machine"]}} | {side: latents(params, side) for side in SIDES},
        )

    def score(self, arrays: Arrays, users: Ids, items: Ids) -> Ratings:
        def inputs(block: Ids) -> PyTree:
            return arrays["user"][users[block]], arrays["item"][items[block]]

        return apply_in_blocks(DeepConnNetwork(self), "rate", arrays["params"], inputs, len(users))

"""NARRE (Chen, Zhang, Liu and Ma 2018): attention over each side's reviews, added to latent factors."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PyTree
from scipy import sparse

from recjax.compute.precision import Dense
from recjax.data.rows import OTHER_SIDE, Rows
from recjax.errors import require, require_at_least
from recjax.ratings import profiles
from recjax.ratings.bias import BiasedRatingModel
from recjax.ratings.model import Ids, Ratings, Regression, apply_in_blocks
from recjax.ratings.words import WordModel, with_given_words
from recjax.training.loop import Batch, dropout
from recjax.training.model import Arrays
from recjax.training.rowwise import Table


class NarreNetwork(nn.Module):
    config: "Narre"
    word_shape: tuple[int, ...] = ()
    user_count: int = 0
    item_count: int = 0

    @nn.compact
    def latent(
        self,
        side: str,
        owners: Int[Array, " batch"],
        words: Int[Array, "batch reviews places"],
        partners: Int[Array, "batch reviews"],
        real: Bool[Array, "batch reviews"],
        *,
        keys: Array | None = None,
    ) -> tuple[Float[Array, "batch factors"], Float[Array, " batch"], Float[Array, "batch reviews"]]:
        """One side's factors q_u + X_u, its bias, and its reviews' weights.

        A review's weight is the softmax of hᵀ ReLU(W_O O + W_u u + b), where O is its convolution features and u is
        an id vector of its partner: the item that a user reviewed, or the user who reviewed an item.
        """
        config, counts = self.config, {"user": self.user_count, "item": self.item_count}
        vectors = self.param(f"{side}_words", nn.initializers.normal(0.1), self.word_shape)
        features = config.convolution(f"{side}_cnn")(vectors, words)
        ids = Table((counts[OTHER_SIDE[side]], config.factors), nn.initializers.normal(0.05), name=f"{side}_partners")
        hidden = Dense(config.factors, name=f"{side}_attention")(jnp.concatenate([features, ids(partners)], axis=-1))
        logits = Dense(1, use_bias=False, name=f"{side}_query")(nn.relu(hidden))[..., 0]
        weights = nn.softmax(jnp.where(real, logits, -1e9)) * real
        pooled = dropout((weights[..., None] * features).sum(1), config.dropout, keys, side == "user")
        factors = Table((counts[side], config.factors), name=f"{side}_factors")(owners)
        bias = Table((counts[side],), name=f"{side}_biases")(owners)
        return factors + Dense(config.factors, name=f"{side}_dense")(pooled), bias, weights

    @nn.compact
    def rate(self, user: PyTree, item: PyTree, keys: Array | None = None) -> Float[Array, " batch"]:
        """W_1ᵀ((q_u + X_u) ⊙ (p_i + Y_i)) + b_u + b_i + μ, from each side's factors and bias."""
        product = dropout(user[0] * item[0], self.config.dropout, keys, 2)
        return Dense(1, name="prediction")(product)[:, 0] + user[1] + item[1]

    def __call__(self, user: PyTree, item: PyTree, keys: Array | None = None) -> Float[Array, " batch"]:
        """The rating, from each side's arguments to `latent`."""
        return self.rate(self.latent("user", *user, keys=keys), self.latent("item", *item, keys=keys), keys)


@dataclasses.dataclass(frozen=True)
class Narre(WordModel, BiasedRatingModel):
    """NARRE. Each side reads as many reviews as covers `review_coverage` of its kind, and `max_reviews` at most."""

    review_coverage: float = 0.9
    max_reviews: int = 20
    review_words: int = 100
    l2: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, max_reviews=self.max_reviews, review_words=self.review_words)
        require(self.review_coverage <= 1, f"review_coverage must be from 0 to 1, not {self.review_coverage}.")

    def regression(self, train: Rows) -> Regression:
        words, given = self.read_words(train.texts, self.review_words)
        module = NarreNetwork(self, given.shape, train.user_count, train.item_count)
        sides, pairs, reviews = train.sides(), train.pairs(), np.arange(len(train))[:, None]
        data = {
            side: {"reviews": profiles.documents(reviews, pairs, *group), "ids": group[0]}
            for side, group in sides.items()
        }
        data = jax.device_put(data | {"words": np.maximum(words, 0), "shares": self.shrinkage_shares(train)})
        usual = {
            side: np.quantile(np.unique_counts(ids).counts, self.review_coverage) for side, (ids, _) in sides.items()
        }
        shown = {side: min(int(np.ceil(count)), self.max_reviews) for side, count in usual.items()}

        def inputs(data: PyTree, side: str, owners: Array, rows: Array | None = None) -> tuple[Array, ...]:
            chosen, real = profiles.others(data[side]["reviews"], owners, rows, shown[side])
            return owners, data["words"][chosen] * real[..., None], data[OTHER_SIDE[side]]["ids"][chosen], real

        @jax.jit
        def random_params(key: Array, data: PyTree) -> PyTree:
            return module.init(key, *(inputs(data, side, jnp.zeros(1, int)) for side in sides))["params"]

        def predict(params: PyTree, data: PyTree, batch: Batch) -> Any:
            both = (inputs(data, side, batch[side], batch["row"]) for side in sides)
            return module.apply({"params": params}, *both, batch["key"])

        whole = jax.jit(inputs, static_argnums=1)

        def side_arrays(params: PyTree, side: str) -> Arrays:
            count = sides[side][1]
            factors, biases, weights = apply_in_blocks(
                module, "latent", params, lambda owners: whole(data, side, owners), count, 256, static=(side,)
            )
            chosen, real = jax.device_get(profiles.others(data[side]["reviews"], np.arange(count), None, shown[side]))
            places = real.nonzero()[0], sides[OTHER_SIDE[side]][0][chosen[real]]
            matrix = sparse.csr_array((weights[real], places), shape=(count, sides[OTHER_SIDE[side]][1]))
            return {"factors": factors, "biases": biases, "weights": matrix}

        def arrays(params: PyTree) -> Arrays:
            return {"params": {"prediction": params["prediction"]}} | {
                side: side_arrays(params, side) for side in sides
            }

        def init(key: Array) -> PyTree:
            return with_given_words(random_params(key, data), given) | self.bias_tables(train)

        def penalty(params: PyTree, data: PyTree, batch: Batch) -> Array:
            factors = jnp.stack([params[f"{side}_factors"]["rows"][batch[side]] for side in sides])
            return self.bias_penalty(params, batch, data["shares"]) + self.l2 * (factors**2).sum((0, 2))

        return Regression(data, init, predict, arrays, penalty)

    def score(self, arrays: Arrays, users: Ids, items: Ids) -> Ratings:
        def inputs(block: Ids) -> PyTree:
            pairs = ("user", users[block]), ("item", items[block])
            return [(arrays[side]["factors"][ids], arrays[side]["biases"][ids]) for side, ids in pairs]

        return apply_in_blocks(NarreNetwork(self), "rate", arrays["params"], inputs, len(users))

    def review_weights(self, arrays: Arrays, side: str, owner: int) -> dict[int, float]:
        """How useful NARRE finds each review of one user or item, by the review's partner. They sum to 1."""
        row = arrays[side]["weights"][[owner]]
        return dict(zip(row.indices.tolist(), row.data.tolist(), strict=True))

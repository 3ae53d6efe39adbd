"""BENEFICT (Pugoy and Kao 2020): an MLP tower over the mean [CLS] vectors of a user's and an item's reviews."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from recjax.compute.precision import Dense
from recjax.data.rows import SIDES, Rows
from recjax.encoders.encoder import UsesEncoder
from recjax.encoders.tuning import encode_distinct, token_table
from recjax.errors import require, require_at_least, require_choice
from recjax.ratings import profiles
from recjax.ratings.model import Ids, NeuralRatingModel, Ratings, Regression, StandardUnits, apply_in_blocks
from recjax.training.loop import Batch
from recjax.training.model import Arrays, Fit


class Tower(nn.Module):
    """Eq. 2: ReLU layers that halve in width, 1536-768-384-192-1 for BERT-base, over [P_u, Q_i] or P_u ⊙ Q_i."""

    layers: int = 3
    interaction: str = "concatenation"

    @nn.compact
    def __call__(self, user: Float[Array, "... hidden"], item: Float[Array, "... hidden"]) -> Float[Array, "..."]:
        x = user * item if self.interaction == "product" else jnp.concatenate([user, item], axis=-1)
        for _ in range(self.layers):
            x = nn.relu(Dense(max(x.shape[-1] // 2, 1))(x))
        return Dense(1)(x)[..., 0]


@dataclasses.dataclass(frozen=True)
class Benefict(UsesEncoder, NeuralRatingModel):
    """BENEFICT. With `fine_tune` the encoder learns too, on `profile_reviews` reviews of each side at a time."""

    needs = ("rating", "text")

    layers: int = 3
    interaction: str = "concatenation"
    weight_decay: float = 1e-3
    patience: int = 20
    fine_tune: bool = False
    profile_reviews: int = 4
    encoder_learning_rate: float = 2e-5

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.layers <= 3, f"layers must be from 0 to 3, not {self.layers}.")
        require_choice("interaction", self.interaction, ("concatenation", "product"))
        require_at_least(1, profile_reviews=self.profile_reviews)

    @property
    def tower(self) -> Tower:
        return Tower(self.layers, self.interaction)

    def regression(self, train: Rows) -> Regression:
        return self._tuned(train) if self.fine_tune else self._frozen(train)

    def _frozen(self, train: Rows) -> Regression:
        vectors, pairs = self.review_vectors({}, train.texts), train.pairs()
        centre = vectors.mean(0)
        # Sums of centred vectors stay small, so that subtracting a review from them leaves no trace of it.
        centred = vectors - centre
        data = {side: profiles.totals(centred, *group) for side, group in train.sides().items()}
        data |= {"own": profiles.totals(centred, pairs, pairs.max() + 1)}
        data |= {"everyone": profiles.totals(centred, np.zeros_like(pairs), 1)}
        arrays = _profile_arrays(train, vectors)

        def predict(params: PyTree, data: PyTree, batch: Batch) -> Any:
            own = data["own"].at(data["pairs"][batch["row"]])
            means = (profiles.leave_one_out_mean(data[side].at(batch[side]), own, data["everyone"]) for side in SIDES)
            return self.tower.apply({"params": params["tower"]}, *(data["centre"] + mean for mean in means))

        return Regression(
            data | {"pairs": pairs, "centre": centre},
            lambda key: {"tower": self.tower.init(key, centre, centre)["params"]},
            predict,
            lambda params: arrays | params,
        )

    def _tuned(self, train: Rows) -> Regression:
        encoder = self.text_encoder()
        module = encoder.tunable()
        groups = train.sides() | {"everyone": (np.zeros_like(train.users), 1)}
        pairs, reviews = train.pairs(), np.arange(len(train))[:, None]
        data = {name: profiles.documents(reviews, pairs, *group) for name, group in groups.items()}

        def init(key: Array) -> PyTree:
            vector = np.zeros(module.config.hidden_size)
            return {"tower": self.tower.init(key, vector, vector)["params"], "encoder": encoder.files.params()}

        def sample(data: PyTree, batch: Batch, side: str) -> tuple[Array, Array]:
            rows, keys = batch["row"], batch["key"]
            own = profiles.others(data[side], batch[side], rows, self.profile_reviews, keys)
            anyone = profiles.others(data["everyone"], jnp.zeros_like(rows), rows, self.profile_reviews, keys)
            return jax.tree.map(lambda a, b: jnp.where(own[1][:, :1], a, b), own, anyone)  # type: ignore[no-any-return]

        def predict(params: PyTree, data: PyTree, batch: Batch) -> Any:
            reviews, real = map(jnp.stack, zip(*(sample(data, batch, side) for side in SIDES), strict=True))
            vectors = encode_distinct(module, params["encoder"], data["tokens"], reviews)
            means = (vectors * real[..., None]).sum(2) / jnp.maximum(real.sum(2, keepdims=True), 1)
            return self.tower.apply({"params": params["tower"]}, *means)

        return Regression(
            data | {"tokens": token_table(encoder, train.texts)},
            init,
            predict,
            lambda params: _profile_arrays(train, self.review_vectors(params, train.texts)) | params,
            rates={"encoder": self.encoder_learning_rate},
        )

    def review_vectors(self, arrays: Arrays, texts: Any) -> Float[np.ndarray, "texts hidden"]:
        """The [CLS] vector of each text, from the tuned encoder where there is one."""
        encoder = self.text_encoder()
        return encoder.encode_with(arrays["encoder"], texts) if self.fine_tune else encoder.encode(texts).vectors

    def refit(self, fit: Fit[Self], rows: Rows, seed: int) -> Fit[Self]:
        """Keeps the weights that validation chose, and widens the profiles to all of `rows`."""
        rows = rows.rated()
        units = StandardUnits(**fit.arrays["units"]).covering(rows)
        wider = _profile_arrays(rows, self.review_vectors(fit.arrays, rows.texts))
        return Fit(self, fit.arrays | wider | {"units": units._asdict()})

    def score(self, arrays: Arrays, users: Ids, items: Ids) -> Ratings:
        def inputs(block: Ids) -> PyTree:
            return arrays["user"]["means"][users[block]], arrays["item"]["means"][items[block]]

        return apply_in_blocks(self.tower, "__call__", arrays["tower"], inputs, len(users))

    def predict_with(self, arrays: Arrays, users: Ids, items: Ids, texts: Sequence[str]) -> Ratings:
        """The rating of each pair once a further review, from `texts`, has joined both of its profiles."""
        vectors, joined = self.review_vectors(arrays, texts), {}
        for side, ids in (("user", users), ("item", items)):
            means, counts = arrays[side]["means"][ids], arrays[side]["counts"][ids]
            joined[side] = {"means": means + (vectors - means) / (counts + 1)}
        return self.predict(arrays | joined, np.arange(len(texts)), np.arange(len(texts)))


@dataclasses.dataclass(frozen=True)
class BenefictEwp(Benefict):
    """BENEFICT with the element-wise product of the two profiles in place of their concatenation."""

    interaction: str = "product"


def _profile_arrays(rows: Rows, vectors: Float[np.ndarray, "rows hidden"]) -> Arrays:
    """Eq. 1 for every user and item. Whoever has no review gets everyone's mean."""
    arrays = {}
    for side, group in rows.sides().items():
        sums, counts = profiles.totals(vectors, *group)
        means = np.where(np.greater(counts, 0), sums / np.maximum(counts, 1), vectors.mean(0))
        arrays[side] = {"means": means, "counts": counts}
    return arrays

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
from recjax.progress import log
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
    """BENEFICT. With `fine_tune` the encoder learns too, on `profile_reviews` reviews of each side at a time.

    Fine-tuning starts from the frozen model after `frozen_epochs` at most, and is kept if validation rows gain by it.
    """

    needs = ("rating", "text")

    layers: int = 3
    interaction: str = "concatenation"
    weight_decay: float = 1e-3
    patience: int = 20
    fine_tune: bool = False
    profile_reviews: int = 4
    frozen_epochs: int = 20
    encoder_learning_rate: float = 2e-5
    tower_learning_rate: float = 1e-4

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.layers <= 3, f"layers must be from 0 to 3, not {self.layers}.")
        require_choice("interaction", self.interaction, ("concatenation", "product"))
        require_at_least(1, profile_reviews=self.profile_reviews, frozen_epochs=self.frozen_epochs)

    @property
    def tower(self) -> Tower:
        return Tower(self.layers, self.interaction)

    def learn(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        if not self.fine_tune:
            return super().learn(train, validation, seed)
        frozen = dataclasses.replace(self, fine_tune=False, epochs=self.frozen_epochs).learn(train, validation, seed)
        tuning = BenefictTuning(**vars(self), first_tower=frozen.arrays["tower"])
        tuned = NeuralRatingModel.learn(tuning, train, validation, seed)
        arrays = tuned.arrays
        if tuned.curve and min(tuned.curve) > min(frozen.curve):
            log.info("Fine-tuning did not lower the validation error, so the encoder stays as it was.")
            arrays = frozen.arrays | {"encoder": self.text_encoder().files.params()}
        return Fit(dataclasses.replace(self, epochs=tuned.model.epochs), arrays, tuned.curve, tuned.epoch_seconds)

    def regression(self, train: Rows) -> Regression:
        vectors = dataclasses.replace(self, fine_tune=False).review_vectors({}, train.texts)
        pairs, centre = train.pairs(), vectors.mean(0)
        # Sums of centred vectors stay small, so that subtracting a review from them leaves no trace of it.
        centred = vectors - centre
        data: PyTree = {side: profiles.totals(centred, *group) for side, group in train.sides().items()}
        data |= {"own": profiles.totals(centred, pairs, pairs.max() + 1), "pairs": pairs}
        data |= {"everyone": profiles.totals(centred, np.zeros_like(pairs), 1), "centre": centre}
        arrays = profile_arrays(train, vectors)
        frozen = Regression(
            data,
            lambda key: {"tower": self.tower.init(key, centre, centre)["params"]},
            lambda params, data, batch: self._rating(params, _frozen_profiles(data, batch)),
            lambda params: arrays | params,
        )
        return self._tuned(train, frozen, vectors) if self.fine_tune else frozen

    def _rating(self, params: PyTree, both: Float[Array, "2 batch hidden"]) -> Any:
        return self.tower.apply({"params": params["tower"]}, *both)

    def _tuned(self, train: Rows, frozen: Regression, vectors: Float[np.ndarray, "rows hidden"]) -> Regression:
        """A profile is the frozen one plus the mean change that tuning has made to a sample of its reviews.

        That is right on average, as the sample's own mean would be, and it has no noise until the encoder moves.
        """
        encoder = self.text_encoder()
        module = encoder.tunable()
        groups = train.sides() | {"everyone": (np.zeros_like(train.users), 1)}
        pairs, rows = train.pairs(), np.arange(len(train))[:, None]
        documents = {name: profiles.documents(rows, pairs, *group) for name, group in groups.items()}

        def sample(documents: PyTree, batch: Batch, side: str) -> tuple[Array, Array]:
            rows, keys = batch["row"], batch["key"]
            own = profiles.others(documents[side], batch[side], rows, self.profile_reviews, keys)
            anyone = profiles.others(documents["everyone"], jnp.zeros_like(rows), rows, self.profile_reviews, keys)
            return jax.tree.map(lambda a, b: jnp.where(own[1][:, :1], a, b), own, anyone)  # type: ignore[no-any-return]

        def predict(params: PyTree, data: PyTree, batch: Batch) -> Any:
            samples = (sample(data["documents"], batch, side) for side in SIDES)
            reviews, real = map(jnp.stack, zip(*samples, strict=True))
            changes = encode_distinct(module, params["encoder"], data["tokens"], reviews) - data["vectors"][reviews]
            change = (changes * real[..., None]).sum(2) / jnp.maximum(real.sum(2, keepdims=True), 1)
            return self._rating(params, _frozen_profiles(data, batch) + change)

        return Regression(
            frozen.data | {"documents": documents, "tokens": token_table(encoder, train.texts), "vectors": vectors},
            lambda key: frozen.init(key) | {"encoder": encoder.files.params()},
            predict,
            lambda params: profile_arrays(train, self.review_vectors(params, train.texts)) | params,
            rates={"encoder": self.encoder_learning_rate, "tower": self.tower_learning_rate},
        )

    def review_vectors(self, arrays: Arrays, texts: Any) -> Float[np.ndarray, "texts hidden"]:
        """The [CLS] vector of each text, from the tuned encoder where there is one."""
        encoder = self.text_encoder()
        return encoder.encode_with(arrays["encoder"], texts) if self.fine_tune else encoder.encode(texts).vectors

    def refit(self, fit: Fit[Self], rows: Rows, seed: int) -> Fit[Self]:
        """Keeps the weights that validation chose, and widens the profiles to all of `rows`."""
        rows = rows.rated()
        units = StandardUnits(**fit.arrays["units"]).covering(rows)
        wider = profile_arrays(rows, self.review_vectors(fit.arrays, rows.texts))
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


@dataclasses.dataclass(frozen=True)
class BenefictTuning(Benefict):
    """The second stage of `fine_tune`, whose tower starts at `first_tower`."""

    first_tower: PyTree = dataclasses.field(default=None, repr=False, compare=False)

    def regression(self, train: Rows) -> Regression:
        regression = super().regression(train)
        return dataclasses.replace(regression, init=lambda key: regression.init(key) | {"tower": self.first_tower})


def _frozen_profiles(data: PyTree, batch: Batch) -> Float[Array, "2 batch hidden"]:
    """Each example's user and item, without the pair's own reviews."""
    own = data["own"].at(data["pairs"][batch["row"]])
    means = [profiles.leave_one_out_mean(data[side].at(batch[side]), own, data["everyone"]) for side in SIDES]
    return data["centre"] + jnp.stack(means)


def profile_arrays(rows: Rows, vectors: Float[np.ndarray, "rows hidden"]) -> Arrays:
    """Eq. 1 for every user and item. Whoever has no review gets everyone's mean."""
    arrays = {}
    for side, group in rows.sides().items():
        sums, counts = profiles.totals(vectors, *group)
        means = np.where(np.greater(counts, 0), sums / np.maximum(counts, 1), vectors.mean(0))
        arrays[side] = {"means": means, "counts": counts}
    return arrays

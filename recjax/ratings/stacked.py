"""The default rating model: shrunk biases, corrected by small networks that learn from out-of-fold evidence."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree
from scipy import sparse

from recjax.data.rows import Rows
from recjax.data.terms import word_counts
from recjax.errors import require_at_least
from recjax.progress import track
from recjax.ratings import evidence
from recjax.ratings.bias import BiasedRatingModel
from recjax.ratings.model import Ids, Ratings, Regression, Scale, apply_in_blocks, error_of
from recjax.training.loop import Batch
from recjax.training.model import Ablatable, Arrays, Fit

_MOST_LEVELS = 21
_MOST_EXAMPLES = 200_000
_FEWEST_STEPS = 100


class OrdinalEnsemble(nn.Module):
    """One-layer networks that each give log p(level) = θ_level + level × z + d_level, up to a constant.

    z starts as the first feature, a rating, so the mean starts near that rating. The networks add to z, which moves
    all levels in order, and give d, which reshapes them.
    """

    members: int
    width: int

    @nn.compact
    def __call__(
        self, features: Float[Array, "batch features"], levels: Float[Array, " levels"]
    ) -> Float[Array, "batch members levels"]:
        centre, spread = self.param("standard", nn.initializers.ones, (2, features.shape[1]))
        x = jnp.clip((features - centre) / spread, -6, 6)
        hidden = nn.silu(nn.DenseGeneral((self.members, self.width), name="hidden")(x))
        inputs = jnp.concatenate([hidden, jnp.broadcast_to(x[:, None], (len(x), self.members, x.shape[1]))], axis=-1)
        heads = self.param("heads", nn.initializers.zeros, (self.members, inputs.shape[-1], 1 + len(levels)))
        outputs = 0.1 * jnp.einsum("bmw,mwo->bmo", inputs, heads)
        z = self.param("slope", nn.initializers.ones, ()) * features[:, None, :1] + outputs[..., :1]
        return nn.log_softmax(self.param("levels", nn.initializers.zeros, levels.shape) + levels * z + outputs[..., 1:])


@dataclasses.dataclass(frozen=True)
class Stacked(BiasedRatingModel, Ablatable):
    """Shrunk biases plus what star shares, neighbours and text add, with the chance of each rating."""

    parts = ("stars", "company", "neighbours", "text")

    folds: int = 10
    members: int = 4
    width: int = 32
    learning_rate: float = 2e-3
    l2: float = 100.0
    batch_size: int = 512
    epochs: int = 40
    patience: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(2, folds=self.folds)
        require_at_least(1, members=self.members, width=self.width)

    def regression(self, train: Rows) -> Regression:
        words, levels = self._words(train), np.unique(train.ratings)
        levels = levels if len(levels) <= _MOST_LEVELS else np.linspace(levels[0], levels[-1], 11, dtype=np.float32)
        features, examples = self._out_of_fold(train, words)
        module = OrdinalEnsemble(self.members, self.width)
        arrays = {"evidence": evidence.gather(train, self, words), "levels": levels}

        def init(key: Array) -> PyTree:
            standard = np.stack([features[examples].mean(0), features[examples].std(0) + 1e-3])
            shares = _shares(train.ratings[examples], levels).sum(0) + 0.5
            first = {"standard": standard, "levels": jnp.log(shares / shares.max())}
            return jax.jit(module.init)(key, features[:1], levels)["params"] | first

        def log_chances(params: PyTree, data: PyTree, batch: Batch) -> Any:
            return module.apply({"params": params}, data[batch["row"]], levels)

        def penalty(params: PyTree, data: PyTree, batch: Batch) -> Any:
            logs = log_chances(params, data, batch)
            surprise = -(_shares(batch["rating"], levels)[:, None] * logs).sum(2).mean(1)
            # The members' mean squared error is that of their mean plus their variance, so each learns on its own.
            apart = (jnp.exp(logs) @ levels).var(1)
            return surprise + apart + self.l2 / len(examples) * (params["heads"] ** 2).sum() / self.members

        return Regression(
            features,
            init,
            lambda *arguments: (jnp.exp(log_chances(*arguments)) @ levels).mean(1),
            lambda params: arrays | {"params": params},
            penalty,
            rates={"standard": 0.0},
            # A small table goes round several times in an epoch, so that early stopping has real choices.
            examples=np.tile(examples, -(-_FEWEST_STEPS * self.batch_size // len(examples))),
        )

    def _words(self, rows: Rows) -> sparse.csr_array | None:
        return word_counts(rows.texts) if self.uses("text") and any(rows.texts) else None

    def _out_of_fold(self, train: Rows, words: sparse.csr_array | None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's features from the other folds, and the rows that have them. A large table needs few folds."""
        pairs = train.pairs()
        folds = np.random.default_rng(0).permutation(pairs.max() + 1)[pairs] % self.folds
        used = min(self.folds, pairs.max() + 1, -(-_MOST_EXAMPLES * self.folds // len(train)))
        parts = []
        with track("Gathering evidence", used) as advance:
            for fold in range(used):
                own, known = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
                known = known if len(known) else own  # A single pair has no others.
                gathered = evidence.gather(train.take(known), self, None if words is None else words[known])
                parts.append((own, self._features(gathered, train.users[own], train.items[own])))
                advance(1)
        examples, values = map(np.concatenate, zip(*parts, strict=True))
        features = np.zeros((len(train), values.shape[1]), np.float32)
        features[examples] = values
        return features, np.sort(examples)

    def _features(self, gathered: Arrays, users: Ids, items: Ids) -> Float[np.ndarray, "pairs features"]:
        return np.hstack(
            [values for group, values in evidence.features(gathered, users, items).items() if self.uses(group)]
        )

    def refit(self, fit: Fit[Self], rows: Rows, seed: int) -> Fit[Self]:
        """Keeps the networks, which know no ids, and gathers the evidence of all of `rows`."""
        scale = Scale(*fit.arrays["scale"]).covering(rows)
        gathered = evidence.gather(scale.standard(rows), self, self._words(rows))
        return Fit(self, fit.arrays | {"evidence": gathered, "scale": np.array(scale)})

    def _chances(self, arrays: Arrays, features: np.ndarray) -> Float[np.ndarray, "pairs levels"]:
        def inputs(block: Ids) -> PyTree:
            return features[block], arrays["levels"]

        module = OrdinalEnsemble(self.members, self.width)
        return np.exp(apply_in_blocks(module, "__call__", arrays["params"], inputs, len(features), 8192)).mean(1)

    def score(self, arrays: Arrays, users: Ids, items: Ids) -> Ratings:
        return self._chances(arrays, self._features(arrays["evidence"], users, items)) @ arrays["levels"]

    def validator(self, regression: Regression, train: Rows, validation: Rows) -> Callable[[PyTree], float]:
        fixed = regression.arrays({})
        features = self._features(fixed["evidence"], validation.users, validation.items)
        return lambda params: error_of(
            self._chances(regression.arrays(params), features) @ fixed["levels"], train, validation
        )

    def forecast(self, arrays: Arrays, users: Ids, items: Ids) -> tuple[Ratings, Sequence[dict[str, float] | None]]:
        if not len(users):
            return super().forecast(arrays, users, items)
        chances, scale = (
            self._chances(arrays, self._features(arrays["evidence"], users, items)),
            Scale(*arrays["scale"]),
        )
        names = [f"{round(scale.mean + scale.spread * float(level), 4) + 0:g}" for level in arrays["levels"]]
        return scale.restore(chances @ arrays["levels"]), [
            dict(zip(names, row, strict=True)) for row in chances.tolist()
        ]


@jax.jit
def _shares(ratings: Float[Array, " rows"], levels: Float[Array, " levels"]) -> Float[Array, "rows levels"]:
    """Each rating as a distribution over its one or two nearest levels, with that rating as its mean."""
    places = jnp.interp(ratings, levels, jnp.arange(len(levels))) if len(levels) > 1 else 0 * ratings
    return jnp.maximum(1 - jnp.abs(places[:, None] - jnp.arange(len(levels))), 0)

"""The default rating model: shrunk biases, corrected by small networks that learn from out-of-fold evidence."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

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
from recjax.ratings.bias import Bias
from recjax.ratings.model import Ids, NeuralRatingModel, Ratings, Regression, Scale, apply_in_blocks, error_of
from recjax.training.loop import Batch
from recjax.training.model import Ablatable, Arrays, Fit

_MOST_LEVELS = 21
_MOST_EXAMPLES = 200_000
_TILT_STEPS = 40


class Opinions(NamedTuple):
    ratings: Float[Array, "batch members"]
    logits: Float[Array, "batch members levels"]


class Corrector(nn.Module):
    """An ensemble of one-layer networks. Each adds to the first feature, a rating, and scores every rating level."""

    members: int
    width: int
    levels: int

    @nn.compact
    def __call__(self, features: Float[Array, "batch features"]) -> Opinions:
        centre, spread = self.param("standard", nn.initializers.ones, (2, features.shape[1]))
        x = jnp.clip((features - centre) / spread, -6, 6)
        hidden = nn.silu(nn.DenseGeneral((self.members, self.width), name="hidden")(x))
        kernel = self.param("heads", nn.initializers.zeros, (self.members, self.width, 1 + self.levels))
        direct = nn.Dense(1 + self.levels, kernel_init=nn.initializers.zeros, name="direct")(x)
        outputs = jnp.einsum("bmw,mwo->bmo", hidden, kernel) + direct[:, None]
        return Opinions(features[:, :1] + 0.1 * outputs[..., 0], outputs[..., 1:])


@dataclasses.dataclass(frozen=True)
class Stacked(NeuralRatingModel, Bias, Ablatable):
    """Shrunk biases plus what star shares, neighbours and text add, with the chance of each rating."""

    parts = ("stars", "company", "neighbours", "text")

    folds: int = 10
    members: int = 4
    width: int = 32
    learning_rate: float = 2e-3
    weight_decay: float = 0.1
    batch_size: int = 512
    epochs: int = 40
    patience: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(2, folds=self.folds)
        require_at_least(1, members=self.members, width=self.width)

    def learn(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        tuned = Bias(self.user_shrinkage, self.item_shrinkage).learn(train, validation, seed).model
        return NeuralRatingModel.learn(dataclasses.replace(self, **vars(tuned)), train, validation, seed)

    def regression(self, train: Rows) -> Regression:
        words, levels = self._words(train), np.unique(train.ratings)
        levels = levels if len(levels) <= _MOST_LEVELS else np.linspace(levels[0], levels[-1], 11, dtype=np.float32)
        features, examples = self._out_of_fold(train, words)
        module = Corrector(self.members, self.width, len(levels))
        arrays = {"evidence": evidence.gather(train, self, words), "levels": levels}

        def init(key: Array) -> PyTree:
            standard = np.stack([features[examples].mean(0), features[examples].std(0) + 1e-3])
            params = jax.jit(module.init)(key, features[:1])["params"] | {"standard": standard}
            shares = np.bincount(np.abs(train.ratings[examples, None] - levels).argmin(1), minlength=len(levels)) + 0.5
            params["direct"]["bias"] = np.float32([0, *np.log(shares / shares.max())])
            return params

        def opinions(params: PyTree, data: PyTree, batch: Batch) -> Any:
            return module.apply({"params": params}, data[batch["row"]])

        def penalty(params: PyTree, data: PyTree, batch: Batch) -> Any:
            ratings, logits = opinions(params, data, batch)
            level = jax.nn.one_hot(jnp.abs(batch["rating"][:, None] - levels).argmin(1), len(levels))
            # The members' mean squared error is that of their mean plus their variance, so each learns on its own.
            return ratings.var(1) - (level[:, None] * nn.log_softmax(logits)).sum(2).mean(1)

        return Regression(
            features,
            init,
            lambda *arguments: opinions(*arguments).ratings.mean(1),
            lambda params: arrays | {"params": params},
            penalty,
            rates={"standard": 0.0},
            examples=examples,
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

    def _opinions(self, arrays: Arrays, features: np.ndarray) -> Any:
        module = Corrector(self.members, self.width, len(arrays["levels"]))
        return apply_in_blocks(
            module, "__call__", arrays["params"], lambda block: (features[block],), len(features), 8192
        )

    def score(self, arrays: Arrays, users: Ids, items: Ids) -> Ratings:
        return self._opinions(arrays, self._features(arrays["evidence"], users, items)).ratings.mean(1)

    def validator(self, regression: Regression, train: Rows, validation: Rows) -> Any:
        features = self._features(regression.arrays({})["evidence"], validation.users, validation.items)
        return lambda params: error_of(
            self._opinions(regression.arrays(params), features).ratings.mean(1), train, validation
        )

    def chances(self, arrays: Arrays, users: Ids, items: Ids) -> Sequence[dict[str, float]]:
        """The members' mean distribution, tilted so that its expectation is the predicted rating."""
        if not len(users):
            return []
        ratings, logits = self._opinions(arrays, self._features(arrays["evidence"], users, items))
        shares = np.exp(logits - logits.max(-1, keepdims=True), dtype=float)
        chances = _tilted((shares / shares.sum(-1, keepdims=True)).mean(1), arrays["levels"], ratings.mean(1))
        scale = Scale(*arrays["scale"])
        names = [f"{round(scale.mean + scale.spread * float(level), 4) + 0:g}" for level in arrays["levels"]]
        return [dict(zip(names, row, strict=True)) for row in chances.tolist()]


def _tilted(shares: np.ndarray, levels: np.ndarray, means: np.ndarray) -> np.ndarray:
    """shares × exp(t × level), normalised, with each row's t found by bisection so that it has its mean."""
    tilts, step = np.zeros((len(means), 1)), 32.0
    for _ in range(_TILT_STEPS):
        logits = np.log(shares + 1e-12) + tilts * levels
        tilted = np.exp(logits - logits.max(1, keepdims=True))
        tilted /= tilted.sum(1, keepdims=True)
        tilts += step * np.sign(means - tilted @ levels)[:, None]
        step /= 2
    return tilted

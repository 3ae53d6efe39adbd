"""The default rating model: shrunk biases, corrected by small networks that learn from out-of-fold evidence."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PyTree
from scipy import sparse

from recjax.compute.entries import values_at
from recjax.compute.precision import matmul
from recjax.data.items import last_rows
from recjax.data.rows import SIDES, Rows
from recjax.errors import require_at_least
from recjax.progress import track
from recjax.ratings import evidence
from recjax.ratings.bias import BiasedRatingModel
from recjax.ratings.evidence import BASELINE, Evidence, Features
from recjax.ratings.model import Ids, Ratings, Regression, StandardUnits, error_of
from recjax.text.terms import count_words, term_frequencies
from recjax.training.loop import Batch
from recjax.training.model import Ablatable, Arrays, Fit

_MOST_LEVELS = 21
_MOST_EXAMPLES = 200_000
_FEWEST_STEPS = 100
_PAIRS_PER_BLOCK = 1024
_RAREST_COUNTS = 0.02
_OWN_WEIGHT = 0.5
_ROWS_FOR_HALF_TRUST, _TRUST_VARIANCE = 2000, 0.1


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
        hidden = nn.silu(nn.DenseGeneral((self.members, self.width), precision="highest", name="hidden")(x))
        inputs = jnp.concatenate([hidden, jnp.broadcast_to(x[:, None], (len(x), self.members, x.shape[1]))], axis=-1)
        heads = self.param("heads", nn.initializers.zeros, (self.members, inputs.shape[-1], 1 + len(levels)))
        outputs = 0.1 * jnp.einsum("bmw,mwo->bmo", inputs, heads, precision="highest")
        z = self.param("slope", nn.initializers.ones, ()) * features[:, None, :1] + outputs[..., :1]
        return nn.log_softmax(self.param("levels", nn.initializers.zeros, levels.shape) + levels * z + outputs[..., 1:])


def ensemble_probabilities(
    params: PyTree, features: Float[np.ndarray, "batch features"], levels: Float[np.ndarray, " levels"]
) -> Float[np.ndarray, "batch levels"]:
    """The mean of `OrdinalEnsemble`'s members, in NumPy. Handing a list's few pairs to XLA takes longer than this."""
    (centre, spread), heads, kernel = params["standard"], params["heads"], params["hidden"]["kernel"]
    x, width = ((features - centre) / spread).clip(-6, 6), kernel.shape[2]
    # silu(h) = h/2 (1 + tanh(h/2)), which cannot overflow.
    half = (x @ kernel.swapaxes(0, 1) + params["hidden"]["bias"][:, None]) / 2
    outputs = 0.1 * ((half * (1 + np.tanh(half))) @ heads[:, :width] + x @ heads[:, width:])
    logits = params["levels"] + levels * (params["slope"] * features[:, :1] + outputs[..., :1]) + outputs[..., 1:]
    odds = np.exp(logits - logits.max(2, keepdims=True))
    return np.asarray((odds / odds.sum(2, keepdims=True)).sum(0) / len(heads))


@dataclasses.dataclass(frozen=True)
class Stacked(BiasedRatingModel, Ablatable):
    """Shrunk biases plus what star shares, neighbours and text add, with the probability of each rating.

    The answer is a mixture of the networks' and the bias model's. The networks' share, `trust`, follows their gain on
    validation rows. It is 0 for a user or an item with fewer ratings than nearly all that the networks learned from.
    Where the user has rated the item, that rating takes half of the mixture: the networks never met such a pair.
    """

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
        frequencies, levels = self._frequencies(train), _levels(train.ratings)
        names, features, examples = self._out_of_fold(train, frequencies)
        module = OrdinalEnsemble(self.members, self.width)
        shares, counts = _level_shares(train.ratings[examples], levels), [f"biases.log_count.{side}" for side in SIDES]
        arrays = {
            "evidence": evidence.gather(train, self, frequencies, evidence.CONSTANTS),
            "inputs": names,
            "levels": levels,
            "level_shares": shares,
            "lowest_inputs": {
                name: float(np.quantile(features[examples, names.index(name)], _RAREST_COUNTS, method="lower"))
                for name in counts
            },
            "trust": 1.0,
        }

        def init(key: Array) -> PyTree:
            standard = np.stack([features[examples].mean(0), features[examples].std(0) + 1e-3])
            first = {"standard": standard, "levels": np.float32(np.log(shares / shares.max()))}
            return jax.jit(module.init)(key, features[:1], levels)["params"] | first

        def log_probabilities(params: PyTree, data: PyTree, batch: Batch) -> Any:
            return module.apply({"params": params}, data[batch["row"]], levels)

        def penalty(params: PyTree, data: PyTree, batch: Batch) -> Any:
            logs = log_probabilities(params, data, batch)
            cross_entropy = -(_shares(batch["rating"], levels)[:, None] * logs).sum(2).mean(1)
            # The members' mean squared error is that of their mean plus their variance, so each learns on its own.
            variance = matmul(jnp.exp(logs), levels).var(1)
            return cross_entropy + variance + self.l2 / len(examples) * (params["heads"] ** 2).sum() / self.members

        return Regression(
            features,
            init,
            lambda *arguments: matmul(jnp.exp(log_probabilities(*arguments)), levels).mean(1),
            lambda params: arrays | {"params": params},
            penalty,
            rates={"standard": 0.0},
            # A small table goes round several times in an epoch, so that early stopping has real choices.
            examples=np.tile(examples, -(-_FEWEST_STEPS * self.batch_size // len(examples))),
        )

    def learn(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        fit = super().learn(train, validation, seed)
        trust = fit.model._trust(fit.arrays, len(train), validation) if validation else 0.0
        return dataclasses.replace(fit, arrays=fit.arrays | {"trust": trust})

    def _trust(self, arrays: Arrays, rows: int, validation: Rows) -> float:
        """The posterior mean of the weight of the networks' correction, and never one that loses on `validation`.

        The evidence is its least-squares estimate. The prior grows with the number of `rows` that they learned from.
        """
        features = Evidence(arrays["evidence"]).features(validation.users, validation.items)
        baseline = np.clip(features[BASELINE], arrays["levels"][0], arrays["levels"][-1])
        corrections, errors = (
            self._probabilities(arrays, features) @ arrays["levels"] - baseline,
            validation.ratings - baseline,
        )
        gains = corrections * errors
        if gains.sum() <= 0:
            return 0.0
        weight = gains.sum() / (corrections**2).sum()
        variance = ((gains - weight * corrections**2) ** 2).sum() / (corrections**2).sum() ** 2 + 1 / len(gains)
        prior = rows / (rows + _ROWS_FOR_HALF_TRUST)
        return float(min(1, 2 * weight, prior + (weight - prior) * _TRUST_VARIANCE / (_TRUST_VARIANCE + variance)))

    def _frequencies(self, rows: Rows) -> sparse.csr_array | None:
        return (
            term_frequencies(count_words(rows.texts).counts)
            if self.uses("text") and len(rows.texts.written())
            else None
        )

    def _out_of_fold(
        self, train: Rows, frequencies: sparse.csr_array | None
    ) -> tuple[list[str], np.ndarray, np.ndarray]:
        """The features' names, each row's values from the other folds, and the rows that have any.

        A large table needs few folds.
        """
        pairs = train.pairs()
        folds = np.random.default_rng(0).permutation(pairs.max() + 1)[pairs] % self.folds
        used = min(self.folds, pairs.max() + 1, -(-_MOST_EXAMPLES * self.folds // len(train)))
        parts = []
        with track("Gathering evidence", used) as advance:
            for fold in range(used):
                own, known = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
                known = known if len(known) else own  # A single pair has no others.
                terms = None if frequencies is None else frequencies[known]
                gathered = evidence.gather(train.take(known), self, terms, evidence.CONSTANTS)
                found = Evidence(gathered).features(train.users[own], train.items[own])
                names = [name for name in found if self.uses(name.partition(".")[0])]
                parts.append((own, np.column_stack([found[name] for name in names])))
                advance(1)
        examples, values = map(np.concatenate, zip(*parts, strict=True))
        features = np.zeros((len(train), len(names)), np.float32)
        features[examples] = values
        return names, features, np.sort(examples)

    def refit(self, fit: Fit[Self], rows: Rows, seed: int) -> Fit[Self]:
        """Keeps the networks, which know no ids, and gathers the evidence of all of `rows`."""
        rows = rows.rated()
        units = StandardUnits(**fit.arrays["units"]).covering(rows)
        standard, constants = units.standard(rows), fit.arrays["evidence"]["constants"]
        arrays = fit.arrays | {"evidence": evidence.gather(standard, self, self._frequencies(rows), constants)}
        levels = fit.arrays["levels"]
        if standard.ratings.min() < levels[0] - 1e-4 or standard.ratings.max() > levels[-1] + 1e-4:
            # The networks cannot give a rating that they never met, so the bias model answers alone.
            levels = _levels(standard.ratings)
            arrays |= {"levels": levels, "level_shares": _level_shares(standard.ratings, levels), "trust": 0.0}
        own = {"own_levels": _own_levels(standard, levels), "own_weight": _OWN_WEIGHT}
        return Fit(self, arrays | own | {"units": units._asdict()})

    def precomputed(self, arrays: Arrays) -> Arrays:
        return arrays if "reader" in arrays else _on_host(arrays) | {"reader": Evidence(arrays["evidence"])}

    def _probabilities(self, arrays: Arrays, features: Features) -> Float[np.ndarray, "pairs levels"]:
        arrays = arrays if "tilts" in arrays else _on_host(arrays)
        levels, (means, table) = arrays["levels"], arrays["tilts"]
        inputs = np.array([features[name] for name in arrays["inputs"]], np.float32).T
        trust = np.full(len(inputs), float(arrays["trust"]))
        for name, lowest in arrays["lowest_inputs"].items():
            trust *= features[name] >= lowest
        mixture = ((1 - trust) * np.array([np.interp(features[BASELINE], means, column) for column in table])).T
        for first in range(0, len(inputs) if trust.any() else 0, _PAIRS_PER_BLOCK):
            block = slice(first, first + _PAIRS_PER_BLOCK)
            mixture[block] += trust[block, None] * ensemble_probabilities(arrays["params"], inputs[block], levels)
        return np.asarray(mixture)

    def _forecast(self, arrays: Arrays, users: Ids, items: Ids) -> Float[np.ndarray, "pairs levels"]:
        arrays = self.precomputed(arrays)
        mixture = self._probabilities(arrays, arrays["reader"].features(users, items))
        if "own_levels" in arrays:
            own = values_at(arrays["own_levels"], users, items).astype(int)
            rated = np.flatnonzero(own)
            mixture[rated] *= 1 - arrays["own_weight"]
            mixture[rated, own[rated] - 1] += arrays["own_weight"]
        return mixture

    def score(self, arrays: Arrays, users: Ids, items: Ids) -> Ratings:
        return self._forecast(arrays, users, items) @ arrays["levels"]

    def validator(self, regression: Regression, train: Rows, validation: Rows) -> Callable[[PyTree], float]:
        fixed = regression.arrays({})
        features = Evidence(fixed["evidence"]).features(validation.users, validation.items)
        return lambda params: error_of(
            self._probabilities(regression.arrays(params), features) @ fixed["levels"], train, validation
        )

    def forecast(self, arrays: Arrays, users: Ids, items: Ids) -> tuple[Ratings, Sequence[dict[str, float] | None]]:
        if not len(users):
            return super().forecast(arrays, users, items)
        probabilities, units = self._forecast(arrays, users, items), StandardUnits(**arrays["units"])
        names = [f"{round(units.mean + units.std * float(level), 4) + 0:g}" for level in arrays["levels"]]
        by_name = [dict(zip(names, row, strict=True)) for row in probabilities.tolist()]
        return units.restore(probabilities @ arrays["levels"]), by_name


def _levels(ratings: Ratings) -> Float[np.ndarray, " levels"]:
    levels = np.unique(ratings)
    return levels if len(levels) <= _MOST_LEVELS else np.linspace(levels[0], levels[-1], 11, dtype=np.float32)


def _nearest_levels(ratings: Ratings, levels: np.ndarray) -> Int[np.ndarray, " pairs"]:
    return np.rint(np.interp(ratings, levels, np.arange(len(levels)))).astype(np.int8)


def _own_levels(rows: Rows, levels: np.ndarray) -> sparse.csr_array:
    """Users by items: the level of each pair's last rating, counted from 1."""
    pairs = rows.pairs()
    last = last_rows(pairs, np.ones(len(rows), bool), pairs.max() + 1)
    entries = _nearest_levels(rows.ratings[last], levels) + 1, (rows.users[last], rows.items[last])
    return sparse.csr_array(entries, shape=(rows.user_count, rows.item_count))


def _level_shares(ratings: Ratings, levels: np.ndarray) -> Float[np.ndarray, " levels"]:
    counts = np.bincount(_nearest_levels(ratings, levels), minlength=len(levels))
    return (counts + 0.5) / (counts + 0.5).sum()


def _on_host(arrays: Arrays) -> Arrays:
    """`arrays` with the parameters in NumPy, and the bias model's answers as `tilts`.

    Those are the distributions shares × exp(z × level) over a range of z, and their means.
    """
    levels = arrays["levels"]
    logits = np.log(arrays["level_shares"]) + np.sinh(np.linspace(-6, 6, 241))[:, None] * levels
    table = np.exp(logits - logits.max(1, keepdims=True))
    table /= table.sum(1, keepdims=True)
    tilts = np.maximum.accumulate(table @ levels), table.T.copy()
    return arrays | {"params": jax.tree.map(np.asarray, arrays["params"]), "tilts": tilts}


@jax.jit
def _shares(ratings: Float[Array, " rows"], levels: Float[Array, " levels"]) -> Float[Array, "rows levels"]:
    """Each rating as a distribution over its one or two nearest levels, with that rating as its mean."""
    places = jnp.interp(ratings, levels, jnp.arange(len(levels))) if len(levels) > 1 else 0 * ratings
    return jnp.maximum(1 - jnp.abs(places[:, None] - jnp.arange(len(levels))), 0)

"""The default rationale ranker: a learned gate between repeating a history and predicting from it."""

import dataclasses
import functools
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PyTree
from scipy import sparse

from recjax.data.rows import Rows, membership
from recjax.encoders import pretrained
from recjax.encoders.encoder import UsesEncoder
from recjax.errors import require, require_at_least
from recjax.rationales.factors import SIDES
from recjax.rationales.model import Ids, NeuralRationaleModel, Scorer, mentions
from recjax.rationales.semantic import have_text
from recjax.training import loop
from recjax.training.model import Ablatable, Arrays, Fit
from recjax.training.ranking import Scores
from recjax.training.sampling import padded

_MEANING_WIDTH = 64
_MOST_OWN = 16
_POOL = 1024
_STEPS_PER_EPOCH = 500
_FREE = ("inputs", "outputs", "biases")


class Bags(NamedTuple):
    """Rationales with their counts. A count of 0 is padding."""

    ids: Int[Array, "batch entries"]
    counts: Float[Array, "batch entries"]

    def count_of(self, ids: Int[Array, "batch asked"]) -> Float[Array, "batch asked"]:
        return jnp.where(ids[:, :, None] == self.ids[:, None, :], self.counts[:, None, :], 0).sum(-1)


class Mixture(NamedTuple):
    """p(e) ∝ softmax(⟨context, outputs_e⟩ + biases_e) + the `weights` of e's places among `ids`."""

    context: Float[Array, "batch factors"]
    outputs: Float[Array, "rationales factors"]
    biases: Float[Array, " rationales"]
    ids: Int[Array, "batch entries"]
    weights: Float[Array, "batch entries"]

    def logits(self, ids: Int[Array, "batch asked"]) -> Float[Array, "batch asked"]:
        return (self.context[:, None] * self.outputs[ids]).sum(-1) + self.biases[ids]


class GatedRanker(nn.Module):
    """Reads a user's and an item's rationales. It has no parameter for a user or an item, so it serves new ones."""

    config: "Gated"

    @nn.compact
    def __call__(self, facts: PyTree, user: Bags, item: Bags, keys: Array | None = None) -> Mixture:
        config, log_shares = self.config, facts["log_shares"]
        shape = len(log_shares), config.factors
        inputs, outputs = (
            self.param(name, nn.initializers.normal(0.02), shape)
            + nn.Dense(
                config.factors, use_bias=False, kernel_init=nn.initializers.normal(0.02), name=f"{name}_meaning"
            )(facts["meanings"])
            for name in ("inputs", "outputs")
        )
        biases = log_shares + self.param("biases", nn.initializers.zeros, shape[:1])
        totals = [bags.counts.sum(1, keepdims=True) for bags in (user, item)]
        kinds = [(bags.counts > 0).sum(1, keepdims=True) for bags in (user, item)]
        sizes = jnp.log1p(jnp.concatenate(totals + kinds, axis=1)) / 2 - 1
        summaries = [
            (inputs[bags.ids] * jnp.sqrt(bags.counts / (total + 2))[..., None]).sum(1)
            for bags, total in zip((user, item), totals, strict=True)
        ]
        summary = loop.dropout(jnp.concatenate(summaries, axis=1), config.dropout, keys)
        hidden = nn.silu(nn.Dense(2 * config.factors)(jnp.concatenate([summary, sizes], axis=1)))
        context = nn.Dense(config.factors)(jnp.concatenate([hidden, summary], axis=1)) * config.uses("softmax")

        ids, own = (jnp.concatenate(both, axis=1) for both in zip(user, item, strict=True))
        shared = jnp.concatenate([item.count_of(user.ids), user.count_of(item.ids)], axis=1)
        is_item = jnp.broadcast_to(jnp.arange(ids.shape[1]) >= user.ids.shape[1], ids.shape)
        mixture = Mixture(context, outputs, biases, ids, own)
        lift = jax.lax.stop_gradient(mixture.logits(ids)) - log_shares[ids]
        entries = jnp.stack([jnp.log1p(own), jnp.log1p(shared), is_item, log_shares[ids] / 3 + 2, lift / 2], axis=-1)
        gates = nn.silu(nn.Dense(config.gate_width)(entries) + nn.Dense(config.gate_width)(sizes)[:, None])
        logs = (gates * self.param("gate", nn.initializers.normal(0.1), (config.gate_width,))).sum(-1)
        weights = own / (jnp.where(is_item, totals[1], totals[0]) + 5) * jnp.exp(jnp.minimum(logs, 10))
        return mixture._replace(weights=weights * config.uses("gate"))


@dataclasses.dataclass(frozen=True)
class Gated(UsesEncoder, NeuralRationaleModel, Ablatable):
    """A gate over the user's counts, the item's counts and a low-rank softmax that knows what rationales mean."""

    parts = ("gate", "softmax", "meaning")

    encoder: str = pretrained.MINILM
    max_tokens: int = 32
    factors: int = 32
    gate_width: int = 16
    history: int = 48
    dropout: float = 0.2
    learning_rate: float = 5e-3
    weight_decay: float = 0.05
    batch_size: int = 256
    epochs: int = 30

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, factors=self.factors, gate_width=self.gate_width, history=self.history)
        require(self.dropout < 1, f"dropout must be below 1, not {self.dropout}.")

    def prepared(self, rows: Rows) -> Self:
        return super().prepared(rows) if have_text(rows) else self

    def fit(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        arrays, module = self._facts(train, None), GatedRanker(self)
        pairs = train.pairs()
        given = sparse.csr_array(membership(pairs, pairs.max() + 1) @ train.rationales)
        examples = np.unique(pairs, return_index=True)[1][np.diff(given.indptr) > 0]
        shares = np.exp(arrays["facts"]["log_shares"], dtype=float)
        # The softmax is normalised exactly over the most used rationales, and over a sample of the rest.
        by_use = np.argsort(-shares, kind="stable").astype(np.int32)
        data = {side: arrays[side] for side in SIDES} | {"facts": arrays["facts"], "by_use": by_use}
        data |= {
            "own": _shelves(given[pairs[examples]], shares),
            "users": train.users[examples],
            "items": train.items[examples],
        }
        own_width = min(_MOST_OWN, np.diff(given.indptr).max())

        def init(key: Array) -> PyTree:
            blank = Bags(jnp.zeros((1, 1), int), jnp.zeros((1, 1)))
            return jax.jit(module.init)(key, arrays["facts"], blank, blank)["params"]

        def draw(data: PyTree, numbers: Array, key: Array) -> loop.Batch:
            return {"number": numbers, "offset": jnp.full(numbers.shape, jax.random.uniform(key))}

        def loss(params: PyTree, data: PyTree, batch: loop.Batch) -> Array:
            own = _bags(data["own"], batch["number"], own_width)
            histories = [
                _bags(data[side], data[f"{side}s"][batch["number"]], self._width(arrays, side)) for side in SIDES
            ]
            others = [Bags(bags.ids, jnp.maximum(bags.counts - own.count_of(bags.ids), 0)) for bags in histories]
            mixture: Any = module.apply({"params": params}, data["facts"], *others, batch["key"])
            pool, log_weights = _pool(data["by_use"], batch["offset"][0])
            logits = mixture.context @ mixture.outputs[pool].T + (mixture.biases[pool] + log_weights)
            predicted = jnp.exp(jnp.minimum(mixture.logits(own.ids) - nn.logsumexp(logits, axis=1, keepdims=True), 0))
            chances = (predicted + Bags(mixture.ids, mixture.weights).count_of(own.ids)) / (
                1 + mixture.weights.sum(1, keepdims=True)
            )
            return -jnp.mean(jnp.log(chances + 1e-9), axis=1, where=own.counts > 0)

        task = loop.Task(len(examples), data, init, draw, loss, steps_per_epoch=_STEPS_PER_EPOCH)
        return self.run(task, lambda params: arrays | {"params": params}, train, validation, seed)

    def refit(self, fit: Fit[Self], rows: Rows, seed: int) -> Fit[Self]:
        """Keeps the network and counts all of `rows`. A new rationale starts from its meaning alone."""
        arrays, params = self._facts(rows, fit.arrays["axes"]), dict(fit.arrays["params"])
        before = {key: place for place, key in enumerate(fit.arrays["keys"].tolist())}
        places = [before.get(key, -1) for key in arrays["keys"].tolist()]
        for name in _FREE:
            params[name] = np.concatenate([params[name], np.zeros_like(params[name][:1])])[places]
        return Fit(self, arrays | {"params": params})

    def _facts(self, rows: Rows, axes: np.ndarray | None) -> Arrays:
        """All that is counted or encoded. `axes` are the centre and the principal axes of the meanings."""
        uses = rows.rationales.sum(0) + 0.5
        meanings = np.zeros((len(uses), 1), np.float32)
        if self.uses("meaning") and (have_text(rows) if axes is None else axes.size):
            vectors = dataclasses.replace(self.text_encoder(), pooling="mean").encode(rows.phrases).vectors
            axes = _principal_axes(vectors[uses > 1]) if axes is None else axes
            meanings = (vectors - axes[0]) @ axes[1:].T
        return {side: _shelves(counts, uses) for side, counts in mentions(rows).items()} | {
            "facts": {"log_shares": np.float32(np.log(uses / uses.sum())), "meanings": meanings},
            "axes": np.zeros(0) if axes is None else axes,
            "keys": np.array([zlib.crc32(phrase.encode()) for phrase in rows.phrases], np.uint32),
        }

    def _width(self, arrays: Arrays, side: str) -> int:
        return int(np.clip(np.diff(arrays[side]["bounds"]).max(), 1, self.history))

    def scorer(self, arrays: Arrays) -> Scorer:
        fixed = {name: arrays[name] for name in ("params", "facts", *SIDES)}
        function = _chances(GatedRanker(self), tuple(self._width(arrays, side) for side in SIDES))
        return lambda users, items: Scores(function, fixed, (users, items))


@functools.cache
def _chances(module: GatedRanker, widths: tuple[int, int]) -> Callable[[PyTree, tuple[Ids, Ids]], Array]:
    def chances(arrays: PyTree, pairs: tuple[Ids, Ids]) -> Array:
        histories = map(_bags, (arrays["user"], arrays["item"]), pairs, widths)
        mixture: Any = module.apply({"params": arrays["params"]}, arrays["facts"], *histories)
        predicted = nn.softmax(mixture.context @ mixture.outputs.T + mixture.biases)
        return predicted.at[jnp.arange(len(predicted))[:, None], mixture.ids].add(mixture.weights)

    return chances


def _shelves(counts: sparse.csr_array, uses: np.ndarray) -> Arrays:
    """Each row's rationales end to end, its most counted first, and among equals those most used by everyone."""
    owners = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    order = np.lexsort((-uses[counts.indices], -counts.data, owners))
    return {
        "bounds": np.int32(counts.indptr),
        "ids": padded(counts.indices[order].astype(np.int32)),
        "counts": padded(counts.data[order].astype(np.float32)),
    }


def _bags(shelves: PyTree, owners: Any, width: int) -> Bags:
    places = shelves["bounds"][owners][:, None] + jnp.arange(width)
    ids, counts = (jnp.take(shelves[name], places, mode="clip") for name in ("ids", "counts"))
    return Bags(ids, jnp.where(places < shelves["bounds"][owners + 1][:, None], counts, 0))


def _pool(by_use: Int[Array, " rationales"], offset: Array) -> tuple[Array, Array]:
    """The rationales to normalise over, and the log of how many each stands for."""
    if len(by_use) <= _POOL:
        return by_use, jnp.zeros(len(by_use))
    half = _POOL // 2
    stride = (len(by_use) - half) / half
    sampled = by_use[half + ((jnp.arange(half) + offset) * stride).astype(int)]
    return jnp.concatenate([by_use[:half], sampled]), jnp.repeat(jnp.log(jnp.array([1, stride])), half)


def _principal_axes(vectors: np.ndarray) -> np.ndarray:
    """The mean, then the main axes, scaled so that a coordinate's mean square is 1."""
    centred = vectors - vectors.mean(0)
    axes = np.linalg.eigh(centred.T @ centred)[1].T[::-1][:_MEANING_WIDTH]
    return np.vstack([vectors.mean(0), axes / ((centred @ axes.T).std() + 1e-6)]).astype(np.float32)

"""The default rationale ranker: a learned gate between repeating a history and predicting from it."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PyTree
from scipy import sparse

from recjax.compute.blocks import REQUEST_BLOCK, padded
from recjax.compute.devices import Resident
from recjax.compute.precision import Dense, matmul
from recjax.compute.ragged import Ragged
from recjax.compute.top_k import Scores
from recjax.data.rows import SIDES, Rows, membership
from recjax.encoders import pretrained
from recjax.encoders.encoder import UsesEncoder
from recjax.errors import require, require_at_least
from recjax.rationales.counts import Counts
from recjax.rationales.model import Ids, NeuralRationaleModel, Scorer, Started, mentions
from recjax.rationales.semantic import have_text
from recjax.training import loop
from recjax.training.model import Ablatable, Arrays, Fit

_EMBEDDING_WIDTH = 64
_MOST_OWN = 16
_POOL = 1024
_ROOM = 256
_STEPS_PER_EPOCH = 500
_TRUSTS = (1.0, 0.75, 0.5, 0.25)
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
            + Dense(
                config.factors, use_bias=False, kernel_init=nn.initializers.normal(0.02), name=f"{name}_projection"
            )(facts["embeddings"])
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
        hidden = nn.silu(Dense(2 * config.factors)(jnp.concatenate([summary, sizes], axis=1)))
        context = Dense(config.factors)(jnp.concatenate([hidden, summary], axis=1)) * config.uses("softmax")

        ids, own = (jnp.concatenate(both, axis=1) for both in zip(user, item, strict=True))
        shared = jnp.concatenate([item.count_of(user.ids), user.count_of(item.ids)], axis=1)
        is_item = jnp.broadcast_to(jnp.arange(ids.shape[1]) >= user.ids.shape[1], ids.shape)
        mixture = Mixture(context, outputs, biases, ids, own)
        lift = jax.lax.stop_gradient(mixture.logits(ids)) - log_shares[ids]
        entries = jnp.stack([jnp.log1p(own), jnp.log1p(shared), is_item, log_shares[ids] / 3 + 2, lift / 2], axis=-1)
        gates = nn.silu(Dense(config.gate_width)(entries) + Dense(config.gate_width)(sizes)[:, None])
        logs = (gates * self.param("gate", nn.initializers.normal(0.1), (config.gate_width,))).sum(-1)
        weights = own / (jnp.where(is_item, totals[1], totals[0]) + 5) * jnp.exp(jnp.minimum(logs, 10))
        return mixture._replace(weights=weights * config.uses("gate"))


@dataclasses.dataclass(frozen=True)
class Gated(UsesEncoder, NeuralRationaleModel, Ablatable):
    """A gate over the user's counts, the item's counts and a low-rank softmax that reads the rationales' embeddings.

    Where `counts` ranks the validation rows better, it is mixed in until that is no longer so.
    """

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
            "own": _histories(given[pairs[examples]], shares),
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
            logits = matmul(mixture.context, mixture.outputs[pool].T) + (mixture.biases[pool] + log_weights)
            predicted = jnp.exp(jnp.minimum(mixture.logits(own.ids) - nn.logsumexp(logits, axis=1, keepdims=True), 0))
            probabilities = (predicted + Bags(mixture.ids, mixture.weights).count_of(own.ids)) / (
                1 + mixture.weights.sum(1, keepdims=True)
            )
            return -jnp.mean(jnp.log(probabilities + 1e-9), axis=1, where=own.counts > 0)

        task = loop.Task(len(examples), data, init, draw, loss, steps_per_epoch=_STEPS_PER_EPOCH)
        fit = self.run(task, lambda params: arrays | {"params": params, "trust": 1.0}, train, validation, seed)
        return fit.model._backed_off(fit, train, validation) if validation and fit.curve else fit

    def _backed_off(self, fit: Fit[Self], train: Rows, validation: Rows) -> Fit[Self]:
        counted = Counts().fit(train, validation, 0)
        baseline, mixed = counted.model.loss(counted.arrays, train, validation), {"counts": vars(counted.model)}
        fit = dataclasses.replace(fit, baselines={"counts": counted})
        for trust in _TRUSTS:
            loss = (
                -max(fit.curve) if trust == 1 else self.loss(fit.arrays | mixed | {"trust": trust}, train, validation)
            )
            if loss <= baseline:
                break
        else:
            trust = 0.0
        return dataclasses.replace(fit, arrays=fit.arrays | mixed | {"trust": trust})

    def refit(self, fit: Fit[Self], rows: Rows, seed: int) -> Fit[Self]:
        """Keeps the network and counts all of `rows`. A new rationale starts from its embedding alone."""
        arrays, params = self._facts(rows, fit.arrays["axes"]), dict(fit.arrays["params"])
        before = {key: place for place, key in enumerate(fit.arrays["phrases"])}
        places = [before.get(key, -1) for key in rows.phrases]
        for name in _FREE:
            params[name] = np.concatenate([params[name], np.zeros_like(params[name][:1])])[places]
        return Fit(self, fit.arrays | arrays | {"params": params})

    def _facts(self, rows: Rows, axes: np.ndarray | None) -> Arrays:
        """All that is counted or encoded. `axes` are the centre and the principal axes of the embeddings."""
        uses = rows.rationales.sum(0) + 0.5
        embeddings = np.zeros((len(uses), 1), np.float32)
        if self.uses("meaning") and (have_text(rows) if axes is None else axes.size):
            vectors = dataclasses.replace(self.text_encoder(), pooling="mean").encode(rows.phrases).vectors
            axes = _principal_axes(vectors[uses > 1]) if axes is None else axes
            embeddings = (vectors - axes[0]) @ axes[1:].T
        return {side: _histories(counts, uses) for side, counts in mentions(rows).items()} | {
            "facts": {"log_shares": np.float32(np.log(uses / uses.sum())), "embeddings": embeddings},
            "axes": np.zeros(0) if axes is None else axes,
            "phrases": list(rows.phrases),
        }

    def _width(self, arrays: Arrays, side: str) -> int:
        return int(np.clip(np.diff(arrays[side]["offsets"]).max(), 1, self.history))

    def scorer(self, arrays: Arrays) -> Scorer:
        tree = {side: arrays[side] for side in SIDES} | _projected(arrays["params"], arrays["facts"])
        fixed, roomy, count = Resident(tree), Resident(_with_room(tree)), len(arrays["phrases"])
        function = _probabilities(GatedRanker(self), tuple(self._width(arrays, side) for side in SIDES))

        def own(users: Ids, items: Ids) -> Scores | Started:
            if len(users) == REQUEST_BLOCK:
                return Started(_compiled(function)(roomy.on_one, (users, items)), count)
            return Scores(function, fixed, (users, items))

        if (trust := arrays["trust"]) == 1:
            return own
        counts = Counts(**arrays["counts"]).scorer({side: _as_matrix(arrays[side], count) for side in SIDES})

        def mixed(users: Ids, items: Ids) -> np.ndarray:
            learned, counted = np.asarray(own(users, items)), np.asarray(counts(users, items))
            return np.asarray(trust * learned / learned.sum(1, keepdims=True) + (1 - trust) * counted)

        return mixed


def _projected(params: PyTree, facts: PyTree) -> Arrays:
    """The same network with the embeddings' projections added into its tables, so that no call works them out."""
    params = dict(params)
    for name in ("inputs", "outputs"):
        kernel = np.asarray(params[f"{name}_projection"]["kernel"])
        params[name] = np.asarray(params[name]) + np.asarray(facts["embeddings"]) @ kernel
        params[f"{name}_projection"] = {"kernel": np.zeros_like(kernel[:1])}
    return {"params": params, "facts": facts | {"embeddings": np.zeros_like(facts["embeddings"][:, :1])}}


_compiled = functools.lru_cache(maxsize=8)(jax.jit)


def _with_room(tree: Arrays) -> Arrays:
    """`tree` with unused users, items and rationales, so that after an update a server runs what it has compiled."""

    def longer(array: np.ndarray, value: float = 0) -> np.ndarray:
        return np.pad(array, [(0, -len(array) % _ROOM)] + [(0, 0)] * (array.ndim - 1), constant_values=value)

    params, facts = tree["params"], tree["facts"]
    return {side: tree[side] | {"offsets": padded(tree[side]["offsets"])} for side in SIDES} | {
        "params": params | {name: longer(params[name]) for name in _FREE},
        "facts": {"log_shares": longer(facts["log_shares"], -np.inf), "embeddings": longer(facts["embeddings"])},
    }


@functools.lru_cache(maxsize=8)
def _probabilities(module: GatedRanker, widths: tuple[int, int]) -> Callable[[PyTree, tuple[Ids, Ids]], Array]:
    def probabilities(arrays: PyTree, pairs: tuple[Ids, Ids]) -> Array:
        histories = map(_bags, (arrays["user"], arrays["item"]), pairs, widths)
        mixture: Any = module.apply({"params": arrays["params"]}, arrays["facts"], *histories)
        predicted = nn.softmax(matmul(mixture.context, mixture.outputs.T) + mixture.biases)
        return predicted.at[jnp.arange(len(predicted))[:, None], mixture.ids].add(mixture.weights)

    return probabilities


def _histories(counts: sparse.csr_array, uses: np.ndarray) -> Arrays:
    """A ragged array of each row's rationales and their counts, its most counted first, then by everyone's use."""
    owners = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    order = np.lexsort((-uses[counts.indices], -counts.data, owners))
    return {
        "offsets": np.int32(counts.indptr),
        "ids": padded(counts.indices[order].astype(np.int32)),
        "counts": padded(counts.data[order].astype(np.float32)),
    }


def _bags(histories: PyTree, owners: Any, width: int) -> Bags:
    ragged = Ragged(histories["offsets"], Bags(histories["ids"], histories["counts"]))
    return ragged.at(owners, jnp.arange(width))[0]  # type: ignore[no-any-return]


def _as_matrix(histories: Arrays, rationales: int) -> sparse.csr_array:
    offsets = histories["offsets"]
    parts = histories["counts"][: offsets[-1]], histories["ids"][: offsets[-1]], offsets
    return sparse.csr_array(parts, shape=(len(offsets) - 1, rationales), copy=True)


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
    axes = np.linalg.eigh(centred.T @ centred)[1].T[::-1][:_EMBEDDING_WIDTH]
    return np.vstack([vectors.mean(0), axes / ((centred @ axes.T).std() + 1e-6)]).astype(np.float32)

"""The second stage: a small network that corrects a fixed weighted sum of the signals."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from recjax.retrieval.next_item.constants import PLAIN_POPULARITY, by_name, is_learned
from recjax.retrieval.next_item.examples import Examples
from recjax.training import loop
from recjax.training.model import Arrays

_PENALTIES = {"linear": 6.0, "heads": 1.0, "hidden": 0.1}
_LEAST_SPREAD = 0.1
_ROWS_PER_PRODUCT = 40  # For more, BLAS starts threads, and on a busy machine waits milliseconds for them.


def log_odds(params: PyTree, signals: Float[Any, "... signals"]) -> Float[Any, "..."]:
    """A linear term plus one hidden layer. It takes NumPy's arrays too, so that answering compiles nothing."""
    hidden = signals @ params["hidden"] + params["biases"]
    return signals @ params["linear"] + hidden.clip(0) @ params["heads"]


def applied(params: PyTree, signals: Float[np.ndarray, "... signals"]) -> Float[np.ndarray, "..."]:
    """`log_odds` on the host, a few rows to each product."""
    rows = signals.reshape(-1, signals.shape[-1])
    spare = np.zeros((-len(rows) % _ROWS_PER_PRODUCT, rows.shape[1]), np.float32)
    padded = np.vstack([rows, spare]) if len(spare) else rows
    return (
        log_odds(params, padded.reshape(-1, _ROWS_PER_PRODUCT, rows.shape[1]))
        .ravel()[: len(rows)]
        .reshape(signals.shape[:-1])
    )


class Training:
    """Softmax cross-entropy over each list, from the prior's scores on.

    The penalties are a Gaussian prior of the given `strength`, so the fewer the lists, the less is corrected.
    """

    def __init__(
        self, parts: Sequence[Examples], prior: Mapping[str, float], strength: float, left_out: Collection[str]
    ) -> None:
        self._strength = strength
        names = sorted({name for part in parts for name in part.names})
        self.inputs = [name for name in names if is_learned(name) and name.partition(".")[0] not in left_out]
        self.lists = sum(len(part.targets) for part in parts)
        sample = np.concatenate([self._columns(part)[:, ::8] for part in parts], dtype=np.float32)
        self._mean, self._spread = sample.mean((0, 1), float), sample.std((0, 1), float) + _LEAST_SPREAD
        self._data = {
            "signals": np.concatenate([self._columns(part) for part in parts]),
            "offsets": np.concatenate([part.offsets + part.signals @ by_name(prior, part.names) for part in parts]),
            "targets": np.concatenate([part.targets for part in parts]),
            "standard": np.stack([self._mean, 1 / self._spread], dtype=np.float32),
        }

    def _columns(self, part: Examples) -> Float[np.ndarray, "lists sampled inputs"]:
        places = _places(self.inputs, part.names)
        columns = part.signals.take(places, 2)
        columns[..., places < 0] = 0
        return columns

    def task(self, width: int, fewest: int, seed: int) -> loop.Task:
        """Fewer than `fewest` lists go round several times in an epoch."""
        inputs = len(self.inputs)

        def init(_: Array) -> PyTree:
            hidden = np.random.default_rng(seed).normal(0, inputs**-0.5, (inputs, width))
            zeros = {"linear": np.zeros(inputs), "biases": np.zeros(width), "heads": np.zeros(width)}
            return jax.tree.map(np.float32, zeros | {"hidden": hidden})

        def draw(_: PyTree, lists: Array, __: Array) -> loop.Batch:
            return {"list": lists % self.lists}

        def loss(params: PyTree, data: PyTree, batch: loop.Batch) -> Array:
            signals, offsets, targets = (data[name][batch["list"]] for name in ("signals", "offsets", "targets"))
            standard = (signals.astype(jnp.float32) - data["standard"][0]) * data["standard"][1]
            with jax.default_matmul_precision("highest"):
                scores = log_odds(params, standard.reshape(-1, inputs)).reshape(offsets.shape)
            penalty = sum(weight * (params[name] ** 2).sum() for name, weight in _PENALTIES.items())
            return self._strength / self.lists * penalty - (targets * jax.nn.log_softmax(scores + offsets)).sum(1)

        return loop.Task(self.lists * -(-fewest // self.lists), self._data, init, draw, loss)

    def network(self, params: PyTree) -> Arrays:
        """The trained network as one of signals in their own units."""
        hidden = params["hidden"] / self._spread[:, None]
        raw = {
            "hidden": hidden,
            "biases": params["biases"] - self._mean @ hidden,
            "linear": params["linear"] / self._spread,
        }
        return {"inputs": self.inputs, "params": jax.tree.map(np.float32, params | raw)}


def aligned(network: Arrays | None, prior: Mapping[str, float], trust: float, names: Sequence[str]) -> PyTree:
    """The parameters of the prior and the network together, for signals in the order of `names`.

    They count by `trust`, and popularity by the rest. What the network may not learn counts whole, unless `trust` is 0.
    """
    weights = {name: weight * (trust if is_learned(name) else trust > 0) for name, weight in prior.items()}
    linear = by_name(weights | {PLAIN_POPULARITY: 1 - trust}, names)
    if network is None:
        return {"linear": linear, "hidden": linear[:, None][:, :0], "biases": linear[:0], "heads": linear[:0]}
    params, places = network["params"], _places(names, network["inputs"])
    known = places >= 0
    return {
        "linear": linear + trust * (known * params["linear"][places]),
        "hidden": known[:, None] * params["hidden"][places],
        "biases": params["biases"],
        "heads": trust * params["heads"],
    }


def _places(names: Sequence[str], among: Sequence[str]) -> np.ndarray:
    return np.array([among.index(name) if name in among else -1 for name in names])

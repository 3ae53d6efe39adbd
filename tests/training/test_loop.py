import dataclasses
import json
import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from recjax.training import checkpoints, loop
from recjax.training.model import Schedule


@dataclasses.dataclass(frozen=True)
class Settings(Schedule):
    learning_rate: float = 0.05
    weight_decay: float = 0.1

    def fit(self, train, validation, seed):
        raise NotImplementedError


IDS, TARGETS = np.array([0, 1, 2, 2, 1, 2, 0]), np.float32([1, -2, 3, 2, 0, 1, 4])
START = {"table": {"rows": np.float32(np.arange(8).reshape(4, 2) / 10)}, "weights": np.float32([1, -1])}


def losses(params, ids, targets):
    return (params["table"]["rows"][ids] @ params["weights"] - targets) ** 2


def task(noise=0.0):
    def draw(data, numbers, key):
        return {
            "id": data["ids"][numbers],
            "target": data["targets"][numbers] + noise * jax.random.normal(key, numbers.shape),
        }

    def loss(params, _, batch):
        return losses(params, batch["id"], batch["target"] + noise * jax.vmap(jax.random.normal)(batch["key"]))

    return loop.Task(len(IDS), {"ids": IDS, "targets": TARGETS}, lambda _: START, draw, loss, {"id": ("table",)})


def test_row_wise_adamw_equals_dense_optax_on_the_touched_rows():
    optimizer, dense = optax.adamw(0.05, weight_decay=0.1), START
    state = optimizer.init(dense)
    for _ in range(6):
        updates, state = optimizer.update(jax.grad(lambda p: losses(p, IDS, TARGETS).mean())(dense), state, dense)
        dense = optax.apply_updates(dense, updates)
    params = loop.train(task(), Settings(batch_size=7, epochs=6), seed=0).params
    assert jnp.allclose(params["weights"], dense["weights"], atol=1e-5)
    assert jnp.allclose(params["table"]["rows"][:3], dense["table"]["rows"][:3], atol=1e-5)
    assert jnp.array_equal(params["table"]["rows"][3], START["table"]["rows"][3])


def test_an_epoch_sees_each_example_once_whatever_the_batch():
    trained = loop.train(task(), Settings(batch_size=3, epochs=1, learning_rate=1e-9), seed=0)
    assert jnp.allclose(trained.history[0].loss, losses(START, IDS, TARGETS).mean())


def test_training_stops_after_patience_and_keeps_the_best_epoch():
    scores, seen = iter([5.0, 3.0, 4.0, 3.5, 3.0, 1.0]), []
    trained = loop.train(task(), Settings(), 0, lambda params: seen.append(params) or next(scores))
    assert (trained.best_epoch, len(trained.history)) == (2, 5)
    assert jnp.array_equal(trained.params["weights"], seen[1]["weights"])


def test_a_resumed_run_equals_an_unbroken_one(monkeypatch):
    settings, calls = Settings(batch_size=3, epochs=6), []

    def validate(params):
        calls.append(1)
        if len(calls) == 10:
            raise KeyboardInterrupt
        return float(losses(params, IDS, TARGETS).mean())

    whole = loop.train(task(noise=0.3), settings, 1, validate)
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    with pytest.raises(KeyboardInterrupt):
        loop.train(task(noise=0.3), settings, 1, validate)
    resumed = loop.train(task(noise=0.3), settings, 1, validate)
    assert len(calls) == 6 + 4 + 3
    assert jax.tree.all(jax.tree.map(jnp.array_equal, resumed.params, whole.params))


def test_a_loss_that_is_no_number_stops_the_run():
    with pytest.raises(loop.DivergedError):
        loop.train(task(), Settings(learning_rate=1e30), seed=0)


ON_DEVICES = """
import json, sys, jax, recjax
shop = recjax.generate_shop(users=30, items=20, reviews=200, rationales=True)
pairs = list(zip(shop["user"], shop["item"]))[:20]
common = dict(epochs=2, batch_size=33)
tower = recjax.Recommender.fit(shop, "benefict", encoder=sys.argv[1], precision="float32", **common)
bper = recjax.Recommender.fit(shop, "bper", **common).fits["rationales"].arrays["user_rationales"]["rows"]
print(json.dumps([jax.device_count(), [p.prediction for p in tower.predict(pairs)] + bper.ravel().tolist()]))
"""


def test_two_devices_train_to_the_result_of_one(tiny, tmp_path):
    def start(count):
        env = os.environ | {
            "JAX_NUM_CPU_DEVICES": str(count),
            "JAX_PLATFORMS": "cpu",
            "RECJAX_CACHE": str(tmp_path / str(count)),
        }
        return subprocess.Popen([sys.executable, "-c", ON_DEVICES, tiny], env=env, stdout=subprocess.PIPE)

    (one, alone), (two, shared) = (json.loads(process.communicate()[0]) for process in [start(1), start(2)])
    assert (one, two) == (1, 2)
    assert jnp.allclose(jnp.array(alone), jnp.array(shared), atol=1e-3)


def test_large_arrays_are_saved_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_BYTES_PER_CALL", 100)
    arrays = {"wide-table": np.arange(60.0).reshape(20, 3), "row": np.arange(30.0)[None], "count": np.array(3)}
    checkpoints.save_arrays(tmp_path / "arrays", arrays)
    assert len(list((tmp_path / "arrays").iterdir())) > 4
    assert jax.tree.all(jax.tree.map(np.array_equal, checkpoints.load_arrays(tmp_path / "arrays"), arrays))

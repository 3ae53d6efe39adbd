import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from recjax.io import arrays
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


def test_a_wide_table_with_narrow_moments_follows_dense_optax():
    # The gradient shrinks as the rows near their targets, so the second moment has to fall.
    targets, steps = np.float32(np.random.default_rng(0).normal(0, 3, (3, 256))), 3000
    start = {"table": {"rows": np.zeros_like(targets)}}

    def errors(params, _, batch):
        return ((params["table"]["rows"][batch["id"]] - batch["target"]) ** 4).sum(1)

    def step(state, _):
        gradients = jax.grad(lambda p: errors(p, None, {"id": np.arange(3), "target": targets}).mean())(state[0])
        updates, moments = optimizer.update(gradients, state[1])
        return (optax.apply_updates(state[0], updates), moments), None

    def draw(data, numbers, _):
        return {"id": numbers % 3, "target": data[numbers % 3]}

    optimizer = optax.adam(0.01)
    dense = jax.lax.scan(step, (start, optimizer.init(start)), length=steps)[0][0]["table"]["rows"]
    wide = loop.Task(3, targets, lambda _: start, draw, errors, {"id": ("table",)})
    settings = Settings(learning_rate=0.01, weight_decay=0, batch_size=3, epochs=steps, patience=steps)
    narrow = loop.train(wide, settings, seed=0).params["table"]["rows"]
    assert 0 < np.abs(narrow - dense).mean() < 0.03 * np.abs(dense - targets).mean()


def test_an_epoch_sees_each_example_once_whatever_the_batch():
    trained = loop.train(task(), Settings(batch_size=3, epochs=1, learning_rate=1e-9), seed=0)
    assert jnp.allclose(trained.history[0].loss, losses(START, IDS, TARGETS).mean())


@pytest.mark.parametrize("copied_bytes", [0, 1000])
def test_training_stops_after_patience_and_keeps_the_best_epoch(monkeypatch, copied_bytes):
    monkeypatch.setattr(loop.devices, "LARGE_BYTES", copied_bytes)
    scores, seen = iter([5.0, 3.0, 4.0, 3.5, 3.0, 1.0]), []
    trained = loop.train(task(), Settings(), 0, lambda params: seen.append(params) or next(scores))
    assert (trained.best_epoch, len(trained.history)) == (2, 5) and START["weights"].tolist() == [1, -1]
    assert jnp.array_equal(trained.params["weights"], seen[1]["weights"])


def widened(narrow, width):
    start = {
        "table": {"rows": np.tile(START["table"]["rows"], width // 2)},
        "weights": np.resize(START["weights"], width),
    }
    return dataclasses.replace(narrow, init=lambda _: start)


def test_a_wide_tables_best_epoch_is_kept_to_bfloat16():
    scores, seen = iter([5.0, 3.0, 4.0, 4.0, 4.0]), []
    best = loop.train(widened(task(), 256), Settings(), 0, lambda params: seen.append(params) or next(scores)).params
    assert best["table"]["rows"].dtype == np.float32 and np.array_equal(best["weights"], seen[1]["weights"])
    assert np.allclose(best["table"]["rows"], seen[1]["table"]["rows"], rtol=2**-8, atol=0)


@pytest.mark.parametrize(("width", "damaged"), [(2, False), (256, False), (2, True)])
def test_a_resumed_run_equals_an_unbroken_one(monkeypatch, tmp_path, width, damaged):
    settings, calls, noisy = Settings(batch_size=3, epochs=6, patience=6), [], widened(task(noise=0.3), width)
    monkeypatch.setenv("RECJAX_CACHE", str(tmp_path))

    def validate(params):
        calls.append(1)
        if len(calls) == 10:
            raise KeyboardInterrupt
        return float(losses(params, IDS, TARGETS).mean())

    whole = loop.train(noisy, settings, 1, validate)
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    with pytest.raises(KeyboardInterrupt):
        loop.train(noisy, settings, 1, validate)
    if damaged:
        next(tmp_path.glob("checkpoints/*/*/contents.json")).write_text("{")
    resumed = loop.train(noisy, settings, 1, validate)
    assert len(calls) == 6 + 4 + (6 if damaged else 3)
    assert jax.tree.all(jax.tree.map(jnp.array_equal, resumed.params, whole.params))


def test_a_loss_that_is_no_number_stops_the_run():
    with pytest.raises(loop.DivergedError):
        loop.train(task(), Settings(learning_rate=1e30), seed=0)


def test_a_job_that_is_interrupted_later_keeps_its_finished_training(monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    with pytest.raises(KeyboardInterrupt), checkpoints.job():
        first = loop.train(task(), Settings(epochs=2), 2, lambda _: 1.0)
        raise KeyboardInterrupt
    with checkpoints.job():
        again = loop.train(task(), Settings(epochs=2), 2, pytest.fail)
    assert again.history == first.history and jnp.array_equal(again.params["weights"], first.params["weights"])
    assert loop.train(task(), Settings(epochs=2), 2, lambda _: 2.0).history[0].score == 2


def test_a_damaged_result_is_worked_out_again(tmp_path):
    path = tmp_path / "result.npz"
    checkpoints.kept(path, lambda: {"numbers": np.arange(999)})
    assert checkpoints.kept(path, pytest.fail)["numbers"][-1] == 998
    path.write_bytes(path.read_bytes()[:4000] + bytes(8) + path.read_bytes()[4008:])
    assert checkpoints.kept(path, lambda: {"numbers": 7})["numbers"] == 7


def test_large_arrays_are_saved_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "_BYTES_PER_CALL", 100)
    saved = {"wide-table": np.arange(60.0).reshape(20, 3), "row": np.arange(30.0)[None], "count": np.array(3)}
    arrays.save_arrays(tmp_path / "arrays", saved := saved | {"nothing": np.zeros((0, 2))})
    assert len(list((tmp_path / "arrays").iterdir())) > 4
    assert jax.tree.all(jax.tree.map(np.array_equal, arrays.load_arrays(tmp_path / "arrays"), saved))

"""The one training loop: compiled, spread over all devices, stopped early, and resumed from checkpoints."""

import dataclasses
import functools
import gc
import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import pyarrow as pa
from jaxtyping import Array, Float, Int, PyTree

from recjax.compute import cluster, devices
from recjax.errors import InputError
from recjax.progress import log, track
from recjax.training import rowwise
from recjax.training.checkpoints import Checkpoints, checkpoints_of, fingerprint
from recjax.training.model import Arrays, Fit, Schedule

Batch = dict[str, Array]
Scheduled = TypeVar("Scheduled", bound=Schedule)

_EXAMPLES_PER_DISPATCH = 16384
_SECONDS_PER_DISPATCH = 1.0


class DivergedError(InputError):
    """The loss stopped being a number."""


@dataclasses.dataclass(frozen=True)
class Task:
    """What to learn.

    Attributes:
        examples: How many examples an epoch has.
        data: Arrays that stay on the devices.
        init: The first parameters, from a key.
        draw: The batch for some example numbers, with a first axis over them. The loop adds `batch["key"]`, a key
            for each example, so that randomness does not depend on the number of devices.
        loss: Each example's loss, from parameters, data and a batch.
        tables: The fields of a batch that index `rowwise.Table`s, each with the names of its tables.
        rates: Learning rates for top-level parameters that do not follow the schedule's.
        refresh: New data from the parameters, after each epoch but the last.
        steps_per_epoch: A limit, past which an epoch is a random part of the examples.
    """

    examples: int
    data: PyTree
    init: Callable[[Array], PyTree]
    draw: Callable[[PyTree, Int[Array, " batch"], Array], Batch]
    loss: Callable[[PyTree, PyTree, Batch], Float[Array, " batch"]]
    tables: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    rates: Mapping[str, float] = dataclasses.field(default_factory=dict)
    refresh: Callable[[PyTree], PyTree] | None = None
    steps_per_epoch: int | None = None


def dropout(x: Float[Array, "batch ..."], rate: float, keys: Array | None, salt: int = 0) -> Float[Array, "batch ..."]:
    """Dropout by each example's key, with a different `salt` for each place that uses it. Without keys it is off."""
    if keys is None:
        return x
    kept = jax.vmap(lambda key: jax.random.bernoulli(jax.random.fold_in(key, salt), 1 - rate, x.shape[1:]))(keys)
    return x * kept / (1 - rate)


class Epoch(NamedTuple):
    loss: float
    score: float  # on validation rows, where lower is better; NaN without them
    seconds: float  # of training so far, without the writing of checkpoints


class Trained(NamedTuple):
    """The parameters after the best epoch, which counts from 1. Without validation rows it is the last."""

    params: PyTree
    best_epoch: int
    history: list[Epoch]

    def as_fit(self, schedule: Scheduled, arrays: Arrays, sign: int = 1) -> Fit[Scheduled]:
        """The result with `epochs` settled. `sign` is -1 where `validate` negated a score that should be high."""
        curve = tuple(sign * epoch.score for epoch in self.history if not math.isnan(epoch.score))
        seconds = tuple(epoch.seconds for epoch in self.history)
        return Fit(dataclasses.replace(schedule, epochs=self.best_epoch), arrays, curve, seconds)


def train(task: Task, schedule: Schedule, seed: int, validate: Callable[[PyTree], float] | None = None) -> Trained:
    """Runs AdamW on `task`. All randomness comes from the seed and the step, so a resumed run equals a whole one."""
    name, optimizer = type(schedule).__name__, _optimizer(task, schedule)
    steps = min(-(-task.examples // schedule.batch_size), task.steps_per_epoch or task.examples)
    stepper = _Stepper(task, optimizer, min(schedule.batch_size, task.examples), steps, seed)
    params = task.init(jax.random.PRNGKey(seed))
    work = fingerprint(f"{schedule} {seed} {validate is None}", (task.data, params), type(schedule))
    shapes = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), params)

    def first_moments(params: PyTree) -> PyTree:
        return rowwise.narrowed(optimizer.init(params), task.tables)

    def goes_on() -> bool:
        return len(history) < schedule.epochs and len(history) - _best_epoch(history) < schedule.patience

    with checkpoints_of(work) as checkpoints, track(f"Training {name}", schedule.epochs * steps) as advance:
        pa.default_memory_pool().release_unused()  # Arrow holds on to what reading and encoding have freed.
        if checkpoints.latest():
            params = None  # They make room for the saved ones.
        saved, best, data = checkpoints.restore(), None, devices.replicate(task.data)
        content = cluster.gathered(saved["history"].tobytes() if saved else b"")[0]
        if history := [Epoch(*epoch) for epoch in np.frombuffer(content).reshape(-1, len(Epoch._fields)).tolist()]:
            log.info("%s goes on after epoch %d.", name, len(history))
            if validate or not goes_on():
                best = _restored(saved, "best", rowwise.narrow_shapes(shapes, task.tables) if validate else shapes)
            if not goes_on():
                return Trained(rowwise.in_float32(best), _best_epoch(history), history)
            state = _restored(saved, "state", (shapes, jax.eval_shape(first_moments, shapes)), _moved)
            advance(len(history) * steps)
        else:
            params = jax.block_until_ready(devices.replicate(params or task.init(jax.random.PRNGKey(seed))))
            gc.collect(0)  # Only then does JAX let go of the host's copy, which makes room for the moments.
            state = params, devices.parallel(first_moments)(params)
        del params
        started = time.monotonic() - (history[-1].seconds if history else 0)

        while goes_on():
            if task.refresh and history:
                data = devices.replicate(task.refresh(devices.first(state[0])))
            note = f"(epoch {len(history) + 1} of at most {schedule.epochs})"
            with cluster.exchanging():
                state, loss = stepper.epoch(state, data, len(history), functools.partial(advance, note=note))
            score = float(cluster.from_first(validate(_lent(state[0])))) if validate else math.nan
            _require_finite(score if validate else loss)
            history.append(Epoch(loss, score, time.monotonic() - started))
            if validate and _best_epoch(history) == len(history):
                del best
                best = rowwise.narrow_copy(devices.views(state[0]), task.tables)
            if goes_on() and checkpoints.due():
                _save(checkpoints, history, state=devices.views(state), best=best)
                started = time.monotonic() - history[-1].seconds
        params = state[0]
        del state  # The optimizer's moments make room for the copy.
        best = best if validate else devices.first(params)
        del params
        if not all(np.isfinite(np.sum(leaf, dtype=np.float32)) for leaf in jax.tree.leaves(best)):
            _require_finite(math.nan)
        if checkpoints.worth_finishing(history[-1].seconds):
            _save(checkpoints, history, best=best)
    return Trained(rowwise.in_float32(best), _best_epoch(history), history)


def _lent(params: PyTree) -> PyTree:
    """The parameters on the host, for a short while: large tables are read where they lie."""
    return jax.tree.map(lambda leaf: leaf if leaf.nbytes > devices.LARGE_BYTES else leaf.copy(), devices.views(params))


def _save(checkpoints: Checkpoints, history: list[Epoch], **trees: PyTree) -> None:
    named = {f"{part}{n}": leaf for part, tree in trees.items() for n, leaf in enumerate(jax.tree.leaves(tree))}
    checkpoints.save(len(history), named | {"history": np.array(history)})


def _restored(
    saved: dict[str, np.ndarray], part: str, shapes: PyTree, place: Callable[[np.ndarray], Any] = np.asarray
) -> PyTree:
    """One of the trees that the first process saved, in every process. It leaves `saved` one array at a time."""
    leaves, structure = jax.tree.flatten(shapes)

    def own(number: int) -> np.ndarray:
        blank = leaves[number]
        return saved.pop(f"{part}{number}") if cluster.is_first() else np.zeros(blank.shape, blank.dtype)

    return jax.tree.unflatten(structure, [place(cluster.from_first(own(number))) for number in range(len(leaves))])


def _moved(array: np.ndarray) -> Array:
    gc.collect(0)  # Only then does JAX let go of the array that was moved before.
    return jax.block_until_ready(devices.replicate(array))


def _require_finite(value: float) -> None:
    if not math.isfinite(value):
        raise DivergedError(
            "Training diverged: the loss is no longer a number. Nothing was saved. Lower learning_rate."
        )


def _best_epoch(history: list[Epoch]) -> int:
    if not history or math.isnan(history[0].score):
        return len(history)
    return int(np.argmin([epoch.score for epoch in history])) + 1


def _optimizer(task: Task, schedule: Schedule) -> Any:
    import optax

    rates = {"": schedule.learning_rate, **task.rates}
    return optax.partition(
        {name: optax.adamw(rate, weight_decay=schedule.weight_decay) for name, rate in rates.items()},
        lambda params: {name: name if name in rates else "" for name in params},
    )


def _summed(tree: PyTree) -> PyTree:
    return jax.lax.psum(tree, devices.AXIS) if jax.device_count() > 1 else tree


class _Stepper:
    """Runs an epoch as few dispatches of many steps each, all of one compiled shape."""

    def __init__(self, task: Task, optimizer: Any, batch_size: int, steps: int, seed: int) -> None:
        self._task, self._optimizer, self._seed = task, optimizer, seed
        self._batch_size, self._steps = batch_size, steps
        self._most = max(1, min(1 << steps.bit_length(), _EXAMPLES_PER_DISPATCH // batch_size))
        self._stride = 1
        self._dispatch = devices.parallel(self._run, donate=(0,))

    def epoch(self, state: PyTree, data: PyTree, epoch: int, advance: Callable[[int], None]) -> tuple[PyTree, float]:
        """The state after one more epoch, and the epoch's mean loss."""
        used = min(self._task.examples, self._steps * self._batch_size)
        generator, shape = np.random.default_rng([self._seed, epoch]), (self._steps + self._most, self._batch_size)
        order = np.full(shape, -1, np.int32)
        order.ravel()[:used] = generator.permutation(self._task.examples)[:used]
        # A key for each step's draw and one for each example. Splitting them on the device is slow to compile.
        keys = generator.integers(2**32, size=(shape[0], 1 + shape[1], 2), dtype=np.uint32)
        done, total = 0, 0.0
        while done < self._steps:
            count, started = min(self._stride, self._steps - done), time.monotonic()
            plan = order[done : done + self._most], keys[done : done + self._most], np.int32(count)
            state, loss = self._dispatch(state, data, *(np.stack([part] * devices.count()) for part in plan))
            total += float(devices.views(loss))
            _require_finite(total)
            # A step takes from microseconds to seconds. The stride keeps the progress bar moving either way.
            pace = count * _SECONDS_PER_DISPATCH / max(time.monotonic() - started, 1e-6)
            self._stride = int(cluster.from_first(np.clip(pace, 1, self._most, dtype=float)))
            done += count
            advance(count)
        return state, total / used

    def _run(
        self, state: PyTree, data: PyTree, examples: Int[Array, "steps batch"], keys: Array, count: Array
    ) -> PyTree:
        # Sampling and sorting for all the steps at once is far cheaper than for each in turn.
        prepared = jax.vmap(self._prepare, (None, None, 0, 0))(state[0], data, examples, keys)

        def step(number: Array, carry: PyTree) -> PyTree:
            state, loss = self._step(
                carry[0], data, *jax.tree.map(lambda array: array[number], (*prepared, keys[:, 0, 0]))
            )
            return state, carry[1] + loss

        state, loss = jax.lax.fori_loop(0, count, step, (state, jnp.zeros(())))
        return state, _summed(loss)

    def _prepare(self, params: PyTree, data: PyTree, examples: Int[Array, " batch"], keys: Array) -> PyTree:
        """This device's share of a batch, which of its examples are real, how many are in all, and the touched rows."""
        size, real = len(examples), examples >= 0
        batch = self._task.draw(data, jnp.maximum(examples, 0), keys[0]) | {"key": keys[1:]}
        # Padding repeats the first example, so that it touches no further row.
        batch = jax.tree.map(lambda field: field[jnp.where(real, jnp.arange(size), 0)], batch)
        batch, touched = rowwise.compact(batch, self._task.tables, params)
        share = -(-size // jax.device_count())
        mine = jax.lax.axis_index(devices.AXIS) * share + jnp.arange(share)
        batch = jax.tree.map(lambda field: field[mine % size], batch)
        return batch, real[mine % size] & (mine < size), real.sum(), touched

    def _step(
        self,
        state: PyTree,
        data: PyTree,
        batch: Batch,
        real: Array,
        count: Array,
        touched: rowwise.Touched,
        noise: Array,
    ) -> tuple[PyTree, Array]:
        def share_of_mean(params: PyTree) -> Array:
            return jnp.sum(self._task.loss(params, data, batch), where=real) / count

        params, moments = rowwise.gather(state, touched)
        loss, gradients = jax.value_and_grad(share_of_mean)(params)
        updates, moments = self._optimizer.update(_summed(gradients), moments, params)
        return rowwise.scatter(state, (jax.tree.map(jnp.add, params, updates), moments), touched, noise), loss * count

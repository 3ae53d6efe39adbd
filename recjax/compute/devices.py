"""All devices as one: the only place that calls `jax.pmap`."""

import collections
import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np
from jaxtyping import PyTree

AXIS = "devices"
LARGE_BYTES = 2**26  # of an array that is worth some trouble not to copy

Result = TypeVar("Result")


def count() -> int:
    """The number of this process's devices."""
    return jax.local_device_count()


@functools.cache
def has_bfloat16() -> bool:
    """Whether the hardware multiplies bfloat16 itself. Where it does not, float32 is the faster."""
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        return _processor_has("avx512_bf16", "amx_bf16")
    capability = getattr(device, "compute_capability", "")
    return device.platform == "tpu" or capability.startswith("gfx") or float(capability or 0) >= 8


def has_fast_int8() -> bool:
    """Whether XLA's integer products are known to outrun the floating ones here."""
    return jax.default_backend() == "cpu" and jax.__version_info__ >= (0, 12) and _processor_has("avx512_vnni")


def _processor_has(*features: str) -> bool:
    flags = Path("/proc/cpuinfo")
    return flags.exists() and not set(features).isdisjoint(flags.read_text().split())


@functools.cache
def has_fused_attention(head_width: int) -> bool:
    """Whether cuDNN's attention runs here, with a mask, for heads of this width."""
    if jax.default_backend() != "gpu":
        return False
    heads, mask = np.ones((2, 64, 2, head_width), "bfloat16"), np.ones((2, 1, 64, 64), bool)
    try:
        result = jax.nn.dot_product_attention(heads, heads, heads, mask=mask, implementation="cudnn")
        return bool(np.allclose(np.asarray(result, float), 1, atol=0.01))
    except (RuntimeError, ValueError):  # That is how JAX turns down a card, a release of cuDNN or a width.
        return False


def parallel(
    function: Callable[..., PyTree], donate: tuple[int, ...] = (), local: bool = False
) -> Callable[..., PyTree]:
    """`function` compiled for every device. Each argument and result has a leading axis of this process's devices.

    `AXIS` spans all processes, unless the work is `local` to each.
    """
    mapped = jax.pmap(function, axis_name=AXIS, donate_argnums=donate, devices=_devices(local))
    if jax.process_count() > 1:
        return mapped  # What is compiled ahead of time cannot take one process's share of an array.
    # XLA keeps to 256-bit vectors unless told otherwise, which costs the encoder a tenth of its speed.
    options: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512} if jax.default_backend() == "cpu" else {}
    compiled: dict[tuple[Any, ...], Callable[..., PyTree]] = {}
    compiling = threading.Lock()

    def call(*arguments: PyTree) -> PyTree:
        shapes = tuple((leaf.shape, leaf.dtype) for leaf in jax.tree.leaves(arguments))
        with compiling:
            if shapes not in compiled:
                compiled[shapes] = mapped.lower(*arguments).compile(options)
        return compiled[shapes](*arguments)

    return call


def _devices(local: bool) -> list[Any] | None:
    return jax.local_devices() if local and jax.process_count() > 1 else None


@functools.cache
def _broadcast(local: bool) -> Callable[..., PyTree]:
    return jax.pmap(lambda tree, _: tree, in_axes=(None, 0), devices=_devices(local))


def replicate(tree: PyTree, local: bool = False) -> PyTree:
    """A copy of `tree` on every device, for a `parallel` function that is as `local`."""
    if not any(isinstance(leaf, np.ndarray) and leaf.nbytes > LARGE_BYTES for leaf in jax.tree.leaves(tree)):
        return _broadcast(local)(tree, np.zeros(count()))
    # A broadcast holds a third copy on the way.
    return parallel(lambda tree: tree, donate=(0,), local=local)(_repeated(tree))


def _repeated(tree: PyTree) -> PyTree:
    return jax.tree.map(lambda leaf: np.broadcast_to(leaf, (count(), *np.shape(leaf))), tree)


@functools.cache
def _on_each(function: Callable[[PyTree], PyTree]) -> Callable[..., PyTree]:
    return parallel(function, local=True)


class Resident:
    """Arrays that many calls share. They go to this process's devices on first use, and stay there.

    With `arranged`, what stays is that function of them, which the host then never holds.
    """

    def __init__(self, tree: PyTree, arranged: Callable[[PyTree], PyTree] | None = None) -> None:
        self.tree, self._arranged = tree, arranged

    @functools.cached_property
    def on_all(self) -> PyTree:
        if self._arranged:
            return _on_each(self._arranged)(_repeated(self.tree))
        return replicate(self.tree, local=True) if jax.tree.leaves(self.tree) else self.tree

    @functools.cached_property
    def on_one(self) -> PyTree:
        return jax.jit(self._arranged)(self.tree) if self._arranged else jax.device_put(self.tree)


def split(tree: PyTree) -> PyTree:
    """`tree` with its first axis cut into a share for each of this process's devices."""
    return jax.tree.map(lambda array: array.reshape(count(), len(array) // count(), *array.shape[1:]), tree)


def overlapped(work: Callable[[Any], Result], batches: Iterable[Any]) -> Iterator[Result]:
    """`map(work, batches)` with two in flight, so that the host's part of one runs beside the devices' of another."""
    running: collections.deque[Future[Result]] = collections.deque()
    with ThreadPoolExecutor(2) as workers:
        for batch in batches:
            running.append(workers.submit(work, batch))
            if len(running) > 2:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def views(tree: PyTree) -> PyTree:
    """The first device's part of a replicated `tree` in NumPy. On a CPU it is no copy: drop it before a donation."""
    return jax.tree.map(lambda leaf: np.asarray(leaf.addressable_shards[0].data).reshape(leaf.shape[1:]), tree)


def first(tree: PyTree) -> PyTree:
    """A copy on the host of the first device's part of a replicated `tree`."""
    return jax.tree.map(np.array, views(tree))

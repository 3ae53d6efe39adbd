"""All local devices as one: the only place that calls `jax.pmap`."""

import ctypes
import functools
import mmap
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from recjax.files import cache_folder

AXIS = "devices"

_HUGE_FROM_BYTES = 2**24
_MADV_COLLAPSE = 25


def count() -> int:
    """The number of devices that share each batch."""
    return jax.local_device_count()


@functools.cache
def has_bfloat16() -> bool:
    """Whether the hardware multiplies bfloat16 itself. Where it does not, float32 is the faster."""
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        flags = Path("/proc/cpuinfo")
        return flags.exists() and not {"avx512_bf16", "amx_bf16"}.isdisjoint(flags.read_text().split())
    capability = getattr(device, "compute_capability", "")
    return device.platform == "tpu" or capability.startswith("gfx") or float(capability or 0) >= 8


def keep_compilations() -> None:
    """Turns on XLA's compilation cache, unless the program has chosen a folder for it already."""
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder("xla")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.02)


def parallel(function: Callable[..., PyTree], donate: tuple[int, ...] = ()) -> Callable[..., PyTree]:
    """`function` compiled for every device. Each argument and result has a leading axis of devices."""
    keep_compilations()
    mapped = jax.pmap(function, axis_name=AXIS, donate_argnums=donate)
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


_broadcast = jax.pmap(lambda tree, _: tree, in_axes=(None, 0))


def replicate(tree: PyTree) -> PyTree:
    """A copy of `tree` on every device."""
    keep_compilations()
    return _broadcast(tree, np.zeros(count()))


def prefer_huge_pages(tree: PyTree) -> None:
    """Asks Linux to back large CPU arrays with huge pages, which speeds up reading scattered rows by a fifth."""
    if sys.platform == "linux" and jax.default_backend() == "cpu":
        for part in (shard.data for leaf in jax.tree.leaves(tree) for shard in leaf.addressable_shards):
            if part.nbytes >= _HUGE_FROM_BYTES:
                start = -(-part.block_until_ready().unsafe_buffer_pointer() // mmap.PAGESIZE) * mmap.PAGESIZE
                # Only advice: a kernel before 6.1 refuses it, and nothing else changes.
                ctypes.CDLL(None).madvise(
                    ctypes.c_void_p(start), ctypes.c_size_t(part.nbytes - mmap.PAGESIZE), _MADV_COLLAPSE
                )


def views(tree: PyTree) -> PyTree:
    """The first device's part of a replicated `tree` in NumPy. On a CPU it is no copy: drop it before a donation."""
    return jax.tree.map(lambda leaf: np.asarray(leaf.addressable_shards[0].data).reshape(leaf.shape[1:]), tree)


def first(tree: PyTree) -> PyTree:
    """A copy on the host of the first device's part of a replicated `tree`."""
    return jax.tree.map(np.array, views(tree))

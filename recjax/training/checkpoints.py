"""What lets interrupted work go on: checkpoints of training, and finished results. The first process keeps them."""

import contextlib
import contextvars
import functools
import hashlib
import inspect
import io
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import jax
import numpy as np
from jaxtyping import PyTree

import recjax
from recjax.compute import cluster
from recjax.io.arrays import as_bytes, load_arrays, save_arrays
from recjax.io.files import cache_folder, written_aside
from recjax.progress import log

SECONDS_BETWEEN_CHECKPOINTS = 20.0

_job: contextvars.ContextVar[contextlib.ExitStack | None] = contextvars.ContextVar("job", default=None)


def fingerprint(description: str, arrays: PyTree, kind: type = object) -> str:
    """A digest of a piece of work: `description`, the content of `arrays`, and the code that does it.

    That code is JAX's release, recjax's source, and the files of the model class `kind`, which may be a user's own.
    """
    digest = hashlib.sha256(f"{jax.__version__} {_source_digest()} {description}".encode())
    for parent in kind.__mro__:
        path = getattr(inspect.getmodule(parent), "__file__", None)
        digest.update(Path(path).read_bytes() if path and Path(path).is_file() else b"")
    for leaf in jax.tree.leaves(arrays):
        digest.update(as_bytes(leaf))
    return digest.hexdigest()[:32]


@functools.cache
def _source_digest() -> str:
    package = Path(recjax.__file__).parent
    # What only shows results cannot change them.
    paths = sorted(path for path in package.rglob("*.py") if path.parent.name not in ("cli", "report"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


class Checkpoints:
    """The latest checkpoint of one piece of work. Without a folder there is none."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._due = time.monotonic() + SECONDS_BETWEEN_CHECKPOINTS

    def due(self) -> bool:
        return self._folder is not None and time.monotonic() >= self._due

    def worth_finishing(self, seconds: float) -> bool:
        """Whether to keep the result of this much training, against a later step of the job being interrupted."""
        return self._folder is not None and _job.get() is not None and seconds >= SECONDS_BETWEEN_CHECKPOINTS / 2

    def save(self, epoch: int, arrays: Mapping[str, Any]) -> None:
        assert self._folder is not None
        started, target = time.monotonic(), self._folder / f"{epoch:09}"
        shutil.rmtree(target, ignore_errors=True)
        save_arrays(target, arrays)
        for other in set(self._folder.iterdir()) - {target}:
            shutil.rmtree(other)
        # Wide tables take long to write. Spacing them out keeps that to a twentieth of the time.
        self._due = time.monotonic() + SECONDS_BETWEEN_CHECKPOINTS * max(1, time.monotonic() - started)

    def latest(self) -> Path | None:
        return max(self._folder.glob("[0-9]" * 9), default=None) if self._folder else None

    def restore(self) -> dict[str, np.ndarray]:
        latest = self.latest()
        try:
            return load_arrays(latest) if latest else {}
        except Exception:
            log.warning("The checkpoint %s is damaged, so training starts over.", latest)
            return {}


@contextlib.contextmanager
def job() -> Iterator[None]:
    """Keeps the checkpoints of all training inside the block until the whole block has ended well."""
    with contextlib.ExitStack() as stack:
        stack.callback(_job.reset, _job.set(_job.get() or stack))
        yield


@contextlib.contextmanager
def checkpoints_of(work: str) -> Iterator[Checkpoints]:
    """The checkpoints of the work with this fingerprint. They are removed once the block, or its job, ends well."""
    with contextlib.ExitStack() as stack:
        yield (_job.get() or stack).enter_context(_owned(work)) if cluster.is_first() else Checkpoints(None)


@contextlib.contextmanager
def _owned(work: str) -> Iterator[Checkpoints]:
    folder = cache_folder("checkpoints") / work
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(folder.with_suffix(".lock")).acquire(blocking=False))
        except filelock.Timeout:
            owned = False  # Another run is doing the same work, and keeps the checkpoints.
        else:
            owned = True
        yield Checkpoints(folder if owned else None)
        if owned:
            shutil.rmtree(folder, ignore_errors=True)


def kept(path: Path, work: Callable[[], Mapping[str, Any]]) -> dict[str, np.ndarray]:
    """The arrays in the .npz file `path`. Where that is missing or damaged, those from `work`, which then fill it."""
    content = cluster.gathered(path.read_bytes() if cluster.is_first() and path.exists() else b"")[0]
    if content:
        try:
            return dict(np.load(io.BytesIO(content)))
        except Exception:  # zipfile checks each array's checksum. It and NumPy report damage under many types.
            log.warning("%s is damaged, so that work is done again.", path)
    arrays: dict[str, Any] = {name: np.asarray(value) for name, value in work().items()}
    if cluster.is_first():
        with written_aside(path) as aside, aside.open("wb") as file:
            np.savez(file, **arrays)
    return arrays

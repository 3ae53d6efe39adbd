"""Arrays on disk through orbax, and the checkpoints from which an interrupted training goes on."""

import contextlib
import hashlib
import shutil
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import jax
import numpy as np
from jaxtyping import PyTree

import recjax
from recjax.files import cache_folder
from recjax.progress import log

SECONDS_BETWEEN_CHECKPOINTS = 20.0


def save_arrays(folder: Path, arrays: Mapping[str, Any]) -> None:
    """Writes named arrays. The folder appears only once it is whole."""
    import orbax.checkpoint as ocp

    with ocp.PyTreeCheckpointer() as checkpointer:
        checkpointer.save(folder.absolute(), {name: np.asarray(array) for name, array in arrays.items()})


def load_arrays(folder: Path) -> dict[str, np.ndarray]:
    import orbax.checkpoint as ocp

    with ocp.PyTreeCheckpointer() as checkpointer:
        return dict(checkpointer.restore(folder.absolute()))


def fingerprint(description: str, arrays: PyTree) -> str:
    """A digest of a piece of work: this release of recjax, `description` and the content of `arrays`."""
    digest = hashlib.sha256(f"{recjax.__version__} {description}".encode())
    for leaf in jax.tree.leaves(arrays):
        digest.update(np.ascontiguousarray(leaf).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()[:32]


class Checkpoints:
    """The latest checkpoint of one piece of work."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._due = time.monotonic() + SECONDS_BETWEEN_CHECKPOINTS

    def due(self) -> bool:
        return self._folder is not None and time.monotonic() >= self._due

    def save(self, epoch: int, arrays: Mapping[str, Any]) -> None:
        assert self._folder is not None
        started, target = time.monotonic(), self._folder / f"{epoch:09}"
        shutil.rmtree(target, ignore_errors=True)
        save_arrays(target, arrays)
        for other in set(self._folder.iterdir()) - {target}:
            shutil.rmtree(other)
        # Wide tables take long to write. Spacing them out keeps that to a twentieth of the time.
        self._due = time.monotonic() + SECONDS_BETWEEN_CHECKPOINTS * max(1, time.monotonic() - started)

    def restore(self) -> dict[str, np.ndarray] | None:
        latest = max(self._folder.glob("[0-9]" * 9), default=None) if self._folder else None
        try:
            return load_arrays(latest) if latest else None
        except Exception:  # orbax and tensorstore report damage under many types.
            log.warning("The checkpoint %s is damaged, so training starts over.", latest)
            return None


@contextlib.contextmanager
def checkpoints_of(work: str) -> Iterator[Checkpoints]:
    """The checkpoints of the work with this fingerprint. They are removed once the block ends well."""
    folder = cache_folder("checkpoints") / work
    lock = filelock.FileLock(folder.with_suffix(".lock"))
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(lock.acquire(blocking=False))
        except filelock.Timeout:
            owned = False  # Another process is doing the same work, and keeps the checkpoints.
        else:
            owned = True
        yield Checkpoints(folder if owned else None)
        if owned:
            shutil.rmtree(folder, ignore_errors=True)

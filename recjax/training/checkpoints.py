"""Arrays on disk through orbax, and the checkpoints from which an interrupted training goes on."""

import collections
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
_BYTES_PER_CALL = 2**27


def save_arrays(folder: Path, arrays: Mapping[str, Any]) -> None:
    """Writes named arrays, none of them empty. The folder appears only once it is whole.

    orbax holds several copies of all that one call writes, so large arrays go in pieces, a group of them to each call.
    """
    import orbax.checkpoint as ocp

    groups: list[dict[str, np.ndarray]] = [{}]
    for name, value in arrays.items():
        array = np.asarray(value)
        pieces = np.array_split(array, -(-array.nbytes // _BYTES_PER_CALL)) if array.ndim else [array]
        for number, piece in enumerate(piece for piece in pieces if piece.size):
            if groups[-1] and sum(each.nbytes for each in (piece, *groups[-1].values())) > _BYTES_PER_CALL:
                groups.append({})
            groups[-1][f"{name}-{number}"] = piece
    aside = folder.absolute().with_suffix(".partial")
    shutil.rmtree(aside, ignore_errors=True)
    with ocp.PyTreeCheckpointer() as checkpointer:
        for number, group in enumerate(groups):
            checkpointer.save(aside / f"{number:05}", group)
    aside.rename(folder)


def load_arrays(folder: Path) -> dict[str, np.ndarray]:
    import orbax.checkpoint as ocp

    pieces: dict[str, dict[int, np.ndarray]] = collections.defaultdict(dict)
    with ocp.PyTreeCheckpointer() as checkpointer:
        for group in folder.absolute().iterdir():
            for key, piece in checkpointer.restore(group).items() if group.is_dir() else ():
                name, _, number = key.rpartition("-")
                pieces[name][int(number)] = piece
    arrays = {}
    while pieces:
        name, parts = pieces.popitem()
        arrays[name] = np.concatenate([parts[n] for n in range(len(parts))]) if len(parts) > 1 else parts[0]
    return arrays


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

"""Named arrays on disk through orbax, with a checksum for each, because orbax restores a changed byte in silence."""

import collections
import errno
import json
import shutil
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

_BYTES_PER_CALL = 2**27
_SPARE_BYTES = 2**20
_CONTENTS = "contents.json"


def as_bytes(array: Any) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def save_arrays(folder: Path, arrays: Mapping[str, Any]) -> None:
    """Writes the arrays from this process alone. The folder appears only once it is whole.

    orbax holds copies of all that one call writes: 2 GB of arrays peak at 5.9 GB in one call, and at 2.7 GB in pieces.
    So large arrays go in pieces, a group to each call. orbax refuses an array without elements, so the list of
    contents alone describes those.
    """
    groups: list[dict[str, np.ndarray]] = []
    contents = {}
    for name, value in arrays.items():
        array = np.asarray(value)
        contents[name] = array.dtype.name, array.shape, zlib.crc32(as_bytes(array))
        pieces = np.array_split(array, 1 + array.nbytes // _BYTES_PER_CALL) if array.ndim else [array]
        for number, piece in enumerate(piece for piece in pieces if piece.size):
            if not groups or sum(each.nbytes for each in (piece, *groups[-1].values())) > _BYTES_PER_CALL:
                groups.append({})
            groups[-1][f"{name}-{number}"] = piece
    aside = folder.absolute().with_suffix(".partial")
    shutil.rmtree(aside, ignore_errors=True)
    aside.mkdir(parents=True)
    with _checkpointer() as checkpointer:
        for number, group in enumerate(groups):
            # Asked first, because a write that fails leaves orbax's threads to print tracebacks.
            if shutil.disk_usage(aside).free < _SPARE_BYTES + sum(piece.nbytes for piece in group.values()):
                raise OSError(errno.ENOSPC, f"No space is left for {folder}")
            try:
                checkpointer.save(aside / f"{number:05}", group)
            except ValueError as error:  # That is how tensorstore passes on an error of the system.
                raise OSError(f"Could not write {folder} ({str(error)[:200]}). Is the disk full?") from error
    (aside / _CONTENTS).write_text(json.dumps(contents), encoding="utf-8")
    aside.rename(folder)


def load_arrays(folder: Path) -> dict[str, np.ndarray]:
    """Raises an error of some type if anything is damaged: orbax and tensorstore use many."""
    pieces: dict[str, dict[int, np.ndarray]] = collections.defaultdict(dict)
    with _checkpointer() as checkpointer:
        for group in folder.absolute().glob("[0-9]" * 5):
            for key, piece in checkpointer.restore(group).items():
                name, _, number = key.rpartition("-")
                pieces[name][int(number)] = piece
    arrays = {}
    for name, (dtype, shape, checksum) in json.loads((folder / _CONTENTS).read_bytes()).items():
        parts = [piece for _, piece in sorted(pieces.pop(name).items())] if all(shape) else [np.zeros(shape, dtype)]
        arrays[name] = np.concatenate(parts) if len(parts) > 1 else np.asarray(parts[0])
        if zlib.crc32(as_bytes(arrays[name])) != checksum:
            raise ValueError(f"the array {name} has changed")
    return arrays


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp

    alone = ocp.options.MultiprocessingOptions(jax.process_index(), {jax.process_index()})
    return ocp.Checkpointer(ocp.PyTreeCheckpointHandler(multiprocessing_options=alone), multiprocessing_options=alone)

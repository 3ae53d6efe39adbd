"""A model folder: `recjax.json`, which names the one folder of parts beside it.

The parts are written first and the manifest is renamed into place last, so a crash leaves the old model whole.
"""

import contextlib
import json
import os
import re
import shutil
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import filelock

import recjax
from recjax.compute import cluster
from recjax.errors import InputError, require
from recjax.io.files import require_writable, write_text
from recjax.pipeline import migrations, parts
from recjax.pipeline.parts import FORMAT
from recjax.pipeline.trained import Trained
from recjax.progress import log

_MANIFEST = "recjax.json"
_PARTS = re.compile(r"parts-[0-9a-f]{32}")
_LOCK = ".recjax.lock"


class Version(NamedTuple):
    """One saved state of a folder, by the name of its parts."""

    folder: Path
    parts: str


def require_destination(folder: Path) -> None:
    """Refuses a place that holds anything but a recjax model, or what a crash left of one."""
    require_writable(folder / _MANIFEST)
    if (folder / _MANIFEST).exists():
        _manifest(folder)
    elif folder.exists():
        ours = (_PARTS.fullmatch(entry.name) or entry.name.startswith(".recjax.") for entry in folder.iterdir())
        require(all(ours), f"{folder} holds something other than a recjax model. Choose a new or empty folder.")


@contextlib.contextmanager
def held(folder: Path) -> Iterator[None]:
    """Keeps other writers out of a model's folder, after waiting for the one that is in. Readers never wait."""
    with _locked(folder) if cluster.is_first() and (folder / _MANIFEST).exists() else contextlib.nullcontext():
        cluster.gathered(b"")
        yield


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = filelock.FileLock(folder.resolve() / _LOCK, is_singleton=True)  # A thread may take it again.
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        log.warning("Waiting for another run to finish with %s.", folder)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def _using(parts_folder: Path, alone: bool) -> Iterator[None]:
    """Keeps parts from being removed while they are read, at which orbax's threads would print tracebacks.

    `flock` takes a folder that is open for reading, so a reader needs no right to write. Windows has no such lock.
    """
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            stack.callback(os.close, descriptor := os.open(parts_folder, os.O_RDONLY))
            with contextlib.suppress(OSError):  # Nor have some network file systems.
                fcntl.flock(descriptor, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        yield


def save(trained: Trained, folder: Path, updates: Version | None = None) -> Version:
    """Of several processes the first writes, and the others wait until it has.

    If `trained` `updates` a version of this folder that has been replaced since, it is refused.
    """
    name = _save(trained, folder, updates) if cluster.is_first() else ""
    return Version(folder.resolve(), cluster.gathered(name.encode())[0].decode())


def _save(trained: Trained, folder: Path, updates: Version | None) -> str:
    require_destination(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        if updates and updates.folder == folder.resolve() and (folder / _MANIFEST).exists():
            require(
                _manifest(folder).get("parts") == updates.parts,
                f"The model in {folder} has changed since this update loaded it, and saving would undo that change. "
                "Load, update and save inside `with recjax.Recommender.holding(folder):`.",
            )
        own, stored = folder / f"parts-{uuid.uuid4().hex}", parts.of_model(trained)
        try:
            parts.write(stored, own)
            head = {"format": FORMAT, "recjax": recjax.__version__, "parts": own.name, "tables": list(stored.tables)}
            write_text(folder / _MANIFEST, json.dumps(head | stored.manifest, indent=1))
        except Exception:
            shutil.rmtree(own, ignore_errors=True)
            raise
        for entry in folder.iterdir():
            if _PARTS.fullmatch(entry.name) and entry != own:
                with _using(entry, alone=True):
                    shutil.rmtree(entry)
    return own.name


def load(folder: Path) -> tuple[Trained, Version]:
    manifest = _manifest(folder)
    try:
        require(_PARTS.fullmatch(manifest["parts"]), "it names no parts")
        with _using(folder / manifest["parts"], alone=False):
            stored = parts.read(manifest, folder / manifest["parts"])
        return parts.as_model(migrations.migrated(stored)), Version(folder.resolve(), manifest["parts"])
    except Exception as error:  # Parquet, orbax and tensorstore report damage under many types.
        if _manifest(folder) != manifest:
            return load(folder)  # Another run has just replaced the model.
        cause = str(error).partition("\n")[0][:200]
        raise InputError(
            f"The model in {folder} is damaged ({cause}). Restore it from a copy, or train again."
        ) from error


def _manifest(folder: Path) -> dict[str, Any]:
    path = folder / _MANIFEST
    require(path.is_file(), f"{folder} is not a recjax model: it has no {_MANIFEST}. Make one with `recjax train`.")
    try:
        manifest = dict(json.loads(path.read_bytes()))
        version = int(manifest["format"])
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise InputError(f"{path} is damaged. Restore it from a copy, or train into another folder.") from error
    require(
        version <= FORMAT, f"{folder} has model format {version}, and this recjax reads up to {FORMAT}. Upgrade recjax."
    )
    return manifest

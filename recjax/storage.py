"""A model folder: `recjax.json`, which names the one folder of parts beside it.

The parts are written first and the manifest is renamed into place last, so a crash leaves the old model whole.
"""

import dataclasses
import json
import re
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

import recjax
from recjax import catalog
from recjax.corpus import Corpus
from recjax.data.mapped import ROWS_PER_BLOCK, gathered
from recjax.data.reviews import Reviews
from recjax.errors import InputError, require
from recjax.files import require_writable, write_text
from recjax.fitting import Trained
from recjax.rationales.extraction.extractor import Extractor
from recjax.results import Summary
from recjax.settings import settings_of
from recjax.training import cluster
from recjax.training.arrays import load_arrays, save_arrays
from recjax.training.model import Fit

FORMAT = 1

_MANIFEST = "recjax.json"
_PARTS = re.compile(r"parts-[0-9a-f]{32}")
_LOCK = ".recjax.lock"
_SPARSE_PARTS = ("data", "indices", "indptr", "shape")


def require_destination(folder: Path) -> None:
    """Refuses a place that holds anything but a recjax model, or what a crash left of one."""
    require_writable(folder / _MANIFEST)
    if (folder / _MANIFEST).exists():
        _manifest(folder)
    elif folder.exists():
        ours = (_PARTS.fullmatch(entry.name) or entry.name.startswith(".recjax.") for entry in folder.iterdir())
        require(all(ours), f"{folder} holds something other than a recjax model. Choose a new or empty folder.")


def save(trained: Trained, folder: Path) -> None:
    """Of several processes the first writes, and the others wait until it has."""
    if cluster.is_first():
        _save(trained, folder)
    cluster.gathered(b"")


def _save(trained: Trained, folder: Path) -> None:
    require_destination(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / _LOCK):
        parts = folder / f"parts-{uuid.uuid4().hex}"
        try:
            write_text(folder / _MANIFEST, json.dumps(_write_parts(trained, parts), indent=1))
        except Exception:
            shutil.rmtree(parts, ignore_errors=True)
            raise
        for entry in folder.iterdir():
            if _PARTS.fullmatch(entry.name) and entry != parts:
                shutil.rmtree(entry)


def _write_parts(trained: Trained, parts: Path) -> dict[str, Any]:
    parts.mkdir()
    corpus = trained.corpus
    tables = {
        "reviews": corpus.reviews.table,
        "mentions": corpus.mentions,
        "highlights": trained.highlights,
        "phrases": trained.phrases,
    }
    tables = {name: table for name, table in tables.items() if table is not None}
    for name, table in tables.items():
        pq.write_table(table, parts / f"{name}.parquet", compression="zstd", write_page_checksum=True)
    save_arrays(parts / "arrays", dict(_flattened({task: fit.arrays for task, fit in trained.fits.items()})))
    return {
        "format": FORMAT,
        "recjax": recjax.__version__,
        "parts": parts.name,
        "seed": trained.seed,
        "summary": dataclasses.asdict(trained.summary),
        "columns": corpus.reviews.columns,
        "extractor": settings_of(trained.extractor),
        "models": {
            task: {"settings": settings_of(fit.model), "curve": fit.curve} for task, fit in trained.fits.items()
        },
        "tables": list(tables),
    }


def load(folder: Path) -> Trained:
    manifest = _manifest(folder)
    try:
        require(_PARTS.fullmatch(manifest["parts"]), "it names no parts")
        parts = folder / manifest["parts"]
        tables = {name: _table(parts / f"{name}.parquet") for name in manifest["tables"]}
        nested, summary = _nested(load_arrays(parts / "arrays")), Summary(**manifest["summary"])
        fits = {
            task: Fit(
                catalog.create(task, summary.models[task], model["settings"]),
                nested.get(task, {}),
                tuple(model["curve"]),
            )
            for task, model in manifest["models"].items()
        }
        corpus = Corpus(Reviews(tables["reviews"], manifest["columns"]), tables.get("mentions"))
        extractor = Extractor(**manifest["extractor"])
        return Trained(
            corpus, fits, tables.get("highlights"), tables.get("phrases"), extractor, manifest["seed"], summary
        )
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


def _table(path: Path) -> pa.Table:
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        return gathered(file.iter_batches(ROWS_PER_BLOCK), file.schema_arrow)


def _flattened(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in tree.items():
        if sparse.issparse(value):
            value = {f"csr_{part}": getattr(value, part) for part in _SPARSE_PARTS}
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}-")
        else:
            yield prefix + name, np.asarray(value)


def _nested(arrays: dict[str, np.ndarray]) -> Any:
    if "csr_shape" in arrays:
        *content, shape = (arrays[f"csr_{part}"] for part in _SPARSE_PARTS)
        matrix = sparse.csr_array(tuple(content), shape=tuple(shape))
        matrix.check_format(full_check=True)
        return matrix
    groups: dict[str, dict[str, np.ndarray]] = {}
    for path, array in arrays.items():
        name, _, rest = path.partition("-")
        groups.setdefault(name, {})[rest] = array
    return {name: group[""] if "" in group else _nested(group) for name, group in groups.items()}

"""The present format: a trained model as a manifest, tables and named arrays, and those as files."""

import dataclasses
import gzip
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from recjax.data import mapped
from recjax.data.items import Items
from recjax.data.reviews import Reviews
from recjax.data.rows import Rows
from recjax.data.scale import RatingScale
from recjax.data.vocabulary import Vocabulary
from recjax.io.arrays import load_arrays, save_arrays
from recjax.pipeline import registry
from recjax.pipeline.recipe import Recipe
from recjax.pipeline.settings import settings_of
from recjax.pipeline.trained import Trained
from recjax.rationales.extraction.extractor import Extractor
from recjax.results import Summary
from recjax.training.model import Arrays, Fit, Model

FORMAT = 2

_CONSTANTS = "constants.json.gz"  # gzip is for its checksum.
_SPARSE_PARTS = ("data", "indices", "indptr", "shape")


class Stored(NamedTuple):
    """A model folder's content, in any format. `arrays` has each task's `Fit.arrays`."""

    manifest: dict[str, Any]
    tables: dict[str, pa.Table]
    arrays: dict[str, Arrays]


def of_model(trained: Trained) -> Stored:
    reviews, recipe = trained.reviews, trained.recipe
    tables = {
        "events": reviews.table,
        "items": reviews.items.table,
        "user_ids": pa.table({"id": trained.rows.user_ids.ids}),
        "item_ids": pa.table({"id": trained.rows.item_ids.ids}),
        "mentions": trained.mentions,
        "highlights": trained.highlights,
        "phrases": trained.phrases,
        "opinions": trained.opinions,
    }
    manifest = {
        "summary": dataclasses.asdict(trained.summary),
        "columns": reviews.columns,
        "rating_scale": reviews.scale and dataclasses.asdict(reviews.scale),
        "date_order": reviews.date_order,
        "recipe": {
            "models": {task: _described(model) for task, model in recipe.models.items()},
            "extractor": settings_of(recipe.extractor),
            "seed": recipe.seed,
            "optional": sorted(recipe.optional),
        },
        "models": {task: _described(fit.model) | {"curve": fit.curve} for task, fit in trained.fits.items()},
        "learned_from": trained.learned_from,
        "changed": trained.changed,
        "blocked": trained.blocked,
    }
    arrays = {task: fit.arrays for task, fit in trained.fits.items()}
    return Stored(manifest, {name: table for name, table in tables.items() if table is not None}, arrays)


def _described(model: Model) -> dict[str, Any]:
    return {"name": registry.name_of(model), "settings": settings_of(model)}


def as_model(stored: Stored) -> Trained:
    manifest, tables, arrays = stored
    scale = manifest["rating_scale"] and RatingScale(**manifest["rating_scale"])
    reviews = Reviews(tables["events"], manifest["columns"], scale, Items(tables["items"]), manifest["date_order"])
    mentions, phrases = tables.get("mentions"), tables.get("phrases")
    named = None if phrases is None else Vocabulary(phrases["phrase"].cast(pa.large_string()))
    rows = Rows.of(reviews, Vocabulary(tables["user_ids"]["id"]), Vocabulary(tables["item_ids"]["id"]), named)
    if mentions is not None:
        rows = rows.with_rationales(np.asarray(mentions["row"]), mentions["rationale"], named)
    asked = manifest["recipe"]
    models = {task: registry.create(task, each["name"], each["settings"]) for task, each in asked["models"].items()}
    fits = {
        task: Fit(registry.create(task, each["name"], each["settings"]), arrays.get(task, {}), tuple(each["curve"]))
        for task, each in manifest["models"].items()
    }
    return Trained(
        reviews=reviews,
        rows=rows,
        recipe=Recipe(models, Extractor(**asked["extractor"]), asked["seed"], frozenset(asked["optional"])),
        fits=fits,
        mentions=mentions,
        highlights=tables.get("highlights"),
        phrases=phrases,
        opinions=tables.get("opinions"),
        summary=Summary(**manifest["summary"]),
        learned_from=manifest["learned_from"],
        changed=manifest["changed"],
        blocked=tuple(manifest["blocked"]),
    )


def write(stored: Stored, folder: Path) -> None:
    """Writes the tables as Parquet, the arrays through orbax, and the plain values among the arrays as JSON."""
    folder.mkdir()
    for name, table in stored.tables.items():
        pq.write_table(table, folder / f"{name}.parquet", compression="zstd", write_page_checksum=True)
    leaves = dict(_flattened(stored.arrays))
    plain = {
        name: leaf for name, leaf in leaves.items() if type(leaf) in (int, float, bool, str, list, dict, type(None))
    }
    (folder / _CONSTANTS).write_bytes(gzip.compress(json.dumps(plain).encode(), compresslevel=1))
    save_arrays(folder / "arrays", {name: leaf for name, leaf in leaves.items() if name not in plain})


def read(manifest: dict[str, Any], folder: Path) -> Stored:
    plain = json.loads(gzip.decompress((folder / _CONSTANTS).read_bytes())) if manifest["format"] > 1 else {}
    tables = {name: _table(folder / f"{Path(name).name}.parquet") for name in manifest["tables"]}
    return Stored(manifest, tables, _nested(plain | load_arrays(folder / "arrays")))


def _table(path: Path) -> pa.Table:
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        blocks = map(pa.table, file.iter_batches(mapped.ROWS_PER_BLOCK))
        return mapped.joined(
            itertools.chain(blocks, [] if file.metadata.num_rows else [file.schema_arrow.empty_table()])
        )


def _flattened(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if sparse.issparse(value):
            value = {f"csr_{part}": np.asarray(getattr(value, part)) for part in _SPARSE_PARTS}
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{prefix}{name}-")
        else:
            yield prefix + name, value


def _nested(leaves: dict[str, Any]) -> Any:
    if "csr_shape" in leaves:
        *content, shape = (leaves[f"csr_{part}"] for part in _SPARSE_PARTS)
        matrix = sparse.csr_array(tuple(content), shape=tuple(shape))
        matrix.check_format(full_check=True)
        return matrix
    groups: dict[str, dict[str, Any]] = {}
    for path, leaf in leaves.items():
        name, _, rest = path.partition("-")
        groups.setdefault(name, {})[rest] = leaf
    return {name: group[""] if "" in group else _nested(group) for name, group in groups.items()}

"""Folders of the EXTRA data sets (Li, Zhang and Chen 2021), in their pickle and their text form."""

import dataclasses
import json
import pickle
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from jaxtyping import Int

from recjax.data.reviews import TEST, TRAIN, UNUSED
from recjax.errors import InputError, require
from recjax.io.sheet import Sheet, from_memory
from recjax.io.streams import opened, read_text

_FIELDS = {"user": "user", "item": "item", "rating": "rating", "time": "time", "rationales": "exp_idx"}


class _PlainUnpickler(pickle.Unpickler):
    """Admits lists, dicts, strings and numbers. Anything that could run code has to name a class first."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it asks for {module}.{name}")


def read_records(folder: Path) -> Sheet:
    """The records, with each rationale's sentence in place of its id where the folder has the sentences."""
    path = next((path for path in (folder / "IDs.pickle", folder / "IDs.txt") if path.exists()), None)
    if path is None:
        raise InputError(f"{folder} is a folder without IDs.pickle or IDs.txt. Give a file, or an EXTRA folder.")
    records = _unpickled(path) if path.suffix == ".pickle" else _split_records(path)
    sentences = _sentences(folder)
    cells = {role: [record.get(field) for record in records] for role, field in _FIELDS.items()}
    if sentences is not None:
        try:
            cells["rationales"] = [[sentences[str(key)] for key in keys] for keys in (r["exp_idx"] for r in records)]
        except KeyError as error:
            raise InputError(f"{path} uses the rationale {error}, which id2exp lacks. Download both again.") from error
    return dataclasses.replace(from_memory(cells, str(path)), where=lambda row: f"{path}, record {row}")


def _unpickled(path: Path) -> list[dict[str, Any]]:
    with opened(path) as file:
        try:
            records = _PlainUnpickler(file).load()
        except Exception as error:  # The pickle module documents no closed list of errors for bad input.
            raise InputError(f"{path} is damaged or holds more than plain data ({error}). Download it anew.") from error
    require(
        isinstance(records, list)
        and all(
            isinstance(record, dict)
            and isinstance(record.get("exp_idx"), list | tuple | set)
            and all(isinstance(key, str | int) for key in record["exp_idx"])
            for record in records
        ),
        f"{path} is not EXTRA's list of records with user, item and exp_idx.",
    )
    return list(records)


def _lines(path: Path, fields: int) -> list[list[str]]:
    rows = []
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if line.strip():
            rows.append(line.strip().split("::", fields - 1))
            require(len(rows[-1]) == fields, f"{path}, line {number} should have {fields} parts between '::'.")
    return rows


def _split_records(path: Path) -> list[dict[str, Any]]:
    return [
        {"user": user, "item": item, "rating": rating, "time": time, "exp_idx": [key for key in keys.split(":") if key]}
        for user, item, rating, time, keys, _ in _lines(path, 6)
    ]


def _sentences(folder: Path) -> dict[str, str] | None:
    if (path := folder / "id2exp.json").exists():
        content = read_text(path)
        try:
            return dict(json.loads(content))
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"{path} is not a JSON object of sentences. Download it again.") from error
    if (path := folder / "id2exp.txt").exists():
        return {line[0]: line[1] for line in _lines(path, 2)}
    return None


def read_partitions(folder: Path, records: int) -> Int[np.ndarray, "records partitions"]:
    """Each record's side (`TRAIN`, `TEST` or `UNUSED`) in each of the official partitions that the folder has."""
    folders = [folder / str(number) for number in range(1, 6) if (folder / str(number)).is_dir()]
    sides = np.full((records, len(folders)), UNUSED, np.int8)
    for column, partition in enumerate(folders):
        for side, path in ((TRAIN, partition / "train.index"), (TEST, partition / "test.index")):
            words = read_text(path).split()
            require(words and all(map(str.isdecimal, words)), f"{path} should hold record positions, counted from 0.")
            positions = list(map(int, words))
            require(
                max(positions) < records,
                f"{path} points at record {max(positions)}, past the {records:,} records. Use its own IDs file.",
            )
            require(not sides[positions, column].any(), f"{path} repeats records of train.index.")
            sides[positions, column] = side
    return sides

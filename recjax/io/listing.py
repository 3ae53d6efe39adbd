"""Top-N lists as a file, written as they come."""

import dataclasses
import itertools
import typing
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa

from recjax.errors import require
from recjax.io.files import require_output_file, written_aside
from recjax.results import Recommendation, Recommendations, as_json

_ENTRIES_PER_GROUP = 10_000
_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


def write_lists(lists: Iterable[Recommendations], path: Path, sources: Iterable[str] = ()) -> None:
    """A .jsonl file has a line for each user. A .parquet file has a row for each entry, with its user and rank.

    It may be none of the `sources` from which the lists were asked for.
    """
    require(path.suffix in (".jsonl", ".parquet"), f"{path} must end in .jsonl or .parquet.")
    for source in ("", *sources):
        require_output_file(path, path.suffix, source)
    with written_aside(path) as aside:
        if path.suffix == ".jsonl":
            with aside.open("w", encoding="utf-8") as file:
                file.writelines(as_json(each) + "\n" for each in lists)
            return
        import pyarrow.parquet as pq

        schema, entries = (
            pa.schema([("user", pa.string()), ("rank", pa.int32()), *_arrow_type(Recommendation)]),
            _entries(lists),
        )
        with pq.ParquetWriter(aside, schema, compression="zstd") as writer:
            while group := list(itertools.islice(entries, _ENTRIES_PER_GROUP)):
                writer.write(pa.Table.from_pylist(group, schema))


def _entries(lists: Iterable[Recommendations]) -> Iterator[dict[str, Any]]:
    for each in lists:
        for rank, entry in enumerate(orjson.loads(as_json(each))["items"], 1):
            yield entry | {"user": each.user, "rank": rank}


def _arrow_type(annotation: Any) -> Any:
    """Of a record's field, which may be a list, a record, or optional."""
    if dataclasses.is_dataclass(annotation):
        hints = typing.get_type_hints(annotation)
        return pa.struct(
            {field.name: _arrow_type(hints[field.name]) for field in dataclasses.fields(annotation) if field.repr}
        )
    if inner := typing.get_args(annotation):
        return pa.list_(_arrow_type(inner[0])) if typing.get_origin(annotation) is list else _arrow_type(inner[0])
    return _TYPES[annotation]

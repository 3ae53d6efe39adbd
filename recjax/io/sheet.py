"""A source's columns as they were stored, which is what the reader of every format gives."""

import dataclasses
import functools
import itertools
import json
import math
import numbers
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recjax.data import mapped
from recjax.errors import InputError, require

Entry = TypeVar("Entry")

STRING, STRINGS = pa.large_string(), pa.large_list(pa.large_string())
MAX_COLUMNS = 20_000

_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


@dataclasses.dataclass(frozen=True)
class Sheet:
    """A table before its columns have roles.

    Attributes:
        source: What to call it in a message.
        header: The columns' names. Without a header in the source they are "column 1" and so on.
        column: The cells at a place in the header, read on demand.
        where: Names a row for a message, such as "reviews.csv, line 7".
    """

    source: str
    header: list[str]
    column: Callable[[int], pa.ChunkedArray]
    where: Callable[[int], str]
    has_header: bool = True


def numbered_header(width: int) -> list[str]:
    return [f"column {place}" for place in range(1, width + 1)]


def locator(source: str, unit: str, numbers: Sequence[int] | None = None) -> Callable[[int], str]:
    return lambda row: f"{source}, {unit} {row + 1 if numbers is None else numbers[row]}"


def batched(entries: Iterable[Entry], width: int = 1) -> Iterator[list[Entry]]:
    """`entries` in blocks, which are shorter where each has very many cells."""
    entries, size = iter(entries), max(1, mapped.ROWS_PER_BLOCK // (1 + width // 64))
    return iter(lambda: list(itertools.islice(entries, size)), [])


def from_blocks(blocks: Iterable[pa.Table], name: Callable[[int], str]) -> Callable[[int], pa.ChunkedArray]:
    """`Sheet.column` for blocks of rows, each of which may lack a column or hold lists in it."""
    held = mapped.gathered(blocks)

    @functools.cache
    def column(place: int) -> pa.ChunkedArray:
        key = name(place)
        parts = [block[key].chunk(0) if key in block.schema.names else pa.nulls(len(block), STRING) for block in held]
        if all(part.type == STRING for part in parts):
            return pa.chunked_array(parts, STRING)
        return pa.chunked_array([part if part.type == STRINGS else _as_lists(part.to_pylist()) for part in parts])

    return column


def column_of(cells: Sequence[Any]) -> pa.Array:
    """Python values as strings, or as lists of strings if any of them is a collection."""
    kinds = set(map(type, cells)) - {str, type(None)}
    if any(issubclass(kind, Iterable) and not issubclass(kind, str | bytes) for kind in kinds):
        return _as_lists(cells)
    try:
        return pa.array(list(map(_as_string, cells)) if kinds else cells, STRING)
    except UnicodeError:
        return pa.array(list(map(_as_string, cells)), STRING)


def _as_lists(cells: Sequence[Any]) -> pa.Array:
    def parts(cell: Any) -> Iterator[str | None]:
        """One level of lists within a list is flattened, as in Amazon's paths of categories."""
        for part in cell if _is_collection(cell) else [cell]:
            yield from map(_as_string, part if _is_collection(part) else [part])

    return pa.array([None if cell is None else list(parts(cell)) for cell in cells], STRINGS)


def _is_collection(cell: Any) -> bool:
    return isinstance(cell, Iterable) and not isinstance(cell, str | bytes)


def _as_string(cell: Any) -> str | None:
    if isinstance(cell, str):
        return cell if cell.isascii() else _HALF_A_CHARACTER.sub("\ufffd", cell)
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if cell is None or _is_collection(cell) or (isinstance(cell, numbers.Real) and cell != cell):
        return None
    # A column of whole numbers turns into floats as soon as pandas meets a gap in it.
    return str(int(cell)) if isinstance(cell, float) and math.isfinite(cell) and cell.is_integer() else str(cell)


def flattened(table: pa.Table) -> pa.Table:
    """`table` with each field of a record as a column of its own, such as "author.steamid"."""
    return table.flatten().flatten().replace_schema_metadata(table.schema.metadata)


def class_labels(schema: pa.Schema) -> dict[str, list[str]]:
    """The names of each `ClassLabel` column of Hugging Face `datasets`, whose cells are only indices into them."""
    try:
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
        labelled = {name: each for name, each in features.items() if "names" in each and each["_type"] == "ClassLabel"}
        return {name: list(map(str, each["names"])) for name, each in labelled.items()}
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError):
        return {}


def with_labels(column: pa.ChunkedArray, names: list[str] | None) -> pa.ChunkedArray:
    if names is None or not pa.types.is_integer(column.type):
        return column
    return pc.take(pa.array(names, STRING), pc.index_in(column, pa.array(range(len(names)))))


def from_arrow(table: pa.Table, source: str, where: Callable[[int], str] | None = None) -> Sheet:
    labels, table = class_labels(table.schema), flattened(table)
    header = table.column_names
    return Sheet(
        source,
        header,
        lambda place: with_labels(table[place], labels.get(header[place])),
        where or locator(source, "row"),
    )


def from_memory(table: Any, source: str) -> Sheet:
    """Reads a pandas, Arrow or `datasets` table, or a dict of columns."""
    if hasattr(table, "with_format"):
        table = table.with_format("arrow")[:].replace_schema_metadata(table.features.arrow_schema.metadata)
    if isinstance(table, pa.Table):
        return from_arrow(table, source)
    if hasattr(table, "reset_index"):
        table = table.reset_index(drop=not any(table.index.names) or any(name in table for name in table.index.names))
    if not (isinstance(table, Mapping) or hasattr(table, "iloc")):
        raise InputError(f"Cannot read a {type(table).__name__}. Give a path, or a pandas, Arrow or datasets table.")
    columns = [cells if hasattr(cells, "__len__") else list(cells) for _, cells in table.items()]
    require(len(set(map(len, columns))) <= 1, f"The columns of {source} differ in length.")
    header = list(map(str, table.keys()))
    has_header = not hasattr(table, "iloc") or list(table.keys()) != list(range(len(header)))
    return Sheet(
        source,
        header if has_header else numbered_header(len(header)),
        functools.cache(lambda place: _from_python(columns[place])),
        locator(source, "row"),
        has_header,
    )


def _from_python(cells: Any) -> pa.ChunkedArray:
    if isinstance(cells, np.ndarray) or hasattr(cells, "isna"):
        try:
            cells = pa.array(cells, from_pandas=True)
        except (pa.ArrowException, UnicodeError, OverflowError):  # The cells are of several types.
            cells = cells.astype(object).where(cells.notna(), None) if hasattr(cells, "isna") else cells
    if isinstance(cells, pa.ChunkedArray):
        return cells
    return pa.chunked_array([cells if isinstance(cells, pa.Array) else column_of(list(cells))])

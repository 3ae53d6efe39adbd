"""Blocks of cells as they were stored, which is what the reader of every format gives."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from recjax.data import mapped
from recjax.data.columns import Wanted
from recjax.errors import require


class RawTable(NamedTuple):
    """Each role's cells in some rows, and its column's name. `where(row)` names one of those rows for a message."""

    cells: dict[str, list[Any]]
    names: dict[str, str]
    where: Callable[[int], str]


def locator(source: str, unit: str, numbers: Sequence[int]) -> Callable[[int], str]:
    return lambda row: f"{source}, {unit} {numbers[row]}"


def in_blocks(numbered: Iterable[tuple[int, Any]]) -> Iterator[tuple[list[int], list[Any]]]:
    """The numbers and the rows of each block. The last block is short, and may be empty."""
    numbered = iter(numbered)
    while True:
        block = list(itertools.islice(numbered, mapped.ROWS_PER_BLOCK))
        yield [number for number, _ in block], [row for _, row in block]
        if len(block) < mapped.ROWS_PER_BLOCK:
            return


def from_memory(table: Any, wanted: Wanted, source: str, first_row: int = 1) -> Iterator[RawTable]:
    """Reads a pandas, Arrow or `datasets` table, or a dict of columns."""
    if hasattr(table, "with_format"):
        table = table.with_format("arrow")[:]
    elif hasattr(table, "reset_index"):
        table = table.reset_index(drop=not any(table.index.names) or any(name in table for name in table.index.names))
    require(
        isinstance(table, pa.Table | Mapping) or hasattr(table, "iloc"),
        f"Cannot read a {type(table).__name__}. Give a path, or a pandas, Arrow or datasets table.",
    )
    header = table.column_names if isinstance(table, pa.Table) else list(table.keys())
    names = {role: header[place] for role, place in wanted.pick(header, source).items()}
    columns = {
        role: table[name] if isinstance(table, pa.Table) else _listed(table[name]) for role, name in names.items()
    }
    lengths = set(map(len, columns.values()))
    require(len(lengths) <= 1, f"The columns of {source} differ in length.")
    for first in range(0, max([1, *lengths]), mapped.ROWS_PER_BLOCK):
        cells = {role: _listed(column[first : first + mapped.ROWS_PER_BLOCK]) for role, column in columns.items()}
        start = first_row + first
        yield RawTable(cells, names, locator(source, "row", range(start, start + mapped.ROWS_PER_BLOCK)))


def _listed(column: Any) -> list[Any]:
    if hasattr(column, "isna"):
        return list(column.astype(object).where(column.notna(), None))
    return list(column.to_pylist() if hasattr(column, "to_pylist") else column)

"""Rows of cells, from a text file or a workbook: finding the header, if there is one, and the table under it."""

import array
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from recjax.errors import InputError, require, require_rows
from recjax.io.columns import ITEM_NAMES, REVIEW_NAMES, Wanted
from recjax.io.sheet import MAX_COLUMNS, Sheet, batched, column_of, from_blocks, locator, numbered_header

Row = Sequence[Any]
Numbered = Iterable[tuple[int, Row]]

ROWS_ABOVE_HEADER = 50

_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")


class Top(NamedTuple):
    """The first row of a table: its place among the rows, its names if it is a header, and how many roles they fill."""

    place: int
    names: list[str] | None
    roles: int


def is_filled(row: Row) -> bool:
    # A lone quoted empty cell is how a table of one column spells an empty value.
    return row == [""] or any(cell is not None and str(cell).strip() for cell in row)


def find_top(rows: Sequence[Row], wanted: Wanted) -> Top:
    """Where the table begins among its first `rows`, none of which is empty. A title may stand above it."""

    def score(row: Row) -> int:
        """A header holds no numbers, so a row of data that says "Product" is not taken for one."""
        roles = wanted.roles_in(row)
        return 0 if 0 < roles < 3 and 4 * sum(map(_is_number, row)) >= len(row) else roles

    scores = []
    for row in rows:
        scores.append(score(row))
        if scores[-1] > 2:
            break
    filled = [sum(cell not in (None, "") for cell in row) for row in rows]
    untitled = next(place for place, cells in enumerate(filled) if cells >= min(2, max(filled[-3:])))
    place = scores.index(max(scores)) if max(scores) else untitled
    names = ["" if cell is None else str(cell).strip() for cell in rows[place]]
    if max(scores) or not _is_data(names, rows[place + 1 :], wanted):
        return Top(place, names, max(scores))
    return Top(place, None, 0)


def _is_number(cell: Any) -> bool:
    return len(text := str(cell).strip()) < 40 and bool(_NUMBER.fullmatch(text))


def _is_data(first: Sequence[str], rest: Sequence[Row], wanted: Wanted) -> bool:
    """Whether a first row that names no wanted role is like the rows below it."""
    if any(map(_is_number, first)):
        return True
    if any(Wanted(names).roles_in(first) for names in (REVIEW_NAMES, ITEM_NAMES)):
        return False
    for place, cell in enumerate(first):
        below = [str(row[place]).strip() for row in rest if place < len(row)]
        if below and all(map(_is_number, below)):
            return False
        if cell in below or re.search(r"[\d@]", cell):
            return True
    return len(first) == 1 == len(wanted.needed)


def from_rows(numbered: Numbered, wanted: Wanted, source: str, unit: str) -> Sheet:
    """The table among these rows, each of which has its number. `unit` is "line" or "row"."""
    rows = (entry for entry in numbered if is_filled(entry[1]))
    first = list(itertools.islice(rows, ROWS_ABOVE_HEADER))
    require_rows(first, source)
    top = find_top([row for _, row in first], wanted)
    header = top.names or numbered_header(len(first[top.place][1]))
    require(len(header) <= MAX_COLUMNS, f"{source} has more than the limit of {MAX_COLUMNS:,} columns.")
    numbers, repeated = array.array("q"), first[top.place][1] if top.names else None

    def body() -> Iterator[Row]:
        for number, row in itertools.chain(first[top.place + bool(top.names) :], rows):
            if unit == "line" and len(row) > len(header) and any(row[len(header) :]):
                raise InputError(
                    f"{source}, line {number} has {len(row)} cells, and the {'header' if top.names else 'first line'} "
                    f"has {len(header)}. Put quotation marks around text that holds the separator."
                )
            if row != repeated and (row != [""] or len(header) == 1):
                numbers.append(number)
                yield row

    blocks = (
        pa.table({str(place): column_of(cells) for place, cells in enumerate(itertools.zip_longest(*block))})
        for block in batched(body(), len(header))
    )
    return Sheet(source, header, from_blocks(blocks, str), locator(source, unit, numbers), bool(top.names))

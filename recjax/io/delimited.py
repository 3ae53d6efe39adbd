"""CSV and its relatives. Arrow parses a regular file; the `csv` module any other, line by line."""

import codecs
import collections
import csv
import functools
import itertools
import mmap
from collections.abc import Iterator
from typing import IO, TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from recjax.data import mapped
from recjax.errors import InputError
from recjax.io import grids, streams
from recjax.io.columns import Wanted
from recjax.io.quoting import quoted_line_ends
from recjax.io.sheet import MAX_COLUMNS, STRING, Sheet, numbered_header

_SEPARATORS = (",", ";", "\t", "|", "::", " ")
_BLOCK_BYTES = 2**22


def read_delimited(file: IO[bytes], text: TextIO, top: str, wanted: Wanted, source: str) -> Sheet:
    """Reads `file`, whose `text` starts with `top`."""
    csv.field_size_limit(max(csv.field_size_limit(), streams.MAX_CELL_CHARACTERS))
    lines = [line for line in top.splitlines()[: grids.ROWS_ABOVE_HEADER] if line.strip()] or ["-"]
    present = [separator for separator in _SEPARATORS if separator == "," or separator in top]
    separator = max(present, key=functools.partial(_fit, lines, wanted))
    first = [_cells(line, separator) for line in lines]
    start = grids.find_top(first, wanted)
    spaced = separator != "\t" and f"{separator} " in lines[start.place] and (bool(start.names) or separator == " ")

    def rows() -> Iterator[tuple[int, list[str]]]:
        return _rows(streams.lines(text, source), separator, len(first[start.place]), spaced, source)

    if len(separator) == 1 and not spaced and not start.place and top.startswith(lines[0]):
        header = start.names or numbered_header(len(first[0]))
        table = _by_arrow(streams.content_of(file), separator, header, bool(start.names))
        if table is not None:
            # Only a message needs a line's number, and then the other reader finds it.
            numbered = functools.cache(lambda: grids.from_rows(rows(), wanted, source, "line"))
            return Sheet(source, header, table.column, lambda row: numbered().where(row), bool(start.names))
    return grids.from_rows(rows(), wanted, source, "line")


def _cells(line: str, separator: str) -> list[str]:
    if len(separator) > 1:
        return line.split(separator)
    return next(csv.reader([line], delimiter=separator, skipinitialspace=separator != "\t"), [""]) or [""]


def _fit(lines: list[str], wanted: Wanted, separator: str) -> tuple[int, bool, float, bool, int]:
    """The better a separator suits these lines, the higher: by the roles that it finds, then by how evenly it cuts."""
    # Spaces part the columns only of plain numbers, as in older research data. They stand inside all else.
    if separator == " " and not all(cell.replace(".", "").isdigit() for cell in lines[-1].split()):
        return -1, False, 0, False, 0
    rows = [_cells(line, separator) for line in lines]
    top = grids.find_top(rows, wanted)
    width, body = len(rows[top.place]), rows[top.place :]
    even = sum(len(row) == width for row in body) / len(rows)
    return (
        top.roles,
        width > 1 and (top.roles > 0 or even > 0.5),
        even,
        separator in ("\t", "|", "::") and width > 1,
        width,
    )


def _by_arrow(content: bytes | mmap.mmap, separator: str, header: list[str], has_header: bool) -> pa.Table | None:
    """The table as strings, or None if the file has anything that `_rows` would read in another way."""
    if not 1 < len(header) <= MAX_COLUMNS or content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return None
    # Arrow would let a stray quotation mark swallow rows.
    ends = quoted_line_ends(content, separator)
    if ends is None or any(_parts_two_rows(content, end, separator, len(header)) for end in ends.tolist()):
        return None
    multiline = len(ends) > 0 or content.find(b"\n") < 0
    names = list(map(str, range(len(header))))
    options = (
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=int(has_header), block_size=_BLOCK_BYTES),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=multiline),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, STRING)),
    )
    try:
        if len(content) < mapped.MAPPED_FROM_BYTES:
            table = pyarrow.csv.read_csv(pa.BufferReader(content), *options)
        else:
            table = mapped.joined(map(pa.table, pyarrow.csv.open_csv(pa.BufferReader(content), *options)))
    except pa.ArrowInvalid:  # Rows differ in length, or the bytes are no UTF-8.
        return None
    if table.nbytes > streams.MAX_LINE_CHARACTERS * max(len(table), 1):
        return None
    # Rows of empty cells and repeats of the header are left out by the other reader. They start in one of these ways.
    suspects = pc.or_(pc.equal(table[0], header[0]), pc.less(table[0], "!"))
    for place in range(1, len(header)) if pc.any(suspects).as_py() else ():
        suspects = pc.and_(suspects, pc.or_(pc.equal(table[place], header[place]), pc.less(table[place], "!")))
    return None if pc.any(suspects).as_py() else table


def _parts_two_rows(content: bytes | mmap.mmap, end: int, separator: str, width: int) -> bool:
    """Whether the lines on both sides of this line end could each be a row."""
    following = content.find(b"\n", end + 1)
    after = content[end + 1 : None if following < 0 else following]
    if after.count(separator.encode()) < width - 1:
        return False
    before = content[content.rfind(b"\n", 0, end) + 1 : end]
    return all(_as_a_row(line.decode("latin-1"), separator, width) for line in (after, before))


def _as_a_row(line: str, separator: str, width: int) -> list[str] | None:
    """The cells of a line that is a whole row by itself, with a stray quotation mark as text. None if it is not."""
    line = line.rstrip("\r\n")
    for dialect in ({}, {"escapechar": "\\"}):
        try:
            cells = next(csv.reader([line], delimiter=separator, strict=True, **dialect), [])  # type: ignore[arg-type]
        except csv.Error:
            cells = []
        if len(cells) == width:
            return cells
    cells = [cell[1:-1] if len(cell) > 1 and cell[0] == '"' == cell[-1] else cell for cell in line.split(separator)]
    # In prose, a space follows a comma.
    prose = separator in ",;" and any(cell.startswith(" ") for cell in cells[1:])
    return cells if len(cells) == width > 1 and not prose else None


def _rows(
    lines: Iterator[str], separator: str, width: int, spaced: bool, source: str
) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of its first line. A row spans lines only if those are not rows themselves."""
    if len(separator) > 1:
        yield from enumerate((line.rstrip("\r\n").split(separator) for line in lines), start=1)
        return
    number, used, unread = 1, list[str](), collections.deque[str]()

    def feed() -> Iterator[str]:
        while line := unread.popleft() if unread else next(lines, ""):
            used.append(line)
            yield line

    while True:
        try:
            for row in csv.reader(feed(), delimiter=separator, strict=True, skipinitialspace=spaced):
                if len(used) > 1 and all(_as_a_row(line, separator, width) for line in used):
                    break
                yield number, row
                number += len(used)
                used.clear()
            else:
                return
        except csv.Error as error:
            # Tab-separated dumps, Amazon's among them, often quote nothing and keep their quotation marks as text.
            cut_off = "end of data" in str(error) or "limit" in str(error)
            if separator != "\t" and (cut_off or not _as_a_row(used[0], separator, width)):
                raise InputError(
                    f"{source}, line {number}: a quotation mark is unmatched, the file is cut off, or a cell is longer "
                    f"than the limit of {streams.MAX_CELL_CHARACTERS:,} characters ({error}). Mend that line, or "
                    "export the file again."
                ) from error
        yield number, _as_a_row(used[0], separator, width) or used[0].rstrip("\r\n").split(separator)
        unread.extendleft(itertools.islice(reversed(used), len(used) - 1))
        number += 1
        used.clear()

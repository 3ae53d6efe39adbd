"""Files to blocks of raw cells. The content tells the format, whatever the file's name."""

import csv
import io
import itertools
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, TextIO

import pyarrow as pa
import pyarrow.parquet as pq

from recjax.data import mapped, records, streams
from recjax.data.columns import Wanted
from recjax.data.raw import RawTable, from_memory, in_blocks, locator
from recjax.data.streams import MAX_CELL_CHARACTERS
from recjax.errors import InputError, require

_LINES_ABOVE_HEADER = 50
_TOP_CHARACTERS = 2**16
_SEPARATORS = ",;\t|"


def read_file(path: Path, wanted: Wanted) -> Iterator[RawTable]:
    """Reads CSV and its relatives, JSON, JSON Lines, Python literals, Parquet or xlsx, gzipped or not."""
    source = str(path)
    with streams.opened(path) as file:
        binary = {b"PAR1": _from_parquet, b"PK\x03\x04": _from_workbook}.get(file.read(4))
        file.seek(0)
        if binary:
            yield from binary(file, wanted, source)
            return
        with streams.as_text(file, source) as text:
            top = text.read(_TOP_CHARACTERS)
            text.seek(0)
            require(top, f"{source} is empty.")
            yield from (records.from_text if records.opens_records(top) else _from_delimited)(text, top, wanted, source)


def _from_parquet(file: IO[bytes], wanted: Wanted, source: str) -> Iterator[RawTable]:
    try:
        table = pq.ParquetFile(file)
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        streams.require_size(sum(group.total_byte_size for group in groups), file.seek(0, io.SEEK_END), source)
        header, row = table.schema_arrow.names, 1
        names = [header[place] for place in set(wanted.pick(header, source).values())]
        yield from from_memory(table.schema_arrow.empty_table(), wanted, source)
        for batch in table.iter_batches(mapped.ROWS_PER_BLOCK, columns=names):
            yield from from_memory(pa.table(batch), wanted, source, row)
            row += len(batch)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} is a cut-off or damaged Parquet file. Export it again.") from error


def _from_workbook(file: IO[bytes], wanted: Wanted, source: str) -> Iterator[RawTable]:
    import openpyxl

    try:
        entries = zipfile.ZipFile(file).infolist()
        streams.require_size(sum(e.file_size for e in entries), sum(e.compress_size for e in entries), source)
        sheets = {
            sheet.title: sheet for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
        }
        for sheet in sheets.values():
            sheet.reset_dimensions()  # Some programs state a wrong extent, and rows past it would be lost.
        scores = {title: _header(sheet.values, wanted)[0] for title, sheet in sheets.items()}
        best = [title for title, score in scores.items() if score == max(scores.values())]
        require(
            len(best) == 1 or not scores[best[0]],
            f"In {source}, each of the sheets {best} could be the table. Save the right one as its own file.",
        )
        yield from _from_rows(enumerate(sheets[best[0]].values, start=1), wanted, source, "row")
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError) as error:
        raise InputError(f"{source} is a zip archive or a damaged workbook. Unpack it, or save it as CSV.") from error


def _header(rows: Iterable[Sequence[Any]], wanted: Wanted) -> tuple[int, int]:
    """The most roles that one of the first rows names, and which row that is."""
    scores = [wanted.roles_in(row) for row in itertools.islice(rows, _LINES_ABOVE_HEADER)] or [0]
    return max(scores), scores.index(max(scores))


def _from_delimited(text: TextIO, top: str, wanted: Wanted, source: str) -> Iterator[RawTable]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    first = top.splitlines()[:_LINES_ABOVE_HEADER]

    def fit(separator: str) -> tuple[int, int]:
        rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in first]
        roles, place = _header(rows, wanted)
        return roles, len(rows[place])

    separator = max(_SEPARATORS, key=fit)

    def rows(**dialect: Any) -> Iterator[tuple[int, list[str]]]:
        text.seek(0)
        reader, line = csv.reader(streams.lines(text, source), delimiter=separator, strict=True, **dialect), 1
        try:
            for row in reader:
                yield line, row
                line = reader.line_num + 1
        except csv.Error as error:
            raise _BrokenQuotesError(
                f"{source}, line {line}: a quotation mark is unmatched, the file is cut off, or a cell is longer than "
                f"the limit of {MAX_CELL_CHARACTERS:,} characters ({error}). Mend that line, or export the file again."
            ) from error

    if separator != "\t":
        spaced = f"{separator} " in first[_header((line.split(separator) for line in first), wanted)[1]]
        return _from_rows(rows(skipinitialspace=spaced), wanted, source, "line")
    try:
        for _ in rows():
            pass
    except _BrokenQuotesError:
        # Tab-separated dumps, Amazon's among them, often quote nothing and keep their quotation marks as text.
        return _from_rows(rows(quoting=csv.QUOTE_NONE), wanted, source, "line")
    return _from_rows(rows(), wanted, source, "line")


class _BrokenQuotesError(InputError):
    pass


def _from_rows(
    numbered: Iterable[tuple[int, Sequence[Any]]], wanted: Wanted, source: str, unit: str
) -> Iterator[RawTable]:
    def filled(row: Sequence[Any]) -> bool:
        # A lone quoted empty cell is how a table of one column spells an empty value.
        return row == [""] or any(cell is not None and str(cell).strip() for cell in row)

    rows = (entry for entry in numbered if filled(entry[1]))
    top = list(itertools.islice(rows, _LINES_ABOVE_HEADER))
    require(top, f"{source} is empty.")
    _, above = _header((row for _, row in top), wanted)
    header = top[above][1]
    places = wanted.pick(header, source)
    names = {role: str(header[place]).strip() for role, place in places.items()}

    def body() -> Iterator[tuple[int, Sequence[Any]]]:
        for number, row in itertools.chain(top[above + 1 :], rows):
            if unit == "line" and len(row) > len(header) and any(row[len(header) :]):
                raise InputError(
                    f"{source}, line {number} has {len(row)} cells, and the header has {len(header)}. "
                    "Put quotation marks around text that holds the separator."
                )
            if row != header and (row != [""] or len(header) == 1):
                yield number, row

    for numbers, block in in_blocks(body()):
        cells = {role: [row[place] if place < len(row) else None for row in block] for role, place in places.items()}
        yield RawTable(cells, names, locator(source, unit, numbers))

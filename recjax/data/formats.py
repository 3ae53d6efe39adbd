"""Files and in-memory tables to raw columns. The content tells the format, whatever the file's name."""

import ast
import csv
import functools
import gzip
import io
import itertools
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer
import pyarrow as pa
import pyarrow.parquet as pq

from recjax.data.columns import Wanted, plain
from recjax.errors import InputError, require

MAX_FILE_BYTES = 4 * 2**30
MAX_CELL_CHARACTERS = 1_000_000
_LINES_ABOVE_HEADER = 50
_SEPARATORS = ",;\t|"


class RawTable(NamedTuple):
    """Each role's cells, as they were stored. `where(row)` names a row for a message."""

    cells: dict[str, list[Any]]
    names: dict[str, str]
    where: Callable[[int], str]


def read_memory(table: Any, wanted: Wanted, source: str = "the table") -> RawTable:
    """Reads a pandas, Arrow or `datasets` table, a dict of columns or a list of records."""
    if hasattr(table, "with_format"):
        table = table.with_format("arrow")[:]
    elif hasattr(table, "reset_index"):
        table = table.reset_index(drop=not any(table.index.names) or any(name in table for name in table.index.names))
    elif isinstance(table, list):
        return _from_records(enumerate(table, start=1), wanted, source, "row")
    require(
        isinstance(table, pa.Table | Mapping) or hasattr(table, "iloc"),
        f"Cannot read a {type(table).__name__}. Give a path, or a pandas, Arrow or datasets table.",
    )
    header = table.column_names if isinstance(table, pa.Table) else list(table.keys())
    names = {role: header[place] for role, place in wanted.pick(header, source).items()}
    cells = {role: _listed(table[name]) for role, name in names.items()}
    require(len(set(map(len, cells.values()))) <= 1, f"The columns of {source} differ in length.")
    return RawTable(cells, names, lambda row: f"{source}, row {row + 1}")


def _listed(column: Any) -> list[Any]:
    if hasattr(column, "isna"):
        return list(column.astype(object).where(column.notna(), None))
    return list(column.to_pylist() if hasattr(column, "to_pylist") else column)


def read_file(path: Path, wanted: Wanted) -> RawTable:
    """Reads CSV and its relatives, JSON, JSON Lines, Python literals, Parquet or xlsx, gzipped or not."""
    content, source = read_bytes(path), str(path)
    if content.startswith(b"PAR1"):
        return _from_parquet(content, wanted, source)
    if content.startswith(b"PK\x03\x04"):
        return _from_workbook(content, wanted, source)
    text = decode(content, source)
    del content
    require(text and not text.isspace(), f"{source} is empty.")
    if re.match(_BETWEEN_RECORDS.pattern + r"""(\{\s*["'}]|\[\s*[{\]])""", text):
        return _from_json(text, wanted, source)
    return _from_delimited(text, wanted, source)


def read_bytes(path: Path) -> bytes:
    """A file's content, unpacked if it is gzipped."""
    try:
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            content = io.BytesIO()
            while block := stream.read(2**24):
                content.write(block)
                _require_size(max(content.tell(), path.stat().st_size), str(path))
            return content.getvalue()
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is a cut-off or damaged gzip file. Download or export it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _require_size(size: int, source: str) -> None:
    require(
        size <= MAX_FILE_BYTES,
        f"{source} unpacks to more than the limit of {MAX_FILE_BYTES / 2**30:g} GiB. Pass it from Python as a table.",
    )


def decode(content: bytes, source: str) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252."""
    match = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100, preemptive_behaviour=False
    )
    # Not `match.best()`, which takes short UTF-8 with a few symbols in it for Windows-1252.
    readings = {name: reading for reading in match for name in reading.could_be_from_charset}
    reading = next((readings[name] for name in ("utf_8", "utf_16", "cp1252") if name in readings), None)
    require(reading is not None, f"{source} is not text in a known encoding. Save it as UTF-8.")
    return str(reading)


def _from_parquet(content: bytes, wanted: Wanted, source: str) -> RawTable:
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        header = file.schema_arrow.names
        table = file.read([header[place] for place in set(wanted.pick(header, source).values())])
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} is a cut-off or damaged Parquet file. Export it again.") from error
    return read_memory(table, wanted, source)


def _from_workbook(content: bytes, wanted: Wanted, source: str) -> RawTable:
    import openpyxl

    try:
        _require_size(sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(content)).infolist()), source)
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        sheets = {sheet.title: list(sheet.values) for sheet in book.worksheets}
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError) as error:
        raise InputError(f"{source} is a zip archive or a damaged workbook. Unpack it, or save it as CSV.") from error
    scores = {title: _header(rows, wanted)[0] for title, rows in sheets.items()}
    best = [title for title, score in scores.items() if score == max(scores.values())]
    require(
        len(best) == 1 or not scores[best[0]],
        f"In {source}, each of the sheets {best} could be the table. Save the right one as its own file.",
    )
    return _from_rows(list(enumerate(sheets[best[0]], start=1)), wanted, source, "row")


def _header(rows: Iterable[Sequence[Any]], wanted: Wanted) -> tuple[int, int]:
    """The most roles that one of the first rows names, and which row that is."""
    scores = [wanted.roles_in(row) for row in itertools.islice(rows, _LINES_ABOVE_HEADER)] or [0]
    return max(scores), scores.index(max(scores))


def _from_delimited(text: str, wanted: Wanted, source: str) -> RawTable:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    top = text[: 2**16].splitlines()[:_LINES_ABOVE_HEADER]

    def fit(separator: str) -> tuple[int, int]:
        rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in top]
        roles, place = _header(rows, wanted)
        return roles, len(rows[place])

    separator = max(_SEPARATORS, key=fit)

    def rows(**dialect: Any) -> Iterator[tuple[int, list[str]]]:
        reader, line = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True, **dialect), 1
        try:
            for row in reader:
                yield line, row
                line = reader.line_num + 1
        except csv.Error as error:
            raise _BrokenQuotesError(
                f"{source}, line {line}: a quotation mark is unmatched, the file is cut off, or a cell has more than "
                f"{MAX_CELL_CHARACTERS:,} characters ({error}). Mend that line, or export the file again."
            ) from error

    spaced = separator != "\t" and f"{separator} " in top[_header((line.split(separator) for line in top), wanted)[1]]
    try:
        return _from_rows(rows(skipinitialspace=spaced), wanted, source, "line")
    except _BrokenQuotesError:
        if separator != "\t":
            raise
        # Tab-separated dumps, Amazon's among them, often quote nothing and keep their quotation marks as text.
        return _from_rows(rows(quoting=csv.QUOTE_NONE), wanted, source, "line")


class _BrokenQuotesError(InputError):
    pass


def _from_rows(numbered: Iterable[tuple[int, Sequence[Any]]], wanted: Wanted, source: str, unit: str) -> RawTable:
    def filled(row: Sequence[Any]) -> bool:
        # A lone quoted empty cell is how a table of one column spells an empty value.
        return row == [""] or any(cell is not None and str(cell).strip() for cell in row)

    rows = (entry for entry in numbered if filled(entry[1]))
    top = list(itertools.islice(rows, _LINES_ABOVE_HEADER))
    require(top, f"{source} is empty.")
    _, above = _header((row for _, row in top), wanted)
    header = top[above][1]
    places = wanted.pick(header, source)
    cells: dict[str, list[Any]] = {role: [] for role in places}
    numbers = []
    for number, row in itertools.chain(top[above + 1 :], rows):
        if row == header or (row == [""] and len(header) > 1):
            continue
        if unit == "line" and len(row) > len(header) and any(row[len(header) :]):
            raise InputError(
                f"{source}, line {number} has {len(row)} cells, and the header has {len(header)}. "
                "Put quotation marks around text that holds the separator."
            )
        numbers.append(number)
        for role, place in places.items():
            cells[role].append(row[place] if place < len(row) else None)
    names = {role: str(header[place]).strip() for role, place in places.items()}
    return RawTable(cells, names, lambda row: f"{source}, {unit} {numbers[row]}")


# Numbers stay as they were written, because ids are opaque.
_JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)
_BETWEEN_RECORDS = re.compile(r"(?:[\s,]|(?:#|//|```)[^\n]*+)*+")  # with comment lines and Markdown fences


def _from_json(text: str, wanted: Wanted, source: str) -> RawTable:
    values = _literals(text, source) if re.match(r"\s*\{\s*'", text) else _json_values(text, source)
    top = list(itertools.islice(values, 2))
    if len(top) > 1:
        return _from_records(itertools.chain(top, values), wanted, source, "line")
    document = top[0][1]
    if isinstance(document, dict):
        lists = [part for part in document.values() if isinstance(part, list) and part and isinstance(part[0], dict)]
        if len(lists) == 1 and wanted.roles_in(list(lists[0][0])) > wanted.roles_in(list(document)):
            document = lists[0]
        elif document and all(isinstance(part, list) for part in document.values()):
            return read_memory(document, wanted, source)
        elif document and all(isinstance(part, dict) for part in document.values()):
            # pandas writes {column: {row: value}} by default.
            labels = dict.fromkeys(itertools.chain.from_iterable(document.values()))
            document = [{name: part.get(label) for name, part in document.items()} for label in labels]
        else:
            document = [document]
    return _from_records(enumerate(document, start=1), wanted, source, "record")


def _json_values(text: str, source: str) -> Iterator[tuple[int, Any]]:
    position, counted, line = 0, 0, 1
    while (gap := _BETWEEN_RECORDS.match(text, position)) and gap.end() < len(text):
        line, counted = line + text.count("\n", counted, gap.end()), gap.end()
        try:
            value, position = _JSON.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            raise InputError(
                f"{source}, line {error.lineno} is not JSON ({error.msg}). Mend it, or export the file again."
            ) from error
        except RecursionError as error:
            raise InputError(f"{source}, line {line} is nested too deeply to be a table.") from error
        yield line, value


def _literals(text: str, source: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        try:
            if not line.isspace():
                yield number, ast.literal_eval(line.strip())
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
            raise InputError(f"{source}, line {number} is not a plain Python literal. Mend or remove it.") from error


def _from_records(numbered: Iterable[tuple[int, Any]], wanted: Wanted, source: str, unit: str) -> RawTable:
    useful = {name for role in wanted.usual for name in wanted.names(role)}
    plain_name = functools.cache(plain)
    header: dict[str, str] = {}
    numbers, records = [], []
    for number, record in numbered:
        if not isinstance(record, Mapping):
            raise InputError(f"{source}, {unit} {number} is not a record of named values. Mend or remove it.")
        if record:
            kept = {}
            for key, value in record.items():
                header.setdefault(name := plain_name(key), key)
                if name in useful:
                    kept[name] = value
            numbers.append(number)
            records.append(kept)
    require(records, f"{source} is empty.")
    keys, spellings = list(header), list(header.values())
    places = wanted.pick(spellings, source)
    cells = {role: [record.get(keys[place]) for record in records] for role, place in places.items()}
    names = {role: spellings[place] for role, place in places.items()}
    return RawTable(cells, names, lambda row: f"{source}, {unit} {numbers[row]}")

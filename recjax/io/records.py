"""JSON, JSON Lines and Python literals, read by Arrow where the lines are regular and else record by record."""

import array
import ast
import collections
import functools
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any, TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from recjax.data import mapped
from recjax.errors import InputError, require, require_rows
from recjax.io import streams
from recjax.io.columns import REVIEW_NAMES, Wanted, plain
from recjax.io.sheet import MAX_COLUMNS, Sheet, batched, column_of, from_arrow, from_blocks, from_memory, locator

# Numbers stay as they were written, because ids are opaque.
_JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)
_BETWEEN_RECORDS = re.compile(r"(?:[\s,]|(?:#|//|```)[^\n]*+)*+")  # with comment lines and Markdown fences
_OPENING = re.compile(_BETWEEN_RECORDS.pattern + r"""(?:(?P<literal>\{\s*')|\{\s*["}]|(?P<list>\[)\s*[{\]])""")
_BLOCK_CHARACTERS = 2**22
_LONGEST_WORD = len("-Infinity")
_SAMPLE_BYTES = 2**18
_DEEPEST_SAMPLE = 200


def opens_records(top: str) -> bool:
    return bool(_OPENING.match(top))


def read_records(file: IO[bytes], text: TextIO, top: str, wanted: Wanted, source: str) -> Sheet:
    """Reads `file`, whose `text` starts with `top`."""
    opening = _OPENING.match(top)
    assert opening
    if opening["list"]:
        listed = (value for _, value in _json_values(text, source, opening.end("list")))
        return from_records(enumerate(listed, start=1), wanted, source, "record")
    if not opening["literal"] and (table := _by_arrow(streams.content_of(file))) is not None:
        return from_arrow(
            table, source, lambda row: from_records(_json_values(text, source), wanted, source, "line").where(row)
        )
    values = _literals(text, source) if opening["literal"] else _json_values(text, source)
    first = list(itertools.islice(values, 2))
    if len(first) > 1:
        return from_records(itertools.chain(first, values), wanted, source, "line")
    document = first[0][1]
    require(isinstance(document, dict), f"{source} holds no record of named values.")
    lists = [part for part in document.values() if isinstance(part, list) and part and isinstance(part[0], dict)]
    if len(lists) == 1 and wanted.roles_in(list(lists[0][0])) > wanted.roles_in(list(document)):
        records = lists[0]
    elif document and all(isinstance(part, list) for part in document.values()):
        return from_memory(document, source)
    elif document and all(isinstance(part, dict) for part in document.values()):
        # pandas writes {column: {row: value}} by default.
        labels = dict.fromkeys(itertools.chain.from_iterable(document.values()))
        streams.require_size(8 * len(labels) * len(document), len(top), source)
        records = [{name: part.get(label) for name, part in document.items()} for label in labels]
    else:
        records = [document]
    return from_records(enumerate(records, start=1), wanted, source, "record")


def _by_arrow(content: Any) -> pa.Table | None:
    """The table, if the content is JSON Lines whose first lines show all of its fields and their types."""
    sample = content[: content.rfind(b"\n", 0, _SAMPLE_BYTES) + 1]
    lines = sample.splitlines()
    # Arrow's inference recurses, so it sees only a sample whose nesting is bounded.
    if len(lines) < 2 or any(line.count(b"[") + line.count(b"{") > _DEEPEST_SAMPLE for line in lines):
        return None
    try:
        first = pyarrow.json.read_json(pa.BufferReader(sample))
        if len(first) < 2 or len(first.flatten().columns) > _DEEPEST_SAMPLE:
            return None
        schema = pa.schema(field.with_type(_as_written(field.type)) for field in first.schema)
        # With these known, a field that turns up later, as some do in Amazon's files, has no role to fill.
        complete = Wanted({role: REVIEW_NAMES[role] for role in ("rating", "text", "summary", "time")})
        further = "ignore" if complete.roles_in(schema.names) == len(complete.names) else "error"
        options = (
            pyarrow.json.ReadOptions(block_size=_BLOCK_CHARACTERS),
            pyarrow.json.ParseOptions(schema, False, further),
        )
        if len(content) < mapped.MAPPED_FROM_BYTES:
            table = pyarrow.json.read_json(pa.BufferReader(content), *options)
        else:
            table = mapped.joined(map(pa.table, pyarrow.json.open_json(pa.BufferReader(content), *options)))
        table.validate(full=True)
    except (pa.ArrowException, UnicodeError):
        return None
    # Arrow rounds a whole number past 64 bits, and it may be an id.
    floats = (column for column in table.flatten().columns if pa.types.is_floating(column.type))
    return None if any((pc.max(pc.abs(column)).as_py() or 0) >= 2**53 for column in floats) else table


def _as_written(kind: pa.DataType) -> pa.DataType:
    """The type that keeps strings as they are, where Arrow would take some for dates."""
    if pa.types.is_struct(kind):
        return pa.struct(field.with_type(_as_written(field.type)) for field in kind)
    if pa.types.is_list(kind):
        return pa.list_(_as_written(kind.value_type))
    textual = pa.types.is_string(kind) or pa.types.is_timestamp(kind) or pa.types.is_null(kind)
    return pa.large_string() if textual else kind


def _json_values(text: TextIO, source: str, position: int = 0) -> Iterator[tuple[int, Any]]:
    """Each value with its line. A `position` above 0 is just inside a list, whose entries are then the values."""
    text.seek(0)
    content, in_list, counted, line = text.read(position + _BLOCK_CHARACTERS), position > 0, 0, 1
    while True:
        start = _BETWEEN_RECORDS.match(content, position).end()  # type: ignore[union-attr]
        if in_list and content.startswith("]", start):
            in_list, position = False, start + 1
            continue
        try:
            value, end = _JSON.raw_decode(content, start)
        except json.JSONDecodeError as error:
            line += content.count("\n", counted, position)
            held, cut = len(content) - position, error.pos + _LONGEST_WORD >= len(content) or "Unterm" in error.msg
            if cut and held > streams.MAX_LINE_CHARACTERS:
                raise streams.too_long(source, line + content.count("\n", position, start)) from error
            wanted = min(max(held, _BLOCK_CHARACTERS), streams.MAX_LINE_CHARACTERS + 1 - held)
            if cut and (more := text.read(wanted)):
                content, position, counted = content[position:] + more, 0, 0
                continue
            if start == len(content) and not in_list:
                return
            line += content.count("\n", position, error.pos)
            raise InputError(
                f"{source}, line {line} is not JSON ({error.msg}). Mend it, or export the file again."
            ) from error
        except RecursionError as error:
            line += content.count("\n", counted, start)
            raise InputError(f"{source}, line {line} is nested too deeply to be a table.") from error
        line, counted, position = line + content.count("\n", counted, start), start, end
        yield line, value


def _literals(text: TextIO, source: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(streams.lines(text, source), start=1):
        try:
            if not _BETWEEN_RECORDS.fullmatch(line):
                yield number, ast.literal_eval(line.strip())
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
            raise InputError(f"{source}, line {number} is not a plain Python literal. Mend or remove it.") from error


def from_records(numbered: Iterable[tuple[int, Any]], wanted: Wanted, source: str, unit: str) -> Sheet:
    """The table of records that each have a number. Names that differ only in letter case or punctuation are one."""
    numbers, header = array.array("q"), dict[str, str]()

    @functools.cache
    def column_for(key: Any) -> str:
        require(len(header) < MAX_COLUMNS, f"{source} has more than the limit of {MAX_COLUMNS:,} columns.")
        return header.setdefault(plain(key), str(key))

    @functools.lru_cache(maxsize=MAX_COLUMNS)
    def has_a_role(name: str) -> bool:
        return wanted.roles_in([name]) > 0

    def block_of(records: list[tuple[int, Any]]) -> pa.Table:
        columns: dict[str, dict[int, Any]] = collections.defaultdict(dict)
        for row, (number, record) in enumerate(records):
            if not isinstance(record, Mapping):
                raise InputError(f"{source}, {unit} {number} is not a record of named values. Mend or remove it.")
            numbers.append(number)
            for key, value in record.items():
                if type(value) is not dict or has_a_role(str(key)):
                    columns[column_for(key)][row] = value
                for inner, part in value.items() if type(value) is dict else ():
                    if has_a_role(name := f"{key}.{inner}"):
                        columns[column_for(name)][row] = part
        # A field without a role, of which few records have any, is of no use. There may be thousands of them.
        kept = (name for name, cells in columns.items() if has_a_role(name) or 20 * len(cells) >= len(records))
        rows = range(len(records))
        return pa.table(
            {"": pa.nulls(len(rows))} | {f"-{name}": column_of(list(map(columns[name].get, rows))) for name in kept}
        )

    blocks = map(block_of, batched(entry for entry in numbered if entry[1] != {}))
    column = from_blocks(blocks, lambda place: f"-{names[place]}")
    names = list(header.values())
    require_rows(names, source)
    return Sheet(source, names, column, locator(source, unit, numbers))

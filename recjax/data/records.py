"""JSON, JSON Lines and Python literals, read record by record."""

import ast
import functools
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TextIO

from recjax.data import streams
from recjax.data.columns import Wanted, plain
from recjax.data.raw import RawTable, from_memory, in_blocks, locator
from recjax.errors import InputError, require

# Numbers stay as they were written, because ids are opaque.
_JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)
_BETWEEN_RECORDS = re.compile(r"(?:[\s,]|(?:#|//|```)[^\n]*+)*+")  # with comment lines and Markdown fences
_OPENING = re.compile(_BETWEEN_RECORDS.pattern + r"""(?:(?P<literal>\{\s*')|\{\s*["}]|(?P<list>\[)\s*[{\]])""")
_BLOCK_CHARACTERS = 2**22
_LONGEST_WORD = len("-Infinity")


def opens_records(top: str) -> bool:
    return bool(_OPENING.match(top))


def from_text(text: TextIO, top: str, wanted: Wanted, source: str) -> Iterator[RawTable]:
    """Reads `text`, which starts with `top`."""
    opening = _OPENING.match(top)
    assert opening
    if opening["list"]:
        listed = (value for _, value in _json_values(text, source, opening.end("list")))
        return from_records(enumerate(listed, start=1), wanted, source, "record")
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
        return from_memory(document, wanted, source)
    elif document and all(isinstance(part, dict) for part in document.values()):
        # pandas writes {column: {row: value}} by default.
        labels = dict.fromkeys(itertools.chain.from_iterable(document.values()))
        records = [{name: part.get(label) for name, part in document.items()} for label in labels]
    else:
        records = [document]
    return from_records(enumerate(records, start=1), wanted, source, "record")


def _json_values(text: TextIO, source: str, position: int = 0) -> Iterator[tuple[int, Any]]:
    """Each value with its line. A `position` above 0 is just inside a list, whose entries are then the values."""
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


def from_records(numbered: Iterable[tuple[int, Any]], wanted: Wanted, source: str, unit: str) -> Iterator[RawTable]:
    useful = {name for role in wanted.usual for name in wanted.names(role)}
    plain_name = functools.cache(plain)
    header: dict[str, str] = {}

    def kept() -> Iterator[tuple[int, dict[str, Any]]]:
        for number, record in numbered:
            if not isinstance(record, Mapping):
                raise InputError(f"{source}, {unit} {number} is not a record of named values. Mend or remove it.")
            values = {}
            for key, value in record.items():
                header.setdefault(name := plain_name(key), key)
                if name in useful:
                    values[name] = value
            if record:
                yield number, values

    for numbers, records in in_blocks(kept()):
        require(header, f"{source} is empty.")
        keys, spellings = list(header), list(header.values())
        places = wanted.pick(spellings, source)
        cells = {role: [record.get(keys[place]) for record in records] for role, place in places.items()}
        yield RawTable(
            cells, {role: spellings[place] for role, place in places.items()}, locator(source, unit, numbers)
        )

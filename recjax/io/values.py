"""Columns as people and programs write them, to ids, ratings, texts and lists. Arrow does the work in bulk."""

import ast
import functools
import html.entities
import math
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Float

from recjax.io.sheet import STRING, STRINGS, column_of
from recjax.io.streams import MAX_CELL_CHARACTERS

Column: TypeAlias = pa.ChunkedArray

_NO_VALUE = frozenset(["", "-", "na", "n/a", "#n/a", "nan", "null", "none", r"\n", "unrated", "not rated", "no rating"])
_VERDICTS = {
    **dict.fromkeys("true,yes,y,good,fresh,recommended,positive,pos,like,liked,up,thumbs up,👍".split(","), 1.0),
    **dict.fromkeys(
        "false,no,n,bad,rotten,not recommended,negative,neg,dislike,disliked,down,thumbs down,👎".split(","), 0.0
    ),
    "neutral": 0.5,
}
_SPELLED = {"one": "1", "two": "2", "three": "3", "four": "4", "five": "5"}
_LONGEST_RATING = 40
# Full-width letters and digits, the minus sign, and the selector that follows an emoji.
_PLAIN = {**{code + 0xFEE0: code for code in range(0x21, 0x7F)}, 0x2212: ord("-"), 0xFE0F: None}
_NUMBER = r"\d+(?:[.,]\d+)?"
_RATING = re.compile(
    rf"(?:rated )?([+-]?(?:{_NUMBER}|[.,]\d+)(?:e[+-]?\d+)?) ?(½)?(?: ?stars?| ?★)?"
    rf"(?: ?(?:/|out of|of) ?({_NUMBER}))?(?: ?stars?)?"
)
# Only entities that end in a semicolon: `html.unescape` alone would also rewrite "R&not" and "?a=1&copy=2".
_ENTITY = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[0-9a-zA-Z]{2,32});")


class BadCellError(ValueError):
    """The cell in `row` cannot be read. The message goes on from the cell's value, as in "is not a number"."""

    def __init__(self, row: int, fault: str) -> None:
        super().__init__(fault)
        self.row = row


def refuse(bad: Any, fault: str) -> None:
    """Raises `BadCellError` for the first row in which `bad` holds."""
    if (row := pc.index(bad, True).as_py()) >= 0:
        raise BadCellError(row, fault)


def is_list(column: Column) -> bool:
    return bool(pa.types.is_list(column.type) or pa.types.is_large_list(column.type))


def to_strings(column: Column) -> Column:
    """Any column of single values as strings. A whole number has no fraction, whatever its type."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_nested(column.type):
        refuse(column.is_valid(), "is a list or a record, and should be one value")
        return pa.chunked_array([pa.nulls(len(column), STRING)])
    if pa.types.is_floating(column.type) or pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
        return _by_distinct(column, column_of)
    column = column.cast(STRING)
    if (pc.max(pc.binary_length(column)).as_py() or 0) > MAX_CELL_CHARACTERS:
        too_long = pc.greater(pc.utf8_length(column), MAX_CELL_CHARACTERS)
        refuse(too_long, f"is longer than the limit of {MAX_CELL_CHARACTERS:,} characters")
    return column


def _encoded(column: Column) -> pa.DictionaryArray:
    return column.dictionary_encode().combine_chunks() if len(column) else column.combine_chunks().dictionary_encode()


def _by_distinct(column: Column, convert: Callable[[list[Any]], pa.Array]) -> Column:
    """`convert` in Python, on each distinct value once."""
    encoded = _encoded(column)
    try:
        return pa.chunked_array([convert(encoded.dictionary.to_pylist()).take(encoded.indices)])
    except BadCellError as error:
        raise BadCellError(pc.index(encoded.indices, error.row).as_py(), str(error)) from error


def _each(convert: Callable[[Any], Any], kind: pa.DataType) -> Callable[[list[Any]], pa.Array]:
    def converted(cells: list[Any]) -> pa.Array:
        results: list[Any] = []
        try:
            results.extend(map(convert, cells))
        except ValueError as error:
            raise BadCellError(len(results), str(error)) from error
        return pa.array(results, kind)

    return converted


def to_ids(column: Column) -> pa.DictionaryArray:
    """Opaque strings without white space around them, and null for a blank. Each distinct id is stored once."""
    encoded = _encoded(to_strings(column))
    ids = _without_blanks(pc.utf8_trim_whitespace(encoded.dictionary))
    # pandas saves whole numbers as "1.0" once their column has a gap, and spreadsheets guard zeros as ="007".
    for end, wrapped in ((".0", r"^(-?\d+)(?:\.0)?$"), ('"', r'^="(.*)"$')):
        if pc.any(pc.ends_with(ids, end)).as_py() and pc.all(pc.match_substring_regex(ids, wrapped)).as_py():
            ids = _without_blanks(pc.replace_substring_regex(ids, wrapped, r"\1"))
    if ids.equals(encoded.dictionary):
        return encoded
    distinct = ids.dictionary_encode()
    return pa.DictionaryArray.from_arrays(distinct.indices.take(encoded.indices), distinct.dictionary)


def _without_blanks(strings: Any) -> Any:
    return pc.if_else(pc.equal(strings, ""), pa.scalar(None, strings.type), strings)


class Ratings(NamedTuple):
    """Each row's rating or NaN, and the top of the scale if the cells state it, as "4/5" and "fresh" do."""

    values: Float[np.ndarray, " rows"]
    top: float | None = None


def to_ratings(column: Column) -> Ratings:
    """Reads 4, "4,5", "4½", "4 stars", "4/5", "4.0 out of 5 stars", "★★★★☆", and verdicts such as True or "rotten"."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        values = np.asarray(column.cast(pa.float64(), safe=False))
        refuse(pa.array(np.abs(values) >= 1e15), "is not a number")
        return Ratings(values)
    parsed = _by_distinct(to_strings(column), _each(read_rating, pa.struct({"value": "float64", "top": "float64"})))
    values, tops = (np.array(part, float) for part in parsed.flatten())
    if np.isnan(tops).all():
        return Ratings(values)
    stated, counts = np.unique(tops[~np.isnan(tops)], return_counts=True)
    top = stated[counts.argmax()]
    refuse(pa.array(np.isin(tops, stated) & (tops != top)), "is on another scale than the rest: the ratings mix scales")
    if top == 1:
        refuse(pa.array((tops == 1) & (np.abs(values) > 1).any()), "is a verdict among numbers: the ratings mix scales")
    return Ratings(values, float(top))


def read_rating(cell: str) -> tuple[float | None, float | None]:
    """A cell's rating, and the top of the scale where it states one."""
    cell = " ".join(cell.casefold().split(maxsplit=_LONGEST_RATING)).translate(_PLAIN).removesuffix(".")
    if cell in _NO_VALUE:
        return None, None
    if cell in _VERDICTS:
        return _VERDICTS[cell], 1
    if not cell.strip("★☆⭐"):
        return len(cell) - cell.count("☆"), None
    word, space, rest = cell.partition(" ")
    match = _RATING.fullmatch(_SPELLED.get(word, word) + space + rest) if len(cell) <= _LONGEST_RATING else None
    value = float(match[1].replace(",", ".")) + 0.5 * bool(match[2]) if match else math.nan
    if not match or not abs(value) < 1e15:
        raise ValueError("is not a number")
    return value, (float(match[3].replace(",", ".")) or None) if match[3] else None


def to_texts(column: Column) -> Column:
    """The texts with HTML entities resolved, and with `<br />` and every kind of line end as a newline."""
    if is_list(column) and not pa.types.is_nested(column.type.value_type):  # paragraphs, as in Amazon's descriptions
        column = pc.binary_join(column.cast(STRINGS), pa.scalar("\n", STRING))
    chunks = to_strings(column).chunks
    with ThreadPoolExecutor(pa.cpu_count()) as workers:
        return pa.chunked_array(list((workers.map if len(chunks) > 1 else map)(_cleaned, chunks)), STRING)


def _cleaned(texts: pa.Array) -> pa.Array:
    texts = texts.fill_null("") if texts.null_count else texts
    if not len(texts) or texts.buffers()[2] is None:
        return texts
    # Most texts need nothing, and a search of all their bytes at once is far faster than a kernel's, text by text.
    offsets = np.frombuffer(texts.buffers()[1], np.int64)[texts.offset : texts.offset + len(texts) + 1]
    content = texts.buffers()[2][offsets[0] : offsets[-1]].to_pybytes()
    if b"<" in content or b"\r" in content:
        texts = pc.replace_substring_regex(
            texts, r"<[bB][rR]\s*/?>|\r\n?" if b"\r" in content else r"<[bB][rR]\s*/?>", "\n"
        )
    if b"&" in content:
        places = np.flatnonzero(np.frombuffer(content, np.uint8) == ord("&"))
        rows = np.unique(np.searchsorted(offsets - offsets[0], places, "right") - 1)
        resolved = [_ENTITY.sub(lambda entity: _character(entity[0]), text) for text in texts.take(rows).to_pylist()]
        mask = np.zeros(len(texts), bool)
        mask[rows] = True
        texts = pc.replace_with_mask(texts, pa.array(mask), pa.array(resolved, STRING))
    if b"\xa0" in content and "\N{NO-BREAK SPACE}".encode() in content:
        texts = pc.replace_substring_regex(texts, "\N{NO-BREAK SPACE}", " ")
    blank = pc.utf8_is_space(texts)
    return pc.if_else(blank, pa.scalar("", STRING), texts) if blank.true_count else texts


@functools.lru_cache(maxsize=4096)
def _character(entity: str) -> str:
    known = entity[1] == "#" or entity[1:] in html.entities.html5
    return html.unescape(entity).replace("\N{NO-BREAK SPACE}", " ") if known else entity


def to_descriptions(column: Column) -> Column:
    return _without_blanks(pc.utf8_trim_whitespace(to_texts(column)))


def to_titles(column: Column) -> Column:
    return pc.replace_substring_regex(to_descriptions(column), r"\s{2,}|[^\S ]", " ")


def to_rationales(column: Column) -> Column:
    """Lists of phrases. In a CSV file a cell is a JSON or Python list, or one phrase."""
    return _to_lists(column, lambda cell: [cell])


def to_categories(column: Column, separator: str | None = None) -> Column:
    """Lists of names, or null. A cell may also part them by bars, semicolons or ">", or else by commas."""

    def split(cell: str) -> list[str]:
        return re.split(separator or ("[|;>]" if re.search("[|;>]", cell) else ","), cell)

    lists = _to_lists(column, split)
    return pc.if_else(pc.equal(pc.list_value_length(lists), 0), pa.scalar(None, STRINGS), lists)


def _to_lists(column: Column, split: Callable[[str], list[str]]) -> Column:
    def parsed(cell: str) -> list[str]:
        if not cell.lstrip().startswith("["):
            return split(cell)
        try:
            # NumPy prints lists without commas.
            return column_of([list(ast.literal_eval(re.sub(r"'\s++'", "', '", cell.strip())))])[0].as_py()
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
            raise ValueError('is not a list such as ["great sound", "easy to use"]') from error

    if not is_list(column):
        column = _by_distinct(to_strings(column), _each(parsed, STRINGS))
    owners, entries = np.asarray(pc.list_parent_indices(column)), pc.list_flatten(column)
    if is_list(entries):
        owners, entries = owners[np.asarray(pc.list_parent_indices(entries))], pc.list_flatten(entries)
    try:
        names = _encoded(_without_blanks(pc.utf8_trim_whitespace(to_strings(entries))))
    except BadCellError as error:
        raise BadCellError(int(owners[error.row]), str(error)) from error
    numbers = np.asarray(names.indices.fill_null(-1))
    firsts = np.unique(owners * (len(names.dictionary) + 1) + numbers + 1, return_index=True)[1]
    kept = np.sort(firsts[numbers[firsts] >= 0])
    offsets = np.searchsorted(owners[kept], np.arange(len(column) + 1))
    return pa.chunked_array([pa.LargeListArray.from_arrays(offsets, names.dictionary.take(numbers[kept]))])

"""Cells as people and programs write them, to ids, ratings, texts and rationales. A bad cell is a `ValueError`."""

import ast
import functools
import html.entities
import math
import numbers
import re
from collections.abc import Iterable
from typing import Any

from recjax.data.streams import MAX_CELL_CHARACTERS

_NO_VALUE = frozenset(["", "-", "na", "n/a", "#n/a", "nan", "null", "none", r"\n"])
_NUMBER = r"\d+(?:[.,]\d+)?"
_RATING = re.compile(
    rf"([+-]?(?:{_NUMBER}|[.,]\d+)(?:e[+-]?\d+)?)\s*(½)?"
    rf"\s*(?:stars?)?\s*(?:(?:/|out of|of)\s*({_NUMBER}))?\s*(?:stars?)?"
)
_BREAK = re.compile(r"<br\s*/?>|\r\n?", re.IGNORECASE)
# Only entities that end in a semicolon: `html.unescape` alone would also rewrite "R&not" and "?a=1&copy=2".
_ENTITY = re.compile(r"&(?:#\d{1,7}|#x[0-9a-f]{1,6}|\w{2,32});", re.IGNORECASE)
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


def _string(cell: Any) -> str:
    if not isinstance(cell, str):
        if cell is None or (isinstance(cell, numbers.Real) and math.isnan(cell)):
            return ""
        if isinstance(cell, bytes):
            return _string(cell.decode())
        if isinstance(cell, Iterable):
            raise ValueError("is a list or a record, and should be one value")
        # A column of whole numbers turns into floats as soon as pandas meets a gap in it.
        return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
    if len(cell) > MAX_CELL_CHARACTERS:
        raise ValueError(f"is longer than the limit of {MAX_CELL_CHARACTERS:,} characters")
    return cell if cell.isascii() else _HALF_A_CHARACTER.sub("\ufffd", cell)


def to_id(cell: Any) -> str | None:
    return _string(cell).strip() or None


def to_rating(cell: Any) -> float | None:
    """Reads 4, "4.5", "4,5", "4½", "4 stars", "4/5", "4.0 out of 5 stars" and "★★★★☆"."""
    return _rating(_string(cell))[0]


def stated_maximum(cell: Any) -> float | None:
    """The 5 of "4 out of 5"."""
    return _rating(_string(cell))[1]


@functools.lru_cache(maxsize=4096)
def _rating(cell: str) -> tuple[float | None, float | None]:
    cell = cell.strip().casefold().translate({ord("\N{MINUS SIGN}"): "-", ord("\N{FULLWIDTH FULL STOP}"): "."})
    if cell in _NO_VALUE:
        return None, None
    if not cell.strip("★☆"):
        return cell.count("★"), None
    match = _RATING.fullmatch(cell)
    value = float(match[1].replace(",", ".")) + 0.5 * bool(match[2]) if match else math.nan
    if not match or not abs(value) < 1e15:
        raise ValueError("is not a number")
    return value, float(match[3].replace(",", ".")) if match[3] else None


def to_text(cell: Any) -> str:
    """The text with HTML entities resolved, and with `<br />` and every kind of line end as a newline."""
    text = _string(cell)
    if "<" in text or "\r" in text:
        text = _BREAK.sub("\n", text)
    if "&" in text:
        text = _ENTITY.sub(_character, text)
    return "" if text.isspace() else text.replace("\N{NO-BREAK SPACE}", " ")


def to_title(cell: Any) -> str | None:
    return " ".join(to_text(cell).split()) or None


def _character(entity: re.Match[str]) -> str:
    known = entity[0][1] == "#" or entity[0][1:] in html.entities.html5
    return html.unescape(entity[0]) if known else entity[0]


def to_rationales(cell: Any) -> list[str]:
    """A list of phrases. In a CSV file that is a JSON or Python list, or one phrase."""
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        try:
            cell = ast.literal_eval(re.sub(r"'\s+'", "', '", cell.strip()))  # NumPy prints lists without commas.
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise ValueError('is not a list such as ["great sound", "easy to use"]') from error
    phrases = cell if isinstance(cell, Iterable) and not isinstance(cell, str | bytes | dict) else [cell]
    return list(dict.fromkeys(filter(None, map(to_id, phrases))))

"""Times in any usual spelling, to dates or positions."""

import contextlib
import re
import warnings
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recjax.data.times import DATE, POSITION
from recjax.io import values

DATE_ORDERS = ("day_first", "month_first")

_DAY_AND_MONTH = r"^(?P<first>\d{1,2})(?P<mark>[/. -])(?P<second>\d{1,2})[/.-](?:\d{4}|\d{2})\b"
_NO_DATE = ["", "-", "na", "n/a", "nan", "nat", "null", "none", r"\n", "0000-00-00", "0000-00-00 00:00:00"]
_LONGEST_DATE = 64
_MOST_SPELLINGS = 12
_MOST_READ_SINGLY = 5000
_SERIAL_DAYS = 25_569, 73_050  # 1970 and 2099, as a spreadsheet counts days
_FIRST_SECOND = 1e8  # 1973. Smaller numbers are positions.
_FIRST_MILLISECOND, _LAST_MILLISECOND = -5e12, 7e12  # about 1811 and 2191


class Times(NamedTuple):
    """A column's times.

    Attributes:
        values: Dates or positions, and null where a cell is blank or was not read.
        unread: The cells that were not read, as written, and null elsewhere. None where all were read.
        order: Which of `DATE_ORDERS` the dates needed, if any.
        problem: Why some were not read, and the remedy.
    """

    values: pa.Array | pa.ChunkedArray
    unread: pa.ChunkedArray | None = None
    order: str | None = None
    problem: str | None = None


def to_times(column: pa.ChunkedArray, order: str | None = None, usual_order: str | None = None) -> Times:
    """`order` settles whether the day or the month comes first. `usual_order` does where the dates do not tell."""
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return Times(column.cast(DATE, safe=False))
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return Times(_from_numbers(np.array(column.cast(POSITION, safe=False), float)))
    cells = values.to_strings(column)
    if (read := _in_one_spelling(cells)) is not None:
        return Times(read)
    cells = pc.utf8_trim_whitespace(cells)
    cells = pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array(_NO_DATE)), pa.scalar(None, cells.type), cells)
    # " UTC" and " -0500" are how Shopify and its apps end their dates.
    if (read := _in_one_spelling(pc.replace_substring_regex(cells, r" (?:UTC$|([+-]\d\d:?\d\d)$)", r"\1"))) is not None:
        return Times(read)

    distinct = pc.unique(cells).drop_null()
    parts = pc.extract_regex(distinct, _DAY_AND_MONTH)
    numeric, parts = np.asarray(parts.is_valid()), parts.drop_null()
    first, second = (np.asarray(parts.field(name).cast(pa.int8())) for name in ("first", "second"))
    if order is None and (first != second).any():
        day_first = bool((first > 12).any() or pc.any(pc.equal(parts.field("mark"), ".")).as_py())
        if day_first != (second > 12).any():
            order = DATE_ORDERS[not day_first]
        elif usual_order and not day_first:
            order = usual_order
        else:
            example = distinct.filter(numeric)[int((first != second).argmax())].as_py()
            problem = f"{example!r} could have the day or the month first. Settle that with --date_order=day_first"
            return Times(pa.nulls(len(cells), DATE), cells, None, f"{problem} or --date_order=month_first.")

    written, milliseconds = np.array(distinct.to_pylist(), object), np.full(len(distinct), np.nan)
    for chosen, day_first in ((numeric, order == "day_first"), (~numeric, False)):
        milliseconds[chosen] = _parsed(written[chosen], day_first)
    read = _as_dates(milliseconds)
    dates = read.take(pc.index_in(cells, distinct))
    if not read.null_count:
        return Times(dates, None, order if numeric.any() else None)
    problem = (
        f"{written[np.asarray(read.is_null())][0][:_LONGEST_DATE]!r} cannot be read as a date. "
        "Write dates as YYYY-MM-DD, or name another column with --time_column."
    )
    return Times(dates, pc.if_else(dates.is_null(), cells, pa.scalar(None, cells.type)), order, problem)


def _in_one_spelling(cells: pa.ChunkedArray) -> Any:
    """The times, if all are numbers or all are ISO 8601."""
    for kind in (POSITION, pa.timestamp("us"), pa.timestamp("ns", "UTC"), pa.timestamp("ns")):
        try:
            cells[:16].cast(kind)  # A cast that fails is slow, so it is tried on a few first.
            read = cells.cast(kind)
        except pa.ArrowInvalid:
            continue
        return _from_numbers(np.array(read, float)) if kind == POSITION else read.cast(DATE, safe=False)
    return None


def _from_numbers(numbers: np.ndarray) -> pa.Array:
    """Unix time in seconds or finer, dates such as 20240301, a spreadsheet's days, or else positions."""
    numbers = np.where(np.isfinite(numbers), numbers, np.nan)
    given = numbers[~np.isnan(numbers)]
    if len(given) and given.min() >= 1900_01_01 and given.max() <= 2099_12_31:
        digits = pa.array(numbers, from_pandas=True).cast(pa.int64(), safe=False).cast(pa.string())
        dates = pc.strptime(digits, "%Y%m%d", "ms", error_is_null=True)
        if len(dates) - dates.null_count == len(given):
            return dates.cast(DATE)
    if len(given) and given.min() >= _SERIAL_DAYS[0] and given.max() <= _SERIAL_DAYS[1]:
        return _as_dates((numbers - _SERIAL_DAYS[0]) * 86_400_000)
    usual = np.median(given[:: 1 + len(given) // 1000]) if len(given) else 0
    if usual < _FIRST_SECOND:
        return pa.array(numbers, POSITION, from_pandas=True)
    thousands = max(0, int(np.log10(usual) - 8) // 3)
    return _as_dates(numbers * 1000.0 ** (1 - thousands))


def _as_dates(milliseconds: np.ndarray) -> pa.Array:
    absent = ~((milliseconds >= _FIRST_MILLISECOND) & (milliseconds <= _LAST_MILLISECOND))
    return pa.array(np.rint(np.where(absent, 0, milliseconds)).astype(np.int64), DATE, mask=absent)


def _parsed(cells: np.ndarray, day_first: bool) -> np.ndarray:
    """Milliseconds, or NaN. pandas reads all the dates of one spelling at once, and then the odd ones singly."""
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    result = np.full(len(cells), np.nan)
    # pandas would take "now" or a bare "May" for a date of this year.
    waiting = np.flatnonzero([5 < len(cell) <= _LONGEST_DATE and sum(map(str.isdigit, cell)) > 2 for cell in cells])
    with warnings.catch_warnings(action="ignore"):
        for attempt in range(_MOST_SPELLINGS + 1):
            last = attempt == _MOST_SPELLINGS
            if not len(waiting) or (last and len(waiting) > _MOST_READ_SINGLY):
                break
            example = cells[waiting[attempt * len(waiting) // (_MOST_SPELLINGS + 1)]]
            with contextlib.suppress(ValueError, OverflowError, re.error):  # These cells stay unread.
                spelling = "mixed" if last else guess_datetime_format(example, dayfirst=day_first)
                # Where the example cannot be in the given order, pandas falls back on the other.
                if spelling and not (day_first and 0 <= spelling.find("%m") < spelling.find("%d")):
                    dates = pd.to_datetime(
                        cells[waiting], format=spelling, dayfirst=day_first, utc=True, errors="coerce"
                    )
                    result[waiting] = np.where(dates.isna(), np.nan, dates.as_unit("ms").asi8)
                    waiting = waiting[np.isnan(result[waiting])]
    return result

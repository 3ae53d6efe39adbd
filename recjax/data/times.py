"""Dates in any usual spelling, to numbers that sort."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from recjax.errors import require

_DAY_AND_MONTH = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2\d{2,4}\b")


def sortable_times(cells: Sequence[str | None]) -> Float[np.ndarray, " rows"]:
    """Numbers as they are, and dates as seconds. A missing, unreadable or ambiguous date is refused."""
    import pandas as pd

    require(all(cells), f"{sum(not cell for cell in cells):,} reviews have no date. Add them, or split at random.")
    distinct, places = np.unique(np.array(cells, object), return_inverse=True)
    numbers = pd.to_numeric(pd.Series(distinct), errors="coerce")
    if numbers.notna().all():
        return np.asarray(numbers, float)[places]

    parts = [(int(match[1]), int(match[3]), match) for match in map(_DAY_AND_MONTH.match, distinct) if match]
    day_first = any(first > 12 or match[2] == "." for first, _, match in parts)
    month_first = any(second > 12 for _, second, _ in parts)
    for first, second, match in parts:
        require(
            first == second or day_first != month_first,
            f"The date {match.string!r} could have the day or the month first. Write dates as YYYY-MM-DD.",
        )
    dates = pd.Series(pd.to_datetime(distinct, format="ISO8601", utc=True, errors="coerce"))
    seconds = np.array((dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds())
    with warnings.catch_warnings(action="ignore"):
        for place in np.flatnonzero(np.isnan(seconds)):
            cell = distinct[place]
            date = pd.to_datetime(
                cell, dayfirst=day_first and bool(_DAY_AND_MONTH.match(cell)), utc=True, errors="coerce"
            )
            require(date is not pd.NaT, f"Cannot read the date {cell!r}. Write dates as YYYY-MM-DD.")
            seconds[place] = date.timestamp()
    return seconds[places]

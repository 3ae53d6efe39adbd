"""One person's events, given as plain values whose roles are known, so that nothing is opened or guessed."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from recjax.data.reviews import Reviews
from recjax.data.scale import likely_scale
from recjax.errors import InputError, require
from recjax.io import values
from recjax.io.dates import to_times
from recjax.io.sheet import column_of


def history_of(events: Sequence[Mapping[str, Any]], like: Reviews) -> Reviews:
    """A table of events that each have an "item", and may have a "rating", a "text" and a "time".

    The rating scale and the order of dates are those of `like`, as in `read_reviews`.
    """

    def column(role: str) -> pa.ChunkedArray:
        return pa.chunked_array([column_of([event.get(role) for event in events])])

    given = {role for event in events for role, value in event.items() if value is not None}
    table, scale = {"item": column("item")}, None
    if "rating" in given:
        ratings = np.array([event.get("rating") for event in events], float)
        scale = like.scale or likely_scale(ratings[~np.isnan(ratings)])
        ratings[np.isin(ratings, (0, -1)) & (ratings < scale.low)] = np.nan  # These mean "not rated".
        off = scale.excludes(ratings)
        require(
            not off.any(), f"history[{off.argmax()}].rating: {ratings[off.argmax()]:g} is off the scale of {scale}."
        )
        table["rating"] = pa.array(ratings, from_pandas=True)
    if "text" in given:
        table["text"] = values.to_texts(column("text"))
    if "time" in given:
        times = to_times(column("time"), usual_order=like.date_order)
        if times.unread is not None:
            row = int(np.argmax(times.unread.is_valid()))
            written = reprlib.repr(events[row]["time"])
            raise InputError(f"history[{row}].time: {written} is no clear date. Write it as YYYY-MM-DD.")
        if times.values.null_count < len(events):
            table["time"] = times.values
    return Reviews(pa.table(table), scale=scale)

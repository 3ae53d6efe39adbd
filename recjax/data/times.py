"""A time is a date, or a position that only orders one user's rows. A column's type tells which."""

import numpy as np
import pyarrow as pa
from jaxtyping import Float

DATE = pa.timestamp("ms", "UTC")
POSITION = pa.float64()


def as_numbers(times: pa.Array | pa.ChunkedArray) -> Float[np.ndarray, " rows"]:
    """Dates as seconds since 1970, positions as they are, and NaN where a row has no time."""
    if times.type != DATE:
        return np.asarray(times, float)
    return np.asarray(times.cast(pa.int64()), float) / 1000

"""What a column's cells look like. Each test reads a sample, unless it says otherwise."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Float

from recjax.data.events import is_filled
from recjax.io import values
from recjax.io.dates import to_times

_SAMPLE_RUNS, _ROWS_PER_RUN = 20, 25
_FIRST_ROWS, _ENOUGH_RECURRENCES = 20_000, 500


def is_empty(column: pa.ChunkedArray) -> bool:
    """Of the whole column."""
    return not (is_filled(column[:100]).any() or is_filled(column).any())


def sample(column: pa.ChunkedArray) -> list[str]:
    """Some filled cells from all over the column, as text. None of a column of lists."""
    if pa.types.is_nested(column.type):
        return []
    starts = range(0, len(column), max(len(column) // _SAMPLE_RUNS, _ROWS_PER_RUN))
    cells = [cell for start in starts for cell in column[start : start + _ROWS_PER_RUN].to_pylist()]
    if not any(cell not in (None, "") for cell in cells) and not is_empty(column):
        cells = column.filter(is_filled(column))[: _SAMPLE_RUNS * _ROWS_PER_RUN].to_pylist()
    return [text for cell in cells if cell is not None and cell == cell and (text := str(cell)[:1000].strip())]


def numbers(column: pa.ChunkedArray, share: float = 0.9) -> Float[np.ndarray, " sample"]:
    """The sample's values as ratings, if that `share` of them can be read so, and else none."""

    def read(cell: str) -> float | None:
        try:
            return values.read_rating(cell)[0]
        except ValueError:
            return math.nan

    found = np.array([value for value in map(read, sample(column)) if value is not None], float)
    return found[~np.isnan(found)] if (~np.isnan(found)).sum() >= share * len(found) else found[:0]


def is_numeric(column: pa.ChunkedArray) -> bool:
    """Whether the cells are numbers or truth values. A review may well say just "Good."."""
    return len(numbers(column)) > 0 and all(
        any(map(str.isdigit, cell)) or cell.lower() in ("true", "false") for cell in sample(column)
    )


def is_like_stars(column: pa.ChunkedArray) -> bool:
    """Whether the values lie on 1 to 5 or 1 to 10 and lean high, as ratings do and counts do not."""
    found = numbers(column)
    if len(np.unique(found)) < 3 or found.min() < 0.5 or found.max() not in (5, 10) or (found % 0.5).any():
        return False
    return bool(found.mean() > 0.6 * found.max())


def is_like_prose(column: pa.ChunkedArray) -> bool:
    cells = [cell for cell in sample(column) if not cell.startswith(("http", "[", "{"))]
    lengths = [sum(map(str.isalpha, cell)) * (" " in cell or not cell.isascii()) for cell in cells[:100]]
    return len(set(cells)) > 1 and bool(np.mean(lengths) >= 20)


def is_like_times(column: pa.ChunkedArray) -> bool:
    cells = sample(column)[:50]
    read = to_times(pa.chunked_array([cells], pa.string()), "month_first").values
    return read.null_count < len(cells) / 2


def follows(owners: pa.ChunkedArray, column: pa.ChunkedArray, repeating: float = 0.5, telling: float = 0.0) -> bool:
    """Whether owners recur and each has one value throughout, so that the column describes them and not the rows.

    There may be `repeating` owners for each row at most, and there must be more than `telling` values for each owner.
    It reads on until enough owners have recurred.
    """
    if pa.types.is_nested(column.type) or pa.types.is_nested(owners.type):
        return False
    for rows in (_FIRST_ROWS, len(column)):
        table = pa.table({"owner": owners[:rows], "value": column[:rows]}).filter(is_filled(column[:rows]))
        table = pa.table({name: values.to_strings(table[name]) for name in table.column_names})
        count, kinds = (pc.count_distinct(cells, "all").as_py() for cells in table.columns)
        if len(table.group_by(table.column_names).aggregate([])) > count:
            return False
        if (convincing := len(table) - count >= _ENOUGH_RECURRENCES) or rows >= len(column):
            break
    return bool((convincing or count <= repeating * len(table)) and kinds > max(1, telling * count))

"""What every opinion model shares: the table that it answers with."""

import abc
import dataclasses
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from jaxtyping import Float

from recjax.data.scale import RatingScale
from recjax.opinions.clauses import Clauses
from recjax.training.model import Arrays, Model

# A row for each aspect that a clause judges, in the order of the texts.
SCHEMA = pa.schema(
    {
        "row": pa.int32(),
        "start": pa.int32(),  # in code points; -1 for an opinion that has no place in a text
        "end": pa.int32(),
        "aspect": pa.large_string(),  # null for a verdict on the whole item
        "tone": pa.int8(),  # 1 for praise, -1 for a complaint
        "clarity": pa.float32(),  # from 0 to 1: how plainly the clause, read alone, bears that out
        "of_item": pa.bool_(),  # false for what is said of the shop
    }
)
TONES = {1: "praise", -1: "complaint"}

Leanings = Float[np.ndarray, " texts"]


def leanings(ratings: np.ndarray, scale: RatingScale | None) -> Leanings:
    """Each rating from -1 at the scale's bottom to 1 at its top, and NaN where there is none."""
    if scale is None:
        return np.full(len(ratings), np.nan)
    return 2 * (ratings - scale.low) / ((scale.high - scale.low) or 1) - 1


def table_of(
    clauses: Clauses,
    chosen: np.ndarray,
    names: Sequence[str],
    aspects: np.ndarray,
    tones: np.ndarray,
    clarity: np.ndarray,
    of_item: np.ndarray,
) -> pa.Table:
    """The opinions of the `chosen` clauses. `aspects` index `names`, and -1 is none."""
    named = pa.array(names, pa.large_string()).take(pa.array(aspects, mask=aspects < 0))
    columns = [clauses.rows[chosen], clauses.starts[chosen], clauses.ends[chosen], named, tones, clarity, of_item]
    return pa.table(columns, SCHEMA.names).cast(SCHEMA, safe=False).take(np.argsort(chosen, kind="stable"))


def renumbered(tables: Sequence[pa.Table], rows: Sequence[np.ndarray]) -> pa.Table:
    """The tables as one, in order, with each one's row r as row `rows[r]` of its own."""
    parts = [
        table.set_column(0, "row", pa.array(own[np.asarray(table["row"])], pa.int32()))
        for table, own in zip(tables, rows, strict=False)
    ]
    whole = pa.concat_tables(parts)
    numbers = np.asarray(whole["row"])
    return whole if (np.diff(numbers) >= 0).all() else whole.take(np.argsort(numbers, kind="stable"))


@dataclasses.dataclass(frozen=True)
class OpinionModel(Model):
    """Finds opinions in texts. `fit` may leave those of its training rows in `Fit.scratch`."""

    needs = ("text",)

    @abc.abstractmethod
    def find(self, arrays: Arrays, texts: Sequence[str], ratings: Leanings) -> pa.Table:
        """The opinions in `texts`, as `SCHEMA` has them. `ratings` are their `leanings`, which may all be NaN."""

    def find_for_request(self, arrays: Arrays, texts: Sequence[str], ratings: Leanings) -> pa.Table:
        """`find`, for texts that come with a request: nothing is fetched or learned for them, and none is kept."""
        return self.find(arrays, texts, ratings)

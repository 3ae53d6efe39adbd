"""The table of items."""

import dataclasses
import functools
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Int

from recjax.data.vocabulary import Vocabulary

SCHEMA = pa.schema(
    {
        "item": pa.large_string(),
        "title": pa.large_string(),
        "categories": pa.large_list(pa.large_string()),
        "description": pa.large_string(),
    }
)
DETAILS = tuple(SCHEMA.names[1:])


@dataclasses.dataclass(frozen=True, eq=False)
class Items:
    """One row for each item that has a title, categories or a description, whether or not it has an event."""

    table: pa.Table = dataclasses.field(default_factory=SCHEMA.empty_table)

    @classmethod
    def of(cls, rows: pa.Table) -> "Items":
        """From rows with an item and some of its details. Of each detail, the last that is given holds."""
        items = Vocabulary(rows["item"])
        owners, columns = items.index(rows["item"]), {"item": items.ids}
        for name in DETAILS:
            given = rows[name] if name in rows.column_names else pa.nulls(len(rows), SCHEMA.field(name).type)
            last = last_rows(owners, np.asarray(given.is_valid()), len(items))
            columns[name] = given.take(pa.array(last, mask=last < 0))
        described = functools.reduce(pc.or_, (columns[name].is_valid() for name in DETAILS))
        return cls(pa.table(columns, SCHEMA).filter(pc.and_(described, items.ids.is_valid())))

    def __len__(self) -> int:
        return len(self.table)

    def __contains__(self, detail: str) -> bool:
        return detail in DETAILS and self.table[detail].null_count < len(self)

    def updated(self, newer: "Items") -> "Items":
        return Items.of(pa.concat_tables([self.table, newer.table])) if len(newer) else self

    def detail(self, name: str, ids: Any) -> pa.ChunkedArray:
        """The "title", "categories" or "description" of each id, and null where there is none."""
        rows = self.ids.index(ids)
        return (self._titles if name == "title" else self.table[name]).take(pa.array(rows, mask=rows == len(self)))

    @functools.cached_property
    def ids(self) -> Vocabulary:
        return Vocabulary(self.table["item"])

    @functools.cached_property
    def _titles(self) -> pa.ChunkedArray:
        """In one chunk, or `take` would join the chunks at every request."""
        return pa.chunked_array([self.table["title"].combine_chunks()])


def last_rows(owners: Int[np.ndarray, " rows"], where: Bool[np.ndarray, " rows"], count: int) -> np.ndarray:
    """For each of `count` owners, its last row in which `where` holds, or -1."""
    rows, last = np.flatnonzero(where), np.full(count, -1)
    np.maximum.at(last, owners[rows], rows)
    return last

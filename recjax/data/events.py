"""The rules for the rows of one (user, item) pair.

A row is an event, and a review if it has a rating, a text, a summary or rationales.

- Rows of a pair with the same time are one event, which keeps the last review among them. A row without a time has
  that of the pair's latest row before it, or else that of the pair's first row that has one.
- The pair's latest review speaks for it. Its earlier events stay, without their reviews.

Applied to a table in parts, these give the same events as applied to the whole.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Int

from recjax.data import mapped, times
from recjax.data.items import last_rows
from recjax.data.vocabulary import codes

# A date that could not be read is kept as it was written. It still tells a repeat purchase from a duplicate.
UNREAD_TIME = "unread_time"
BLANKS: dict[str, Any] = {"rating": None, "text": "", "summary": "", "rationales": []}
ROLES = ("user", "item", "rating", "text", "summary", "time", "rationales", "weight", UNREAD_TIME)

DUPLICATE, REPLACED = "duplicate", "replaced by a later review"


class Settled(NamedTuple):
    """The events, each where its first row stood, and how many rows went for each reason."""

    table: pa.Table
    skipped: dict[str, int]


def pair_keys(table: pa.Table) -> Int[np.ndarray, " rows"]:
    """A number that rows share if they share their user and their item."""
    items = codes(table["item"]) + 1
    return (codes(table["user"]) + 1) * (items.max(initial=0) + 1) + items


def blanks(role: str, kind: pa.DataType, count: int) -> pa.Array:
    return pa.repeat(pa.scalar(BLANKS.get(role), kind), count)


def is_filled(column: pa.Array | pa.ChunkedArray) -> Bool[np.ndarray, " rows"]:
    """Which cells are neither null nor empty."""
    if column.type in (pa.string(), pa.large_string()):
        return np.asarray(pc.binary_length(column).fill_null(0)) > 0
    if pa.types.is_large_list(column.type) or pa.types.is_list(column.type):
        return np.asarray(pc.list_value_length(column).fill_null(0)) > 0
    return np.asarray(column.is_valid())


def is_review(table: pa.Table) -> Bool[np.ndarray, " rows"]:
    filled = [is_filled(table[role]) for role in BLANKS if role in table.column_names]
    return np.any([np.zeros(len(table), bool), *filled], axis=0)


def differ(first: pa.Table, second: pa.Table) -> Bool[np.ndarray, " rows"]:
    """Which rows of two tables of one length hold different reviews, by the columns that both have."""

    def comparable(column: pa.ChunkedArray, role: str) -> Any:
        if role == "rationales":
            return pc.binary_join(column, pa.scalar("\n", pa.large_string()))
        return column.fill_null(np.inf) if role == "rating" else column

    shared = [role for role in BLANKS if role in first.column_names and role in second.column_names]
    unequal = [pc.not_equal(comparable(first[role], role), comparable(second[role], role)) for role in shared]
    return np.any([np.zeros(len(first), bool), *map(np.asarray, unequal)], axis=0)


def settled(table: pa.Table, pairs: Int[np.ndarray, " rows"] | None = None) -> Settled:
    """`table` under the rules above. `pairs` are its `pair_keys`, where the caller has them."""
    pairs = pair_keys(table) if pairs is None else pairs
    again = np.diff(np.sort(pairs), prepend=-1) == 0
    if not again.any():
        return Settled(table, {})
    order = np.argsort(pairs)
    rows = np.sort(order[again | np.roll(again, -1)])
    rows = rows[np.argsort(pairs[rows], kind="stable")]
    pair, review = np.cumsum(np.diff(pairs[rows], prepend=-1) != 0) - 1, is_review(table)[rows]

    moment = _moments(table, rows, pair)
    unread = codes(table[UNREAD_TIME])[rows] if UNREAD_TIME in table.column_names else 0 * rows
    keys = (pair * (moment.max() + 1) + moment) * (unread.max() + 2) + unread + 1
    _, firsts, event = np.unique(keys, return_index=True, return_inverse=True)
    written = last_rows(event, review, len(firsts))
    sources = np.where(written < 0, firsts, written)
    by_time = np.lexsort((firsts, moment[firsts], pair[firsts]))
    speaking = last_rows(pair[firsts][by_time], written[by_time] >= 0, pair[-1] + 1)
    silenced = np.setdiff1d(np.flatnonzero(written >= 0), by_time[speaking[speaking >= 0]])

    origins = np.arange(len(table))
    origins[rows], origins[rows[firsts]] = -1, rows[sources]
    places = np.flatnonzero(origins >= 0)
    kept = mapped.joined(_rewritten(table, origins[places], np.isin(places, rows[firsts[silenced]])))
    for role in {"time", "weight"} & set(table.column_names):
        given = last_rows(event, is_filled(table[role])[rows], len(firsts))
        origins[rows[firsts]] = rows[np.where(given < 0, firsts, given)]
        kept = kept.set_column(kept.column_names.index(role), role, table[role].take(origins[places]))

    lost = np.flatnonzero(review & (sources[event] != np.arange(len(rows))))
    replaced = int(differ(mapped.taken(table, rows[lost]), mapped.taken(table, rows[sources[event[lost]]])).sum())
    counts = {DUPLICATE: len(table) - len(kept) - replaced, REPLACED: replaced}
    return Settled(kept, {reason: count for reason, count in counts.items() if count})


def _moments(table: pa.Table, rows: np.ndarray, pair: np.ndarray) -> Int[np.ndarray, " rows"]:
    """The rank of each row's time, own or inherited, from 1. It is 0 throughout a pair that has no time."""
    if "time" not in table.column_names:
        return np.zeros(len(rows), np.int64)
    numbers = times.as_numbers(table["time"])[rows]
    dated = ~np.isnan(numbers)
    own = np.where(dated, np.unique(numbers, return_inverse=True)[1] + 1, 0)
    # Each pair starts above all before it, so that one running maximum serves them all.
    floor = pair * (own.max() + 1)
    latest = np.maximum.accumulate(floor + own) - floor
    first = np.zeros(pair[-1] + 1, np.int64)
    owners, places = np.unique(pair[dated], return_index=True)
    first[owners] = own[dated][places]
    return np.where(dated, own, np.where(latest > 0, latest, first[pair]))


def _rewritten(table: pa.Table, rows: np.ndarray, silenced: Bool[np.ndarray, " rows"]) -> Iterator[pa.Table]:
    """These rows, those that are `silenced` without their reviews."""
    done = 0
    for block in mapped.in_blocks(table, rows):
        mask, done = silenced[done : done + len(block)], done + len(block)
        for role in set(BLANKS) & set(table.column_names) if mask.any() else ():
            blank = pa.scalar(BLANKS[role], block[role].type)
            block = block.set_column(block.column_names.index(role), role, pc.if_else(mask, blank, block[role]))
        yield block

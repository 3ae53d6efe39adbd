"""`Reviews`: the one table of events, with the items and the rating scale that go with it."""

import dataclasses
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Int

from recjax.data import events, mapped
from recjax.data.items import DETAILS, Items, last_rows
from recjax.data.mapped import Texts
from recjax.data.scale import RatingScale
from recjax.data.vocabulary import codes
from recjax.errors import require, require_at_least
from recjax.progress import log

UNUSED, TRAIN, TEST = 0, 1, 2  # a row's side in an official partition


@dataclasses.dataclass(frozen=True)
class Overview:
    """What was read: `rows` in the source, `reviews` kept, and the others counted by reason in `skipped`."""

    rows: int
    reviews: int
    users: int
    items: int
    mean_rating: float | None
    columns: dict[str, str]
    skipped: dict[str, int]
    rated: int
    scale: list[float] | None
    unused_columns: list[str]

    def __str__(self) -> str:
        lines = [f"Read {self.rows:,} rows and kept {self.reviews:,}: {self.users:,} users, {self.items:,} items."]
        if self.scale and self.rated:
            lines.append(
                f"{self.rated:,} are rated, from {RatingScale(*self.scale)}; mean rating {self.mean_rating:.2f}."
            )
        lines.append("Columns: " + ", ".join(f"{role} = {name!r}" for role, name in self.columns.items()) + ".")
        if self.unused_columns:
            lines.append("Not used: " + ", ".join(repr(name[:40]) for name in self.unused_columns[:40]) + ".")
        return "\n".join([*lines, *(f"Skipped {count:,}: {reason}." for reason, count in self.skipped.items())])


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Reviews:
    """A validated table of events. Each row has a user and an item; a rating, a text and a time are optional.

    Attributes:
        table: Its columns bear the names of their roles, in the order of `events.ROLES`.
        columns: Each role's name in the source.
        scale: The rating scale, if there is a rating column.
        items: The items' titles, categories and descriptions.
        date_order: "day_first" or "month_first", if the source's dates needed one.
        skipped: How many of the source's rows were left out, by reason.
        unused_columns: The source's columns that have no role.
        partitions: Each row's side in each official split, for an EXTRA folder.
    """

    table: pa.Table
    columns: dict[str, str] = dataclasses.field(default_factory=dict)
    scale: RatingScale | None = None
    items: Items = dataclasses.field(default_factory=Items)
    date_order: str | None = None
    skipped: dict[str, int] = dataclasses.field(default_factory=dict)
    unused_columns: tuple[str, ...] = ()
    partitions: Int[np.ndarray, "reviews partitions"] | None = None

    def __len__(self) -> int:
        return len(self.table)

    def __contains__(self, role: str) -> bool:
        return role in self.table.column_names or role in self.items

    def __getitem__(self, role: str) -> list[Any]:
        """A column of the events, or a detail of each event's item."""
        return list(self._column(role).to_pylist())

    def __repr__(self) -> str:
        return str(self.overview())

    def _column(self, role: str) -> pa.ChunkedArray:
        return self.items.detail(role, self.table["item"]) if role in DETAILS else self.table[role]

    def texts(self, role: str = "text") -> Texts:
        """The text or the summary of each row, read on demand. It is empty where the table has no such column."""
        return Texts(self.table[role]) if role in self else Texts.of([""])[np.zeros(len(self), np.int32)]

    def to_pandas(self) -> Any:
        roles = [*self.table.column_names, *filter(self.items.__contains__, DETAILS)]
        return pa.table({role: self._column(role) for role in roles}).to_pandas()

    def overview(self) -> Overview:
        users, items = (pc.count_distinct(self.table[role]).as_py() if role in self else 0 for role in ("user", "item"))
        ratings = self.table["rating"] if "rating" in self else pa.nulls(len(self), pa.float64())
        return Overview(
            rows=len(self) + sum(self.skipped.values()),
            reviews=len(self),
            users=users,
            items=items,
            mean_rating=pc.mean(ratings).as_py(),
            columns=self.columns,
            skipped=self.skipped,
            rated=len(self) - ratings.null_count,
            scale=[self.scale.low, self.scale.high] if self.scale else None,
            unused_columns=list(self.unused_columns),
        )

    def take(self, rows: Int[np.ndarray, " rows"]) -> "Reviews":
        partitions = None if self.partitions is None else self.partitions[rows]
        return dataclasses.replace(self, table=mapped.taken(self.table, rows), partitions=partitions)

    def keep(self, kept: Bool[np.ndarray, " reviews"], reason: str) -> "Reviews":
        """The rows where `kept` holds, with the others counted under `reason`."""
        return self if kept.all() else self.take(np.flatnonzero(kept))._counting({reason: int((~kept).sum())})

    def settled(self, pairs: Int[np.ndarray, " reviews"] | None = None) -> "Reviews":
        """This table under the rules of `events`: duplicates count once, and a pair's latest review speaks for it."""
        table, skipped = events.settled(self.table, pairs)
        return dataclasses.replace(self, table=table, partitions=None)._counting(skipped)

    def _counting(self, skipped: dict[str, int]) -> "Reviews":
        added = {reason: self.skipped.get(reason, 0) + count for reason, count in skipped.items()}
        return dataclasses.replace(self, skipped=self.skipped | added)

    def without_empty_columns(self) -> "Reviews":
        table = self.table.select(
            [role for role in self.table.column_names if events.is_filled(self.table[role]).any()]
        )
        return dataclasses.replace(self, table=table, scale=self.scale if "rating" in table.column_names else None)

    def require_on_scale(self) -> None:
        if self.scale and "rating" in self:
            ratings = np.asarray(self.table["rating"])
            off = ratings[self.scale.excludes(ratings)]
            require(
                not len(off),
                f"The rating {off[:1].sum():g} is off the scale of {self.scale}. Give the true one as --rating_scale.",
            )

    def with_items(self, items: Items) -> "Reviews":
        return dataclasses.replace(self, items=self.items.updated(items))

    def extended(self, more: "Reviews") -> "Reviews":
        """The events of this table and then those of `more`, settled. It has every column that either has."""
        newer = self._completed(more.table)
        if "time" in self and "time" in more and self.table["time"].type != newer["time"].type:
            log.warning("The times of the new rows are left out: one table has dates, and the other positions.")
            newer = newer.drop_columns("time")
        kinds = {field.name: field.type for table in (self.table, newer) for field in table.schema}
        roles = [role for role in events.ROLES if role in kinds]

        def widened(table: pa.Table) -> pa.Table:
            given = dict(zip(table.column_names, table.columns, strict=True))
            return pa.table(
                {role: given[role] if role in given else events.blanks(role, kinds[role], len(table)) for role in roles}
            )

        return Reviews(
            pa.concat_tables([widened(self.table), widened(newer)]),
            more.columns | self.columns,
            more.scale or self.scale,
            self.items.updated(more.items),
            more.date_order or self.date_order,
        ).settled()

    def _completed(self, newer: pa.Table) -> pa.Table:
        """`newer` with the parts of a review that it has no column for, where it repeats the rest of that review.

        An export of ratings alone would otherwise wipe out every text.
        """
        lacking = [role for role in events.BLANKS if role in self and role not in newer.column_names]
        if not lacking or not len(self):
            return newer
        pairs = codes(
            pa.array(events.pair_keys(pa.concat_tables(t.select(["user", "item"]) for t in (self.table, newer))))
        )
        standing = last_rows(pairs[: len(self)], events.is_review(self.table), pairs.max() + 1)[pairs[len(self) :]]
        before = mapped.taken(self.table, np.maximum(standing, 0))
        repeats = (standing >= 0) & events.is_review(newer) & ~events.differ(before, newer)
        for role in lacking:
            blank = pa.scalar(events.BLANKS[role], before[role].type)
            newer = newer.append_column(role, pc.if_else(repeats, before[role], blank))
        return newer

    def k_core(self, k: int) -> "Reviews":
        """The largest part in which every user has k items or more, and every item has k users or more."""
        require_at_least(0, k_core=k)
        if k <= 1:
            return self
        sides = np.stack([codes(self.table[role]) for role in ("user", "item")])
        pairs, pair_of_row = np.unique(sides, axis=1, return_inverse=True)
        kept = np.ones(pairs.shape[1], bool)
        while True:
            still = kept & np.all([np.bincount(side, kept)[side] >= k for side in pairs], axis=0)
            if still.sum() == kept.sum():
                break
            kept = still
        require(kept.any(), f"No review is left in the {k}-core of this table. Choose a smaller k_core.")
        return self.keep(kept[pair_of_row.ravel()], f"outside the {k}-core")

"""The one reader: any source to one validated table."""

import dataclasses
import os
import reprlib
from collections.abc import Callable, Mapping, Sequence, Set
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Int

from recjax.data import extra, formats, named, values
from recjax.data.columns import USUAL_NAMES, Wanted
from recjax.errors import InputError, require, require_at_least, require_choice
from recjax.progress import log

_CONVERTERS: dict[str, tuple[Callable[[Any], Any], pa.DataType]] = {
    "user": (values.to_id, pa.large_string()),
    "item": (values.to_id, pa.large_string()),
    "rating": (values.to_rating, pa.float64()),
    "text": (values.to_text, pa.large_string()),
    "summary": (values.to_text, pa.large_string()),
    "time": (values.to_id, pa.large_string()),
    "rationales": (values.to_rationales, pa.large_list(pa.large_string())),
}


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

    def __str__(self) -> str:
        mean = "" if self.mean_rating is None else f", mean rating {self.mean_rating:.2f}"
        return "\n".join(
            [
                f"Read {self.rows:,} rows and kept {self.reviews:,}: {self.users:,} users, {self.items:,} items{mean}.",
                "Columns: " + ", ".join(f"{role} = {name!r}" for role, name in self.columns.items()) + ".",
                *(f"Skipped {count:,}: {reason}." for reason, count in self.skipped.items()),
            ]
        )


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Reviews:
    """A validated table. Its columns bear the names of their roles; `columns` has the names in the source."""

    table: pa.Table
    columns: dict[str, str] = dataclasses.field(default_factory=dict)
    skipped: dict[str, int] = dataclasses.field(default_factory=dict)
    partitions: Int[np.ndarray, "reviews partitions"] | None = None

    def __len__(self) -> int:
        return len(self.table)

    def __contains__(self, role: str) -> bool:
        return role in self.table.column_names

    def __getitem__(self, role: str) -> list[Any]:
        return list(self.table[role].to_pylist())

    def __repr__(self) -> str:
        return str(self.overview())

    def to_pandas(self) -> Any:
        return self.table.to_pandas()

    def overview(self) -> Overview:
        users, items = (pc.count_distinct(self.table[role]).as_py() if role in self else 0 for role in ("user", "item"))
        mean = pc.mean(self.table["rating"]).as_py() if "rating" in self else None
        rows = len(self) + sum(self.skipped.values())
        return Overview(rows, len(self), users, items, mean, self.columns, self.skipped)

    def keep(self, kept: Bool[np.ndarray, " reviews"], reason: str) -> "Reviews":
        """The rows where `kept` holds, with the others counted under `reason`."""
        if kept.all():
            return self
        skipped = self.skipped | {reason: self.skipped.get(reason, 0) + int((~kept).sum())}
        partitions = None if self.partitions is None else self.partitions[kept]
        return Reviews(self.table.filter(kept), self.columns, skipped, partitions)

    def extended(self, more: "Reviews") -> "Reviews":
        """This table, followed by those rows of `more` that it does not have already."""
        roles = self.table.column_names
        compared = [role for role in roles if role not in ("summary", "time")]
        present = set(map(repr, zip(*(self[role] for role in compared), strict=True)))
        new = [repr(row) not in present for row in zip(*(more[role] for role in compared), strict=True)]
        if not all(new):
            log.info(
                "%d of the %d new rows are in the model already, and are not added again.", new.count(False), len(new)
            )
        blanks = {role: [_CONVERTERS[role][0](None)] * len(more) for role in roles if role not in more}
        added = pa.table({role: blanks.get(role) or more.table[role] for role in roles}, self.table.schema)
        return Reviews(pa.concat_tables([self.table, added.filter(new)]), self.columns)

    def k_core(self, k: int) -> "Reviews":
        """The largest part in which every user has reviewed k items or more, and every item has k users or more."""
        require_at_least(0, k_core=k)
        if k <= 1:
            return self
        codes = [self.table[role].combine_chunks().dictionary_encode().indices for role in ("user", "item")]
        pairs, pair_of_row = np.unique(np.stack(codes), axis=1, return_inverse=True)
        kept = np.ones(pairs.shape[1], bool)
        while True:
            still = kept & np.all([np.bincount(side, kept)[side] >= k for side in pairs], axis=0)
            if still.sum() == kept.sum():
                break
            kept = still
        require(kept.any(), f"No review is left in the {k}-core of this table. Choose a smaller k_core.")
        return self.keep(kept[pair_of_row.ravel()], f"outside the {k}-core")


def read_reviews(
    source: Any,
    *,
    columns: Mapping[str, str] | None = None,
    k_core: int = 0,
    need: Sequence[str] = ("user", "item"),
    use: Sequence[str] = tuple(USUAL_NAMES),
    every_row: bool = False,
) -> Reviews:
    """Reads a file, an EXTRA folder, a data set's name, or a pandas, Arrow or `datasets` table.

    Args:
        source: What to read.
        columns: The source's names for roles whose usual names it lacks, such as `{"item": "EAN"}`.
        k_core: Keeps only the users and items with this many reviews.
        need: The roles that must have a column.
        use: Further roles, read where they have one.
        every_row: Keeps rows that lack a user, an item or a rating, and admits a table with no rows.
    """
    if isinstance(source, Reviews):
        for role in need:
            require(role in source, f"The table has no {role} column. Name one with --{role}_column.")
        return source.k_core(k_core)
    for role in columns or {}:
        require_choice("column role", role, USUAL_NAMES)
    usual = {role: names for role, names in USUAL_NAMES.items() if role in (*need, *use)}
    raw, partitions = _read_raw(source, Wanted(usual, columns or {}, need))
    roles = [role for role in usual if role in raw.cells]
    table = pa.table({role: _convert(raw, role) for role in roles})
    # An optional column with nothing in it is as good as none.
    roles = [role for role in roles if role in need or any(cell.as_py() not in (None, "", []) for cell in table[role])]
    reviews = Reviews(table.select(roles), {role: raw.names[role] for role in roles}, partitions=partitions)
    if partitions is not None:
        reviews = read_reviews(reviews, need=need)
    if every_row:
        return reviews
    name = source if isinstance(source, str | os.PathLike) else "The table"
    require(len(reviews), f"{name} is empty: it has a header and no rows.")
    for role in ("user", "item", "rating"):
        if role in reviews:
            reviews = reviews.keep(np.asarray(reviews.table[role].is_valid()), f"no {role}")
    require(len(reviews), f"{name} has no usable row (skipped: {reviews.skipped}). Check its columns: {raw.names}.")
    return reviews.k_core(k_core)


def read_ids(source: Any, role: str, columns: Mapping[str, str] | None = None) -> list[str]:
    """The "user" or "item" column of a table, or a plain collection of ids. A blank is an id that nobody has."""
    return [value or "" for value in _read_column(source, role, columns)]


def read_texts(source: Any, columns: Mapping[str, str] | None = None) -> list[str]:
    """The text column of a table, or a plain collection of strings. Every row gives one."""
    return _read_column(source, "text", columns)


def _read_column(source: Any, role: str, columns: Mapping[str, str] | None) -> list[Any]:
    plain = isinstance(source, list | tuple | Set | range) or getattr(source, "ndim", None) == 1
    if plain and not any(isinstance(value, Mapping) for value in source):
        source, columns = {role: source}, None
    return read_reviews(source, columns=columns, need=(role,), use=(), every_row=True)[role]


def _read_raw(source: Any, wanted: Wanted) -> tuple[formats.RawTable, np.ndarray | None]:
    if isinstance(source, str) and named.is_named(source):
        source = named.fetch(source)
    if not isinstance(source, str | os.PathLike):
        return formats.read_memory(source, wanted), None
    path = Path(source).expanduser()
    if not path.is_dir():
        return formats.read_file(path, wanted), None
    raw = extra.read_records(path)
    return raw, extra.read_partitions(path, len(raw.cells["user"]))


def _convert(raw: formats.RawTable, role: str) -> pa.Array:
    convert, kind = _CONVERTERS[role]
    cells, converted = raw.cells[role], []
    try:
        for cell in cells:
            converted.append(convert(cell))
    except ValueError as error:
        row = len(converted)
        raise InputError(
            f"{raw.where(row)}: the {role} {reprlib.repr(cells[row])} in column {raw.names[role]!r} {error}. "
            "Mend or remove that row."
        ) from error
    if role == "rating":
        scales = sorted(filter(None, set(map(values.stated_maximum, set(cells)))))
        require(len(scales) <= 1, f"The ratings mix scales: some are out of {scales}. Put them on one scale.")
    return pa.array(converted, kind)

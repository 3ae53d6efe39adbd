"""The one reader: any source to one validated table."""

import dataclasses
import os
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Int

from recjax.data import extra, formats, named, raw, records, values
from recjax.data.columns import USUAL_NAMES, Wanted, plain
from recjax.data.mapped import ROWS_PER_BLOCK, Texts, gathered
from recjax.errors import InputError, require, require_at_least, require_choice
from recjax.progress import log, track

_CONVERTERS: dict[str, tuple[Callable[[Any], Any], pa.DataType]] = {
    "user": (values.to_id, pa.large_string()),
    "item": (values.to_id, pa.large_string()),
    "rating": (values.to_rating, pa.float64()),
    "text": (values.to_text, pa.large_string()),
    "summary": (values.to_text, pa.large_string()),
    "time": (values.to_id, pa.large_string()),
    "rationales": (values.to_rationales, pa.large_list(pa.large_string())),
    "title": (values.to_title, pa.large_string()),
}
OPTIONAL = ("summary", "time", "title")  # They tell no two reviews apart, and further reviews may lack them.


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

    def texts(self, role: str = "text") -> Texts:
        """The text or the summary of each row, read on demand. It is empty where the table has no such column."""
        return Texts(self.table[role]) if role in self else Texts.of([""])[np.zeros(len(self), np.int32)]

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
        batches = self.table.to_batches(ROWS_PER_BLOCK)
        masks = np.split(kept, np.cumsum([len(batch) for batch in batches]))
        table = gathered(map(pa.RecordBatch.filter, batches, masks), self.table.schema)
        return Reviews(table, self.columns, skipped, partitions)

    def extended(self, more: "Reviews") -> "Reviews":
        """This table, followed by those rows of `more` that it does not have already."""
        compared = [role for role in self.table.column_names if role not in OPTIONAL]
        theirs = self.table.filter(pc.is_in(self.table["user"], more.table["user"]))
        present = set(map(repr, theirs.select(compared).to_pylist()))
        new = [repr(row) not in present for row in more.table.select(compared).to_pylist()]
        if not all(new):
            log.info(
                "%d of the %d new rows are in the model already, and are not added again.", new.count(False), len(new)
            )
        roles = [role for role in _CONVERTERS if role in self or (role == "title" and role in more)]
        tables = (
            pa.table({role: each.table[role] if role in each else _blanks(role, len(each)) for role in roles})
            for each in (self, more.keep(np.array(new), "repeated"))
        )
        return Reviews(
            pa.concat_tables(tables), {role: (more.columns | self.columns).get(role, role) for role in roles}
        )

    def with_titles(self, items: Any, title_column: str | None = None) -> "Reviews":
        """These reviews with the titles in a table of items, such as Amazon's metadata or Yelp's businesses."""
        usual = {
            "item": f"{plain(self.columns.get('item', ''))} {USUAL_NAMES['item']} id",
            "title": f"title {USUAL_NAMES['title']}",
        }
        listed = _read(items, Wanted(usual, {"title": title_column} if title_column else {}, list(usual)))
        table = listed.table.drop_null()
        titles = table["title"].take(pc.index_in(self.table["item"], table["item"]))
        require(
            titles.null_count < len(titles),
            f"The table of items gives no title for any reviewed item, such as {self.table['item'][0].as_py()!r}. "
            f"Check that its column {listed.columns['item']!r} has the same ids.",
        )
        if untitled := pc.count_distinct(self.table["item"].filter(titles.is_null())).as_py():
            log.info("The table of items has no title for %d of the reviewed items.", untitled)
        columns = {role: self.table[role] for role in self.table.column_names}
        columns["title"] = pc.coalesce(titles, columns.get("title", titles))
        names = self.columns | {"title": listed.columns["title"]}
        return dataclasses.replace(self, table=pa.table(columns), columns=names)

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
    items: Any = None,
    need: Sequence[str] = ("user", "item"),
    use: Sequence[str] = tuple(USUAL_NAMES),
    every_row: bool = False,
) -> Reviews:
    """Reads a file, an EXTRA folder, a data set's name, or a pandas, Arrow or `datasets` table.

    Args:
        source: What to read.
        columns: The source's names for roles whose usual names it lacks, such as `{"item": "EAN"}`.
        k_core: Keeps only the users and items with this many reviews.
        items: A table with each item's title. The name in `columns["title"]` is then of that table.
        need: The roles that must have a column.
        use: Further roles, read where they have one.
        every_row: Keeps rows that lack a user, an item or a rating, and admits a table with no rows.
    """
    if items is not None:
        own = {role: name for role, name in (columns or {}).items() if role != "title"}
        reviews = read_reviews(source, columns=own, k_core=k_core, need=need, use=use, every_row=every_row)
        return reviews.with_titles(items, (columns or {}).get("title"))
    if isinstance(source, Reviews):
        for role in need:
            require(role in source, f"The table has no {role} column. Name one with --{role}_column.")
        return source.k_core(k_core)
    for role in columns or {}:
        require_choice("column role", role, USUAL_NAMES)
    usual = {role: names for role, names in USUAL_NAMES.items() if role in (*need, *use)}
    reviews = _read(source, Wanted(usual, columns or {}, need))
    if "title" in usual and "item" in reviews and not {"title", "summary"} & set(columns or {}):
        reviews = _with_titles_settled(reviews)
    if every_row:
        return reviews
    name = source if isinstance(source, str | os.PathLike) else "The table"
    require(len(reviews), f"{name} is empty: it has a header and no rows.")
    for role in ("user", "item", "rating"):
        if role in reviews:
            reviews = reviews.keep(np.asarray(reviews.table[role].is_valid()), f"no {role}")
    require(
        len(reviews), f"{name} has no usable row (skipped: {reviews.skipped}). Check its columns: {reviews.columns}."
    )
    return reviews.k_core(k_core)


def read_ids(source: Any, role: str, columns: Mapping[str, str] | None = None) -> list[str]:
    """The "user" or "item" column of a table, or a plain collection of ids. A blank is an id that nobody has."""
    return [value or "" for value in _read_column(source, role, columns)[role]]


def read_texts(source: Any, columns: Mapping[str, str] | None = None) -> Texts:
    """The text column of a table, or a plain collection of strings. Every row gives one."""
    return _read_column(source, "text", columns).texts()


def _read_column(source: Any, role: str, columns: Mapping[str, str] | None) -> Reviews:
    alone = isinstance(source, list | tuple | Set | range | Texts) or getattr(source, "ndim", None) == 1
    if alone and not any(isinstance(value, Mapping) for value in source):
        source, columns = {role: source}, None
    return read_reviews(source, columns=columns, need=(role,), use=(), every_row=True)


def _read(source: Any, wanted: Wanted) -> Reviews:
    if isinstance(source, str) and named.is_named(source):
        source = named.fetch(source)
    if isinstance(source, list):
        return _validated(records.from_records(enumerate(source, start=1), wanted, "the table", "row"), wanted)
    if not isinstance(source, str | os.PathLike):
        return _validated(raw.from_memory(source, wanted, "the table"), wanted)
    path = Path(source).expanduser()
    if not path.is_dir():
        return _validated(formats.read_file(path, wanted), wanted)
    reviews = _validated([extra.read_records(path)], wanted)
    reviews = dataclasses.replace(reviews, partitions=extra.read_partitions(path, len(reviews)))
    return read_reviews(reviews, need=wanted.needed)


def _validated(blocks: Iterable[raw.RawTable], wanted: Wanted) -> Reviews:
    names: dict[str, str] = {}
    filled, scales = set(wanted.needed), set[float | None]()
    schema = pa.schema({role: _CONVERTERS[role][1] for role in wanted.usual})

    def batches() -> Iterator[pa.RecordBatch]:
        with track("Reading rows", None) as advance:
            for block in blocks:
                count = max(map(len, block.cells.values()), default=0)
                columns = {role: _blanks(role, count) for role in wanted.usual}
                for role in filter(block.cells.__contains__, wanted.usual):
                    earlier, name = names.setdefault(role, block.names[role]), block.names[role]
                    require(earlier == name, f"Some records have {earlier!r}, others {name!r}. Set --{role}_column.")
                    columns[role] = _convert(block, role)
                    if role not in filled and not columns[role].equals(_blanks(role, count)):
                        filled.add(role)
                if "rating" in names:
                    scales.update(map(values.stated_maximum, set(block.cells["rating"])))
                yield pa.record_batch(columns, schema)
                advance(count)

    table, stated = gathered(batches(), schema), sorted(filter(None, scales))
    require(len(stated) <= 1, f"The ratings mix scales: some are out of {stated}. Put them on one scale.")
    # An optional column with nothing in it is as good as none.
    roles = [role for role in wanted.usual if role in names and role in filled]
    return Reviews(table.select(roles), {role: names[role] for role in roles})


def _blanks(role: str, count: int) -> pa.Array:
    convert, kind = _CONVERTERS[role]
    return pa.array([convert(None)] * count, kind)


def _convert(block: raw.RawTable, role: str) -> pa.Array:
    convert, kind = _CONVERTERS[role]
    cells, converted = block.cells[role], []
    try:
        for cell in cells:
            converted.append(convert(cell))
    except ValueError as error:
        row = len(converted)
        raise InputError(
            f"{block.where(row)}: the {role} {reprlib.repr(cells[row])} in column {block.names[role]!r} {error}. "
            "Mend or remove that row."
        ) from error
    return pa.array(converted, kind)


def _with_titles_settled(reviews: Reviews) -> Reviews:
    """A column called "title" or "name" may be the review's or the reviewer's. It is the item's if it follows that."""

    def names_items(role: str) -> bool:
        table = reviews.table.select(["item", role]).filter(pc.not_equal(reviews.table[role], ""))
        items, titles = (pc.count_distinct(column).as_py() for column in table.columns)
        pairs = len(table.group_by(table.column_names).aggregate([]))
        return bool(pairs == items <= 0.8 * len(table) and 2 * titles > items)

    columns, names = {role: reviews.table[role] for role in reviews.columns}, dict(reviews.columns)
    if names.get("title") == names["item"] or (plain(names.get("title")) == "name" and not names_items("title")):
        del columns["title"], names["title"]
    if "title" not in names and plain(names.get("summary")) == "title" and names_items("summary"):
        titles = pa.array(map(values.to_title, Texts(columns.pop("summary"))), pa.large_string())
        columns["title"], names["title"] = titles, names.pop("summary")
    return dataclasses.replace(reviews, table=pa.table(columns), columns=names)

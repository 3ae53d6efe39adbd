"""The one reader: any source to one validated table."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from recjax.data.items import DETAILS
from recjax.data.mapped import Texts
from recjax.data.reviews import Reviews
from recjax.data.scale import RatingScale
from recjax.errors import InputError, require, require_choice, require_rows
from recjax.io import extra, formats, named, records, sheet
from recjax.io.columns import ITEM_NAME, ITEM_NAMES, REVIEW_NAMES, Wanted, matches, plain
from recjax.io.conversion import Conventions, Conversion
from recjax.io.dates import DATE_ORDERS
from recjax.io.roles import Roles
from recjax.io.sheet import Sheet
from recjax.progress import log, track

Columns = Mapping[str, str] | None

_PLAIN_ID = re.compile(r"(?! )[ -~]{1,1000}(?<![ \"])(?<!\.0)")


def read_reviews(
    source: Any,
    *,
    columns: Columns = None,
    k_core: int = 0,
    items: Any = None,
    rating_scale: Any = None,
    date_order: str | None = None,
    need: Sequence[str] = ("user", "item"),
    like: Reviews | None = None,
) -> Reviews:
    """Reads a file, an EXTRA folder, a data set's name, or a pandas, Arrow or `datasets` table.

    Args:
        source: What to read.
        columns: The source's names for roles whose usual names it lacks, such as `{"item": "EAN"}`.
        k_core: Keeps only the users and items with this many reviews.
        items: A table of items. The names of a title, categories and a description in `columns` are then of that.
        rating_scale: The lowest and the highest rating. By default the ratings tell.
        date_order: "day_first" or "month_first", for dates such as 01/02/2024.
        need: The roles that must have a column. Without "user" among them, the table may be one person's history.
        like: The table that these rows join. Its column names, rating scale and order of dates hold for them.
    """
    own = (columns or {}) if items is None else without_details(columns)
    scale = None if rating_scale is None else RatingScale.of(rating_scale)
    if date_order is not None:
        require_choice("date_order", date_order, DATE_ORDERS)
    if isinstance(source, Reviews):
        reviews = _checked(source, need, scale or (like.scale if like else None))
    else:
        reviews = _read_events(
            source, _wanted(tuple(REVIEW_NAMES), need, own, like), Conventions(scale, date_order, like)
        )
    if like is not None and "item" in reviews:
        _require_the_same_ids(reviews, like, own)
    reviews = reviews.k_core(k_core)
    return reviews if items is None else with_items(reviews, items, columns)


def without_details(columns: Columns) -> dict[str, str]:
    """The names that are of the review table, where a table of items comes with it."""
    return {role: name for role, name in (columns or {}).items() if role not in DETAILS}


def with_items(reviews: Reviews, source: Any, columns: Columns = None, adding: bool = False) -> Reviews:
    """`reviews` with the details in a table of items, such as Amazon's metadata or Yelp's businesses.

    Only when `adding` may all of the items be unknown, which is otherwise a sign of the wrong column.
    """
    settled = {role: name for role, name in (columns or {}).items() if role in DETAILS}
    remembered = {"item": reviews.columns.get("item", "item")}
    wanted = Wanted(ITEM_NAMES, ["item"], settled, remembered)
    with _opened(source, wanted) as table:
        roles = Roles(table, wanted)
        require(
            len(roles.places) > 1,
            f"{table.source} has no title, categories or description. Point to one with a flag such as --title_column.",
        )
        items = Conversion(table, roles, Conventions()).items()
    reviewed = pc.unique(reviews.table["item"])
    described = pc.is_in(reviewed, items.table["item"])
    require(
        adding or described.true_count or pc.any(pc.is_in(items.table["item"], reviews.items.table["item"])).as_py(),
        f"The table of items gives no title for any reviewed item, such as {reviewed[0].as_py()!r}. "
        f"Check that its column {roles.name('item')!r} has the same ids.",
    )
    if described.false_count and not adding:
        log.info("The table of items lacks %d of the reviewed items.", described.false_count)
    names = {role: roles.name(role) for role in DETAILS if role in items}
    return dataclasses.replace(reviews.with_items(items), columns=reviews.columns | names)


def read_pairs(source: Any, columns: Columns = None, like: Reviews | None = None) -> tuple[list[str], list[str]]:
    """The users and the items of a table or of a list of (user, item). A blank is an id that nobody has."""
    if isinstance(source, list | tuple | zip):
        source = list(source)
        if not any(isinstance(pair, Mapping) for pair in source):
            shaped = all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in source)
            require(shaped, "Give the pairs as [(user, item), ...], or as a table.")
            source, columns = {"user": [user for user, _ in source], "item": [item for _, item in source]}, None
            if all(map(_are_plain_ids, source.values())):
                return source["user"], source["item"]
    table = _read_every_row(source, ("user", "item"), columns, like).table
    return table["user"].fill_null("").to_pylist(), table["item"].fill_null("").to_pylist()


def read_ids(source: Any, role: str, columns: Columns = None, like: Reviews | None = None) -> list[str]:
    """The "user" or "item" column of a table, or a plain collection of ids. A blank is an id that nobody has."""
    if isinstance(source, list | tuple) and _are_plain_ids(source):
        return list(source)
    return list(_read_column(source, role, columns, like).table[role].fill_null("").to_pylist())


def read_rated_texts(source: Any, columns: Columns, like: Reviews) -> Reviews:
    """`read_texts`, with each row's rating where the table has ratings on the scale of `like`."""
    if not _is_a_plain_collection(source):
        with contextlib.suppress(InputError):  # The text alone will do, and if that is at fault, it says so below.
            return _read_every_row(source, ("text",), columns, like, also=("rating",))
    return _read_column(source, "text", columns, like)


def read_texts(source: Any, columns: Columns = None, like: Reviews | None = None) -> Texts:
    """The text column of a table, or a plain collection of strings. Every row gives one."""
    return _read_column(source, "text", columns, like).texts()


def _are_plain_ids(ids: Sequence[Any]) -> bool:
    """Whether reading would leave these as they are, and so need not take the half millisecond that it does."""
    return all(type(each) is str and _PLAIN_ID.fullmatch(each) for each in ids)


def _is_a_plain_collection(source: Any) -> bool:
    alone = isinstance(source, list | tuple | Set | range | Texts) or getattr(source, "ndim", None) == 1
    return alone and not any(isinstance(value, Mapping) for value in source)


def _read_column(source: Any, role: str, columns: Columns, like: Reviews | None) -> Reviews:
    if _is_a_plain_collection(source):
        source, columns = {role: source}, None
    return _read_every_row(source, (role,), columns, like)


def _read_every_row(
    source: Any, roles: Sequence[str], columns: Columns, like: Reviews | None, also: Sequence[str] = ()
) -> Reviews:
    if isinstance(source, Reviews):
        return _checked(source, roles, None)
    wanted = _wanted((*roles, *also), roles, columns or {}, like)
    with _opened(source, wanted) as table:
        return Conversion(table, Roles(table, wanted), Conventions(earlier=like)).every_row()


def _read_events(source: Any, wanted: Wanted, conventions: Conventions) -> Reviews:
    # The records of an EXTRA folder stay as they were published, because its partitions count them.
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    folder = path if path and path.is_dir() else None
    with _opened(source, wanted) as table:
        roles = Roles(table, wanted)
        roles.look_for_missing()
        reviews = Conversion(table, roles, conventions).events("user" in wanted.needed, settle=folder is None)
    require_rows(len(reviews) or reviews.skipped, table.source, ": it has a header and no rows")
    require(
        len(reviews),
        f"{table.source} has no usable row (skipped: {reviews.skipped}). Check its columns: {reviews.columns}.",
    )
    if folder is not None:
        require(not reviews.skipped, f"Some records in {folder} have no user or no item. Download it again.")
        reviews = dataclasses.replace(reviews, partitions=extra.read_partitions(folder, len(reviews)))
    return _checked(reviews, wanted.needed, None)


def _wanted(roles: Sequence[str], need: Sequence[str], columns: Mapping[str, str], like: Reviews | None) -> Wanted:
    for role in columns:
        require_choice("column role", role, REVIEW_NAMES)
    return Wanted({role: REVIEW_NAMES[role] for role in roles}, need, columns, like.columns if like else {})


@contextlib.contextmanager
def _opened(source: Any, wanted: Wanted) -> Iterator[Sheet]:
    if isinstance(source, str) and named.is_named(source):
        source = named.fetch(source)
    if isinstance(source, list):
        yield records.from_records(enumerate(source, start=1), wanted, "the table", "row")
    elif not isinstance(source, str | os.PathLike):
        yield sheet.from_memory(source, "the table")
    elif (path := Path(source).expanduser()).is_dir():
        yield extra.read_records(path)
    else:
        with track(f"Reading {path.name}", None), formats.opened(path, wanted) as table:
            yield table


def _checked(reviews: Reviews, need: Sequence[str], scale: RatingScale | None) -> Reviews:
    """`reviews`, on `scale` if one is given, once it is known to have the roles in `need`."""
    for role in need:
        require(role in reviews, f"The table has no filled {role} column. Name one with --{role}_column.")
    if scale and "rating" in reviews:
        reviews = dataclasses.replace(reviews, scale=scale)
        reviews.require_on_scale()
    return reviews


def _require_the_same_ids(reviews: Reviews, like: Reviews, settled: Mapping[str, str]) -> None:
    """Refuses to take items' names for their ids, where the model's own column is missing."""
    name, earlier = reviews.columns.get("item", ""), like.columns.get("item", "")
    if "item" not in settled and plain(name) != plain(earlier) and matches(ITEM_NAME, name):
        require(
            pc.any(pc.is_in(pc.unique(reviews.table["item"]), like.table["item"])).as_py(),
            f"The model's items are from a column {earlier!r}, which this table lacks, and none of them is in its "
            f"column {name!r}. Add the ids, or insist with --item_column={name!r}.",
        )

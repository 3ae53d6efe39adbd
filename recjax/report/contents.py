"""What goes into the report's file: a small shop whole, and of a large one as much as keeps the file light."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from jaxtyping import Int

from recjax.answers.complaints import Complaints
from recjax.answers.directory import latest_first
from recjax.compute.blocks import evenly_spaced
from recjax.progress import track
from recjax.recommender import Recommender
from recjax.report.shop import LEADERS, complaints_view, shop_view
from recjax.report.views import View, Views

# A shop within all three is held whole. The bytes are those of the reviews, before they are compressed.
_SMALL_CUSTOMERS, _SMALL_ITEMS, _MOST_BYTES = 2500, 10_000, 10_000_000
_BYTES_PER_EVENT = 60
_PAGES_OF_A_LARGE_SHOP, _HISTORY_IN_A_LARGE_SHOP = 200, 50
_BRIEF_PAGES_WAIT = 8


class Contents(NamedTuple):
    """The views in a file. Every item that any of them names is among `items`."""

    shop: View
    complaints: View
    customers: list[View]
    items: list[View]
    reviews: list[View]


def contents(
    views: Views, names: Sequence[str] | None, k: int, most_users: int | None, most_items: int | None
) -> Contents:
    """With the customers of these ids, or else with a range of them. A limit of None is left to the shop's size."""
    rows, sizes = views.model.rows, _sizes(views.model)
    small = len(views.customers) <= _SMALL_CUSTOMERS and len(views.items) <= _SMALL_ITEMS and sizes.sum() <= _MOST_BYTES
    usual = None if small else _PAGES_OF_A_LARGE_SHOP
    longest = _HISTORY_IN_A_LARGE_SHOP if names is None and not small else None
    if names is None:
        spread = evenly_spaced(len(views.customers), most_users or usual or len(views.customers))
        on_the_first_page = np.arange(0 if most_users else min(LEADERS, len(views.customers)))
        names = rows.user_ids.name(views.customers.by_activity[np.union1d(spread, on_the_first_page)])
    complaints = Complaints(views.model.prepared)
    shop, blame = shop_view(views, complaints), complaints_view(views, complaints)
    items = views.items.by_activity[: most_items or usual].tolist()
    if most_items is None:
        items = list(dict.fromkeys(items + _items_in(views, [shop, blame])))

    customer_pages, item_pages = views.customer_pages(names, k), list(_item_pages(views, items))
    known = (customer for customer in map(views.customers.find, names) if customer is not None)
    histories = [views.customers.rows(customer)[:longest] for customer in known]
    had = (item for history in histories for item in rows.items[history].tolist())
    others = sorted({*_items_in(views, [shop, blame, customer_pages, item_pages]), *had} - set(items))
    pages = dict(zip(items, item_pages, strict=True)) | {item: views.item_page(item, brief=True) for item in others}

    wanted = [(each, 1.0) for each in (*histories, *_behind(views, blame))]
    wanted += [(_telling_first(views, item), 1.0) for item in items]
    wanted += [(_telling_first(views, item), _BRIEF_PAGES_WAIT) for item in others]
    wanted.append((_quoted_in(views, customer_pages), 0.0))
    return Contents(
        shop,
        blame,
        sorted(customer_pages, key=lambda page: -page["events"]),
        [pages[item] for item in sorted(pages, key=lambda item: (-views.items.events[item], item))],
        views.reviews(latest_first(_within_budget(wanted, sizes), rows.times)),
    )


def _item_pages(views: Views, items: Sequence[int]) -> Iterator[View]:
    similar = views.similar(items)
    with track("Describing items", len(items)) as advance:
        for item, like_it in zip(items, similar, strict=True):
            yield views.item_page(item, like_it)
            advance(1)


def _records(part: Any) -> Iterator[View]:
    """Every dict within some views."""
    if isinstance(part, dict):
        yield part
    for each in part.values() if isinstance(part, dict) else part:
        if isinstance(each, dict | list):
            yield from _records(each)


def _items_in(views: Views, content: Any) -> list[int]:
    """The items that `content` names. Only an item's record has a title."""
    aliases = dict.fromkeys(record["id"] for record in _records(content) if "title" in record)
    return [item for item in map(views.items.find, aliases) if item is not None]


def _quoted_in(views: Views, content: Any) -> Int[np.ndarray, " rows"]:
    """The reviews that `content` quotes. Only a quote's record has a customer."""
    pairs = {(record["customer"], record["item"]) for record in _records(content) if "customer" in record}
    rows = views.model.rows
    keys = [
        (views.customers.find(customer) or 0) * rows.item_count + (views.items.find(item) or 0)
        for customer, item in pairs
    ]
    return np.flatnonzero(np.isin(rows.users.astype(np.int64) * rows.item_count + rows.items, keys) & views.is_review)


def _behind(views: Views, blame: View) -> Iterator[Int[np.ndarray, " rows"]]:
    """The reviews behind each count of the complaints' page."""
    for complaint in blame["aspects"]:
        for item in _items_in(views, complaint):
            yield views.rows_that_say(views.items.rows(item), complaint["aspect"], "complaint")


def _sizes(model: Recommender) -> Int[np.ndarray, " rows"]:
    table, sizes = model.reviews.table, np.full(len(model.reviews), _BYTES_PER_EVENT)
    for role in {"text", "summary"} & set(table.column_names):
        sizes += np.asarray(pc.binary_length(table[role]).fill_null(0))
    return sizes


def _telling_first(views: Views, item: int) -> Int[np.ndarray, " rows"]:
    """An item's events: the clearest review behind each of its bars, then the second clearest, and then the latest."""
    opinions = views.model.prepared.reasoner.tallies.opinions
    bars = [tally.clearest[side][:2] for tally in views.tallies(item) for side in (-1, 1)]
    places = [place for turn in itertools.zip_longest(*bars) for place in turn if place is not None]
    return np.array(list(dict.fromkeys([*opinions.rows[places].tolist(), *views.items.rows(item).tolist()])), int)


def _within_budget(wanted: Iterable[tuple[np.ndarray, float]], sizes: np.ndarray) -> Int[np.ndarray, " rows"]:
    """The pages take turns at adding their next row until the file is full. Each waits so many rounds between turns."""
    rounds = np.full(len(sizes), np.inf)
    for rows, wait in wanted:
        rounds[rows] = np.minimum(rounds[rows], wait * np.arange(1, len(rows) + 1))
    order = np.argsort(rounds, kind="stable")[: np.isfinite(rounds).sum()]
    return order[np.cumsum(sizes[order]) <= _MOST_BYTES]

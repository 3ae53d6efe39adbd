"""The report as a server gives it: a page that holds no data, and the views that the page asks for."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from recjax.answers.complaints import Complaints
from recjax.answers.directory import Directory
from recjax.errors import InputError, require, require_choice
from recjax.opinions.model import TONES
from recjax.recommender import Recommender
from recjax.report.shell import report_shell
from recjax.report.shop import complaints_view, shop_view
from recjax.report.views import View, Views

Parameters = Mapping[str, str]

_CARDS = 10
_MOST_ENTRIES = 100
_LONGEST_SEARCH = 200


class Live:
    """One model's report. Making one costs nothing, and threads may share it."""

    def __init__(self, model: Recommender) -> None:
        self._model, self._shell = model, report_shell("live")

    def page(self) -> str:
        """The HTML for `GET /`."""
        return self._shell.render()

    def policy(self) -> str:
        """The page's Content-Security-Policy header."""
        return f"{self._shell.policy()}; frame-ancestors 'none'"

    def view(self, name: str, parameters: Parameters) -> Any:
        """The answer to `GET /report/NAME?PARAMETERS`, as plain lists and dicts. `source-file.js` gives the same."""
        views: dict[str, Callable[[Parameters], View]] = {
            "shop": lambda _: self._shop,
            "complaints": lambda _: self._blame,
            "customers": lambda given: _search(self._views.customers, self._views.customer_entry, given),
            "items": lambda given: _search(self._views.items, self._views.item_entry, given),
            "alias": lambda given: {"id": self._views.customers.alias_of(_required(given, "id"))},
            "customer": self._customer,
            "item": self._item,
            "reviews": self._reviews,
        }
        require_choice("view", name, views)
        return views[name](parameters)

    @functools.cached_property
    def _views(self) -> Views:
        return Views(self._model)

    @functools.cached_property
    def _complaints(self) -> Complaints:
        return Complaints(self._model.prepared)

    @functools.cached_property
    def _shop(self) -> View:
        return shop_view(self._views, self._complaints)

    @functools.cached_property
    def _blame(self) -> View:
        return complaints_view(self._views, self._complaints)

    def _customer(self, given: Parameters) -> View:
        name, customers = _required(given, "id"), self._views.customers
        index = customers.find(name)
        return self._views.customer_pages([name if index is None else customers.id(index)], _CARDS)[0]

    def _item(self, given: Parameters) -> View:
        item = self._known_item(_required(given, "id"))
        return self._views.item_page(item, self._views.similar([item])[0])

    def _known_item(self, name: str) -> int:
        if (item := self._views.items.find(name)) is None:
            raise InputError(f"The model has no item “{self._views.items.alias_of(name)}”.")
        return item

    def _reviews(self, given: Parameters) -> View:
        views, rows = self._views, self._model.rows
        require("item" in given or "customer" in given, "Give an item, a customer or both.")
        item = self._known_item(given["item"]) if "item" in given else None
        if "customer" in given:
            customer = views.customers.find(given["customer"])
            found = np.zeros(0, int) if customer is None else views.customers.rows(customer)
        else:
            found = views.items.rows(item or 0)
        if item is not None:
            found = found[(rows.items[found] == item) & views.is_review[found]]
        if "rating" in given:
            found = found[np.isclose(rows.ratings[found], _number(given, "rating", float), rtol=0, atol=1e-4)]
        if "tone" in given:
            require_choice("tone", given["tone"], list(TONES.values()))
        if "aspect" in given:
            found = views.rows_that_say(found, given["aspect"], given.get("tone"))
        return _paged(found, views.reviews, given)


def _search(directory: Directory, entry: Callable[[int], View], given: Parameters) -> View:
    words = given.get("q", "")
    require(len(words) <= _LONGEST_SEARCH, f"A search has at most {_LONGEST_SEARCH} characters.")
    return _paged(directory.search(words), lambda found: list(map(entry, found.tolist())), given)


def _paged(found: np.ndarray, entries: Callable[[np.ndarray], Sequence[View]], given: Parameters) -> View:
    offset, limit = _number(given, "offset", int, 0), _number(given, "limit", int, _MOST_ENTRIES)
    require(offset >= 0 and 0 <= limit <= _MOST_ENTRIES, f"offset starts at 0, and limit is 0 to {_MOST_ENTRIES}.")
    return {"total": len(found), "entries": entries(found[offset : offset + limit])}


def _required(given: Parameters, name: str) -> str:
    require(name in given, f"This view needs the parameter {name}.")
    return given[name]


def _number(given: Parameters, name: str, kind: type, default: int | None = None) -> Any:
    try:
        return kind(given.get(name, default))
    except ValueError as error:
        raise InputError(f"{name} must be a number, not {given[name][:40]!r}.") from error

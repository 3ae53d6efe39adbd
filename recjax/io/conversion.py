"""A sheet whose columns have roles, to `Reviews`."""

import contextlib
import dataclasses
import reprlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float

from recjax.data import events, mapped
from recjax.data.items import DETAILS, Items, last_rows
from recjax.data.reviews import Reviews
from recjax.data.scale import RatingScale, are_counts, likely_scale
from recjax.errors import InputError
from recjax.io import columns, content, identities, values
from recjax.io.dates import to_times
from recjax.io.roles import Roles
from recjax.io.sheet import STRING, Sheet
from recjax.progress import log

_NOT_RATED = (0, -1)


class Conventions(NamedTuple):
    """What the user has settled, and what holds from the table that a model was trained on."""

    scale: RatingScale | None = None
    date_order: str | None = None
    earlier: Reviews | None = None


class Conversion:
    """Converts each role's cells, and names the line of any that it cannot."""

    def __init__(self, sheet: Sheet, roles: Roles, conventions: Conventions) -> None:
        self._sheet, self._roles, self._conventions = sheet, roles, conventions
        self._places, self._used = dict(roles.places), set(roles.places.values())
        self._filled_in: set[str] = set()
        self._scale: RatingScale | None = None
        self._date_order: str | None = None

    def every_row(self) -> Reviews:
        """Each row as it stands, with null for a blank id."""
        return self._reviews(self._columns(), {})

    def events(self, many_people: bool, settle: bool) -> Reviews:
        """The rows that are events. With `many_people`, an id such as "Anonymous" is a new person in each row."""
        found = self._columns()
        for side in filter(found.__contains__, ("item", "user")):
            found[side] = self._identified(side, found, many_people)
        reasons = self._hidden() | {
            f"no {side}": np.asarray(found[side].is_null()) for side in ("user", "item") if side in found
        }
        kept, skipped = np.ones(len(next(iter(found.values()))), bool), {}
        for reason, marked in reasons.items():
            if count := int((kept & marked).sum()):
                skipped[reason], kept = count, kept & ~marked
        reviews = self._reviews(found, skipped, kept)
        if not (settle and "user" in found and "item" in found and len(reviews)):
            return reviews
        if "rationales" in reviews:
            return _with_lists_joined(reviews).settled()
        return reviews.settled(events.pair_keys(pa.table({side: found[side] for side in ("user", "item")}))[kept])

    def items(self, ids: pa.DictionaryArray | None = None) -> Items:
        """Each item's last title, categories and description. Only those cells are converted."""
        ids = self._converted("item", values.to_ids) if ids is None else ids
        owners, details = np.asarray(ids.indices.fill_null(len(ids.dictionary))), {"item": ids.dictionary}
        separator = self._roles.export.category_separator
        converters = (values.to_titles, lambda cells: values.to_categories(cells, separator), values.to_descriptions)
        for role, convert in zip(DETAILS, converters, strict=True):
            if role in self._places:
                cells = self._sheet.column(self._places[role])
                last = last_rows(owners, events.is_filled(cells), len(ids.dictionary) + 1)[:-1]
                with self._naming_the_cell(role, last):
                    details[role] = convert(cells.take(pa.array(last, mask=last < 0)))
        return Items.of(pa.table(details)) if len(details) > 1 else Items()

    def _reviews(self, found: dict[str, Any], skipped: dict[str, int], kept: np.ndarray | None = None) -> Reviews:
        items = self.items(found["item"]) if "item" in found and set(DETAILS) & set(self._places) else Items()
        sides = {side: self._as_strings(side, found[side]) for side in ("user", "item") if side in found}
        table = pa.table({role: (found | sides)[role] for role in events.ROLES if role in found})
        table = table if kept is None or kept.all() else mapped.taken(table, np.flatnonzero(kept))
        header = self._sheet.header
        names = {role: header[place] for role, place in self._places.items() if role in found or role in items}
        if events.UNREAD_TIME in found:
            names["time"] = header[self._places["time"]]
        unused = tuple(name for place, name in enumerate(header) if place not in self._used and name)
        return Reviews(table, names, self._scale, items, self._date_order, skipped, unused)

    def _as_strings(self, side: str, ids: pa.DictionaryArray) -> Any:
        """The sheet's own column, which needs no copy, if no id was changed."""
        cells = self._sheet.column(self._places[side])
        size = pc.sum(pc.binary_length(ids.dictionary).take(ids.indices)).as_py()
        unchanged = cells.type == STRING and not ids.null_count and side not in self._filled_in
        return cells if unchanged and size == pc.sum(pc.binary_length(cells)).as_py() else ids.cast(STRING)

    def _columns(self) -> dict[str, Any]:
        """Arrow lets go of the interpreter, so the columns are converted side by side."""
        converters = {"user": values.to_ids, "item": values.to_ids, "text": values.to_texts, "summary": values.to_texts}
        converters["rationales"] = values.to_rationales
        for place in self._places.values():
            self._sheet.column(place)  # What reads a file does so here, in one thread.
        with ThreadPoolExecutor(pa.cpu_count()) as workers:
            jobs = {
                role: workers.submit(self._converted, role, convert)
                for role, convert in converters.items()
                if role in self._places
            }
            others = self._ratings() | self._weights() | self._times()
            return {role: job.result() for role, job in jobs.items()} | others

    def _converted(self, role: str, convert: Callable[[pa.ChunkedArray], Any]) -> Any:
        with self._naming_the_cell(role):
            return convert(self._sheet.column(self._places[role]))

    @contextlib.contextmanager
    def _naming_the_cell(self, role: str, rows: np.ndarray | None = None) -> Iterator[None]:
        try:
            yield
        except values.BadCellError as error:
            row, place = error.row if rows is None else int(rows[error.row]), self._places[role]
            cell = reprlib.repr(self._sheet.column(place)[row].as_py())
            remedy = "" if str(error).endswith(".") else ". Mend or remove that row."
            raise InputError(
                f"{self._sheet.where(row)}: the {role} {cell} in column {self._sheet.header[place]!r} {error}{remedy}"
            ) from error

    def _ratings(self) -> dict[str, Any]:
        if "rating" not in self._places:
            return {}
        ratings, top = self._converted("rating", values.to_ratings)
        earlier = self._conventions.earlier and self._conventions.earlier.scale
        scale = self._conventions.scale or earlier or (None if top else self._roles.export.scale)
        if scale:
            ratings = np.where(np.isin(ratings, _NOT_RATED) & (ratings < scale.low) & (top != 1), np.nan, ratings)
        given = ratings[~np.isnan(ratings)]
        if not len(given):
            return {"rating": pa.nulls(len(ratings), pa.float64())} if earlier else {}
        if not scale and not top and are_counts(given):
            log.info(
                "The column %r holds counts, not stars, so it weighs the events. For ratings, give --rating_scale.",
                self._roles.name("rating"),
            )
            self._places["weight"] = self._places.pop("rating")
            return {}
        self._scale = scale or likely_scale(given, top)
        with self._naming_the_cell("rating"):
            self._require_on_scale(ratings, top)
        return {"rating": pa.array(ratings, from_pandas=True)}

    def _require_on_scale(self, ratings: Float[np.ndarray, " rows"], top: float | None) -> None:
        assert self._scale
        scale, off = self._scale, self._scale.excludes(ratings)
        if top and top != scale.high and not self._conventions.scale:
            fault = f"is out of {top:g}, and the model's ratings go from {scale}. Put the new ratings on that scale."
            raise values.BadCellError(int(np.argmin(np.isnan(ratings))), fault)
        if not off.any():
            return
        row, others = int(off.argmax()), f", as are {off.sum() - 1:,} more" * bool(off.sum() > 1)
        remedy = f"Mend that row, or give the true scale as --rating_scale={min(scale.low, np.nanmin(ratings)):g},"
        remedy += f"{max(scale.high, np.nanmax(ratings)):g}."
        if ratings[row] in _NOT_RATED:
            remedy += f' If it means "not rated", give --rating_scale={scale.low:g},{scale.high:g}.'
        raise values.BadCellError(row, f"is off the scale of {scale}{others}. {remedy}")

    def _weights(self) -> dict[str, Any]:
        if "weight" not in self._places:
            return {}
        weights = self._converted("weight", values.to_ratings).values
        return {"weight": pa.array(np.maximum(weights, 0), from_pandas=True)}

    def _times(self) -> dict[str, Any]:
        if "time" not in self._places:
            return {}
        _, order, earlier = self._conventions
        read = self._converted("time", lambda cells: to_times(cells, order, earlier.date_order if earlier else None))
        self._date_order, found = read.order, {}
        if read.values.null_count < len(read.values):
            found["time"] = read.values
        if read.unread is not None:
            found[events.UNREAD_TIME] = read.unread
            count, name = len(read.unread) - read.unread.null_count, self._roles.name("time")
            log.warning("Going on without %s dates of the column %r: %s", f"{count:,}", name, read.problem)
        return found

    def _identified(self, side: str, found: dict[str, Any], many_people: bool) -> pa.DictionaryArray:
        """The side's ids, with a blank or an anonymous one filled in from the sheet's other columns."""

        def anonymous(ids: pa.DictionaryArray) -> Bool[np.ndarray, " rows"]:
            shared = side == "user" and many_people
            return identities.is_anonymous(ids, self._roles.export.guests) if shared else np.zeros(len(ids), bool)

        ids = found[side]
        guests = anonymous(ids)
        lacking = guests | np.asarray(ids.is_null())
        if not lacking.any():
            return ids
        self._filled_in.add(side)
        for place in self._roles.spares(side):
            name, cells = self._sheet.header[place], self._sheet.column(place)
            unique = columns.matches(columns.E_MAIL if side == "user" else "~(handle|slug|sku)", name)
            # A second id is of another kind than the first, and may clash with it.
            if (unique or (side == "user" and not columns.matches("~_id", name))) and content.sample(cells):
                spare = values.to_ids(cells)
                guests |= lacking & anonymous(spare)
                filling = lacking & np.asarray(spare.is_valid()) & ~anonymous(spare)
                if filling.any():
                    ids = identities.filled_in(ids, filling, spare, ~lacking if unique else None)
                    lacking, guests = lacking & ~filling, guests & ~filling
                    self._used.add(place)
        if not guests.any():
            return ids
        log.info("%s rows are by guests or anonymous users. Each counts as a person of its own.", f"{guests.sum():,}")
        return identities.with_guests(ids, guests, pa.table(found))

    def _hidden(self) -> dict[str, Bool[np.ndarray, " rows"]]:
        """The rows that an export marks as no reviews to show, by reason."""
        export, places = self._roles.export, {columns.plain(name): n for n, name in enumerate(self._sheet.header)}

        def is_among(name: str, marks: Any) -> Bool[np.ndarray, " rows"]:
            self._used.add(place := places[columns.plain(name)])
            cells = pc.utf8_lower(values.to_ids(self._sheet.column(place)).cast(STRING))
            return np.asarray(pc.is_in(cells, pa.array(marks, STRING)))

        def has(name: str | None) -> bool:
            return columns.plain(name) in places and bool(
                content.sample(self._sheet.column(places[columns.plain(name)]))
            )

        marked = [is_among(name, marks) for name, marks in export.skip.items() if has(name)]
        reasons = {"spam or unpublished": np.any(marked, axis=0)} if marked else {}
        if export.replies and has(export.replies):
            reasons["a reply to a review"] = ~is_among(export.replies, ["0", None])
        return reasons


def _with_lists_joined(reviews: Reviews) -> Reviews:
    """A rationale table may give each phrase a row of its own. Each of such rows gets the phrases of them all."""
    table, pairs = reviews.table, events.pair_keys(reviews.table)
    _, pair, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    repeated = counts[pair] > 1
    if not repeated.any():
        return reviews
    rows, joined = table.filter(repeated).to_pylist(), dict[str, list[str]]()
    keys = [repr([value for role, value in row.items() if role != "rationales"]) for row in rows]
    for key, row in zip(keys, rows, strict=True):
        joined[key] = list(dict.fromkeys([*joined.get(key, ()), *row["rationales"]]))
    lists = pa.chunked_array([*table["rationales"].chunks, pa.array(map(joined.get, keys), table["rationales"].type)])
    places = np.where(repeated, len(table) + np.cumsum(repeated) - 1, np.arange(len(table)))
    column = table.column_names.index("rationales")
    return dataclasses.replace(reviews, table=table.set_column(column, "rationales", lists.take(places)))

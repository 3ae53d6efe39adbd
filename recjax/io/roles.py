"""Which column of a sheet plays which role: by the user's word, by known exports, by name, and by content."""

import re
from collections.abc import Iterator

import numpy as np

from recjax.data.events import BLANKS
from recjax.data.scale import are_counts
from recjax.errors import InputError, require
from recjax.io import columns, content
from recjax.io.columns import Wanted, matches, plain, words_in
from recjax.io.exports import export_of
from recjax.io.sheet import Sheet
from recjax.progress import log

NO_COLUMN = "none"

_BY_EXPORT = -1
_SURE_NAMES = 10  # This many of the first patterns of a rating or a text leave no doubt.
_MOST_COLUMNS_SEARCHED = 100
_ABOUT_BOOKS = "~(isbn(_1[03])?|publisher|book_title)"
_NO_STARS = set(
    "id index count number num votes helpful useful funny cool day week month year hour age size price quantity page "
    "position rank level category type group class average avg mean".split()
)
_NO_REVIEW = set("reply response answer address description title name url categories category tags agent".split())
_AMAZON_ITEM, _AMAZON_USER = re.compile(r"B[0-9A-Z]{9}|\d{9}[\dX]"), re.compile(r"A[0-9A-Z]{10,}")


class Roles:
    """The roles of one sheet's columns.

    Attributes:
        places: Each role's place in the header, if it has a column.
        export: The quirks of the export that the sheet is, if any.
    """

    def __init__(self, sheet: Sheet, wanted: Wanted) -> None:
        self._sheet, self._wanted, self.export = sheet, wanted, export_of(sheet.header)
        self.places: dict[str, int] = {}
        self._absent = {role for role in wanted.names if self.export.columns.get(role, "") is None}
        for role in filter(wanted.names.__contains__, wanted.settled):
            self._settle(role, wanted.settled[role])
        if sheet.has_header:
            # The item goes first, because other columns are told by whether they follow it.
            for role in sorted(wanted.names, key=lambda role: role != "item"):
                if self._is_open(role):
                    self._choose(role)
            self._tell_titles()
        else:
            self._by_position()
        for role in wanted.needed:
            if role not in self.places:
                raise InputError(self._missing(role))
        self.places = {role: self.places[role] for role in wanted.names if role in self.places}

    def name(self, role: str) -> str:
        return self._sheet.header[self.places[role]]

    def spares(self, role: str) -> list[int]:
        """The further columns that could play a role, best first."""
        named = self._candidates(role) if self._sheet.has_header else []
        return [place for _, place in named if self._suits(role, place, sure=False)]

    def look_for_missing(self) -> None:
        """Where the rating or the text has no column and an unused one looks like it, uses that or asks."""
        if self._sheet.has_header and self._is_open("text"):
            found = [place for place in self._unused(_NO_REVIEW) if content.is_like_prose(self._sheet.column(place))]
            if found := [place for place in found if not self._describes_a_side(place)]:
                require(len(found) == 1, self._question("text", found))
                self.places["text"] = found[0]
                log.info("The column %r looks like the reviews' text, and is read as that.", self.name("text"))
        if self._sheet.has_header and self._is_open("rating"):
            found = [place for place in self._unused(_NO_STARS) if content.is_like_stars(self._sheet.column(place))]
            found = [place for place in found if not self._describes_a_side(place)]
            require(not found, self._question("rating", found))

    def _is_open(self, role: str) -> bool:
        return role in self._wanted.names and role not in self.places and role not in self._absent

    def _unused(self, never: set[str]) -> Iterator[int]:
        for place, name in enumerate(self._sheet.header[:_MOST_COLUMNS_SEARCHED]):
            if place not in self.places.values() and name and never.isdisjoint(words_in(name).split()):
                yield place

    def _settle(self, role: str, name: str) -> None:
        header = self._sheet.header
        found = [place for place, other in enumerate(header) if other == name]
        found = found or [place for place, other in enumerate(header) if plain(other) == plain(name)]
        found = found or [place for place, other in enumerate(header) if words_in(other) == words_in(name)]
        if not found and str(name).isdecimal() and 1 <= int(name) <= len(header):
            found = [int(name) - 1]
        if not found and plain(name) == NO_COLUMN:
            self._absent.add(role)
            return
        require(found, f"{self._sheet.source} has no column {name!r}. Its columns are: {self._listed()}.")
        require(len(found) == 1, f"{self._sheet.source} has {len(found)} columns named {name!r}. Rename one.")
        counted = role == "rating" and "weight" in self._wanted.names and matches(columns.COUNT, header[found[0]])
        self.places["weight" if counted else role] = found[0]

    def _candidates(self, role: str) -> list[tuple[int, int]]:
        """The rank and the place of each free column whose name suits the role, best first."""
        by_export, found = plain(self.export.columns.get(role) or "?"), []
        for place, name in enumerate(self._sheet.header):
            rank = self._wanted.rank(role, name)
            rank = min(_BY_EXPORT, rank or 0) if name and plain(name) == by_export != "" else rank
            if rank is not None and place not in self.places.values():
                found.append((rank, place))
        return sorted(found)

    def _choose(self, role: str) -> None:
        named, header = self._candidates(role), self._sheet.header
        for rank, place in named:
            if not self._suits(role, place, sure=rank < _SURE_NAMES):
                continue
            twins = sum(plain(name) == plain(header[place]) for name in header)
            require(twins == 1, f"{self._sheet.source} has {twins} columns named {header[place]!r}. Rename one.")
            if role in ("rating", "text"):
                tied = [other for same, other in named if same == rank and self._suits(role, other, rank < _SURE_NAMES)]
                require(len(tied) == 1, self._question(role, tied))
            self.places[role] = place
            return
        # A needed column may be empty, as in a list of nobody. In an update, an empty one says that there is nothing.
        kept = role in self._wanted.needed or (role in BLANKS and role in self._wanted.remembered)
        if kept and (empty := [p for _, p in named if content.is_empty(self._sheet.column(p))]):
            self.places[role] = empty[0]

    def _suits(self, role: str, place: int, sure: bool) -> bool:
        """Whether the cells bear the name out. Under a `sure` name, a bad cell is its row's fault."""
        cells, name = self._sheet.column(place), self._sheet.header[place]
        if content.is_empty(cells):
            return False
        if role == "user" and matches("~author(_(id|name))?", name) and self._wanted.rank(role, name) != -2:
            # A book's author is not its reader.
            about_books = any(matches(_ABOUT_BOOKS, other) for other in self._sheet.header)
            return matches("(reviews?|comment) .*", name) or not (about_books or self._follows("item", place))
        if role == "rating":
            return sure or (len(content.numbers(cells, 0.25)) > 0 and not self._describes_a_side(place))
        if role == "text" and ("text" not in self._wanted.needed or not sure):
            return not content.is_numeric(cells) and (sure or not self._describes_a_side(place))
        if role == "weight":
            found = content.numbers(cells)
            return len(found) > 0 and found.min() >= 0 and not self._follows("item", place)
        return role != "time" or sure or content.is_like_times(cells)

    def _follows(self, side: str, place: int, **limits: float) -> bool:
        column = self._sheet.column
        return side in self.places and content.follows(column(self.places[side]), column(place), **limits)

    def _describes_a_side(self, place: int) -> bool:
        return self._follows("item", place) or self._follows("user", place, repeating=0.2)

    def _tell_titles(self) -> None:
        """A column called "title" or "name" may be the review's or the user's. It is the item's if it follows it."""

        def names_items(role: str) -> bool:
            return self._follows("item", self.places[role], repeating=0.8, telling=0.5)

        def is_guessed(role: str, name: str) -> bool:
            told = (*self._wanted.settled, *self.export.columns)
            return role in self.places and role not in told and plain(self.name(role)) == name

        if "summary" not in self._wanted.names or "title" not in self._wanted.names:
            return
        known = plain(self._wanted.remembered.get("title")), plain(self._wanted.remembered.get("summary"))
        if is_guessed("title", "name") and known[0] != "name" and not names_items("title"):
            del self.places["title"]
        undecided = self._is_open("title") and is_guessed("summary", "title") and known[1] != "title"
        if undecided and (known[0] == "title" or names_items("summary")):
            self.places["title"] = self.places.pop("summary")

    def _by_position(self) -> None:
        """Without a header, the ids come first, and the content tells the rest."""
        names, column = self._wanted.names, self._sheet.column
        free = [place for place in range(len(self._sheet.header)) if place not in self.places.values()]
        leading = ["item", "title"] if "user" not in names and "title" in names else ["user", "item"]
        if len(self._sheet.header) == 1:
            leading = list(self._wanted.needed[-1:])
        elif "user" in names and "user" not in self._wanted.needed and not self._is_open_id(free[1:2]):
            leading = ["item"]  # one person's history
        elif len(free) > 1 and self._all_match(free[0], _AMAZON_ITEM) and self._all_match(free[1], _AMAZON_USER):
            leading = leading[::-1]  # Amazon's ratings of 2018
        for role in (role for role in leading if role not in self.places and free):
            place = free.pop(0)
            self.places |= {role: place} if self._is_open(role) else {}
        for place in free:
            numbers, sample = content.numbers(column(place)), content.sample(column(place))
            if "title" in leading:
                role = "categories" if len(free) == 1 and not len(numbers) else ""
            elif len(numbers) and np.median(numbers) < 1e7:
                role = "weight" if are_counts(numbers) or "weight" in self.places else "rating"
            else:
                role = "time" if content.is_like_times(column(place)) else "text" if " " in "".join(sample) else ""
            self.places |= {role: place} if self._is_open(role) else {}

    def _is_open_id(self, places: list[int]) -> bool:
        """Whether the column at the first of `places`, if any, could hold ids and not only ratings."""
        numbers = content.numbers(self._sheet.column(places[0])) if places else np.zeros(1)
        return len(self._sheet.header) > 2 or not len(numbers) or numbers.max() > 10

    def _all_match(self, place: int, pattern: re.Pattern[str]) -> bool:
        return all(map(pattern.fullmatch, content.sample(self._sheet.column(place))[:20]))

    def _listed(self) -> str:
        return ", ".join(repr(name[:40]) for name in self._sheet.header[:30])

    def _question(self, role: str, places: list[int]) -> str:
        names = [self._sheet.header[place] for place in places] or [""]
        return (
            f"In {self._sheet.source}, {' or '.join(map(repr, names))} could be the {role}. "
            f"Say so with --{role}_column={names[0]!r}, or go without one with --{role}_column={NO_COLUMN}."
        )

    def _missing(self, role: str) -> str:
        flag = f", or point to it with --{role}_column" if role in columns.REVIEW_NAMES else ""
        alone = " One person's own list is given as --history." if role == "user" and "item" in self.places else ""
        source, listed = self._sheet.source, self._listed()
        return f"{source} has no {role} column. Its columns are: {listed}. Name that column {role!r}{flag}.{alone}"

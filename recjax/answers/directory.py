"""A model's users or its items as people look them up: by an id that is safe to show, or by a few words."""

import functools
import itertools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Int

from recjax.answers.prepared import Prepared
from recjax.text.masking import masked


class Directory:
    """The users or the items. An alias is an id as it is shown: the id itself, unless that is an e-mail address.

    Attributes:
        events: How many events each has.
        rated: How many of those have a rating.
        mean_ratings: The mean of those ratings, or NaN.
        by_activity: The indices, from the most events to the fewest.
    """

    def __init__(self, model: Prepared, side: str) -> None:
        rows, self._rows_of = model.rows, model.rows_of[side]
        self._ids, self._times = rows.user_ids if side == "user" else rows.item_ids, rows.times
        self._titles = model.titles[: len(self)] if side == "item" else None
        owners, has_rating = rows.sides()[side][0], ~np.isnan(rows.ratings)
        self.events = np.bincount(owners, minlength=len(self))
        self.rated = np.bincount(owners[has_rating], minlength=len(self))
        totals = np.bincount(owners[has_rating], rows.ratings[has_rating], len(self))
        self.mean_ratings = totals / np.where(self.rated, self.rated, np.nan)
        self.by_activity = np.argsort(-self.events, kind="stable")
        self._aliases = dict(self._distinct_masks())
        self._by_alias = {alias: index for index, alias in self._aliases.items()}

    def __len__(self) -> int:
        return len(self._ids)

    def id(self, index: int) -> str:
        return str(self._ids.ids[index].as_py())

    def alias(self, index: int) -> str:
        return self._aliases.get(index) or self.id(index)

    def find(self, name: str) -> int | None:
        """The index of an id or an alias."""
        index = self._by_alias[name] if name in self._by_alias else int(self._ids.index([name])[0])
        return index if index < len(self) else None

    def alias_of(self, name: str) -> str:
        """The alias of an id, known or not. A stranger's address never takes the alias of someone known."""
        if "@" not in name:
            return name
        if (index := self.find(name)) is not None:
            return self.alias(index)
        return masked(name) if self.find(masked(name)) is None else f"{masked(name)} (new)"

    def rows(self, index: int) -> Int[np.ndarray, " rows"]:
        """One's events, the latest first."""
        return latest_first(self._rows_of.row(index), self._times)

    def search(self, words: str) -> Int[np.ndarray, " found"]:
        """Those whose alias and title hold all the words, in any case and with any accents, the most active first.

        One whose alias is just those words leads. What a mask hides is not searched.
        """
        found = np.ones(len(self), bool)
        for word in set(_folded(pa.array([words]))[0].as_py().split()):
            found &= np.asarray(pc.match_substring(self._searched, word))
        order, exact = self.by_activity[found[self.by_activity]], self.find(words.strip())
        return order if exact is None else np.append([exact], order[order != exact])

    @functools.cached_property
    def _searched(self) -> pa.Array:
        names = self._ids.ids.to_numpy(zero_copy_only=False)
        names[list(self._aliases)] = list(self._aliases.values())
        columns = [pa.array(each, pa.large_string()) for each in (names, self._titles) if each is not None]
        space = pa.scalar(" ", pa.large_string())
        return _folded(pc.binary_join_element_wise(*columns, space, null_handling="skip"))

    def _distinct_masks(self) -> Iterator[tuple[int, str]]:
        """Addresses that mask alike are numbered. A hash would tell them apart too, but would confirm a guess."""
        indices = np.flatnonzero(pc.match_substring(self._ids.ids, "@"))
        names = self._ids.name(indices)
        taken, spares = set(names), dict[str, Iterator[str]]()
        for index, name in zip(indices.tolist(), names, strict=True):
            if (mask := masked(name)) != name:
                alias = next(each for each in spares.setdefault(mask, _numbered(mask)) if each not in taken)
                yield index, alias


def latest_first(rows: Int[np.ndarray, " rows"], times: np.ndarray) -> Int[np.ndarray, " rows"]:
    """These rows by their times. Those without one come last, and of equals the later in the table comes first."""
    return np.asarray(rows[np.lexsort((-rows, -times[rows]))])


def _numbered(mask: str) -> Iterator[str]:
    return itertools.chain([mask], (f"{mask} ({number})" for number in itertools.count(2)))


def _folded(texts: pa.Array) -> pa.Array:
    return pc.utf8_lower(pc.replace_substring_regex(pc.utf8_normalize(texts, "NFKD"), r"\p{M}", ""))

"""The items of each category."""

import difflib
import reprlib

import numpy as np
import pyarrow.compute as pc
from jaxtyping import Bool

from recjax.compute.ragged import Ragged
from recjax.data.items import Items
from recjax.data.vocabulary import Vocabulary
from recjax.errors import InputError, require

_SUGGESTED, _MOST_COMPARED, _LONGEST_NAME = 5, 2000, 100


class Categories:
    """Names are compared without regard to letter case."""

    def __init__(self, catalog: Items, item_ids: Vocabulary) -> None:
        lists = catalog.detail("categories", item_ids.ids)
        labels = pc.list_flatten(lists)
        names, self._items = Vocabulary(labels), len(item_ids) + 1
        self._names: list[str] = names.ids.to_pylist()
        self._folded = Vocabulary(list(map(_folded, self._names)))
        self._of_name = self._folded.index(list(map(_folded, self._names)))
        groups = Ragged.grouping(self._of_name[names.index(labels)], len(self._folded))
        self._members = Ragged(groups.offsets, np.asarray(pc.list_parent_indices(lists))[groups.values])

    def members(self, name: str) -> Bool[np.ndarray, " items"]:
        require(self._names, "No item has a category. Give a table of items that has them, as --items.")
        (category,) = self._folded.index([_folded(name)])
        if category == len(self._folded):
            raise InputError(f"No item has the category {reprlib.repr(name)}. {self._suggestion(name)}")
        members = np.zeros(self._items, bool)
        members[self._members.row(category)] = True
        return members

    def _suggestion(self, name: str) -> str:
        largest = np.argsort(-self._members.lengths(self._of_name), kind="stable")[:_MOST_COMPARED]
        names = {_folded(self._names[n]): self._names[n] for n in largest}
        close = difflib.get_close_matches(_folded(name)[:_LONGEST_NAME], names, _SUGGESTED)
        listed = ", ".join(repr(names[each]) for each in close or list(names)[:_SUGGESTED])
        return f"The {'nearest' if close else 'largest'} are {listed}."


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())

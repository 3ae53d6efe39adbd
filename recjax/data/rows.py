"""Reviews as the models see them: indices in place of ids."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float, Int
from scipy import sparse

from recjax.data.mapped import Texts
from recjax.data.reviews import Reviews


class Vocabulary:
    """Ids and their indices. Every unknown id gets the index `len(vocabulary)`."""

    def __init__(self, ids: pa.Array | pa.ChunkedArray) -> None:
        self.ids = pc.unique(ids)

    def __len__(self) -> int:
        return len(self.ids)

    def index(self, ids: Any) -> Int[np.ndarray, " ids"]:
        ids = ids if isinstance(ids, pa.Array | pa.ChunkedArray) else pa.array(ids, self.ids.type)
        return np.array(pc.index_in(ids, value_set=self.ids).fill_null(len(self)), np.int32)

    def name(self, indices: Sequence[int] | np.ndarray) -> list[str]:
        return list(self.ids.take(np.asarray(indices, np.int64)).to_pylist())


@dataclasses.dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of a table.

    `user_count` and `item_count` are those of the whole table plus one. The last index never has a row and stands for
    every unknown id, so to a model a stranger is simply someone with no training rows.
    """

    users: Int[np.ndarray, " rows"]
    items: Int[np.ndarray, " rows"]
    user_count: int
    item_count: int
    ratings: Float[np.ndarray, " rows"]  # NaN where the table has no ratings
    texts: Texts  # empty where the table has no text
    rationales: sparse.csr_array  # rows by phrases, 1 where the row gives that rationale
    phrases: Sequence[str]

    def __len__(self) -> int:
        return len(self.users)

    def take(self, rows: np.ndarray) -> "Rows":
        columns = ("users", "items", "ratings", "texts", "rationales")
        return dataclasses.replace(self, **{name: getattr(self, name)[rows] for name in columns})

    def of_users(self, users: Int[np.ndarray, " users"]) -> "Rows":
        return self.take(np.flatnonzero(np.isin(self.users, users)))

    def pairs(self) -> Int[np.ndarray, " rows"]:
        """A number for each row's (user, item) pair, from 0. Real files repeat pairs."""
        keys = self.users.astype(np.int64) * self.item_count + self.items
        return np.unique(keys, return_inverse=True)[1].astype(np.int32)

    def sides(self) -> dict[str, tuple[Int[np.ndarray, " rows"], int]]:
        """Each row's user and the number of users, and the same for items: for what treats the two alike."""
        return {"user": (self.users, self.user_count), "item": (self.items, self.item_count)}

    def liked_from(self) -> float:
        """Where the top quarter of these rows' scale begins: at 4 of 5."""
        return float(self.ratings.min() + 0.75 * np.ptp(self.ratings))

    def liked(self, ratings: Float[np.ndarray, " ratings"]) -> Bool[np.ndarray, " ratings"]:
        """Which `ratings` are that high. Without ratings, all are."""
        return ~(ratings < self.liked_from())

    def seen(self) -> sparse.csr_array:
        """Users by items, 1 where the user has reviewed the item."""
        return binary(membership(self.users, self.user_count) @ membership(self.items, self.item_count).T)


def membership(groups: Int[np.ndarray, " rows"], count: int) -> sparse.csr_array:
    """Groups by rows, 1 where the row is in the group. Its product with an array sums the array's rows by group."""
    ones = np.ones(len(groups), np.float32)
    return sparse.csr_array((ones, (groups, np.arange(len(groups), dtype=np.int32))), shape=(count, len(groups)))


def binary(matrix: sparse.sparray) -> sparse.csr_array:
    """1 wherever `matrix` is not 0, with each row's columns in order."""
    return sparse.csr_array(matrix != 0, dtype=np.float32).sorted_indices()


def with_rationales(rows: Rows, lists: pa.Array | pa.ChunkedArray) -> Rows:
    """`rows` with a list of phrases for each."""
    flat = pc.list_flatten(lists)
    phrases = Vocabulary(flat)
    owners = membership(np.asarray(pc.list_parent_indices(lists), np.int32), len(rows))
    matrix = binary(owners @ membership(phrases.index(flat), len(phrases)).T)
    return dataclasses.replace(rows, rationales=matrix, phrases=phrases.ids.to_pylist())


def index_reviews(reviews: Reviews) -> tuple[Rows, Vocabulary, Vocabulary]:
    """The table's rows, and its vocabularies of users and of items."""
    table, count = reviews.table, len(reviews)
    users, items = Vocabulary(table["user"]), Vocabulary(table["item"])
    rows = Rows(
        users.index(table["user"]),
        items.index(table["item"]),
        len(users) + 1,
        len(items) + 1,
        np.array(table["rating"] if "rating" in reviews else np.full(count, np.nan), np.float32),
        reviews.texts(),
        sparse.csr_array((count, 0), dtype=np.float32),
        (),
    )
    return with_rationales(rows, table["rationales"]) if "rationales" in reviews else rows, users, items

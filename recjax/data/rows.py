"""`Rows`: the events as the models see them, with indices in place of ids."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float, Int
from scipy import sparse

from recjax.data import times
from recjax.data.items import Items
from recjax.data.mapped import Texts
from recjax.data.reviews import Reviews
from recjax.data.scale import RatingScale
from recjax.data.vocabulary import Vocabulary

SIDES = ("user", "item")
OTHER_SIDE = {"user": "item", "item": "user"}

_COLUMNS = ("users", "items", "ratings", "times", "weights", "texts", "rationales")


@dataclasses.dataclass(frozen=True, eq=False)
class Rows:
    """Some events of a table, which share its vocabularies and its rating scale.

    `user_count` and `item_count` are the vocabularies' sizes plus one. The last index never has a training row and
    stands for every unknown id, so to a model a stranger is simply someone with no training rows.
    """

    users: Int[np.ndarray, " rows"]
    items: Int[np.ndarray, " rows"]
    ratings: Float[np.ndarray, " rows"]  # NaN where a row has none
    times: Float[np.ndarray, " rows"]  # seconds since 1970 if `dated`, else positions; NaN where a row has none
    weights: Float[np.ndarray, " rows"]  # such as a play count; 1 where a row has none
    texts: Texts  # empty where a row has none
    rationales: sparse.csr_array  # rows by phrases, 1 where the row gives that rationale
    user_ids: Vocabulary
    item_ids: Vocabulary
    phrases: Sequence[str] = ()
    scale: RatingScale | None = None
    dated: bool = False
    catalog: Items = dataclasses.field(default_factory=Items)
    visitors: Sequence[int] = ()  # the users whose last events are a visit in progress

    @classmethod
    def of(
        cls,
        reviews: Reviews,
        user_ids: Vocabulary | None = None,
        item_ids: Vocabulary | None = None,
        phrases: Vocabulary | None = None,
    ) -> "Rows":
        """The rows of a table, by the given vocabularies or else by its own."""
        table, absent = reviews.table, np.full(len(reviews), np.nan)
        user_ids = Vocabulary(table["user"]) if user_ids is None else user_ids
        item_ids = Vocabulary(table["item"]) if item_ids is None else item_ids
        rows = cls(
            users=user_ids.index(table["user"]),
            items=item_ids.index(table["item"]),
            ratings=np.array(table["rating"] if "rating" in reviews else absent, np.float32),
            times=times.as_numbers(table["time"]) if "time" in reviews else absent,
            weights=np.nan_to_num(np.array(table["weight"] if "weight" in reviews else absent, np.float32), nan=1),
            texts=reviews.texts(),
            rationales=sparse.csr_array((len(reviews), 0), dtype=np.float32),
            user_ids=user_ids,
            item_ids=item_ids,
            scale=reviews.scale,
            dated="time" in reviews and table["time"].type == times.DATE,
            catalog=reviews.items,
        )
        if "rationales" not in reviews:
            return rows
        lists = table["rationales"]
        return rows.with_rationales(np.asarray(pc.list_parent_indices(lists)), pc.list_flatten(lists), phrases)

    @classmethod
    def with_new_items(cls, reviews: Reviews) -> "Rows":
        """The rows of a table, where the items that have details and no event get indices too, after the others."""
        ids = pa.chunked_array([*reviews.table["item"].chunks, *reviews.items.table["item"].chunks], pa.large_string())
        return cls.of(reviews, item_ids=Vocabulary(ids))

    def __len__(self) -> int:
        return len(self.users)

    @property
    def user_count(self) -> int:
        return len(self.user_ids) + 1

    @property
    def item_count(self) -> int:
        return len(self.item_ids) + 1

    def with_rationales(
        self, rows: Int[np.ndarray, " uses"], phrases: pa.Array | pa.ChunkedArray, vocabulary: Vocabulary | None = None
    ) -> "Rows":
        """These rows with rationales: each of `rows` gives the phrase beside it."""
        vocabulary = Vocabulary(phrases) if vocabulary is None else vocabulary
        matrix = _marked(rows, vocabulary.index(phrases), (len(self), len(vocabulary)))
        return dataclasses.replace(self, rationales=matrix, phrases=vocabulary.ids.to_pylist())

    def take(self, rows: np.ndarray) -> "Rows":
        return dataclasses.replace(self, **{name: getattr(self, name)[rows] for name in _COLUMNS})

    def of_users(self, users: Int[np.ndarray, " users"]) -> "Rows":
        return self.take(np.flatnonzero(np.isin(self.users, users)))

    def rated(self) -> "Rows":
        """The rows that have a rating."""
        unrated = np.isnan(self.ratings)
        return self.take(np.flatnonzero(~unrated)) if unrated.any() else self

    def pairs(self) -> Int[np.ndarray, " rows"]:
        """A number for each row's (user, item) pair, from 0. A pair has a row for each time that it occurred."""
        keys = self.users.astype(np.int64) * self.item_count + self.items
        return np.unique(keys, return_inverse=True)[1].astype(np.int32)

    def sides(self) -> dict[str, tuple[Int[np.ndarray, " rows"], int]]:
        """Each row's user and the number of users, and the same for items: for what treats the two alike."""
        return {"user": (self.users, self.user_count), "item": (self.items, self.item_count)}

    @property
    def liked_from(self) -> float:
        """The lowest rating that counts as liked. Without a scale, any does."""
        return self.scale.liked_from if self.scale else -np.inf

    def is_liked(self) -> Bool[np.ndarray, " rows"]:
        """Which rows are in the top quarter of the scale, or have no rating and so show interest."""
        return ~(self.ratings < self.liked_from)

    def seen(self, where: Bool[np.ndarray, " rows"] | None = None) -> sparse.csr_array:
        """Users by items, 1 where the pair has an event, or one in which `where` holds."""
        rows = slice(None) if where is None else where
        return _marked(self.users[rows], self.items[rows], (self.user_count, self.item_count))

    def liked(self, liked_from: float | None = None) -> sparse.csr_array:
        """Users by items, 1 where the pair is rated `liked_from` or more, or has events and no rating."""
        high = self.ratings >= (self.liked_from if liked_from is None else liked_from)
        return binary(self.seen() - self.seen(~np.isnan(self.ratings)) + self.seen(high))


def _marked(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    places = rows.astype(np.int32), columns.astype(np.int32)
    return binary(sparse.csr_array((np.ones(len(rows), np.float32), places), shape=shape))


def membership(groups: Int[np.ndarray, " rows"], count: int) -> sparse.csr_array:
    """Groups by rows, 1 where the row is in the group. Its product with an array sums the array's rows by group."""
    ones = np.ones(len(groups), np.float32)
    return sparse.csr_array((ones, (groups, np.arange(len(groups), dtype=np.int32))), shape=(count, len(groups)))


def binary(matrix: sparse.sparray) -> sparse.csr_array:
    """1 wherever `matrix` is not 0, with each row's columns in order."""
    return sparse.csr_array(matrix != 0, dtype=np.float32).sorted_indices()

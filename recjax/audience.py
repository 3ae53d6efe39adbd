"""The people whom top-N lists are for: users of the model, or newcomers who bring a few reviews."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from jaxtyping import Float, Int
from scipy import sparse

from recjax.corpus import Corpus
from recjax.data.mapped import Texts
from recjax.data.reviews import Reviews
from recjax.data.rows import Rows, index_reviews
from recjax.progress import log
from recjax.training.model import Fit

_SHRINKAGE = 5


@dataclasses.dataclass(frozen=True, eq=False)
class Audience:
    """One entry for each list.

    Attributes:
        users: Each person's index in the model.
        history: Their reviews, in which each person has the index in `people`.
        offsets: How far above the model's predictions each person rates.
        texts: What each person wrote; None where the model has it.
    """

    ids: list[str]
    users: Int[np.ndarray, " people"]
    history: Rows
    people: Int[np.ndarray, " people"]
    offsets: Float[np.ndarray, " people"]
    texts: Sequence[Sequence[str] | None]


def known_users(corpus: Corpus, ids: list[str]) -> Audience:
    users = corpus.users.index(ids)
    return Audience(ids, users, corpus.rows, users, np.zeros(len(ids)), [None] * len(ids))


def newcomers(corpus: Corpus, reviews: Reviews, rater: Fit[Any] | None) -> Audience:
    """The people in `reviews`, which join any that the model has of them. Without a user column it is one person."""
    if "user" not in reviews:
        reviews = Reviews(reviews.table.append_column("user", pa.array(["newcomer"] * len(reviews))))
    rows, names, _ = index_reviews(reviews)
    users, items = corpus.users.index(names.ids), corpus.items.index(reviews.table["item"])
    if strangers := int((items == len(corpus.items)).sum()):
        log.warning("%d of the history's %d reviews are of items that are not in the model.", strangers, len(items))
    offsets = np.zeros(len(names))
    if rater and "rating" in reviews:
        errors = rows.ratings - rater.model.predict(rater.arrays, users[rows.users], items)
        offsets = np.bincount(rows.users, errors) / (np.bincount(rows.users) + _SHRINKAGE)

    earlier = corpus.rows.of_users(users)
    history = dataclasses.replace(
        rows,
        users=np.concatenate([rows.users, names.index(corpus.users.name(earlier.users))]),
        items=np.concatenate([items, earlier.items]),
        item_count=earlier.item_count,
        ratings=np.concatenate([rows.ratings, earlier.ratings]),
        texts=Texts.of([*rows.texts, *earlier.texts]),
        rationales=sparse.csr_array((len(rows) + len(earlier), 0)),
        phrases=(),
    )
    texts: list[list[str]] = [[] for _ in range(len(names))]
    for person, text in zip(history.users, history.texts, strict=True):
        texts[person].append(text)
    return Audience(names.ids.to_pylist(), users, history, np.arange(len(names)), offsets, texts)

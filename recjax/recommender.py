"""`Recommender`, the Python interface: it reads its arguments, and calls `pipeline` and `answers`."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from recjax.answers import lists, lookups
from recjax.answers.prepared import Prepared
from recjax.answers.query import Query
from recjax.answers.similar import similar
from recjax.data.reviews import Reviews
from recjax.data.rows import OTHER_SIDE, Rows
from recjax.errors import require, whole_number
from recjax.highlights.model import LENGTH
from recjax.io.files import PathLike
from recjax.io.reader import (
    Columns,
    read_ids,
    read_pairs,
    read_rated_texts,
    read_reviews,
    read_texts,
    with_items,
    without_details,
)
from recjax.pipeline import fitting, storage, updating
from recjax.pipeline.recipe import recipe_for
from recjax.pipeline.registry import RATINGS
from recjax.pipeline.trained import Trained
from recjax.progress import track
from recjax.results import (
    Description,
    Explanation,
    Highlight,
    Prediction,
    Ranking,
    Recommendations,
    Results,
    ReviewOpinions,
    Similar,
    Summary,
)
from recjax.training.model import Fit, Model


class Recommender:
    """Ratings, top-N lists, rationales and quotes from a table of reviews. Make one with `fit` or `load`."""

    def __init__(self, trained: Trained, origin: storage.Version | None = None, updated: bool = False) -> None:
        """`origin` is the saved model that this one is, or was `updated` from."""
        self._trained, self._origin, self._updated = trained, origin, updated

    @functools.cached_property
    def prepared(self) -> Prepared:
        """What every answer starts from. It is worked out for the first, so training and updating do without it."""
        return Prepared(self._trained)

    def __reduce__(self) -> tuple[Any, ...]:
        return Recommender, (self._trained, self._origin, self._updated)

    @classmethod
    def fit(
        cls,
        reviews: Any,
        model: str | Model | Sequence[str | Model] | None = None,
        *,
        seed: int = 0,
        k_core: int = 0,
        items: Any = None,
        columns: Columns = None,
        rating_scale: Any = None,
        date_order: str | None = None,
        block: str | Sequence[str] = (),
        **settings: Any,
    ) -> "Recommender":
        """Trains one `model` or several. "default" among them, or none, fills each question that the table can answer.

        `settings` are the models' fields, such as `epochs=5`, or one question's, such as `ratings={"l2": 50}`. `block`
        is as `blocking` takes it, and the other keywords are those of `read_reviews`.
        """
        recipe = recipe_for(model, settings, seed)
        reading = {"rating_scale": rating_scale, "date_order": date_order}
        table = read_reviews(reviews, columns=columns, k_core=k_core, items=items, **reading)
        trained = cls(fitting.train(table, recipe))
        return trained.blocking(block) if block else trained

    @classmethod
    def load(cls, folder: PathLike) -> "Recommender":
        return cls(*storage.load(Path(folder).expanduser()))

    def save(self, folder: PathLike) -> None:
        """Writes the model, with its reviews and user ids, to a new or empty folder or over an earlier model.

        An update is not saved over the folder that it was loaded from if that has changed meanwhile.
        """
        saved = storage.save(self._trained, Path(folder).expanduser(), self._origin if self._updated else None)
        if self._origin is None or self._origin.folder == saved.folder:
            self._origin = saved

    @staticmethod
    def holding(folder: PathLike) -> contextlib.AbstractContextManager[None]:
        """A block in which no other run writes to this model's folder. It first waits for any that does."""
        return storage.held(Path(folder).expanduser())

    @property
    def summary(self) -> Summary:
        return self._trained.summary

    @property
    def reviews(self) -> Reviews:
        return self._trained.reviews

    @property
    def rows(self) -> Rows:
        """The events by the indices that the arrays in `fits` follow."""
        return self._trained.rows

    @property
    def fits(self) -> Mapping[str, Fit[Any]]:
        """Each task's config as it was settled, its arrays and its learning curve."""
        return self._trained.fits

    def __repr__(self) -> str:
        return f"Recommender of {len(self.reviews):,} reviews. {self.summary}"

    def update(
        self,
        reviews: Any = None,
        *,
        forget: Any = None,
        items: Any = None,
        columns: Columns = None,
        rating_scale: Any = None,
        date_order: str | None = None,
    ) -> "Recommender":
        """A new model with further events or `items`, or without the users in `forget`. It relearns what is stale."""
        require(reviews is None or forget is None, "Give either new reviews or the users to forget.")
        require(
            any(each is not None for each in (reviews, forget, items)),
            "Give either new reviews or the users to forget, or else a table of items.",
        )
        own = columns if items is None else without_details(columns)

        def described(table: Reviews) -> Reviews:
            return table if items is None else with_items(table, items, columns, adding=True)

        if forget is not None:
            trained = updating.forget(self._trained, read_ids(forget, "user", own, self.reviews), described)
        elif reviews is not None:
            more = read_reviews(
                reviews, columns=own, rating_scale=rating_scale, date_order=date_order, like=self.reviews
            )
            trained = updating.add(self._trained, more, described)
        else:
            trained = updating.add(self._trained, self.reviews.take(np.zeros(0, int)), described)
        return Recommender(trained, self._origin, updated=True)

    def with_titles(self, items: Any, title_column: str | None = None) -> "Recommender":
        """This model with the details in a table of items, such as Amazon's metadata or Yelp's businesses."""
        reviews = with_items(self.reviews, items, {"title": title_column} if title_column else None)
        return Recommender(dataclasses.replace(self._trained, reviews=reviews), self._origin, updated=True)

    def blocking(self, phrases: str | Sequence[str]) -> "Recommender":
        """This model with cards that show none of these words or aspects, in place of any blocked before.

        One string may list several between commas. The list is saved with the model, and outlasts updates.
        """
        listed = phrases.split(",") if isinstance(phrases, str) else phrases
        blocked = tuple(phrase.strip() for phrase in listed if any(map(str.isalnum, phrase)))
        return Recommender(dataclasses.replace(self._trained, blocked=blocked), self._origin, self._updated)

    def answer(self, query: Query) -> Results[Recommendations]:
        """A list for each person in `query`, without the items that they have had."""
        return lists.recommend(self.prepared, query)

    def stream(self, query: Query) -> Iterator[Recommendations]:
        """`answer`, a list at a time, in bounded memory."""
        return lists.stream(self.prepared, query)

    def recommend(self, user: str, k: int = 10, **options: Any) -> Recommendations:
        """One user's list. The options are those of `recommend_all`."""
        return self.recommend_all([user], k, **options)[0]

    def recommend_all(self, users: Any = None, k: int = 10, **options: Any) -> Results[Recommendations]:
        """`answer`, for a query whose parts may be files or tables.

        The options are the other fields of `Query`; `all_users`, in place of `users`; and `columns`, which has the
        names of those tables' columns where they are unusual.
        """
        return self.answer(self.query(users, k, **options))

    def query(self, users: Any = None, k: int = 10, *, all_users: bool = False, **options: Any) -> Query:
        """The `Query` that the arguments of `recommend_all` describe."""
        require(users is None or not all_users, "Give either some users or all_users.")
        require(users is not None or all_users or options.get("history") is not None, "Give users, a history, or both.")
        query = Query.read(self.reviews, users, k, **options)
        return dataclasses.replace(query, users=self.rows.user_ids.ids.to_pylist()) if all_users else query

    def top_items(self, users: Any = None, k: int = 10, **options: Any) -> pa.Table:
        """The lists of `recommend_all` alone, for many users at once: a table of user, rank from 1, item and score."""
        return lists.top_items(self.prepared, self.query(users, k, **options))

    def similar(self, item: str, k: int = 10, **filters: Any) -> Similar:
        """The items most like this one. The filters are `candidates`, `exclude`, `category` and `want`."""
        return list(self.similar_all([item], k, **filters))[0]

    def similar_all(self, items: Any = None, k: int = 10, **filters: Any) -> Iterator[Similar]:
        """`similar` for each of `items` in turn, or for every item."""
        ids = self.rows.item_ids.ids.to_pylist() if items is None else read_ids(items, "item", None, self.reviews)
        return similar(self.prepared, ids, Query.read(self.reviews, None, k, **filters))

    def predict(self, pairs: Any, *, columns: Columns = None) -> Results[Prediction]:
        """The rating of each pair, in a table with user and item or in a list of (user, item)."""
        return lookups.predict(self.prepared, *read_pairs(pairs, columns, self.reviews))

    def rank(self, pairs: Any, k: int = 10, *, columns: Columns = None) -> Results[Ranking]:
        """The k best of all rationales for each pair, whether or not the item's reviewers gave them."""
        return lookups.rank(self.prepared, *read_pairs(pairs, columns, self.reviews), whole_number("k", k))

    def explain(self, user: str, item: str) -> Explanation:
        """The predicted rating, and what this item's reviewers say that matters to this user."""
        return self.explain_all([(user, item)])[0]

    def explain_all(self, pairs: Any, *, columns: Columns = None) -> Results[Explanation]:
        """`explain` for each pair, in a table with user and item or in a list of (user, item)."""
        return lookups.explain(self.prepared, *read_pairs(pairs, columns, self.reviews))

    def describe(self, item: str) -> Description:
        """What this item is good and bad at, by its reviewers' counts and words. An unknown item has no reviews."""
        return lookups.describe(self.prepared, *read_ids([item], "item"))

    def describe_all(self) -> Iterator[Description]:
        """`describe` for each item in turn, those without events too."""
        ids = dict.fromkeys([*self.rows.item_ids.ids.to_pylist(), *self.reviews.items.table["item"].to_pylist()])
        with track("Describing items", len(ids)) as advance:
            for item in ids:
                yield lookups.describe(self.prepared, item)
                advance(1)

    def opinions(self, texts: Any, *, columns: Columns = None) -> Results[ReviewOpinions]:
        """What each text praises and complains of, in a list of strings or in a table with a text column."""
        return lookups.opinions(self.prepared, read_rated_texts(texts, columns, self.reviews))

    def highlight(
        self, texts: Any, method: str = "default", length: int = LENGTH, *, columns: Columns = None
    ) -> Results[Highlight]:
        """The telling part of each text, in a list of strings or in a table with a text column."""
        length = whole_number("length", length)
        return lookups.highlight(self.prepared, read_texts(texts, columns, self.reviews), method, length)

    def review_weights(self, *, user: str | None = None, item: str | None = None) -> dict[str, float]:
        """NARRE's attention over one item's reviews, by reviewer, or over one user's reviews, by item."""
        fit, rows = self.prepared.fit(RATINGS), self.rows
        require(hasattr(fit.model, "review_weights"), "Only narre weighs reviews. Train with model='narre'.")
        require((user is None) != (item is None), "Give either a user or an item.")
        side, vocabularies = "item" if user is None else "user", {"user": rows.user_ids, "item": rows.item_ids}
        (owner,) = vocabularies[side].index(read_ids([item if user is None else user], side))
        weights = fit.model.review_weights(fit.arrays, side, owner)
        return dict(zip(vocabularies[OTHER_SIDE[side]].name(list(weights)), weights.values(), strict=True))

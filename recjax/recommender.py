"""`Recommender` joins one model of each kind, and answers in ids and text."""

import dataclasses
import functools
import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from recjax import audience, catalog, fitting, storage
from recjax.catalog import HIGHLIGHTS, RATINGS, RATIONALES, TOP_N
from recjax.corpus import Corpus
from recjax.data.reviews import OPTIONAL, Reviews, read_ids, read_reviews, read_texts
from recjax.data.values import to_id
from recjax.errors import require, require_at_least, require_seed
from recjax.files import PathLike
from recjax.highlights.model import LENGTH, Marked
from recjax.progress import log, track
from recjax.rationales.extraction.extractor import extractor_for
from recjax.reasons import Reasoner
from recjax.results import (
    Description,
    Explanation,
    Highlight,
    Prediction,
    Ranking,
    Recommendation,
    Recommendations,
    Results,
    Summary,
    uncollected,
)
from recjax.training import devices
from recjax.training.model import Fit, Model

Columns = Mapping[str, str] | None

_ANSWERS = {
    RATINGS: "predict ratings",
    TOP_N: "make top-N lists",
    RATIONALES: "rank rationales",
    HIGHLIGHTS: "highlight",
}


class Recommender:
    """Ratings, top-N lists, rationales and quotes from a table of reviews. Make one with `fit` or `load`."""

    def __init__(self, trained: fitting.Trained) -> None:
        self._trained, self._corpus = trained, trained.corpus

    @classmethod
    def fit(
        cls,
        reviews: Any,
        model: str | Model | None = None,
        *,
        seed: int = 0,
        k_core: int = 0,
        items: Any = None,
        columns: Columns = None,
        **settings: Any,
    ) -> "Recommender":
        """Trains `model`, or else the default for each question that the table's columns can answer.

        `reviews` and `items` are as `read_reviews` takes them. `settings` are the models' fields, such as `epochs=5`.
        Settings are chosen on a tenth of the rows, and the result covers all rows.
        """
        require_seed(seed)
        models, extractor = catalog.lineup(model, settings), extractor_for(settings)
        catalog.require_settings(settings, models.values(), extracting=RATIONALES in models)
        table = read_reviews(reviews, columns=columns, k_core=k_core, items=items)
        return cls(fitting.train(table, models, extractor, seed, optional=model in (None, "default")))

    @classmethod
    def load(cls, folder: PathLike) -> "Recommender":
        devices.keep_compilations()
        return cls(storage.load(Path(folder).expanduser()))

    def save(self, folder: PathLike) -> None:
        """Writes the model, with its reviews and user ids, to a new or empty folder or over an earlier model."""
        storage.save(self._trained, Path(folder).expanduser())

    @property
    def summary(self) -> Summary:
        return self._trained.summary

    @property
    def reviews(self) -> Reviews:
        return self._corpus.reviews

    @property
    def fits(self) -> Mapping[str, Fit[Any]]:
        """Each task's config as it was settled, its arrays and its learning curve."""
        return self._trained.fits

    def __repr__(self) -> str:
        return f"Recommender of {len(self.reviews):,} reviews. {self.summary}"

    def update(
        self, reviews: Any = None, *, forget: Any = None, items: Any = None, columns: Columns = None
    ) -> "Recommender":
        """A new model with further `reviews`, or without the users in `forget`, under the settings chosen before."""
        require((reviews is None) != (forget is None), "Give either new reviews or the users to forget.")
        columns = dict(columns or {})
        title_column = None if items is None else columns.pop("title", None)
        if reviews is not None:
            needed = [role for role in self.reviews.columns if role not in OPTIONAL]
            table = self.reviews.extended(read_reviews(reviews, columns=columns, need=needed))
        else:
            users = self._corpus.users.index(read_ids(forget, "user", columns))
            if strangers := int((users == len(self._corpus.users)).sum()):
                log.warning("%d of the %d users to forget are not in the model.", strangers, len(users))
            table = self.reviews.keep(~np.isin(self._corpus.rows.users, users), "forgotten")
            require(len(table), "No review would be left. Delete the model's folder instead.")
        table = table if items is None else table.with_titles(items, title_column)
        return Recommender(fitting.retrain(self._trained, table))

    def with_titles(self, items: Any, title_column: str | None = None) -> "Recommender":
        """This model with the titles in a table of items, such as Amazon's metadata or Yelp's businesses."""
        corpus = Corpus(self.reviews.with_titles(items, title_column), self._corpus.mentions)
        return Recommender(dataclasses.replace(self._trained, corpus=corpus))

    def predict(self, pairs: Any, *, columns: Columns = None) -> Results[Prediction]:
        """The rating of each pair, in a table with user and item or in a list of (user, item)."""
        fit = self._fit(RATINGS)
        user_ids, item_ids, users, items = self._pairs(pairs, columns)
        ratings, chances = fit.model.forecast(fit.arrays, users, items)
        known = (users < len(self._corpus.users)).tolist(), (items < len(self._corpus.items)).tolist()
        return Results(
            map(Prediction, user_ids, item_ids, ratings.tolist(), *known, chances, self._corpus.titles(items))
        )

    def rank(self, pairs: Any, k: int = 10, *, columns: Columns = None) -> Results[Ranking]:
        """The k best of all rationales for each pair, whether or not the item's reviewers gave them."""
        require_at_least(1, k=k)
        fit, phrases = self._fit(RATIONALES), self._corpus.rows.phrases
        user_ids, item_ids, users, items = self._pairs(pairs, columns)
        best = fit.model.top(fit.arrays, users, items, len(phrases), k).tolist()
        named = ([phrases[index] for index in row] for row in best)
        return Results(map(Ranking, user_ids, item_ids, named, self._corpus.titles(items)))

    def recommend(self, user: str, k: int = 10, **options: Any) -> Recommendations:
        """One user's list. The options are those of `recommend_all`."""
        return self.recommend_all([user], k, **options)[0]

    def recommend_all(
        self,
        users: Any = None,
        k: int = 10,
        *,
        history: Any = None,
        candidates: Any = None,
        exclude: Any = None,
        reasons: bool = True,
        columns: Columns = None,
    ) -> Results[Recommendations]:
        """A list for each of `users`, or for each person in `history`, without the items that they have reviewed.

        Args:
            users: Ids, or a table with a user column.
            k: How long a list is at most.
            history: A review table of people whom the model need not know. Without a user column it is one person's.
            candidates: The only items that may be listed, as ids or a table with an item column.
            exclude: Items that may not be listed.
            reasons: Whether to add rationales and quotes.
            columns: The names of those tables' columns, where they are unusual.
        """
        people, scores, items = self._top(users, k, history, candidates, exclude, columns)
        corpus, listed = self._corpus, items >= 0
        owners, items = listed.nonzero()[0], items[listed]
        predictions = self._predictions(people.users[owners], items, people.offsets[owners])
        facts = zip(corpus.items.name(items), scores[listed].tolist(), predictions, corpus.titles(items), strict=True)
        found = (
            self._reasoner.for_lists(people, owners, items) if reasons else (([], [], []) for _ in range(len(items)))
        )
        entries = (
            Recommendation(item, score, prediction, *why, title)
            for (item, score, prediction, title), why in zip(facts, found, strict=True)
        )
        lists: Results[Recommendations] = Results()
        with track("Writing lists", len(listed)) as advance, uncollected(pause=not reasons):
            for user_id, user, count in zip(people.ids, people.users.tolist(), listed.sum(1).tolist(), strict=True):
                lists.append(Recommendations(user_id, list(itertools.islice(entries, count)), user < len(corpus.users)))
                advance(1)
        return lists

    def top_items(
        self,
        users: Any = None,
        k: int = 10,
        *,
        history: Any = None,
        candidates: Any = None,
        exclude: Any = None,
        columns: Columns = None,
    ) -> pa.Table:
        """The lists of `recommend_all` alone, for many users at once: a table of user, rank from 1, item and score."""
        people, scores, items = self._top(users, k, history, candidates, exclude, columns)
        owners, places = (items >= 0).nonzero()
        user, item = (
            pa.array(people.ids, pa.large_string()).take(owners),
            self._corpus.items.ids.take(items[owners, places]),
        )
        return pa.table({"user": user, "rank": places + 1, "item": item, "score": scores[owners, places]})

    def _top(
        self, users: Any, k: int, history: Any, candidates: Any, exclude: Any, columns: Columns
    ) -> tuple[audience.Audience, np.ndarray, np.ndarray]:
        require((users is None) != (history is None), "Give either users or a history.")
        require_at_least(1, k=k)
        fit = self._fit(TOP_N)
        allowed = self._among(candidates, columns, True) & ~self._among(exclude, columns, False)
        if history is None:
            people = audience.known_users(self._corpus, read_ids(users, "user", columns))
        else:
            brought = read_reviews(history, columns=columns, need=("item",))
            people = audience.newcomers(self._corpus, brought, self.fits.get(RATINGS))
        scores, items = fit.model.top(fit.arrays, people.history, people.people, k, allowed)
        return people, scores, items

    def explain(self, user: str, item: str) -> Explanation:
        """The predicted rating, and what this item's reviewers say that matters to this user."""
        if HIGHLIGHTS not in self.fits and len(self.fits) == 1:
            self._fit(RATIONALES, "explain")
        (user_id,), (item_id,), users, items = self._pairs([(user, item)], None)
        (prediction,) = self._predictions(users, items, np.zeros(1))
        rows = self._corpus.rows
        # Half a star in five below "liked" still rounds to it.
        pleased = prediction is None or bool(rows.liked(np.array(prediction + np.ptp(rows.ratings) / 8)))
        (user_index,), (item_index,), (title,) = users.tolist(), items.tolist(), self._corpus.titles(items)
        scores = next(self._reasoner.scores(users, items))
        reasons = self._reasoner.reasons(self._reasoner.reader(user_index), item_index, scores, pleased)
        known = user_index < len(self._corpus.users), item_index < len(self._corpus.items)
        return Explanation(
            user_id, item_id, prediction, reasons.rationales, reasons.complaints, reasons.quotes, *known, title
        )

    def describe(self, item: str) -> Description:
        """What this item's reviewers praise and complain of most. An unknown item has no reviews."""
        (item_id,), corpus = read_ids([item], "item"), self._corpus
        items = corpus.items.index([item_id])
        ratings = corpus.rows.ratings[corpus.rows_of("item", items[0])]
        mean = float(ratings.mean()) if len(ratings) and "rating" in self.reviews else None
        reasons = vars(self._reasoner.describe(int(items[0])))
        return Description(
            **reasons, item=item_id, title=corpus.titles(items)[0], reviews=len(ratings), mean_rating=mean
        )

    def highlight(
        self, texts: Any, method: str = "default", length: int = LENGTH, *, columns: Columns = None
    ) -> Results[Highlight]:
        """The telling part of each text, in a list of strings or in a table with a text column."""
        require_at_least(1, length=length)
        fit, rows, stored = self._fit(HIGHLIGHTS), self._corpus.rows, self._trained.highlights
        texts = read_texts(texts, columns)
        marks: dict[str, Marked] = {}
        if method not in ("default", self.summary.models[HIGHLIGHTS]):
            shared = {name: getattr(fit.model, name) for name in catalog.ENCODER_SETTINGS}
            highlighter = catalog.create(HIGHLIGHTS, method, shared)
            fit = highlighter.fit(rows, None, self._trained.seed)
        elif length == LENGTH and stored is not None:
            wanted = set(texts)
            own = np.array([row for row, text in enumerate(rows.texts) if text in wanted], int)
            marks = {
                text: Marked(**entry) for text, entry in zip(rows.texts[own], stored.take(own).to_pylist(), strict=True)
            }
        if new := [text for text in dict.fromkeys(texts) if text not in marks]:
            marks |= zip(new, fit.model.mark(fit.arrays, new, length), strict=True)
        return Results(
            Highlight(
                row, [list(span) for span in spans], " ".join(text[start:end] for start, end in spans), tone, text
            )
            for row, text in enumerate(texts)
            for spans, tone in [marks[text]]
        )

    def review_weights(self, *, user: str | None = None, item: str | None = None) -> dict[str, float]:
        """NARRE's attention over one item's reviews, by reviewer, or over one user's reviews, by item."""
        fit, corpus = self._fit(RATINGS), self._corpus
        require(hasattr(fit.model, "review_weights"), "Only narre weighs reviews. Train with model='narre'.")
        require((user is None) != (item is None), "Give either a user or an item.")
        side, own, other = (
            ("item", corpus.items, corpus.users) if user is None else ("user", corpus.users, corpus.items)
        )
        weights = fit.model.review_weights(fit.arrays, side, own.index([to_id(item if user is None else user)])[0])
        return dict(zip(other.name(list(weights)), weights.values(), strict=True))

    def _fit(self, task: str, verb: str | None = None) -> Fit[Any]:
        require(
            task in self.fits,
            f"This model ({', '.join(self.summary.models.values())}) cannot {verb or _ANSWERS[task]}. "
            "Train without --model, on a table with ratings and review text, for one that answers everything.",
        )
        return self.fits[task]

    def _pairs(self, pairs: Any, columns: Columns) -> tuple[list[str], list[str], np.ndarray, np.ndarray]:
        if isinstance(pairs, list | tuple | zip):
            pairs = list(pairs)
            if not any(isinstance(pair, Mapping) for pair in pairs):
                shaped = all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs)
                require(shaped, "Give the pairs as [(user, item), ...], or as a table.")
                pairs = {"user": [user for user, _ in pairs], "item": [item for _, item in pairs]}
        table = read_reviews(pairs, columns=columns, use=(), every_row=True).table
        user_ids, item_ids = (table[side].fill_null("") for side in ("user", "item"))
        users, items = self._corpus.users.index(user_ids), self._corpus.items.index(item_ids)
        return user_ids.to_pylist(), item_ids.to_pylist(), users, items

    def _among(self, items: Any, columns: Columns, otherwise: bool) -> np.ndarray:
        count = self._corpus.rows.item_count
        if items is None:
            return np.full(count, otherwise)
        indices = self._corpus.items.index(read_ids(items, "item", columns))
        if strangers := int((indices == count - 1).sum()):
            log.warning(
                "%d of the %d items given are not in the model, so they cannot be listed.", strangers, len(indices)
            )
        return np.isin(np.arange(count), indices)

    def _predictions(self, users: np.ndarray, items: np.ndarray, offsets: np.ndarray) -> list[float | None]:
        if not (fit := self.fits.get(RATINGS)):
            return [None] * len(users)
        return list(np.clip(fit.model.predict(fit.arrays, users, items) + offsets, *fit.arrays["scale"][:2]).tolist())

    @functools.cached_property
    def _reasoner(self) -> Reasoner:
        return Reasoner(self._trained)

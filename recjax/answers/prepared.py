"""All that no request changes, worked out once when a model is loaded or trained."""

import dataclasses
import functools
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from recjax.answers.categories import Categories
from recjax.answers.reasons import Reasoner
from recjax.answers.wishes import Wishes
from recjax.compute.ragged import Ragged
from recjax.errors import InputError
from recjax.pipeline.registry import HIGHLIGHTS, OPINIONS, RATINGS, RATIONALES, TOP_N
from recjax.pipeline.trained import Trained
from recjax.retrieval.next_item.similarity import Similarity
from recjax.training.model import Fit

_ANSWERS = {
    RATINGS: "predict ratings",
    TOP_N: "make top-N lists",
    RATIONALES: "rank rationales",
    HIGHLIGHTS: "highlight",
    OPINIONS: "find opinions",
}


class Prepared:
    """A trained model, ready to answer.

    Attributes:
        fits: Each task's model, with its arrays `precomputed`.
        rows_of: For "user" and "item", each one's rows in the table's order.
        titles: Each item's title or None, by index.
        is_popular: Which items have the mean number of events or more.
        is_new: Which items have no event.
        listable: Every item, but not the index that stands for unknown ones.
        rationale_scorer: The rationale ranker's scorer, if there is one.
    """

    def __init__(self, trained: Trained) -> None:
        self.trained, self.reviews, self.rows = trained, trained.reviews, trained.rows
        self.fits = dict(trained.fits)
        for task in filter(self.fits.__contains__, (RATINGS, TOP_N)):
            fit = self.fits[task]
            self.fits[task] = dataclasses.replace(fit, arrays=fit.model.precomputed(fit.arrays))
        self.rater = self.fits.get(RATINGS)
        ranker = self.fits.get(RATIONALES)
        self.rationale_scorer = ranker.model.scorer(ranker.arrays) if ranker else None
        self.rows_of = {side: Ragged.grouping(*group) for side, group in self.rows.sides().items()}
        self.titles = np.array([*self.reviews.items.detail("title", self.rows.item_ids.ids).to_pylist(), None], object)
        self.reasoner = Reasoner(trained, self.rows_of["item"], self.titles, self.rationale_scorer)
        counts = np.diff(self.rows_of["item"].offsets)
        self.is_popular, self.is_new = counts >= max(int(counts[counts > 0].mean()), 2), counts == 0
        self.listable = np.arange(len(counts)) < len(counts) - 1

    @functools.cached_property
    def similarity(self) -> Similarity:
        return Similarity(self.fit(TOP_N, "find similar items").arrays, self.rows)

    @functools.cached_property
    def categories(self) -> Categories:
        return Categories(self.reviews.items, self.rows.item_ids)

    @functools.cached_property
    def wishes(self) -> Wishes:
        return Wishes(self.reasoner.tallies, self.rows, self.fits[OPINIONS].arrays if OPINIONS in self.fits else {})

    def fit(self, task: str, verb: str | None = None) -> Fit[Any]:
        """The model of a task. Without one, the request is refused."""
        if task not in self.fits:
            raise InputError(
                f"This model ({', '.join(self.trained.summary.models.values())}) cannot {verb or _ANSWERS[task]}. "
                "Train without --model, on a table with ratings and review text, for one that answers everything."
            )
        return self.fits[task]

    def titles_of(self, item_ids: list[str]) -> list[str | None]:
        """By id, which an item has even without an event."""
        return list(self.reviews.items.detail("title", item_ids).to_pylist())

    def ratings(
        self, users: Int[np.ndarray, " pairs"], items: Int[np.ndarray, " pairs"], offsets: Any = 0.0
    ) -> Float[np.ndarray, " pairs"]:
        fit = self.fit(RATINGS)
        units = fit.arrays["units"]
        return np.asarray(np.clip(fit.model.predict(fit.arrays, users, items) + offsets, units["low"], units["high"]))

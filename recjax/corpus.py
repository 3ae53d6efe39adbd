"""A table with all that is derived from it without a model: indices, and the places where rationales stand."""

import functools
import re

import numpy as np
import pyarrow as pa
from jaxtyping import Int
from scipy import sparse

from recjax.data.reviews import Reviews
from recjax.data.rows import index_reviews, membership, with_rationales
from recjax.rationales.extraction.extractor import Extractor, NoRationalesError, rationale_lists


class Corpus:
    """Reviews, their `rows` as indices, and the vocabularies `users` and `items`.

    `mentions` is the extractor's table, where rationales were extracted and were no column of the source.
    """

    def __init__(self, reviews: Reviews, mentions: pa.Table | None = None) -> None:
        self.reviews, self.mentions = reviews, mentions
        self.rows, self.users, self.items = index_reviews(reviews)
        if mentions is not None:
            self.rows = with_rationales(self.rows, rationale_lists(mentions, len(reviews)))

    def with_rationales(self, extractor: Extractor, train: Int[np.ndarray, " rows"] | None) -> "Corpus":
        """This corpus with rationales: its own, or else those that the `train` rows yield."""
        corpus = self if "rationales" in self.reviews else Corpus(self.reviews, extractor.mentions(self.reviews, train))
        used = corpus.rows.rationales if train is None else corpus.rows.rationales[train]
        if not used.nnz:
            raise NoRationalesError("No training row has a rationale. Bring more rows with rationales.")
        return corpus

    def titles(self, items: Int[np.ndarray, " items"]) -> list[str | None]:
        """The last title that each item's rows give it, if any."""
        return list(self._titles[items])

    @functools.cached_property
    def _titles(self) -> np.ndarray:
        titles = np.full(self.rows.item_count, None)
        if "title" in self.reviews:
            column, last = self.reviews.table["title"], np.full(len(titles), -1)
            titled = np.flatnonzero(column.is_valid())
            np.maximum.at(last, self.rows.items[titled], titled)
            titles[last >= 0] = column.take(last[last >= 0]).to_pylist()
        return titles

    @functools.cached_property
    def _members(self) -> dict[str, sparse.csr_array]:
        return {side: membership(*group) for side, group in self.rows.sides().items()}

    def rows_of(self, side: str, owner: int) -> Int[np.ndarray, " rows"]:
        """The rows of one "user" or "item", in the table's order."""
        members = self._members[side]
        return np.asarray(members.indices[members.indptr[owner] : members.indptr[owner + 1]])

    def span_of(self, row: int, phrase: str) -> tuple[int, int] | None:
        """Where a row's text gives this rationale, if it does so in so many words."""
        if self.mentions is None:
            match = re.search(rf"(?<!\w){re.escape(phrase)}(?!\w)", self.rows.texts[row], re.IGNORECASE)
            return match.span() if match else None
        first, last = np.searchsorted(self._mention_rows, [row, row + 1])
        found = self.mentions.slice(first, last - first).to_pylist()
        return next(((m["start"], m["end"]) for m in found if m["rationale"] == phrase and not m["in_summary"]), None)

    @functools.cached_property
    def _mention_rows(self) -> np.ndarray:
        assert self.mentions is not None
        return np.asarray(self.mentions["row"])

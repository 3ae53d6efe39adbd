"""All that the signals read of a table: the item graph, the items' embeddings and their statistics."""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse

from recjax.compute.linear import leading_eigenvectors, scaled, strongest, unit_vectors
from recjax.data.rows import Rows
from recjax.data.splits import has_order
from recjax.retrieval.next_item import graph, trends
from recjax.retrieval.next_item.content import aspect_mentions, aspect_profiles, detail_terms
from recjax.retrieval.next_item.timeline import Timeline
from recjax.retrieval.topics import item_profiles
from recjax.text.terms import WordCounts, count_words
from recjax.training.model import Arrays

_RANKS = {"coarse": 16, "fine": 64, "sessions": 64, "topics": 128, "details": 64}
_FEWEST_RANKS, _FULL_RANKS_UP_TO = 0.25, 100_000

Embeddings = dict[str, Float[np.ndarray, "items rank"]]


class _Details(NamedTuple):
    terms: sparse.csr_array
    nearest: sparse.csr_array
    embeddings: Float[np.ndarray, "items rank"]


@dataclasses.dataclass(frozen=True, eq=False)
class Indexer:
    """Builds the index of any part of `rows`. Their texts are read once, and so are the items' details."""

    rows: Rows
    constants: Arrays
    uses: Callable[[str], bool]
    seed: int

    @property
    def has_details(self) -> bool:
        return self._details is not None

    def index(self, known: Int[np.ndarray, " known"] | None = None) -> Arrays:
        """The index of the `known` rows, or of all. Nothing of any other row is in it."""
        known = np.arange(len(self.rows)) if known is None else known
        rows, constants, items = self.rows.take(known), self.constants, self.rows.item_count
        timeline, seen = Timeline.of(rows, constants), rows.seen()
        ordered = self.uses("order") and has_order(self.rows)
        calendar = trends.calendar_of(timeline) if self.uses("trend") and has_order(self.rows) else np.zeros(0)

        relations = graph.by_reviewers(seen) | (graph.by_order(timeline, items, constants) if ordered else {})
        close = relations["follows"] + relations["precedes"] if ordered else relations["shared"]
        relations["walk"] = graph.two_steps(close, close, self._degree)
        embeddings = self._by_events(seen, close if ordered else None)
        if self._details:
            is_new = seen.sum(0) == 0
            relations |= self._by_details(self._details, close, is_new)
            embeddings = _lent(embeddings, self._details.nearest, is_new) | {"details": self._details.embeddings}
        if self._words and self.uses("text") and (profiles := item_profiles(self._words.counts[known], rows)):
            relations["text"] = graph.by_terms(profiles.terms, self._degree)
            embeddings["topics"] = self._topics(profiles.terms, "topics")
        if self._words and self.uses("aspects") and (mentions := self._mentions[known]).nnz:
            embeddings["aspects"] = _unit(aspect_profiles(mentions, rows))
        most = {name: self._degree // (1 if name == "shared" else 4) for name in relations}
        return {
            "constants": constants,
            "ordered": ordered,
            "calendar": calendar,
            "graph": graph.merged(relations, most),
            "embeddings": {name: np.float16(each) for name, each in embeddings.items()},
            "statistics": trends.statistics(timeline, items, calendar, constants),
        }

    @property
    def _degree(self) -> int:
        return graph.degree(self.rows.item_count)

    def _rank(self, name: str) -> int:
        """A very large catalogue gets narrower embeddings."""
        return int(_RANKS[name] * np.clip(_FULL_RANKS_UP_TO / self.rows.item_count, _FEWEST_RANKS, 1))

    @functools.cached_property
    def _words(self) -> WordCounts | None:
        reads = self.uses("text") or self.uses("aspects")
        return count_words(self.rows.texts) if reads and len(self.rows.texts.written()) else None

    @functools.cached_property
    def _mentions(self) -> sparse.csr_array:
        assert self._words
        return aspect_mentions(self._words)

    @functools.cached_property
    def _details(self) -> _Details | None:
        terms = detail_terms(self.rows) if self.uses("details") else None
        return (
            None
            if terms is None
            else _Details(terms, graph.by_terms(terms, self._degree), self._topics(terms, "details"))
        )

    def _topics(self, terms: sparse.csr_array, name: str) -> Float[np.ndarray, "items rank"]:
        return _unit(terms @ leading_eigenvectors(terms, self._rank(name), self.seed)[1])

    def _by_events(self, seen: sparse.csr_array, close: sparse.csr_array | None) -> Embeddings:
        normalised = scaled(seen, (seen.sum(1) + 1) ** -0.5, (seen.sum(0) + 1) ** -0.5)
        vectors = leading_eigenvectors(normalised, self._rank("fine"), self.seed)[1]
        # The leading eigenvector is popularity, which has a signal of its own.
        embeddings = {name: _unit(vectors[:, -self._rank(name) : -1]) for name in ("coarse", "fine")}
        if close is not None:
            norms = (close.sum(1) + 1e-2) ** -0.5
            vectors = leading_eigenvectors(scaled(close, norms, norms), self._rank("sessions"), self.seed)[1]
            embeddings["sessions"] = _unit(vectors) * (close.sum(1) > 0)[:, None]
        return embeddings

    def _by_details(
        self, details: _Details, close: sparse.csr_array, is_new: Bool[np.ndarray, " items"]
    ) -> graph.Relations:
        nearest = details.nearest
        if is_new[:-1].any():  # A list of new items alone needs enough of them.
            nearest = nearest.maximum(graph.by_terms(details.terms, self._degree // 4, is_new))
        return {"details": nearest, "details_walk": graph.two_steps(close, nearest, self._degree)}


def _lent(embeddings: Embeddings, nearest: sparse.csr_array, is_new: Bool[np.ndarray, " items"]) -> Embeddings:
    """A new item borrows the embeddings of the items whose details are most like its own."""
    lenders = strongest(scaled(nearest[is_new], columns=~is_new), 20).power(2)
    for vectors in embeddings.values():
        vectors[is_new] = _unit(lenders @ vectors)
    return embeddings


def _unit(vectors: Float[np.ndarray, "items rank"]) -> Float[np.ndarray, "items rank"]:
    return unit_vectors(vectors, damping=1e-4)

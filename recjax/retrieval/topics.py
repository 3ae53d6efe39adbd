"""Latent semantic analysis of the items' reviews: items and users as vectors over a few topics."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from recjax.compute.linear import leading_eigenvectors, scaled, strongest, unit_rows
from recjax.data.rows import Rows, membership
from recjax.text.segment import WORD
from recjax.text.terms import count_words, idf, term_frequencies
from recjax.training.model import Arrays

_WORDS_PER_PROFILE = 300
_TOPICS = 128


class Profiles(NamedTuple):
    """The words that link two reviews, their IDF, which of those are `used`, and the items' vectors over the used."""

    linking: Int[np.ndarray, " linking"]
    idf: Float[np.ndarray, " linking"]
    used: Int[np.ndarray, " used"]
    terms: sparse.csr_array


def item_profiles(counts: sparse.csr_array, rows: Rows) -> Profiles | None:
    """Each item's TF-IDF vector, from the word counts of `rows`. None where no word links two items."""
    by_review = idf(counts)
    linking = np.flatnonzero(by_review)
    terms = unit_rows(scaled(term_frequencies(counts[:, linking]), columns=by_review[linking]))
    profiles = membership(rows.items, rows.item_count) @ terms
    profiles = scaled(profiles, columns=idf(profiles))
    profiles.eliminate_zeros()
    profiles = unit_rows(strongest(profiles, _WORDS_PER_PROFILE))
    used = np.unique(profiles.indices)
    return Profiles(linking, by_review[linking], used, profiles[:, used]) if len(used) else None


def learn_topics(rows: Rows, seed: int) -> Arrays | None:
    """The topics, or None where no word links two items.

    `words`, found by `pattern`, have the `columns` of `idf`. Those of the `topic_columns` have the `loadings`, and
    `items` has each item's vector.
    """
    counts, words = count_words(rows.texts)
    if not (profiles := item_profiles(counts, rows)):
        return None
    _, loadings = leading_eigenvectors(profiles.terms, _TOPICS, seed)
    return {
        "pattern": WORD.pattern,
        "words": [words[column] for column in profiles.linking],
        "columns": np.arange(len(profiles.linking), dtype=np.int32),
        "idf": profiles.idf,
        "topic_columns": profiles.used,
        "loadings": np.float16(loadings),
        "items": profiles.terms @ loadings,
    }


class UserTopics:
    """Turns what users wrote into vectors over the learned topics."""

    def __init__(self, topics: Arrays) -> None:
        self._topics, self._loadings = topics, np.asarray(topics["loadings"], np.float32)
        self._columns: Mapping[str, int] = dict(zip(topics["words"], topics["columns"].tolist(), strict=True))

    def __call__(self, history: Rows) -> Float[np.ndarray, "users topics"]:
        counts, words = count_words(history.texts, self._topics["pattern"])
        columns = np.array([self._columns.get(word, -1) for word in words], np.int32)
        known = np.flatnonzero(columns >= 0)
        counts = sparse.csr_array(counts[:, known] @ membership(columns[known], len(self._topics["idf"])).T)
        terms = unit_rows(scaled(term_frequencies(counts), columns=self._topics["idf"]))
        written = unit_rows(membership(history.users, history.user_count) @ terms)
        return np.asarray(written[:, self._topics["topic_columns"]] @ self._loadings)

"""Latent semantic analysis of the items' reviews: items and users as vectors over a few topics."""

from collections.abc import Mapping

import numpy as np
from jaxtyping import Float
from scipy import sparse

from recjax.compute.linear import leading_eigenvectors, scaled, strongest, unit_rows
from recjax.data.rows import Rows, membership
from recjax.text.segment import WORD
from recjax.text.terms import count_words, idf, term_frequencies
from recjax.training.model import Arrays

_WORDS_PER_PROFILE = 300
_TOPICS = 128


def learn_topics(rows: Rows, seed: int) -> Arrays | None:
    """The topics, or None where no word links two items.

    `words`, found by `pattern`, have the `columns` of `idf`. Those of the `topic_columns` have the `loadings`, and
    `items` has each item's vector.
    """
    counts, words = count_words(rows.texts)
    by_review = idf(counts)
    linking = np.flatnonzero(by_review)
    terms = unit_rows(scaled(term_frequencies(counts[:, linking]), columns=by_review[linking]))
    profiles = membership(rows.items, rows.item_count) @ terms
    profiles = scaled(profiles, columns=idf(profiles))
    profiles.eliminate_zeros()
    profiles = unit_rows(strongest(profiles, _WORDS_PER_PROFILE))
    used = np.unique(profiles.indices)
    if not len(used):
        return None
    _, loadings = leading_eigenvectors(profiles[:, used], _TOPICS, seed)
    return {
        "pattern": WORD.pattern,
        "words": [words[column] for column in linking],
        "columns": np.arange(len(linking), dtype=np.int32),
        "idf": by_review[linking],
        "topic_columns": used,
        "loadings": np.float16(loadings),
        "items": profiles[:, used] @ loadings,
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

"""The words of a review with the highest TF-IDF (Pugoy and Kao 2020, Section 5.1)."""

import collections
import dataclasses
import math
from collections.abc import Sequence
from typing import Self

from recjax.data.rows import Rows
from recjax.highlights.model import Highlighter, Marked
from recjax.text.segment import WORD, Span, folded
from recjax.text.terms import count_words, document_frequencies
from recjax.training.model import Arrays, Fit


@dataclasses.dataclass(frozen=True)
class Tfidf(Highlighter):
    """The top `length` distinct words, each where it first stands, by count × (ln((1 + n) / (1 + df)) + 1)."""

    def fit(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        counts, words = count_words(train.texts)
        return Fit(self, {"documents": len(train), "words": words, "frequencies": document_frequencies(counts)})

    def mark(self, arrays: Arrays, texts: Sequence[str], length: int) -> list[Marked]:
        documents = arrays["documents"]
        containing = dict(zip(arrays["words"], arrays["frequencies"].tolist(), strict=True))

        def top_words(text: str) -> list[Span]:
            places = collections.defaultdict(list)
            for word in WORD.finditer(text):
                places[folded(word[0])].append(word.span())

            def score(word: str) -> float:
                return len(places[word]) * (math.log((1 + documents) / (1 + containing.get(word, 0))) + 1)

            return sorted(places[word][0] for word in sorted(places, key=score, reverse=True)[:length])

        return [Marked(top_words(text)) for text in texts]

"""The words of a review with the highest TF-IDF (Pugoy and Kao 2020, Section 5.1)."""

import collections
import dataclasses
import math
import re
import zlib
from collections.abc import Sequence
from typing import Self

import numpy as np

from recjax.data.rows import Rows
from recjax.highlights.model import Highlighter, Marked, Span
from recjax.training.model import Arrays, Fit

WORD = re.compile(r"\w+(?:['’]\w+)*")


def _digest(word: str) -> int:
    return zlib.crc32(word.encode())


@dataclasses.dataclass(frozen=True)
class Tfidf(Highlighter):
    """The top `length` distinct words, each where it first stands, by count × (ln((1 + n) / (1 + df)) + 1)."""

    def fit(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        words = [_digest(word) for text in train.texts for word in set(map(str.lower, WORD.findall(text)))]
        digests, counts = np.unique(np.array(words, np.uint32), return_counts=True)
        return Fit(self, {"documents": np.array(len(train)), "digests": digests, "counts": counts})

    def mark(self, arrays: Arrays, texts: Sequence[str], length: int) -> list[Marked]:
        documents = int(arrays["documents"])
        containing = dict(zip(arrays["digests"].tolist(), arrays["counts"].tolist(), strict=True))

        def top_words(text: str) -> list[Span]:
            places = collections.defaultdict(list)
            for word in WORD.finditer(text):
                places[word[0].lower()].append(word.span())

            def score(word: str) -> float:
                return len(places[word]) * (math.log((1 + documents) / (1 + containing.get(_digest(word), 0))) + 1)

            return sorted(places[word][0] for word in sorted(places, key=score, reverse=True)[:length])

        return [Marked(top_words(text)) for text in texts]

"""The most central sentence of a review (Mihalcea and Tarau 2004)."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from recjax.highlights.model import Highlighter, Marked, Tokens
from recjax.text import segment
from recjax.text.segment import Span, whole_words
from recjax.training.model import Arrays

_DAMPING = 0.85


def sentence_ranks(sentences: Sequence[str]) -> Float[np.ndarray, " sentences"]:
    """PageRank over sentences, joined by |shared words| / (ln |A| + ln |B|)."""
    words = list(map(segment.words, sentences))
    sets, logs = [set(each) for each in words], np.log([len(each) for each in words])
    weights = np.array([[len(a & b) for b in sets] for a in sets]) / np.maximum(logs + logs[:, None], np.log(2))
    np.fill_diagonal(weights, 0)
    votes = weights / np.maximum(weights.sum(0), 1e-12)
    return np.linalg.solve(np.eye(len(sets)) - _DAMPING * votes, np.full(len(sets), 1 - _DAMPING))


@dataclasses.dataclass(frozen=True)
class TextRank(Highlighter):
    """The best sentence of at most `length` tokens, or the start of the best sentence where none is that short."""

    def mark(self, arrays: Arrays, texts: Sequence[str], length: int) -> list[Marked]:
        return [Marked(_best(text, tokens, length)) for text, tokens in zip(texts, self.tokens(texts), strict=True)]


def _best(text: str, tokens: Tokens, length: int) -> list[Span]:
    spans = np.array([span for span in segment.sentences(text) if segment.WORD.search(text, *span)], int).reshape(-1, 2)
    firsts, lasts = np.searchsorted(tokens.ends, spans[:, 0], "right"), np.searchsorted(tokens.starts, spans[:, 1])
    spans, firsts, counts = (array[lasts > firsts] for array in (spans, firsts, lasts - firsts))
    if not len(spans):
        return []
    ranks = sentence_ranks([text[start:end] for start, end in spans]).round(9)
    best = np.lexsort((-ranks, counts > length))[0]
    return [whole_words(text, int(spans[best, 0]), int(tokens.ends[firsts[best] + min(counts[best], length) - 1]))]

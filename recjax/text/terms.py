"""Texts as bags of words, and the words' TF-IDF weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
from jaxtyping import Float, Int
from scipy import sparse

from recjax.text.segment import WORD, folded

_TEXTS_PER_BLOCK = 20_000


class WordCounts(NamedTuple):
    """How often each text (a row) has each of `words` (a column)."""

    counts: sparse.csr_array
    words: list[str]


def count_words(texts: Sequence[str], pattern: str = WORD.pattern) -> WordCounts:
    """Counts the matches of `pattern`. A model that stores a vocabulary stores the pattern that made it too."""
    find, vocabulary, blocks = regex.compile(pattern).findall, dict[str, int](), []
    for first in range(0, max(len(texts), 1), _TEXTS_PER_BLOCK):
        # Arrow cuts at white space, so that the slower pattern reads each distinct piece once.
        block = pa.array(list(texts[first : first + _TEXTS_PER_BLOCK]), pa.large_string())
        split = pc.utf8_split_whitespace(pc.utf8_lower(block))
        pieces = split.values.dictionary_encode()
        found = [find(piece) for piece in pieces.dictionary.to_pylist()]
        columns = [vocabulary.setdefault(folded(word), len(vocabulary)) for words in found for word in words]
        blocks.append(
            _ones(pieces.indices, split.offsets, len(found))
            @ _ones(columns, np.cumsum([0, *map(len, found)]), len(vocabulary))
        )
    for block in blocks:
        block.resize(block.shape[0], len(vocabulary))
    return WordCounts(sparse.vstack(blocks, "csr"), list(vocabulary))


def _ones(columns: Sequence[int], offsets: np.ndarray, width: int) -> sparse.csr_array:
    parts = np.ones(len(columns), np.float32), np.array(columns, np.int32), np.array(offsets, np.int32)
    return sparse.csr_array(parts, shape=(len(offsets) - 1, width))


def term_frequencies(counts: sparse.csr_array) -> sparse.csr_array:
    """Sublinear term frequencies: 1 + ln(count)."""
    return sparse.csr_array((1 + np.log(counts.data), counts.indices, counts.indptr), shape=counts.shape)


def document_frequencies(counts: sparse.csr_array) -> Int[np.ndarray, " words"]:
    return np.bincount(counts.indices, minlength=counts.shape[1])


def idf(counts: sparse.csr_array) -> Float[np.ndarray, " words"]:
    """ln((1 + n) / (1 + df)). A word of a single row gets 0, because it links nothing."""
    rows = document_frequencies(counts)
    return np.asarray(np.log((1 + counts.shape[0]) / (1 + rows)) * (rows > 1), np.float32)

"""Texts as bags of words, and the words' TF-IDF weights."""

import functools
from collections.abc import Iterator, Sequence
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


class Tokens(NamedTuple):
    """Each text's words in order, as a list of indices into `words`."""

    ids: pa.LargeListArray
    words: list[str]


def tokenize(texts: Sequence[str], pattern: str = WORD.pattern) -> Tokens:
    """The matches of `pattern`. A model that stores a vocabulary stores the pattern that made it too."""
    vocabulary: dict[str, int] = {}
    return Tokens(pa.concat_arrays(list(_tokenized(texts, pattern, vocabulary))), list(vocabulary))


def count_words(texts: Sequence[str], pattern: str = WORD.pattern) -> WordCounts:
    """`tokenize`, without the order of the words, and so in less memory."""
    vocabulary, blocks = dict[str, int](), []
    for ids in _tokenized(texts, pattern, vocabulary):
        parts = np.ones(len(ids.values), np.float32), np.array(ids.values), np.array(ids.offsets, np.int32)
        # A product sums repeated entries faster than sorting them does.
        once = sparse.csr_array(parts, shape=(len(ids), len(vocabulary)))
        blocks.append(once @ sparse.eye_array(len(vocabulary), dtype=np.float32, format="csr"))
    for block in blocks:
        block.resize(block.shape[0], len(vocabulary))
    return WordCounts(sparse.vstack(blocks, "csr"), list(vocabulary))


def _tokenized(texts: Sequence[str], pattern: str, vocabulary: dict[str, int]) -> Iterator[pa.LargeListArray]:
    """The texts a block at a time, and one block at least. New words are added to `vocabulary`."""
    find = regex.compile(pattern).findall

    @functools.lru_cache(maxsize=2**20)
    def ids_in(piece: str) -> list[int]:
        return [vocabulary.setdefault(folded(word), len(vocabulary)) for word in find(piece)]

    for first in range(0, max(len(texts), 1), _TEXTS_PER_BLOCK):
        # Arrow cuts at white space, so that the slower pattern reads each distinct piece once.
        block = texts[first : first + _TEXTS_PER_BLOCK]
        block = block if isinstance(block, pa.Array) else pa.array(list(block), pa.large_string())
        split = pc.utf8_split_whitespace(pc.utf8_lower(block))
        pieces = split.values.dictionary_encode()
        found = pa.array(map(ids_in, pieces.dictionary.to_pylist()), pa.large_list(pa.int32())).take(pieces.indices)
        yield pa.LargeListArray.from_arrays(found.offsets.take(split.offsets), found.values)


def term_frequencies(counts: sparse.csr_array) -> sparse.csr_array:
    """Sublinear term frequencies: 1 + ln(count)."""
    return sparse.csr_array((1 + np.log(counts.data), counts.indices, counts.indptr), shape=counts.shape)


def document_frequencies(counts: sparse.csr_array) -> Int[np.ndarray, " words"]:
    return np.bincount(counts.indices, minlength=counts.shape[1])


def idf(counts: sparse.csr_array) -> Float[np.ndarray, " words"]:
    """ln((1 + n) / (1 + df)). A word of a single row gets 0, because it links nothing."""
    rows = document_frequencies(counts)
    return np.asarray(np.log((1 + counts.shape[0]) / (1 + rows)) * (rows > 1), np.float32)

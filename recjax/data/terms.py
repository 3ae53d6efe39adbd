"""Reviews as bags of words."""

import zlib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

_BUCKETS = 2**18
_TEXTS_PER_BLOCK = 20_000


def word_counts(texts: Sequence[str]) -> sparse.csr_array:
    """Texts by hashed words, with 1 + ln(count). Hashing needs no vocabulary, so none can leak or be stored."""
    blocks = []
    for first in range(0, max(len(texts), 1), _TEXTS_PER_BLOCK):
        block = pc.utf8_lower(pa.array(list(texts[first : first + _TEXTS_PER_BLOCK]), pa.large_string()))
        split = pc.utf8_split_whitespace(pc.replace_substring_regex(block, r"[^\p{L}\p{N}' ]+", " "))
        words = pc.list_flatten(split)
        real = pc.not_equal(words, "")
        words, rows = words.filter(real).dictionary_encode(), pc.list_parent_indices(split).filter(real)
        buckets = np.array([zlib.crc32(word.encode()) % _BUCKETS for word in words.dictionary.to_pylist()], np.int32)
        places = np.asarray(rows, np.int32), buckets[np.asarray(words.indices)]
        blocks.append(sparse.csr_array((np.ones(len(words), np.float32), places), shape=(len(block), _BUCKETS)))
    counts = sparse.vstack(blocks, "csr")
    counts.data = 1 + np.log(counts.data)
    return counts


def rarity(counts: sparse.csr_array) -> np.ndarray:
    """Each word's inverse document frequency. A word of a single row gets 0, because it links nothing."""
    rows = np.bincount(counts.indices, minlength=counts.shape[1])
    return np.asarray(np.log((1 + counts.shape[0]) / (1 + rows)) * (rows > 1), np.float32)

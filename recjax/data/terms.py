"""Reviews as bags of words."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

_TEXTS_PER_BLOCK = 20_000


def word_counts(texts: Sequence[str] | np.ndarray) -> sparse.csr_array:
    """Texts by distinct words, with 1 + ln(count). The columns mean nothing outside this one matrix."""
    vocabulary, blocks = pa.array([], pa.large_string()), []
    for first in range(0, len(texts), _TEXTS_PER_BLOCK):
        block = pc.utf8_lower(pa.array(texts[first : first + _TEXTS_PER_BLOCK], pa.large_string()))
        split = pc.utf8_split_whitespace(pc.replace_substring_regex(block, r"[^\p{L}\p{N}' ]+", " "))
        words = pc.list_flatten(split)
        real = pc.not_equal(words, "")
        words, rows = words.filter(real).dictionary_encode(), pc.list_parent_indices(split).filter(real)
        vocabulary = pc.unique(pa.concat_arrays([vocabulary, words.dictionary]))
        places = np.asarray(rows, np.int32), np.asarray(pc.index_in(words.dictionary, vocabulary).take(words.indices))
        blocks.append(sparse.csr_array((np.ones(len(words), np.float32), places), shape=(len(block), len(vocabulary))))
    for matrix in blocks:
        matrix.resize((matrix.shape[0], len(vocabulary)))
    counts = sparse.vstack(blocks, "csr")
    counts.data = 1 + np.log(counts.data)
    return counts


def rarity(counts: sparse.csr_array) -> np.ndarray:
    """Each word's inverse document frequency. A word of a single row gets 0, because it links nothing."""
    rows = np.bincount(counts.indices, minlength=counts.shape[1])
    return np.log((1 + counts.shape[0]) / (1 + rows)) * (rows > 1)

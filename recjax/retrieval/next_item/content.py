"""Items as vectors of what is written: their own details, and the aspects that their reviews speak of."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Float
from scipy import sparse

from recjax.compute.linear import scaled, unit_rows
from recjax.data.rows import Rows, binary, membership
from recjax.data.vocabulary import codes
from recjax.text.english_aspects import CONCEPTS
from recjax.text.terms import WordCounts, count_words, document_frequencies, term_frequencies

_WEIGHTS = {"title": 1.0, "categories": 0.7, "description": 0.7}
_DESCRIPTION_CHARACTERS = 1000
_PRIOR_MENTIONS = 2


def detail_terms(rows: Rows) -> sparse.csr_array | None:
    """Items by terms, whose products are cosines. None where no term links two items."""
    ids, parts = pa.concat_arrays([rows.item_ids.ids, pa.nulls(1, rows.item_ids.ids.type)]), []
    for name, weight in _WEIGHTS.items():
        if name not in rows.catalog:
            continue
        column = rows.catalog.detail(name, ids).combine_chunks()
        if name == "categories":
            labels = codes(pc.utf8_lower(column.flatten()))
            places = np.asarray(pc.list_parent_indices(column)), labels
            counts = sparse.csr_array((np.ones(len(labels), np.float32), places), shape=(len(ids), labels.max() + 1))
        else:
            counts = count_words(pc.utf8_slice_codeunits(column.fill_null(""), 0, _DESCRIPTION_CHARACTERS)).counts
        # A word of one item alone links nothing, but it counts in the length: "Heat (1995)" is not all "1995".
        idf = np.log(len(ids) / np.maximum(document_frequencies(counts), 1))
        parts.append(weight * unit_rows(scaled(term_frequencies(counts), columns=idf)))
    if not parts:
        return None
    terms = unit_rows(sparse.hstack(parts, "csr"))
    terms.eliminate_zeros()
    terms = terms[:, np.flatnonzero(document_frequencies(terms) > 1)]
    return terms if terms.nnz else None


def aspect_mentions(counted: WordCounts) -> sparse.csr_array:
    """Texts by the listed aspects, 1 where a text names one. Nothing in it is learned, so no text affects another's."""
    aspects = {
        noun + ending: aspect
        for aspect, concept in enumerate(CONCEPTS)
        for noun in concept.nouns.split(", ")
        for ending in ("", "s")
    }
    named = np.array([aspects.get(word, len(CONCEPTS)) for word in counted.words], np.int32)
    return binary(counted.counts @ membership(named, len(CONCEPTS) + 1)[:-1].T)


def aspect_profiles(mentions: sparse.csr_array, rows: Rows) -> Float[np.ndarray, "items aspects"]:
    """The log of how many times as often as usual an item's satisfied reviewers name each aspect, shrunk toward 0."""
    fans = scaled(membership(rows.items, rows.item_count), columns=rows.is_liked() & (np.diff(mentions.indptr) > 0))
    named = (fans @ mentions).toarray()
    expected = np.outer(fans.sum(1), named.sum(0) / max(fans.sum(), 1))
    return np.log((named + _PRIOR_MENTIONS) / (expected + _PRIOR_MENTIONS))

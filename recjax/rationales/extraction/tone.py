"""Whether a rationale is praise or a complaint, and what it is about."""

import re

import numpy as np
import pyarrow as pa

from recjax.data.rows import Rows
from recjax.rationales.extraction import clauses
from recjax.rationales.semantic import have_text
from recjax.text import english

_PRIOR_MENTIONS = 10
_CLEAR = 0.15
_FALLS_SHORT = re.compile(r"\b(too \w|(could|should) (be|have|use)\b)")


def describe(rows: Rows) -> pa.Table:
    """A row for each phrase: its `tone` (1 praise, -1 complaint, 0 unclear) and its `topic`, the noun that it judges.

    The tone joins what the words say with how far from the mean the reviews that give the phrase are rated.
    """
    rated = rows.rated().ratings
    ratings = np.nan_to_num((rows.ratings - rated.mean()) / (rated.std() or 1)) if len(rated) else np.zeros(len(rows))
    lift = (ratings @ rows.rationales) / (rows.rationales.sum(0) + _PRIOR_MENTIONS)
    if not have_text(rows):
        return pa.table({"tone": np.where(lift < -0.5, -1, 1), "topic": list(rows.phrases)})
    words = [clauses.words_of(phrase) for phrase in rows.phrases]
    said = np.array([_valence(each) for each in words])
    # A low rating cannot make "great location" a complaint: it can only make it unclear.
    scores = said + 0.5 * lift
    tones = np.sign(scores) * (np.abs(scores) >= _CLEAR) * (said * scores >= 0)
    tones *= ["fine" not in map(english.SYNONYM.get, each) for each in words]  # "Decent" is neither.
    topics = [clauses.meaning_of(each).topic.rpartition(" ")[2].removesuffix("s") or " ".join(each) for each in words]
    return pa.table({"tone": tones.astype(int), "topic": topics})


def _valence(words: clauses.Words) -> float:
    """From -1 to 1. "Too" and "could be" turn any quality into a complaint."""
    if not any(map(english.is_negation, words)) and _FALLS_SHORT.search(" ".join(words)):
        return -0.4
    return float(english.sentiment().polarity_scores(" ".join(words))["compound"])

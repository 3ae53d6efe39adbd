"""Choosing the quotes of a card."""

import collections
import functools
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recjax.answers.tallies import QUOTED_FROM, Opinions, Tallies, has_word
from recjax.compute.blocks import evenly_spaced
from recjax.compute.ragged import Ragged
from recjax.data.rows import Rows
from recjax.opinions.model import TONES
from recjax.pipeline.trained import Trained
from recjax.results import Quote
from recjax.text import segment
from recjax.text.quotes import widened
from recjax.text.terms import count_words, document_frequencies

_REVIEWS_FOR_IDF = 500
_HIGHLIGHTS_COMPARED = 200
_MARKED_BONUS = 0.08
_SHARED_WORDS_WEIGHT = 0.08
_DETAIL_WEIGHT, _MOST_DETAIL = 0.012, 10
_E_MAIL = re.compile(r"([^@\s])[^@\s]*(@[^@\s.]+\.[^@\s]+)")


class Candidate(NamedTuple):
    """A quote, its writer's index, its words, and how good it is for any reader."""

    quote: Quote
    user: int
    words: frozenset[str]
    merit: float


def quote_of(rows: Rows, row: int, start: int, end: int, tone: str | None) -> Quote:
    user, item = rows.user_ids.ids[rows.users[row]].as_py(), rows.item_ids.ids[rows.items[row]].as_py()
    review, rating = rows.texts[row], float(rows.ratings[row])
    # Quotes are shown to other customers, and many shops know their reviewers only by address.
    user = f"{address[1]}***{address[2]}" if (address := _E_MAIL.fullmatch(user)) else user
    return Quote(
        user,
        item,
        start,
        end,
        review[start:end],
        None,
        None,
        tone,
        None if math.isnan(rating) else round(rating, 6),
        review,
    )


def opinion_quote(rows: Rows, opinions: Opinions, place: int) -> Quote:
    row, start, end, _, tone, _ = (column[place].item() for column in opinions)
    return quote_of(rows, row, start, end, TONES[tone])


def repeats(quote: Quote, other: Quote) -> bool:
    shorter, longer = sorted((each.text.casefold().rstrip(".!") for each in (quote, other)), key=len)
    return shorter in longer


class Quoter:
    """Among clear opinions it prefers detail, what the highlighter marked, and the reader's own rare words."""

    def __init__(self, trained: Trained, tallies: Tallies, rows_of_item: Ragged, blocked: Sequence[str]) -> None:
        self._rows, self._highlights, self._opinions = trained.rows, trained.highlights, tallies.opinions
        self._rows_of_item, self._blocked = rows_of_item, blocked
        written = self._rows.texts.written()
        self._is_written = np.bincount(written, minlength=len(self._rows)) > 0
        counts, words = count_words(self._rows.texts[written[evenly_spaced(len(written), _REVIEWS_FOR_IDF)]])
        self._containing = collections.Counter(dict(zip(words, document_frequencies(counts).tolist(), strict=True)))
        self._candidate = functools.lru_cache(2**16)(self._opinion_candidate)
        self.highlighted = functools.lru_cache(2048)(self._highlighted)

    def idf(self, word: str) -> float:
        return math.log(_REVIEWS_FOR_IDF / (1 + self._containing[word]))

    def clear(self, places: Sequence[int], least: float = QUOTED_FROM) -> list[Candidate]:
        """Those of these opinions that can be quoted."""
        found = self._opinions
        candidates = (
            self._candidate(place) for place in places if found.clarity[place] >= least and found.starts[place] >= 0
        )
        return [candidate for candidate in candidates if candidate]

    def best(
        self, candidates: Sequence[Candidate], user: int, words: dict[str, float], taken: Sequence[Quote]
    ) -> Quote | None:
        """The best quote that repeats none of `taken`, for the user whose own `words` have these IDFs."""

        def fit(candidate: Candidate) -> tuple[bool, float]:
            shared = sum(words.get(word, 0) for word in candidate.words) / (len(candidate.words) + 8)
            fresh = all(quote.user != candidate.quote.user for quote in taken)
            return candidate.user != user, candidate.merit + _SHARED_WORDS_WEIGHT * (shared + fresh)

        usable = [each for each in candidates if not any(repeats(each.quote, quote) for quote in taken)]
        return max(usable, key=fit).quote if usable else None

    def _opinion_candidate(self, place: int) -> Candidate | None:
        quote, row = opinion_quote(self._rows, self._opinions, place), self._opinions.rows[place]
        if has_word(quote.text, self._blocked):
            return None
        words = frozenset(segment.words(quote.text))
        marked = self._highlights is not None and any(
            start < quote.end and quote.start < end for start, end in self._highlights["spans"][row].as_py()
        )
        detail = min(sum(min(max(self.idf(word) - 2, 0), 2.5) for word in words), _MOST_DETAIL)
        merit = self._opinions.clarity[place] + _MARKED_BONUS * marked + _DETAIL_WEIGHT * detail
        return Candidate(quote, self._rows.users[row], words, float(merit))

    def _highlighted(self, item: int, liked: bool) -> list[Candidate]:
        """The highlights of those who liked the item, or of those who did not."""
        if self._highlights is None:
            return []
        rows = self._rows_of_item.row(item)
        rows = rows[(self._rows.take(rows).is_liked() == liked) & self._is_written[rows]][-_HIGHLIGHTS_COMPARED:]
        candidates = []
        for row, entry in zip(rows, self._highlights.take(rows).to_pylist(), strict=True):
            for start, end in entry["spans"][:1]:
                # The paper's highlights, which have no tone, are quoted as they are.
                start, end = widened(self._rows.texts[row], start, end) if entry["tone"] else (start, end)
                quote = quote_of(self._rows, row, start, end, entry["tone"])
                candidates.append(Candidate(quote, self._rows.users[row], frozenset(segment.words(quote.text)), 0.0))
        return [candidate for candidate in candidates if not has_word(candidate.quote.text, self._blocked)]

"""Choosing the quotes of a card."""

import functools
import itertools
import math
import sys
from collections.abc import Sequence, Set
from typing import NamedTuple

from recjax.answers.tallies import Tallies, has_word
from recjax.compute.blocks import evenly_spaced
from recjax.compute.ragged import Ragged
from recjax.data.rows import Rows
from recjax.opinions.model import TONES
from recjax.pipeline.trained import Trained
from recjax.results import Quote
from recjax.text import segment
from recjax.text.masking import masked, masked_in_place
from recjax.text.quotes import widened
from recjax.text.terms import count_words, document_frequencies

_REVIEWS_FOR_IDF = 500
_HIGHLIGHTS_COMPARED = 200
_MARKED_BONUS = 0.08
_SHARED_WORDS_WEIGHT, _PRIOR_WORDS = 0.08, 8
_OWN_PENALTY = 10  # A reader is quoted to themselves only where nobody else can be.
_DETAIL_WEIGHT, _MOST_DETAIL = 0.012, 10
_SIDES_KEPT, _REVIEWS_KEPT, _HIGHLIGHTED_KEPT = 2**15, 2048, 512
_UNSEEN = itertools.repeat(math.log(_REVIEWS_FOR_IDF))


class Review(NamedTuple):
    """A row as it may be shown to other customers, which is without e-mail addresses."""

    user: str
    item: str
    rating: float | None
    text: str

    @classmethod
    def of(cls, rows: Rows, row: int) -> "Review":
        user, item = rows.user_ids.ids[rows.users[row]].as_py(), rows.item_ids.ids[rows.items[row]].as_py()
        rating = float(rows.ratings[row])
        return cls(
            masked(user), item, None if math.isnan(rating) else round(rating, 6), masked_in_place(rows.texts[row])
        )

    def quote(
        self, start: int, end: int, tone: str | None, rationale: str | None = None, reviewers: int | None = None
    ) -> Quote:
        user, item, rating, text = self
        return Quote(user, item, start, end, text[start:end], rationale, reviewers, tone, rating, text)


class Candidate(NamedTuple):
    """A span that could be quoted, with its writer's index, and how good it is for any reader.

    Attributes:
        wording: Its text, in the form by which repeats are told.
        words: Its distinct words, sorted so that sums over them come out the same in every process.
        ceiling: More than any reader's words can raise its `merit` to.
    """

    review: Review
    start: int
    end: int
    tone: str | None
    user: int
    wording: str
    words: tuple[str, ...]
    idfs: tuple[float, ...]
    merit: float
    ceiling: float

    def quote(self, rationale: str | None = None, reviewers: int | None = None) -> Quote:
        return self.review.quote(self.start, self.end, self.tone, rationale, reviewers)


class Voice(NamedTuple):
    """A reader's index in the model, and the words that they have written."""

    user: int
    words: Set[str]


NOBODY = Voice(-1, frozenset())


def best(candidates: Sequence[Candidate], voice: Voice, taken: Sequence[Candidate]) -> Candidate | None:
    """The best quote for this reader that repeats none of `taken`. It prefers a writer who is not among them."""
    chosen, highest, is_written = None, -math.inf, voice.words.__contains__
    for candidate in candidates:
        if candidate.ceiling <= highest:
            continue
        review, _, _, _, user, wording, words, idfs, merit, _ = candidate
        fresh = True
        for other in taken:
            if wording in other.wording or other.wording in wording:
                break
            fresh = fresh and other.review.user != review.user
        else:
            shared = sum(itertools.compress(idfs, map(is_written, words))) / (len(words) + _PRIOR_WORDS)
            fit = merit + _SHARED_WORDS_WEIGHT * (shared + fresh) - _OWN_PENALTY * (user == voice.user)
            if fit > highest:
                chosen, highest = candidate, fit
    return chosen


class Quoter:
    """Among clear opinions it prefers detail, what the highlighter marked, and the reader's own rare words."""

    def __init__(self, trained: Trained, tallies: Tallies, rows_of_item: Ragged, blocked: Sequence[str]) -> None:
        self._rows, self._highlights, self._tallies = trained.rows, trained.highlights, tallies
        self._rows_of_item, self._blocked = rows_of_item, blocked
        self._review = functools.lru_cache(_REVIEWS_KEPT)(self._marked_review)
        self.clear = functools.lru_cache(_SIDES_KEPT)(self._clear)
        self.highlighted = functools.lru_cache(_HIGHLIGHTED_KEPT)(self._highlighted)

    @functools.cached_property
    def _idfs(self) -> dict[str, float]:
        written = self._rows.texts.written()
        counts, words = count_words(self._rows.texts[written[evenly_spaced(len(written), _REVIEWS_FOR_IDF)]])
        containing = zip(words, document_frequencies(counts).tolist(), strict=True)
        return {word: math.log(_REVIEWS_FOR_IDF / (1 + count)) for word, count in containing}

    def _clear(self, places: tuple[int, ...], least: float) -> list[Candidate]:
        """Those of these opinions that can be quoted."""
        found, candidates = self._tallies.opinions, []
        for place in places:
            clarity, start = found.clarity[place], found.starts.item(place)
            if clarity < least or start < 0:
                continue
            row, end, tone = found.rows.item(place), found.ends.item(place), found.tones.item(place)
            review, spans = self._review(row)
            marked = any(first < end and start < last for first, last in spans)
            candidates.append(self._candidate(review, row, start, end, TONES[tone], clarity + _MARKED_BONUS * marked))
        return list(filter(None, candidates))

    def _highlighted(self, item: int, liked: bool) -> list[Candidate]:
        """The highlights of those who liked the item, or of those who did not."""
        if self._highlights is None:
            return []
        rows = self._rows_of_item.row(item)
        rows = rows[self._rows.take(rows).is_liked() == liked]
        candidates = []
        for row in rows[self._rows.texts[rows].written()][-_HIGHLIGHTS_COMPARED:].tolist():
            (review, spans), tone = self._review(row), self._highlights["tone"][row].as_py()
            for start, end in spans[:1]:
                # The paper's highlights, which have no tone, are quoted as they are.
                start, end = widened(review.text, start, end) if tone else (start, end)
                candidates.append(self._candidate(review, row, start, end, tone))
        return list(filter(None, candidates))

    def _marked_review(self, row: int) -> tuple[Review, list[list[int]]]:
        return Review.of(self._rows, row), [] if self._highlights is None else self._highlights["spans"][row].as_py()

    def _candidate(
        self, review: Review, row: int, start: int, end: int, tone: str | None, clarity: float | None = None
    ) -> Candidate | None:
        """Rare words add detail to an opinion's `clarity`. A highlight has no merit of its own."""
        if has_word(text := review.text[start:end], self._blocked):
            return None
        words = tuple(map(sys.intern, sorted(segment.distinct_words(text))))
        idfs = tuple(map(self._idfs.get, words, _UNSEEN))
        detail = sum([2.5 if idf > 4.5 else idf - 2 for idf in idfs if idf > 2])
        merit = 0.0 if clarity is None else float(clarity + _DETAIL_WEIGHT * min(detail, _MOST_DETAIL))
        ceiling = merit + _SHARED_WORDS_WEIGHT * (sum(idfs) / (len(words) + _PRIOR_WORDS) + 1.01)
        user, wording = self._rows.users.item(row), text.casefold().rstrip(".!")
        return Candidate(review, start, end, tone, user, wording, words, idfs, merit, ceiling)

"""Choosing reasons that are true of an item, and the quotes that back them."""

import collections
import dataclasses
import functools
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from recjax.compute.ragged import Ragged
from recjax.compute.top_k import lists_in_blocks
from recjax.pipeline.fitting import Trained
from recjax.rationales.model import Scorer
from recjax.results import Quote, Reasons
from recjax.text import english, segment
from recjax.text.terms import count_words, document_frequencies

_MOST_FOR_A_READER = {"praise": 3, "complaint": 2}
_MOST_IN_A_DESCRIPTION = {"praise": 5, "complaint": 4}
_FEWEST_QUOTES = 2
_FANS_FOR_A_COMPLAINT = 3
_QUOTES_COMPARED = 200
_REVIEWS_FOR_IDF = 500
_CONTEXT_CHARACTERS = 90
_E_MAIL = re.compile(r"([^@\s])[^@\s]*(@[^@\s.]+\.[^@\s]+)")
_RUN_ON = re.compile(r" +[A-Z][a-z]")  # A title that runs into the review's first sentence.
_STRAY = re.compile(r"^[\s)\]]+")
_TURN = re.compile(r"\W*\b(?:but|although|though|however|except|whereas)\b", re.IGNORECASE)


class Reader(NamedTuple):
    """Whom reasons are for: their index, and the IDF of each word of their own reviews."""

    user: int
    interests: dict[str, float]


class _Candidate(NamedTuple):
    quote: Quote
    user: int
    words: frozenset[str]


class Reasoner:
    """A ranker may favour a user's pet phrases. Only those that this item's other reviewers gave are shown."""

    def __init__(self, trained: Trained, rows_of_item: Ragged, scorer: Scorer | None) -> None:
        self._rows, self._highlights, self._mentions = trained.rows, trained.highlights, trained.mentions
        self._table, self._rows_of, self._scorer = trained.reviews.table, rows_of_item.row, scorer
        self._phrases = trained.phrases.to_pylist() if trained.phrases else []
        self._mention_rows = np.zeros(0) if trained.mentions is None else np.asarray(trained.mentions["row"])
        self._has_text = "text" in trained.reviews
        self._liked = self._rows.is_liked()
        self._mentioned = functools.lru_cache(4096)(self._find_mentions)
        self._backing = functools.lru_cache(16384)(self._find_backing)
        self._highlighted = functools.lru_cache(2048)(self._find_highlights)
        written = self._rows.texts.written()
        self._is_written = np.bincount(written, minlength=len(self._rows)) > 0
        counts, words = count_words(self._rows.texts[written[:: 1 + (len(written) - 1) // _REVIEWS_FOR_IDF or 1]])
        self._containing = collections.Counter(dict(zip(words, document_frequencies(counts).tolist(), strict=True)))

    def reader(self, user: int, written: Sequence[str]) -> Reader:
        """The user with this index, who has `written` these reviews."""
        words = set().union(*map(segment.words, written))
        return Reader(user, {word: math.log(_REVIEWS_FOR_IDF / (1 + self._containing[word])) for word in words})

    def scores(
        self, users: Int[np.ndarray, " pairs"], items: Int[np.ndarray, " pairs"]
    ) -> Iterator[Float[np.ndarray, " rationales"] | None]:
        """The ranker's scores for each pair in turn, or None where there is no ranker."""
        if self._scorer is None:
            return itertools.repeat(None)
        blocks = lists_in_blocks(len(users), len(self._phrases))
        return (row for block in blocks for row in np.asarray(self._scorer(users[block], items[block])))

    def describe(self, item: int) -> Reasons:
        """What most of the item's reviewers say."""
        counts = np.zeros(len(self._phrases)) if self._phrases else None
        if counts is not None:
            counts[list(self._mentioned(item))] = list(map(len, self._mentioned(item).values()))
        reasons = self.reasons(Reader(len(self._rows.user_ids), {}), item, counts, True, _MOST_IN_A_DESCRIPTION)
        if self._highlights and not reasons.complaints:
            reasons.quotes.extend(self._closest(Reader(-1, {}), self._highlighted(item, False), reasons.quotes))
        return reasons

    def reasons(
        self,
        reader: Reader,
        item: int,
        scores: Float[np.ndarray, " rationales"] | None,
        pleased: bool,
        limits: dict[str, int] = _MOST_FOR_A_READER,
    ) -> Reasons:
        """`scores` order the rationales. Further quotes come from fans of the item if `pleased`, else from critics."""
        praise: list[str] = []
        complaints: list[str] = []
        quotes: list[Quote] = []
        if scores is not None:
            support = {phrase: len(users) - (reader.user in users) for phrase, users in self._mentioned(item).items()}
            topics = set()

            def order(phrase: int) -> tuple[bool, bool, float]:
                """What several reviewers say goes before what one says, and what is specific before what is not."""
                return support[phrase] == 1, self._phrases[phrase]["topic"] in english.GENERIC, -scores[phrase]

            for phrase in sorted(filter(support.get, support), key=order):
                tone, topic = self._phrases[phrase]["tone"], self._phrases[phrase]["topic"]
                shown, most = (praise, limits["praise"]) if tone > 0 else (complaints, limits["complaint"])
                if not tone or len(shown) == most or (tone, topic) in topics:
                    continue
                backing = self._closest(reader, self._backing(item, phrase), quotes)
                if backing or not self._has_text:
                    topics.add((tone, topic))
                    shown.append(self._rows.phrases[phrase])
                    quotes += [dataclasses.replace(quote, reviewers=support[phrase]) for quote in backing[:1]]
        while self._highlights and len(quotes) < _FEWEST_QUOTES:
            fitting, rest = self._highlighted(item, pleased), self._highlighted(item, not pleased)
            further = self._closest(reader, fitting, quotes) or ([] if quotes else self._closest(reader, rest, quotes))
            if not further:
                break
            quotes.append(further[0])
        return Reasons(praise, complaints, quotes)

    def _closest(self, reader: Reader, candidates: Sequence[_Candidate], taken: Sequence[Quote]) -> list[Quote]:
        """The quote, if any, that shares most with what the reader writes about, and repeats none of `taken`."""

        def fit(candidate: _Candidate) -> tuple[bool, bool, float]:
            shared = sum(reader.interests.get(word, 0) for word in candidate.words) / (len(candidate.words) + 8)
            fresh = all(quote.user != candidate.quote.user for quote in taken)
            return candidate.user != reader.user, fresh, shared

        def repeats(quote: Quote) -> bool:
            return any(
                other.text == quote.text or (quote.rationale is None and other.user == quote.user) for other in taken
            )

        usable = [candidate for candidate in candidates if not repeats(candidate.quote)]
        return [max(usable, key=fit).quote] if usable else []

    def _find_mentions(self, item: int) -> dict[int, set[int]]:
        """The users who give each rationale for this item."""
        rows, users, from_critics = self._rows_of(item), collections.defaultdict(set), set()
        places, phrases = self._rows.rationales[rows].nonzero()
        for row, phrase in zip(rows[places].tolist(), phrases.tolist(), strict=True):
            users[phrase].add(int(self._rows.users[row]))
            if not self._liked[row] or np.isnan(self._rows.ratings[row]):
                from_critics.add(phrase)
        # "This amp is loud" is no complaint when only a fan or two say it.
        return {
            phrase: givers
            for phrase, givers in users.items()
            if self._phrases[phrase]["tone"] > 0 or phrase in from_critics or len(givers) >= _FANS_FOR_A_COMPLAINT
        }

    def _find_backing(self, item: int, phrase: int) -> list[_Candidate]:
        if not self._has_text:
            return []
        name, rows = self._rows.phrases[phrase], self._rows_of(item)
        tone = "praise" if self._phrases[phrase]["tone"] > 0 else "complaint"
        giving = rows[self._rows.rationales[rows][:, [phrase]].nonzero()[0]][-_QUOTES_COMPARED:]
        spans = {row: span for row in giving if (span := self._span_of(row, name))}
        # Praise rings hollow in the review of someone who disliked the item.
        agreeing = [row for row in spans if self._liked[row] or tone == "complaint"]
        return [
            self._candidate(row, _sentence(self._rows.texts[row], *spans[row]), name, tone) for row in agreeing or spans
        ]

    def _span_of(self, row: int, phrase: str) -> segment.Span | None:
        """Where a row's text gives this rationale, if it does so in so many words."""
        if self._mentions is None:
            match = re.search(rf"(?<!\w){re.escape(phrase)}(?!\w)", self._rows.texts[row], re.IGNORECASE)
            return match.span() if match else None
        first, last = np.searchsorted(self._mention_rows, [row, row + 1])
        found = self._mentions.slice(first, last - first).to_pylist()
        return next(((m["start"], m["end"]) for m in found if m["rationale"] == phrase and not m["in_summary"]), None)

    def _find_highlights(self, item: int, liked: bool) -> list[_Candidate]:
        assert self._highlights is not None
        rows = self._rows_of(item)
        rows = rows[(self._liked[rows] == liked) & self._is_written[rows]][-_QUOTES_COMPARED:]
        candidates = []
        for row, entry in zip(rows, self._highlights.take(rows).to_pylist(), strict=True):
            for span in entry["spans"][:1]:
                # The paper's highlights, which have no tone, are quoted as they are.
                whole = _sentence(self._rows.texts[row], *span) if entry["tone"] else span
                candidates.append(self._candidate(row, whole, None, entry["tone"]))
        return candidates

    def _candidate(self, row: int, span: Sequence[int], rationale: str | None, tone: str | None) -> _Candidate:
        table, (start, end) = self._table, span
        user, item = (table[side][row].as_py() for side in ("user", "item"))
        rating = table["rating"][row].as_py() if "rating" in table.column_names else None
        review = self._rows.texts[row]
        # Quotes are shown to other customers, and many shops know their reviewers only by address.
        user = f"{address[1]}***{address[2]}" if (address := _E_MAIL.fullmatch(user)) else user
        quote = Quote(user, item, start, end, review[start:end], rationale, None, tone, rating, review)
        return _Candidate(quote, self._rows.users[row], frozenset(segment.words(quote.text)))


def _sentence(text: str, start: int, end: int) -> tuple[int, int]:
    """The span widened to its sentence, on each side where that is near and takes in no turn of opinion."""
    reach, limit = max(start - _CONTEXT_CHARACTERS, 0), end + _CONTEXT_CHARACTERS
    touched = [span for span in segment.sentences(text, reach, limit) if span[1] > start and span[0] < end] or [
        (start, end)
    ]
    # A sentence that runs up to either bound may go on past it.
    first = start if reach and not text[reach : touched[0][0]].strip() else min(touched[0][0], start)
    last = end if touched[-1][1] == limit else max(touched[-1][1], end)
    if _TURN.search(text, first, start):
        first = start
    if turn := _TURN.search(text, end, last):
        last = turn.start()
    if _RUN_ON.match(text, end):
        last = end
    sentence = text[first:last]
    return last - len(_STRAY.sub("", sentence)), first + len(sentence.rstrip())

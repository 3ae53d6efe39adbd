"""A card's reasons: which of an item's aspects a reader is shown, and in which words."""

import collections
import functools
import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from recjax.answers.quotes import NOBODY, Candidate, Quoter, Review, Voice, best
from recjax.answers.readers import (
    LONE,
    LONE_COMPLAINT,
    NO_BREAKAGE,
    NO_INTERESTS,
    Interests,
    Remark,
    interests_of,
    remarks_of,
)
from recjax.answers.tallies import (
    COUNTED_FROM,
    ITEMS_KEPT,
    LISTED,
    MIXED,
    PRAISE,
    QUOTED_FROM,
    Opinions,
    Tallies,
    Tally,
    has_word,
)
from recjax.compute.blocks import REQUEST_BLOCK, blocks
from recjax.compute.ragged import Ragged
from recjax.data.rows import Rows
from recjax.opinions.model import TONES
from recjax.pipeline.registry import OPINIONS
from recjax.pipeline.trained import Trained
from recjax.rationales.model import Scorer
from recjax.results import Aspect, Quote, Reasons
from recjax.text import segment
from recjax.text.english_aspects import BREAKAGE, CONCEPTS, CONTRADICTED_BY_BREAKAGE

Scores = Float[np.ndarray, " rationales"] | None

_MOST_ON_A_CARD = {1: 3, -1: 2}
_MOST_IN_A_DESCRIPTION = {1: 5, -1: 4}
_QUOTES_IN_A_DESCRIPTION = 2
_IMPERSONAL_PRAISES = 2
_LONE_QUOTED_FROM = {True: 0.75, False: 0.95}
_RECURRING_SHARE, _LONE_SHARE = 0.04, 0.1
_LABELS = {concept.key: concept.labels for concept in CONCEPTS if concept.labels}


class Reader(NamedTuple):
    """Whom a card is for.

    Attributes:
        interests: By an item, their interests without what they said of that one.
        review: A row of theirs.
    """

    voice: Voice
    interests: Callable[[int], Interests]
    review: Callable[[int], Review]


class _Topic(NamedTuple):
    """An aspect of an item that can stand on a card.

    Attributes:
        least_clarity: What a quote of it needs, or None if it is not shown: for a reader who is not among the reviewers
            on its side, and for one who is.
    """

    place: int
    tally: Tally
    aspect: int
    side: int
    salience: float
    precedence: int
    least_clarity: tuple[float | None, float | None]


_Shown = tuple[Tally, list[Candidate]]


class Reasoner:
    """Every reason is borne out by the counts of this item's reviewers, and by a quote where there is text.

    What no reader changes is kept for the items that were last asked for.
    """

    def __init__(self, trained: Trained, rows_of_item: Ragged, titles: np.ndarray, scorer: Scorer | None) -> None:
        self._blocked = [" ".join(segment.words(phrase)) for phrase in trained.blocked]
        self.tallies = Tallies(trained, rows_of_item, titles, self._blocked)
        self._quoter = Quoter(trained, self.tallies, rows_of_item, self._blocked)
        self._rows, self._rows_of_item, self._scorer = trained.rows, rows_of_item, scorer
        self._has_text, self._judges_clauses = "text" in trained.reviews, OPINIONS in trained.fits
        self._phrases_of_row = Ragged(self._rows.rationales.indptr, self._rows.rationales.indices)
        phrases = trained.phrases
        self._phrase_sides = (
            []
            if phrases is None
            else list(
                zip(self.tallies.aspects.index(phrases["aspect"]).tolist(), phrases["tone"].to_pylist(), strict=True)
            )
        )
        self._given = functools.lru_cache(ITEMS_KEPT)(self._phrases_given)
        self._topics = functools.lru_cache(ITEMS_KEPT)(self._topics_of)

    def prepare(self, item: int) -> None:
        """Works out ahead what most cards of this item need."""
        self._given(item)
        for _, tally, *_, (least, _) in self._topics(item):
            for side in ((-1, 1) if tally.tone == MIXED else (tally.side,)) if least else ():
                self._quoter.clear(tally.clearest[side], least)

    def reader(
        self, user: int, rows: Rows, own: Int[np.ndarray, " own"], opinions: Opinions, wanted: Collection[int] = ()
    ) -> Reader:
        """The user whose events are the `own` among `rows`, and who has these `opinions` in them."""
        written, remarks = list(filter(None, rows.texts[own])), remarks_of(opinions, rows.items, len(rows.item_ids))
        judged = {remark.item for remark in remarks}

        def without(item: int) -> Interests:
            others = [remark for remark in remarks if remark.item != item]
            return interests_of(others, len(written) or len(own), self.tallies.shares, wanted)

        usual, reviews = without(-1), dict[int, Review]()
        return Reader(
            Voice(user, segment.distinct_words(" ".join(written))),
            lambda item: without(item) if item in judged else usual,
            lambda row: reviews.get(row) or reviews.setdefault(row, Review.of(rows, row)),
        )

    def scores(self, users: Int[np.ndarray, " pairs"], items: Int[np.ndarray, " pairs"]) -> Iterator[Scores]:
        """The rationale ranker's scores for each pair in turn, or None where there is no ranker."""
        if self._scorer is None:
            return itertools.repeat(None)
        # Even all users' cards gain less from longer blocks than it takes to compile for those.
        parts = blocks(len(users), REQUEST_BLOCK, REQUEST_BLOCK)
        started = (self._scorer(users[block], items[block]) for block in parts)
        # A device works on one block while the cards of the one before are written, and on the first from now on.
        ahead = itertools.pairwise(itertools.chain([next(started, None)], started, [None]))
        return (row for scores, _ in ahead for row in np.asarray(scores))

    def card(self, reader: Reader, item: int, scores: Scores, pleased: bool = True) -> Reasons:
        """`scores` choose the wording. If nothing else can be quoted, a fan is if `pleased`, and else a critic."""
        interests = reader.interests(item)
        praised, warned = self._chosen(item, reader.voice, interests, _MOST_ON_A_CARD)
        if interests.pulls:
            # Praise that the reader has no interest in is only there so that the card has some.
            cared_for = [each for each in praised if each[0].aspect in interests.cared_for]
            praised = cared_for or praised[:_IMPERSONAL_PRAISES]
        own_quotes: list[Quote] = []
        aspects = [
            self._aspect(
                tally, item, scores, quotes, self._yours(reader, interests.remarks.get(tally.aspect, ()), own_quotes)
            )
            for tally, quotes in praised + warned
        ]
        return self._reasons(aspects, aspects, item, reader.voice, pleased)

    def describe(self, item: int) -> Reasons:
        """Every aspect of the item, the most telling first. The rationales and complaints word the first few."""
        uses = np.bincount(self._phrases_of(item)) if self._scorer else None
        every = {}
        for tally in self.tallies.of_item(item)[0]:
            quotes = [quote for side in (tally.side, -tally.side) for quote in self._several(tally, side)]
            if quotes or not self._has_text:
                every[tally.aspect] = self._aspect(tally, item, uses, quotes, None)
        praised, warned = self._chosen(item, NOBODY, NO_INTERESTS, _MOST_IN_A_DESCRIPTION)
        leading = [every[tally.aspect] for tally, _ in praised + warned]
        return self._reasons(leading, list(every.values()), item, NOBODY, True)

    def _yours(self, reader: Reader, remarks: Sequence[Remark], taken: list[Quote]) -> Quote | None:
        """The first of `remarks` that is not among `taken`, to which it is added."""
        for remark in remarks:
            quote = reader.review(remark.row).quote(remark.start, remark.end, TONES[remark.tone])
            if quote not in taken and not has_word(quote.text, self._blocked):
                taken.append(quote)
                return quote
        return None

    def _several(self, tally: Tally, side: int) -> list[Candidate]:
        """A few quotes of one side. Where many take it and none clearly, the clearest serves."""
        candidates, quotes = self._quoter.clear(tally.clearest[side], QUOTED_FROM), list[Candidate]()
        if not candidates and len(tally.reviewers[side]) > 1:
            candidates = self._quoter.clear(tally.clearest[side], COUNTED_FROM)[:1]
        while len(quotes) < _QUOTES_IN_A_DESCRIPTION and (quote := best(candidates, NOBODY, quotes)):
            quotes.append(quote)
        return quotes

    def _topics_of(self, item: int) -> list[_Topic]:
        reviewers, topics = self.tallies.reviewers(item), list[_Topic]()
        for tally in itertools.filterfalse(self.tallies.is_vague, self.tallies.of_item(item)[0]):
            name, count = self.tallies.names[tally.aspect], len(tally.reviewers[tally.side])
            least = _least_clarity(tally, name, count, reviewers), _least_clarity(tally, name, count - 1, reviewers)
            precedence = NO_BREAKAGE * (name != BREAKAGE) + (count == 1) * (LONE + LONE_COMPLAINT * (tally.side < 0))
            if any(least):
                topics.append(_Topic(len(topics), tally, tally.aspect, tally.side, tally.salience, precedence, least))
        return topics

    def _chosen(
        self, item: int, voice: Voice, interests: Interests, most: dict[int, int]
    ) -> tuple[list[_Shown], list[_Shown]]:
        """The praise and the warnings that come first for this reader and can be shown, each with its quotes."""
        pulls, otherwise = interests.pulls, interests.otherwise
        ranked = sorted(
            [
                (precedence + pull[0], -salience - pull[1], place, tally, side, least)
                for place, tally, aspect, side, salience, precedence, least in self._topics(item)
                for pull in [pulls.get(aspect, otherwise)]
            ]
        )
        shown: dict[int, list[_Shown]] = {1: [], -1: []}
        taken: list[Candidate] = []
        names, clear, breaks = self.tallies.names, self._quoter.clear, False
        for _, _, _, tally, side, least_clarity in ranked:
            if len(shown[side]) == most[side] or not (least := least_clarity[voice.user in tally.reviewers[side]]):
                continue
            if breaks and side > 0 and names[tally.aspect] in CONTRADICTED_BY_BREAKAGE:
                continue
            lead = best(clear(tally.clearest[side], least), voice, taken)
            if lead or not self._has_text:
                quotes = [lead] if lead else []
                if tally.tone == MIXED and (other := best(clear(tally.clearest[1], least), voice, taken)):
                    quotes.append(other)
                shown[side].append((tally, quotes))
                taken += quotes
                breaks = breaks or (side < 0 and names[tally.aspect] == BREAKAGE)
        return shown[1], shown[-1]

    def _aspect(
        self, tally: Tally, item: int, scores: Scores, quotes: Sequence[Candidate], yours: Quote | None
    ) -> Aspect:
        """The ranker words it where this item's reviewers gave a phrase for it."""
        name, side = self.tallies.names[tally.aspect], tally.side
        phrases, reviewers = self._given(item).get((tally.aspect, side)), len(tally.reviewers[side])
        label = _LABELS[name][side < 0] if name in _LABELS and tally.tone != MIXED else name
        wording = self._rows.phrases[max(phrases, key=scores.item)] if phrases and scores is not None else label
        backed = [each.quote(wording, reviewers) if each.tone == TONES[side] else each.quote() for each in quotes]
        return Aspect(name, tally.tone, tally.positive, tally.negative, backed, yours, wording, label)

    def _phrases_of(self, item: int) -> Int[np.ndarray, " uses"]:
        return np.asarray(self._phrases_of_row.concatenated(self._rows_of_item.row(item)))

    def _phrases_given(self, item: int) -> dict[tuple[int, int], list[int]]:
        """The rationales that the item's reviewers gave, by aspect and tone."""
        given = collections.defaultdict(list)
        for phrase in np.unique(self._phrases_of(item)).tolist() if self._scorer else ():
            if not has_word(self._rows.phrases[phrase], self._blocked):
                given[self._phrase_sides[phrase]].append(phrase)
        return given

    def _reasons(
        self, worded: Sequence[Aspect], aspects: list[Aspect], item: int, voice: Voice, pleased: bool
    ) -> Reasons:
        quotes = [aspect.quotes[0] for aspect in worded if aspect.quotes]
        return Reasons(
            [aspect.wording for aspect in worded if aspect.tone == PRAISE],
            [aspect.wording for aspect in worded if aspect.tone != PRAISE],
            quotes or [each.quote() for each in self._verdicts(item, voice, pleased)],
            aspects,
        )

    def _verdicts(self, item: int, voice: Voice, pleased: bool) -> list[Candidate]:
        """With no aspect to show, a verdict on the whole item serves, and with no opinions at all, two highlights."""
        whole, quotes = self.tallies.of_item(item)[1], list[Candidate]()
        verdicts = self._quoter.clear(whole.clearest[1 if pleased else -1], QUOTED_FROM) if whole else []
        for _ in range(1 if self._judges_clauses else 2):
            quote = best(verdicts, voice, quotes)
            for liked in (pleased,) if quotes else (pleased, not pleased):
                quote = quote or best(self._quoter.highlighted(item, liked), voice, quotes)
            quotes += [quote] if quote else []
        return quotes


def _least_clarity(tally: Tally, name: str, others: int, reviewers: int) -> float | None:
    """How clear a quote must be where `others` than the reader take the aspect's side. None if they are too few."""
    if others > 1:
        return QUOTED_FROM if tally.side > 0 or name == BREAKAGE or others >= _RECURRING_SHARE * reviewers else None
    # With nobody to confirm it, a remark must be clearer, and the more so of a noun that no list knows.
    stands = tally.side > 0 or (tally.tone != MIXED and _LONE_SHARE * reviewers <= 1)
    return _LONE_QUOTED_FROM[name in LISTED] if others and stands else None


def summary_of(reasons: Reasons, reviewers: int) -> str:
    """One sentence from the counts of the aspects that `reasons` words first."""
    worded = [aspect for aspect in reasons.aspects if aspect.wording in (*reasons.rationales, *reasons.complaints)]
    praised = sorted((each for each in worded if each.tone == PRAISE), key=lambda each: -each.positive)[:2]
    warned = sorted((each for each in worded if each.tone != PRAISE), key=lambda each: each.aspect != BREAKAGE)[:2]
    parts = []
    if praised:
        first, *rest = praised
        further = "".join(f" and {each.positive:,} the {each.aspect}" for each in rest)
        parts.append(f"{first.positive:,} praise{'s' * (first.positive == 1)} the {first.aspect}{further}")
    for each in warned:
        ending = "s" * (each.negative == 1)
        said = (
            f"say{ending} that it {BREAKAGE}"
            if each.aspect == BREAKAGE
            else f"complain{ending} about the {each.aspect}"
        )
        parts.append(
            f"{each.negative:,} {said}"
            + f", which {each.positive:,} praise{'s' * (each.positive == 1)}" * (each.tone == MIXED)
        )
    people = f"{reviewers:,} reviewer{'s' * (reviewers != 1)}"
    if not parts:
        return (
            f"No aspect stands out in the words of its {people}." if reviewers else "Nobody has written about it yet."
        )
    return f"Of {people}, {'; '.join(parts)}."

"""A card's reasons: which of an item's aspects a reader is shown, and in which words."""

import collections
import dataclasses
import functools
import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from recjax.answers.quotes import Quoter, opinion_quote
from recjax.answers.tallies import COUNTED_FROM, LISTED, MIXED, PRAISE, QUOTED_FROM, Opinions, Tallies, Tally, has_word
from recjax.compute.ragged import Ragged
from recjax.compute.top_k import lists_in_blocks
from recjax.data.rows import Rows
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
_PRIOR_REVIEWS = 2
_INTEREST_WEIGHT, _MOST_INTEREST = 2.5, 3.0
_CARES_FROM, _IMPERSONAL_PRAISES = 1.15, 2
_LONE_QUOTED_FROM = {True: 0.75, False: 0.95}
_RECURRING_SHARE, _LONE_SHARE = 0.04, 0.1
_LABELS = {concept.key: concept.labels for concept in CONCEPTS if concept.labels}


class Reader(NamedTuple):
    """Whom a card is for.

    Attributes:
        user: Their index in the model.
        rows: Their events, among those of others.
        opinions: What they say, by those rows.
        reviews: How many reviews they have written.
        words: The IDF of each word in those.
    """

    user: int
    rows: Rows
    opinions: Opinions
    reviews: int
    words: dict[str, float]


class Reasoner:
    """Every reason is borne out by the counts of this item's reviewers, and by a quote where there is text."""

    def __init__(self, trained: Trained, rows_of_item: Ragged, titles: np.ndarray, scorer: Scorer | None) -> None:
        self._blocked = [" ".join(segment.words(phrase)) for phrase in trained.blocked]
        self.tallies = Tallies(trained, rows_of_item, titles, self._blocked)
        self._quoter = Quoter(trained, self.tallies, rows_of_item, self._blocked)
        self._rows, self._rows_of_item, self._scorer = trained.rows, rows_of_item, scorer
        self._has_text, self._judges_clauses = "text" in trained.reviews, OPINIONS in trained.fits
        phrases = trained.phrases
        self._phrase_sides = (
            []
            if phrases is None
            else list(
                zip(self.tallies.aspects.index(phrases["aspect"]).tolist(), phrases["tone"].to_pylist(), strict=True)
            )
        )
        self._given = functools.lru_cache(8192)(self._phrases_given)

    def reader(self, user: int, rows: Rows, own: Int[np.ndarray, " own"], opinions: Opinions) -> Reader:
        """The user whose events are the `own` among `rows`."""
        written = list(filter(None, rows.texts[own]))
        words = {word: self._quoter.idf(word) for word in set().union(*map(segment.words, written))}
        return Reader(user, rows, opinions, len(written) or len(own), words)

    def scores(self, users: Int[np.ndarray, " pairs"], items: Int[np.ndarray, " pairs"]) -> Iterator[Scores]:
        """The rationale ranker's scores for each pair in turn, or None where there is no ranker."""
        if self._scorer is None:
            return itertools.repeat(None)
        blocks = lists_in_blocks(len(users), len(self._phrase_sides))
        return (row for block in blocks for row in np.asarray(self._scorer(users[block], items[block])))

    def card(self, reader: Reader, item: int, scores: Scores, pleased: bool = True) -> Reasons:
        """`scores` choose the wording. If nothing else can be quoted, a fan is if `pleased`, and else a critic."""
        said = reader.opinions.take(np.flatnonzero(reader.rows.items[reader.opinions.rows] != item))
        mentions = collections.Counter(
            aspect for _, aspect in set(zip(said.rows.tolist(), said.aspects.tolist(), strict=True))
        )

        def interest(tally: Tally) -> float:
            """How many times as often as others the reader writes about it, shrunk toward 1."""
            usual = self.tallies.shares[tally.aspect]
            own = (mentions[tally.aspect] + _PRIOR_REVIEWS * usual) / (reader.reviews + _PRIOR_REVIEWS)
            return min(float(own / usual), _MOST_INTEREST)

        own_quotes: list[Quote] = []

        def yours(aspect: int) -> Quote | None:
            places = np.flatnonzero((said.aspects == aspect) & (said.clarity >= QUOTED_FROM) & (said.starts >= 0))
            known = places[reader.rows.items[said.rows[places]] < len(reader.rows.item_ids)]
            quotes = (
                opinion_quote(reader.rows, said, place)
                for place in known[np.argsort(-said.clarity[known], kind="stable")]
            )
            for quote in quotes:
                if not has_word(quote.text, self._blocked) and quote not in own_quotes:
                    own_quotes.append(quote)
                    return quote
            return None

        tallies, _ = self.tallies.of_item(item)
        ranked = sorted(tallies, key=lambda tally: -tally.salience - _INTEREST_WEIGHT * math.log(interest(tally)))
        cared_for = {tally.aspect for tally in tallies if interest(tally) > _CARES_FROM}
        chosen = self._chosen(ranked, item, reader.user, reader.words, _MOST_ON_A_CARD, cared_for)
        if mentions:
            # Praise that the reader has no interest in is only there so that the card has some.
            praised = [tally for tally, _ in chosen if tally.side > 0]
            kept = [tally for tally in praised if tally.aspect in cared_for] or praised[:_IMPERSONAL_PRAISES]
            chosen = [(tally, quotes) for tally, quotes in chosen if tally.side < 0 or tally in kept]
        aspects = [self._aspect(tally, item, scores, quotes, yours(tally.aspect)) for tally, quotes in chosen]
        return self._reasons(aspects, aspects, item, reader.user, reader.words, pleased)

    def describe(self, item: int) -> Reasons:
        """Every aspect of the item, the most telling first. The rationales and complaints word the first few."""
        tallies, _ = self.tallies.of_item(item)
        uses = self._rows.rationales[self._rows_of_item.row(item)].sum(0) if self._scorer else None
        every = {}
        for tally in tallies:
            quotes = [quote for side in (tally.side, -tally.side) for quote in self._several(tally, side)]
            if quotes or not self._has_text:
                every[tally.aspect] = self._aspect(tally, item, uses, quotes, None)
        leading = [every[tally.aspect] for tally, _ in self._chosen(tallies, item, -1, {}, _MOST_IN_A_DESCRIPTION)]
        return self._reasons(leading, list(every.values()), item, -1, {}, True)

    def _several(self, tally: Tally, side: int) -> list[Quote]:
        """A few quotes of one side. Where many take it and none clearly, the clearest serves."""
        candidates, quotes = self._quoter.clear(tally.clearest[side]), list[Quote]()
        if not candidates and len(tally.reviewers[side]) > 1:
            candidates = self._quoter.clear(tally.clearest[side], COUNTED_FROM)[:1]
        while len(quotes) < _QUOTES_IN_A_DESCRIPTION and (quote := self._quoter.best(candidates, -1, {}, quotes)):
            quotes.append(quote)
        return quotes

    def _chosen(
        self,
        ranked: Sequence[Tally],
        item: int,
        user: int,
        words: dict[str, float],
        most: dict[int, int],
        cared_for: Collection[int] = (),
    ) -> list[tuple[Tally, list[Quote]]]:
        """The first of `ranked` that can be shown, praise before complaints, each with its quotes."""
        names, reviewers = self.tallies.names, self.tallies.reviewers(item)
        shown: dict[int, list[tuple[Tally, list[Quote]]]] = {1: [], -1: []}
        taken: list[Quote] = []

        def precedence(tally: Tally) -> tuple[bool, ...]:
            """That an item breaks matters to anyone. Then come the reader's interests, and what several say."""
            alone = len(tally.reviewers[tally.side]) == 1
            return names[tally.aspect] != BREAKAGE, alone and tally.side < 0, tally.aspect not in cared_for, alone

        for tally in sorted(ranked, key=precedence):
            side, others = tally.side, len(tally.reviewers[tally.side] - {user})
            recurs = others >= max(2, _RECURRING_SHARE * reviewers) or (others >= 2 and names[tally.aspect] == BREAKAGE)
            stands_alone = others == 1 and tally.tone != MIXED and (side > 0 or _LONE_SHARE * reviewers <= 1)
            breaks = any(names[each.aspect] == BREAKAGE for each, _ in shown[-1])
            if self.tallies.is_vague(tally):
                continue
            if len(shown[side]) == most[side] or not (recurs or stands_alone or (side > 0 and others)):
                continue
            if breaks and names[tally.aspect] in CONTRADICTED_BY_BREAKAGE and side > 0:
                continue
            sides = (side, -side) if tally.tone == MIXED else (side,)
            # With nobody to confirm it, a remark must be clearer, and the more so of a noun that no list knows.
            least = QUOTED_FROM if others > 1 else _LONE_QUOTED_FROM[names[tally.aspect] in LISTED]
            quotes = [
                self._quoter.best(self._quoter.clear(tally.clearest[each], least), user, words, taken) for each in sides
            ]
            if quotes[0] or not self._has_text:
                shown[side].append((tally, list(filter(None, quotes))))
                taken += shown[side][-1][1]
        return shown[1] + shown[-1]

    def _aspect(self, tally: Tally, item: int, scores: Scores, quotes: Sequence[Quote], yours: Quote | None) -> Aspect:
        """The ranker words it where this item's reviewers gave a phrase for it."""
        name, phrases = self.tallies.names[tally.aspect], self._given(item).get((tally.aspect, tally.side), [])
        label = _LABELS.get(name, (name, name))[tally.side < 0] if tally.tone != MIXED else name
        wording = self._rows.phrases[max(phrases, key=scores.__getitem__)] if phrases and scores is not None else label
        backed = [
            dataclasses.replace(quote, rationale=wording, reviewers=len(tally.reviewers[tally.side]))
            if (quote.tone == PRAISE) == (tally.side > 0)
            else quote
            for quote in quotes
        ]
        return Aspect(name, tally.tone, tally.positive, tally.negative, backed, yours, wording, label)

    def _phrases_given(self, item: int) -> dict[tuple[int, int], list[int]]:
        """The rationales that the item's reviewers gave, by aspect and tone."""
        given = collections.defaultdict(list)
        for phrase in (
            np.unique(self._rows.rationales[self._rows_of_item.row(item)].indices).tolist() if self._scorer else ()
        ):
            if not has_word(self._rows.phrases[phrase], self._blocked):
                given[self._phrase_sides[phrase]].append(phrase)
        return given

    def _reasons(
        self,
        worded: Sequence[Aspect],
        aspects: list[Aspect],
        item: int,
        user: int,
        words: dict[str, float],
        pleased: bool,
    ) -> Reasons:
        quotes = [aspect.quotes[0] for aspect in worded if aspect.quotes]
        whole = self.tallies.of_item(item)[1]
        # With no aspect to show, a verdict on the whole item serves, and with no opinions at all, two highlights.
        for _ in range(0 if quotes else 1 if self._judges_clauses else 2):
            verdicts = self._quoter.clear(whole.clearest[1 if pleased else -1]) if whole else []
            quote = self._quoter.best(verdicts, user, words, quotes)
            for liked in (pleased,) if quotes else (pleased, not pleased):
                quote = quote or self._quoter.best(self._quoter.highlighted(item, liked), user, words, quotes)
            quotes += [quote] if quote else []
        praise = [aspect.wording for aspect in worded if aspect.tone == PRAISE]
        return Reasons(praise, [aspect.wording for aspect in worded if aspect.tone != PRAISE], quotes, aspects)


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

"""The personal part of many cards at once: each reader's reasons, and the past items that raised each score."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from recjax.answers.histories import Histories
from recjax.answers.prepared import Prepared
from recjax.answers.tallies import Opinions
from recjax.compute.ragged import Ragged
from recjax.opinions.model import leanings
from recjax.pipeline.registry import OPINIONS, TOP_N
from recjax.results import Because, Reasons

_MOST_CAUSES = 2
_LEAST_SHARE_OF_THE_FIRST = 0.5
_PAIRS_PER_BLOCK = 1024


class Card(NamedTuple):
    reasons: Reasons
    because: list[Because]


def cards(
    model: Prepared,
    histories: Histories,
    owners: Int[np.ndarray, " pairs"],
    items: Int[np.ndarray, " pairs"],
    pleased: Sequence[bool] | None = None,
) -> Iterator[Card]:
    """The card of each item, for the entry of `histories` that owns it."""
    reasoner, rows_of = model.reasoner, Ragged.grouping(*histories.rows.sides()["user"])
    opinions, people = _own_opinions(model, histories), histories.people[owners]
    by_person = Ragged.grouping(histories.rows.users[opinions.rows], histories.rows.user_count)
    scores, causes = reasoner.scores(histories.users[owners], items), _causes(model, histories, rows_of, people, items)
    pairs = zip(owners.tolist(), items.tolist(), scores, causes, pleased or itertools.repeat(True), strict=False)
    for owner, entries in itertools.groupby(pairs, lambda pair: pair[0]):
        person = histories.people[owner]
        reader = reasoner.reader(
            int(histories.users[owner]), histories.rows, rows_of.row(person), opinions.take(by_person.row(person))
        )
        for _, item, own_scores, because, glad in entries:
            yield Card(reasoner.card(reader, item, own_scores, glad), because)


def _own_opinions(model: Prepared, histories: Histories) -> Opinions:
    """What the readers say, by the rows of `histories`."""
    tallies, fit, stored = model.reasoner.tallies, model.fits.get(OPINIONS), histories.stored
    if stored is not None:
        found = tallies.opinions.take(tallies.by_row.concatenated(stored))
        return found._replace(rows=np.repeat(np.arange(len(stored)), tallies.by_row.lengths(stored)))
    if fit is None or not len(histories.rows.texts.written()):
        return tallies.opinions.take(np.zeros(0, int))
    return Opinions.of(
        fit.model.find(fit.arrays, histories.rows.texts, leanings(histories.rows.ratings, histories.rows.scale)),
        tallies.aspects,
    )


def _causes(
    model: Prepared,
    histories: Histories,
    rows_of: Ragged,
    people: Int[np.ndarray, " pairs"],
    items: Int[np.ndarray, " pairs"],
) -> Iterator[list[Because]]:
    """For each pair, the liked items of the history that add most to its score."""
    fit, rows = model.fits.get(TOP_N), histories.rows
    if fit is None:
        yield from ([] for _ in items)
        return
    influence, liked = fit.model.influence(fit.arrays, rows), rows.liked()

    def because(person: int, past: int) -> Because:
        own = rows_of.row(person)
        ratings = rows.ratings[own[rows.items[own] == past]]
        rating = None if np.isnan(ratings).all() else round(float(np.nanmax(ratings)), 6)
        return Because(rows.item_ids.ids[past].as_py(), model.titles[past], rating)

    for first in range(0, len(items), _PAIRS_PER_BLOCK):
        block = slice(first, first + _PAIRS_PER_BLOCK)
        gains = (influence(people[block], items[block]) * liked[people[block]]).tocsr()
        for person, item, (start, end) in zip(
            people[block], items[block], itertools.pairwise(gains.indptr), strict=True
        ):
            pasts, values = gains.indices[start:end], gains.data[start:end]
            values = np.where((pasts == item) | (pasts == len(rows.item_ids)), 0, values)
            best = np.argsort(-values, kind="stable")[:_MOST_CAUSES]
            least = max(_LEAST_SHARE_OF_THE_FIRST * values.max(initial=0), fit.model.least_influence)
            yield [because(person, past) for past in pasts[best[values[best] > least]]]

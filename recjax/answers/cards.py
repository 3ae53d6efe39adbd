"""The personal part of many cards at once: each reader's reasons, and the past items that raised each score."""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from recjax.answers.histories import Histories
from recjax.answers.prepared import Prepared
from recjax.answers.tallies import Opinions
from recjax.compute.ragged import Ragged
from recjax.data.rows import Rows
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
    wanted: Collection[int] = (),
) -> Iterator[Card]:
    """The card of each item, for the entry of `histories` that owns it. `wanted` aspects come first on it."""
    reasoner, rows_of = model.reasoner, Ragged.grouping(*histories.rows.sides()["user"])
    opinions, people = _own_opinions(model, histories), histories.people[owners]
    by_person = Ragged.grouping(histories.rows.users[opinions.rows], histories.rows.user_count)
    scores, causes = reasoner.scores(histories.users[owners], items), _causes(model, histories.rows, people, items)
    pairs = zip(owners.tolist(), items.tolist(), causes, scores, pleased or itertools.repeat(True), strict=False)
    for owner, entries in itertools.groupby(pairs, lambda pair: pair[0]):
        person = histories.people[owner]
        user, said = int(histories.users[owner]), opinions.take(by_person.row(person))
        reader = reasoner.reader(user, histories.rows, rows_of.row(person), said, wanted)
        for _, item, because, own_scores, glad in entries:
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
        fit.model.find_for_request(
            fit.arrays, histories.rows.texts, leanings(histories.rows.ratings, histories.rows.scale)
        ),
        tallies.aspects,
    )


def _causes(
    model: Prepared, rows: Rows, people: Int[np.ndarray, " pairs"], items: Int[np.ndarray, " pairs"]
) -> Iterator[list[Because]]:
    """For each pair, the liked items of the history that add most to its score."""
    fit = model.fits.get(TOP_N)
    if fit is None or not len(rows):
        yield from ([] for _ in items)
        return
    influence, width = fit.model.influence(fit.arrays, rows), rows.item_count
    keys, places = np.unique(rows.users.astype(np.int64) * width + rows.items, return_inverse=True)
    ratings = np.full(len(keys), np.nan, np.float32)
    np.fmax.at(ratings, places, rows.ratings)
    liked = ~(ratings < rows.liked_from) & (keys % width < len(rows.item_ids))

    for first in range(0, len(items), _PAIRS_PER_BLOCK):
        owners, listed = people[first : first + _PAIRS_PER_BLOCK], items[first : first + _PAIRS_PER_BLOCK]
        gains = influence(owners, listed)
        pairs, pasts = np.repeat(np.arange(len(owners)), np.diff(gains.indptr)), gains.indices
        own = np.searchsorted(keys, owners[pairs].astype(np.int64) * width + pasts)
        values = np.where(liked[own] & (pasts != listed[pairs]), gains.data, 0)
        order, starts = np.lexsort((pasts, -values, pairs)), gains.indptr[pairs]
        least = np.maximum(_LEAST_SHARE_OF_THE_FIRST * values[order[starts]], fit.model.least_influence)
        best = order[(np.arange(len(order)) - starts < _MOST_CAUSES) & (values[order] > least)]
        causes: list[list[Because]] = [[] for _ in range(len(owners))]
        facts = rows.item_ids.name(pasts[best]), model.titles[pasts[best]], ratings[own[best]].tolist()
        for pair, item, title, rating in zip(pairs[best].tolist(), *facts, strict=True):
            causes[pair].append(Because(item, title, None if math.isnan(rating) else round(rating, 6)))
        yield from causes

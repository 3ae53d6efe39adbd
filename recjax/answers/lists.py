"""Answering a `Query`."""

import contextlib
import dataclasses
import gc
import itertools
from collections.abc import Iterator

import pyarrow as pa

from recjax.answers.cards import cards
from recjax.answers.filters import steering_for
from recjax.answers.histories import histories_for
from recjax.answers.prepared import Prepared
from recjax.answers.query import Query
from recjax.pipeline.registry import TOP_N
from recjax.progress import track
from recjax.results import Recommendation, Recommendations, Results
from recjax.retrieval.model import Steering

_ENTRIES_PER_PART = 20_000


def top_items(model: Prepared, query: Query) -> pa.Table:
    """The lists alone: user, rank from 1, item and score."""
    fit, histories = model.fit(TOP_N), histories_for(query, model)
    scores, items = fit.model.top(fit.arrays, histories.rows, histories.people, query.k, steering_for(query, model)[0])
    owners, places = (items >= 0).nonzero()
    user, item = (
        pa.array(histories.ids, pa.large_string()).take(owners),
        model.rows.item_ids.ids.take(items[owners, places]),
    )
    return pa.table({"user": user, "rank": places + 1, "item": item, "score": scores[owners, places]})


def recommend(model: Prepared, query: Query) -> Results[Recommendations]:
    with _without_garbage_collection(len(query.users or ()) > 1):
        return Results(stream(model, query))


def stream(model: Prepared, query: Query) -> Iterator[Recommendations]:
    """Many users' lists are made a part at a time, so that memory does not grow with their number."""
    model.fit(TOP_N)
    (steering, wanted), users, size = steering_for(query, model), query.users, max(_ENTRIES_PER_PART // query.k, 2)
    parts: Iterator[Query] = iter([query])
    if users and len(users) > size and not query.history:
        parts = (dataclasses.replace(query, users=users[first : first + size]) for first in range(0, len(users), size))
    with track("Writing lists", len(users) if users else None) as advance:
        for part in parts:
            for each in _lists(model, part, steering, wanted):
                yield each
                advance(1)


def _lists(model: Prepared, query: Query, steering: Steering, wanted: list[int]) -> Iterator[Recommendations]:
    fit, histories = model.fit(TOP_N), histories_for(query, model)
    scores, items = fit.model.top(fit.arrays, histories.rows, histories.people, query.k, steering)
    listed = items >= 0
    owners, items = listed.nonzero()[0], items[listed]
    users, offsets = histories.users[owners], histories.offsets[owners]
    predictions = model.ratings(users, items, offsets).tolist() if model.rater else [None] * len(items)
    facts = zip(
        *(model.rows.item_ids.name(items), scores[listed].tolist(), predictions),
        *(model.titles[items], model.is_popular[items].tolist(), model.is_new[items].tolist()),
        strict=True,
    )
    if query.reasons:
        entries = (
            Recommendation(
                *(item, score, prediction, why.rationales, why.complaints, why.quotes, why.aspects),
                *(title, because, popular and not because, new),
            )
            for (item, score, prediction, title, popular, new), (why, because) in zip(
                facts, cards(model, histories, owners, items, wanted=wanted), strict=True
            )
        )
    else:
        entries = (
            Recommendation(item, score, prediction, [], [], [], [], title, [], False, new)
            for item, score, prediction, title, _, new in facts
        )
    known = (histories.users < len(model.rows.user_ids)).tolist()
    for user_id, known_user, count in zip(histories.ids, known, listed.sum(1).tolist(), strict=True):
        yield Recommendations(user_id, list(itertools.islice(entries, count)), known_user)


@contextlib.contextmanager
def _without_garbage_collection(pause: bool) -> Iterator[None]:
    """Lists hold no cycles, and looking for some doubles the time that 200,000 entries take."""
    if pause := pause and gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if pause:
            gc.enable()

"""Answering a `Query`."""

import contextlib
import gc
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
from jaxtyping import Bool, Float, Int

from recjax.answers.cards import cards
from recjax.answers.histories import Histories, histories_for
from recjax.answers.prepared import Prepared
from recjax.answers.query import Query
from recjax.pipeline.registry import TOP_N
from recjax.progress import log, track
from recjax.results import Recommendation, Recommendations, Results


def top_items(model: Prepared, query: Query) -> pa.Table:
    """The lists alone: user, rank from 1, item and score."""
    histories, scores, items = _top(model, query)
    owners, places = (items >= 0).nonzero()
    user, item = (
        pa.array(histories.ids, pa.large_string()).take(owners),
        model.rows.item_ids.ids.take(items[owners, places]),
    )
    return pa.table({"user": user, "rank": places + 1, "item": item, "score": scores[owners, places]})


def recommend(model: Prepared, query: Query) -> Results[Recommendations]:
    histories, scores, items = _top(model, query)
    listed = items >= 0
    owners, items = listed.nonzero()[0], items[listed]
    users, offsets = histories.users[owners], histories.offsets[owners]
    predictions = model.ratings(users, items, offsets).tolist() if model.rater else [None] * len(items)
    facts = zip(model.rows.item_ids.name(items), scores[listed].tolist(), predictions, model.titles[items], strict=True)
    if query.reasons:
        entries = (
            Recommendation(
                item, score, prediction, **vars(why), title=title, because=because, popular=popular and not because
            )
            for (item, score, prediction, title), (why, because), popular in zip(
                facts, cards(model, histories, owners, items), model.is_popular[items].tolist(), strict=True
            )
        )
    else:
        entries = (
            Recommendation(item, score, prediction, [], [], [], [], title, [], False)
            for item, score, prediction, title in facts
        )
    known, lists = (histories.users < len(model.rows.user_ids)).tolist(), Results[Recommendations]()
    with track("Writing lists", len(listed)) as advance, _without_garbage_collection(not query.reasons):
        for user_id, known_user, count in zip(histories.ids, known, listed.sum(1).tolist(), strict=True):
            lists.append(Recommendations(user_id, list(itertools.islice(entries, count)), known_user))
            advance(1)
    return lists


def _top(model: Prepared, query: Query) -> tuple[Histories, Float[np.ndarray, "lists k"], Int[np.ndarray, "lists k"]]:
    fit, histories = model.fit(TOP_N), histories_for(query, model)
    allowed = ~_among(model, query.exclude)
    if query.candidates is not None:
        allowed &= _among(model, query.candidates)
    scores, items = fit.model.top(fit.arrays, histories.rows, histories.people, query.k, allowed)
    return histories, scores, items


def _among(model: Prepared, item_ids: Sequence[str]) -> Bool[np.ndarray, " items"]:
    among = np.zeros(model.rows.item_count, bool)
    if item_ids:
        items = model.rows.item_ids.index(item_ids)
        among[items] = True
        if strangers := int((items == len(among) - 1).sum()):
            log.warning(
                "%d of the %d items given are not in the model, so they cannot be listed.", strangers, len(items)
            )
    return among


@contextlib.contextmanager
def _without_garbage_collection(pause: bool) -> Iterator[None]:
    """Bare lists hold no cycles, and looking for some doubles the time that 200,000 entries take."""
    if pause := pause and gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if pause:
            gc.enable()

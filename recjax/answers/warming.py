"""Doing ahead of time what the first requests would wait for. A server does; a single command has no need to."""

import contextlib
from collections.abc import Callable, Iterator

import numpy as np

from recjax.answers import lists, lookups
from recjax.answers.prepared import Prepared
from recjax.answers.query import Query
from recjax.answers.similar import similar
from recjax.compute.entries import CALLS_BEFORE_KEEPING
from recjax.errors import InputError
from recjax.io.posted import history_of

_MOST_ITEMS = 2000
# Between them, these reach the word lists, the lexicons, the reader of dates and any multilingual encoder.
_EVENTS = (
    {"text": "The quality is great, but this rectangular case is too heavy.", "time": "2 May 2024"},
    {"text": "Die Qualität ist sehr gut, und der Preis auch.", "item": "another"},
)


def warm(model: Prepared) -> None:
    """Builds the indices, compiles, and asks one question of each kind."""
    rows = model.rows
    (user,) = rows.user_ids.name([0])
    item = rows.item_ids.name([np.diff(model.rows_of["item"].offsets).argmax()])[0]
    history = history_of([{"item": item} | event for event in _EVENTS], model.reviews)
    questions: list[Callable[[], object]] = [
        lambda: (rows.user_ids.places, rows.item_ids.places, model.reviews.items.ids.places, model.categories),
        lambda: lookups.describe(model, item),
        lambda: [lookups.predict(model, [user], [item]) for _ in range(CALLS_BEFORE_KEEPING)],
        lambda: lookups.explain(model, [user], [item]),
        lambda: lists.recommend(model, Query([user])),
        lambda: lists.recommend(model, Query(history=history)),
        lambda: list(similar(model, [item], Query())),
    ]
    for question in questions:
        # What this model cannot answer is refused when it is asked.
        with contextlib.suppress(InputError):
            question()


def further_steps(model: Prepared) -> Iterator[None]:
    """What answers can do without: items' tallies and quotes, the most chosen first, and the embeddings for wishes."""
    for item in np.argsort(-np.diff(model.rows_of["item"].offsets), kind="stable")[:_MOST_ITEMS].tolist():
        model.reasoner.prepare(item)
        yield
    with contextlib.suppress(InputError):  # Without its encoder, only a wish that no word list knows is refused.
        model.wishes.warm()

"""Doing ahead of time what the first requests would wait for. A server does; a single command has no need to."""

import contextlib
import time

import numpy as np

from recjax.answers import lists, lookups
from recjax.answers.prepared import Prepared
from recjax.answers.query import Query
from recjax.errors import InputError
from recjax.io.posted import history_of
from recjax.pipeline.registry import RATINGS, TOP_N

_MOST_ITEMS = 2000
_TEXTS = ("The quality is great, but the price is too high.", "Die Qualität ist sehr gut, und der Preis auch.")


def warm(model: Prepared) -> None:
    """Builds the indices, compiles, and asks one question of each kind."""
    rows = model.rows
    user = rows.user_ids.name([np.diff(model.rows_of["user"].offsets).argmax()])[0]
    item = rows.item_ids.name([np.diff(model.rows_of["item"].offsets).argmax()])[0]
    history = history_of([{"item": item, "text": text, "time": "2 May 2024"} for text in _TEXTS], model.reviews)
    for _ in range(5):
        lookups.describe(model, item)
        if RATINGS in model.fits:
            lookups.predict(model, [user], [item])
        if TOP_N in model.fits:
            lists.recommend(model, Query([user]))
            with contextlib.suppress(InputError):  # Without the multilingual encoder, all else can still be answered.
                lists.recommend(model, Query(history=history))


def prepare_cards(model: Prepared, seconds: float) -> None:
    """Tallies the items and finds their quotes, the most chosen first, for so long at most."""
    deadline = time.monotonic() + seconds
    for item in np.argsort(-np.diff(model.rows_of["item"].offsets), kind="stable")[:_MOST_ITEMS].tolist():
        if time.monotonic() > deadline:
            break
        model.reasoner.prepare(item)

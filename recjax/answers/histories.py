"""The events of the people whom a query is for: those that the model has, and those that the query brings."""

import dataclasses
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from jaxtyping import Float, Int

from recjax.answers.prepared import Prepared
from recjax.answers.query import Query
from recjax.data.reviews import Reviews
from recjax.data.rows import Rows
from recjax.data.vocabulary import Vocabulary
from recjax.errors import require
from recjax.progress import log

_SHRINKAGE = 5
_NEWCOMER = "newcomer"


class Histories(NamedTuple):
    """One entry for each list, and the events of them all.

    Attributes:
        users: Each list's user, by the model's index.
        people: Each list's user, by the index in `rows`.
        offsets: How far above the model's predictions each rates.
        stored: Each row's place in the model's table, unless the query brought events.
    """

    ids: list[str]
    users: Int[np.ndarray, " lists"]
    people: Int[np.ndarray, " lists"]
    offsets: Float[np.ndarray, " lists"]
    rows: Rows
    stored: Int[np.ndarray, " rows"] | None


def histories_for(query: Query, model: Prepared) -> Histories:
    brought = _attributed(query.history, query) if query.history else None
    named = query.users is not None or (query.history and "user" in query.history)
    if query.users is not None:
        ids = list(query.users)
    else:
        ids = Vocabulary(brought.table["user"]).ids.to_pylist() if brought else [_NEWCOMER]
    names = Vocabulary(ids)
    # Somebody without a name is no user of the model, whatever its users are called.
    people, users = (
        names.index(ids),
        model.rows.user_ids.index(names.ids) if named else np.array([len(model.rows.user_ids)]),
    )
    stored, offsets = model.rows_of["user"].concatenated(users), np.zeros(len(names) + 1)
    if brought is None:
        owners = np.repeat(np.arange(len(names), dtype=np.int32), model.rows_of["user"].lengths(users))
        rows = dataclasses.replace(model.rows.take(stored), users=owners, user_ids=names)
    else:
        rows = Rows.of(model.reviews.take(stored).extended(brought), names, model.rows.item_ids)
        # What a known customer brings beyond their stored events is their current visit.
        had, has = model.rows_of["user"].lengths(users), np.bincount(rows.users, minlength=rows.user_count)[:-1]
        rows = dataclasses.replace(rows, visitors=np.flatnonzero((had > 0) & (has > had)).tolist())
        own = Rows.of(brought, names, model.rows.item_ids)
        offsets = _offsets(own, np.append(users, [len(model.rows.user_ids)]), model)
    return Histories(ids, users[people], people, offsets[people], rows, stored if brought is None else None)


def _attributed(history: Reviews, query: Query) -> Reviews:
    """`history` with a user in each row."""
    table, named = history.table, "user" in history
    if named and (query.users is None or len(query.users) != 1 or len(Vocabulary(table["user"])) > 1):
        return history
    require(query.users is None or len(query.users) == 1, "A history for several users needs a user column.")
    user = pa.repeat(pa.scalar(query.users[0] if query.users else _NEWCOMER, pa.large_string()), len(table))
    return dataclasses.replace(
        history, table=(table.drop_columns("user") if named else table).add_column(0, "user", user)
    )


def _offsets(brought: Rows, users: Int[np.ndarray, " people"], model: Prepared) -> Float[np.ndarray, " people"]:
    """Each person's shrunk mean error, on the ratings that they brought."""
    if strangers := int((brought.items == len(brought.item_ids)).sum()):
        log.warning("%d of the history's %d rows are of items that are not in the model.", strangers, len(brought))
    rated = brought.rated()
    errors = rated.ratings - model.ratings(users[rated.users], rated.items) if model.rater else np.zeros(len(rated))
    return np.bincount(rated.users, errors, len(users)) / (np.bincount(rated.users, minlength=len(users)) + _SHRINKAGE)

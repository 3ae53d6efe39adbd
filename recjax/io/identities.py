"""Who is who, where an id is blank or stands for many people."""

import collections
import hashlib
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool

from recjax.data import mapped
from recjax.io.sheet import STRING

Ids: TypeAlias = pa.DictionaryArray

_ANONYMOUS = (
    "anonymous, anonymous user, anonymous customer, anon, anonym, anonyme, anónimo, anônimo, anonimo, anoniem, guest, "
    "a google user, google user, amazon customer, kindle customer, an amazon customer, a customer, customer, "
    "verified buyer, verified customer, verified purchaser, a tripadvisor member, a traveler, unknown, [deleted], "
    "deleted user, n/a, null, \\n"
).split(", ")


def is_anonymous(ids: Ids, guests: Sequence[str] = ()) -> Bool[np.ndarray, " rows"]:
    """Which rows have an id such as "Anonymous", or one of an export's `guests`."""
    shared = pc.is_in(pc.utf8_lower(ids.dictionary), pa.array([*_ANONYMOUS, *guests]))
    return np.asarray(shared.take(ids.indices).fill_null(False)) if shared.true_count else np.zeros(len(ids), bool)


def filled_in(ids: Ids, lacking: Bool[np.ndarray, " rows"], spare: Ids, named: Bool[np.ndarray, " rows"] | None) -> Ids:
    """`ids` with the `spare` column's value in the `lacking` rows.

    A spare such as an e-mail address or a handle leads to the id that it has in the `named` rows, if it has one there.
    """
    own, others = ids.cast(STRING), spare.cast(STRING)
    if named is not None:
        whole = pc.and_(pa.array(named), others.is_valid())
        others = pc.coalesce(own.filter(whole).take(pc.index_in(others, others.filter(whole))), others)
    return pc.if_else(lacking, others, own).dictionary_encode()


def with_guests(users: Ids, guests: Bool[np.ndarray, " rows"], table: pa.Table) -> Ids:
    """`users` with an id of its own for each guest's row of `table`.

    The id is a digest of the row, so that reading an export again gives the same people, and another export others.
    """
    telling = table.select(
        [role for role in ("item", "rating", "text", "summary", "time") if role in table.column_names]
    )
    rows = (row for block in mapped.in_blocks(telling, np.flatnonzero(guests)) for row in block.to_pylist())
    return pc.replace_with_mask(users.cast(STRING), guests, pa.array(_guest_ids(rows), STRING)).dictionary_encode()


def _guest_ids(rows: Iterable[dict[str, object]]) -> Iterable[str]:
    before = collections.Counter[str]()
    for row in rows:
        facts = repr([str(value) for value in row.values() if value not in (None, "")])
        # Two guests may well give one item the same stars, but hardly in the same words.
        before[facts] += not row.get("text")
        yield "guest-" + hashlib.sha256(f"{facts} {before[facts]}".encode()).hexdigest()[:16]

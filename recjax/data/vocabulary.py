"""Ids and their indices."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Int

_FEW_IDS, _NAMED_SINGLY = 10_000, 32
_CALLS_BEFORE_A_DICT = 4


class Vocabulary:
    """Distinct ids, each indexed by its place. Every unknown id gets the index `len(vocabulary)`."""

    def __init__(self, ids: Any) -> None:
        """`ids` may repeat. Their order is that of their first appearance."""
        self.ids, self._short_calls = pc.unique(_as_arrow(ids)), 0

    def __len__(self) -> int:
        return len(self.ids)

    def index(self, ids: Any) -> Int[np.ndarray, " ids"]:
        """Arrow hashes the whole vocabulary at each call. So after a few short calls, a dict answers those."""
        if len(ids) <= _FEW_IDS:
            self._short_calls += 1
            if self._short_calls > _CALLS_BEFORE_A_DICT or len(self) <= _FEW_IDS or "places" in vars(self):
                find, unknown = self.places.get, len(self)
                plain = ids.to_pylist() if isinstance(ids, pa.Array | pa.ChunkedArray) else ids
                return np.array([find(each, unknown) for each in plain], np.int32)
        return np.array(pc.index_in(_as_arrow(ids), value_set=self.ids).fill_null(len(self)), np.int32)

    @functools.cached_property
    def places(self) -> dict[str, int]:
        """Each id's index."""
        return dict(zip(self.ids.to_pylist(), range(len(self)), strict=True))

    def name(self, indices: Sequence[int] | np.ndarray) -> list[str]:
        if len(indices) <= _NAMED_SINGLY:
            return [self.ids[index].as_py() for index in np.asarray(indices).tolist()]
        return list(self.ids.take(np.asarray(indices, np.int64)).to_pylist())


def _as_arrow(ids: Any) -> Any:
    return ids if isinstance(ids, pa.Array | pa.ChunkedArray) else pa.array(ids, pa.large_string())


def codes(column: pa.Array | pa.ChunkedArray) -> Int[np.ndarray, " rows"]:
    """A number from 0 for each distinct value, and -1 for null."""
    encoded = column.dictionary_encode()
    whole = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    return np.asarray(whole.indices.fill_null(-1), np.int64)

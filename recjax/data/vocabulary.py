"""Ids and their indices."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Int


class Vocabulary:
    """Distinct ids, each indexed by its place. Every unknown id gets the index `len(vocabulary)`."""

    def __init__(self, ids: Any) -> None:
        """`ids` may repeat. Their order is that of their first appearance."""
        self.ids = pc.unique(_as_arrow(ids))

    def __len__(self) -> int:
        return len(self.ids)

    def index(self, ids: Any) -> Int[np.ndarray, " ids"]:
        return np.array(pc.index_in(_as_arrow(ids), value_set=self.ids).fill_null(len(self)), np.int32)

    def name(self, indices: Sequence[int] | np.ndarray) -> list[str]:
        return list(self.ids.take(np.asarray(indices, np.int64)).to_pylist())


def _as_arrow(ids: Any) -> Any:
    return ids if isinstance(ids, pa.Array | pa.ChunkedArray) else pa.array(ids, pa.large_string())


def codes(column: pa.Array | pa.ChunkedArray) -> Int[np.ndarray, " rows"]:
    """A number from 0 for each distinct value, and -1 for null."""
    encoded = column.dictionary_encode()
    whole = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    return np.asarray(whole.indices.fill_null(-1), np.int64)

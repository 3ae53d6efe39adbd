"""Tables that stay on disk when they are large, and their text read on demand."""

import itertools
import mmap
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from jaxtyping import Int

from recjax.files import cache_folder

ROWS_PER_BLOCK = 16384

_MAPPED_FROM_BYTES = 2**26


def gathered(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> pa.Table:
    """The batches as one table. A large one is mapped from an unnamed file, which ends with the process."""
    batches, held, size = iter(batches), [], 0
    for batch in batches:
        held.append(batch)
        if (size := size + batch.nbytes) >= _MAPPED_FROM_BYTES:
            break
    else:
        return pa.Table.from_batches(held, schema)
    with tempfile.TemporaryFile(dir=cache_folder()) as file:
        with pa.ipc.new_stream(file, schema) as writer:
            for batch in itertools.chain(held, batches):
                writer.write(batch)
        file.flush()
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return pa.ipc.open_stream(pa.py_buffer(content)).read_all()


class Texts(Sequence[str]):
    """Some rows of a column of text. An index gives a string; a slice or an array of indices gives `Texts`."""

    def __init__(self, column: pa.ChunkedArray, rows: Int[np.ndarray, " rows"] | None = None) -> None:
        self._column, self._rows = column, np.arange(len(column)) if rows is None else rows

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Texts":
        return cls(pa.chunked_array([pa.array(texts, pa.large_string())]))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        rows = self._rows[index]
        return Texts(self._column, rows) if np.ndim(rows) else self._column[rows].as_py()

    def __iter__(self) -> Iterator[str]:
        # Chunk by chunk, because Arrow's `take` may first join a whole column in memory.
        chunks = self._column.chunks
        starts = np.cumsum([0, *map(len, chunks)])
        for first in range(0, len(self), ROWS_PER_BLOCK):
            rows = self._rows[first : first + ROWS_PER_BLOCK]
            owners, texts = np.searchsorted(starts, rows, "right") - 1, np.empty(len(rows), object)
            for owner in np.unique(owners):
                texts[owners == owner] = chunks[owner].take(rows[owners == owner] - starts[owner]).to_pylist()
            yield from texts

    def written(self) -> Int[np.ndarray, " written"]:
        """The places of the texts that are not empty."""
        return np.flatnonzero(np.fromiter(map(bool, self), bool, len(self)))

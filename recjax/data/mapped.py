"""Tables that stay on disk when they are large, and their rows read on demand."""

import contextlib
import mmap
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Int

ROWS_PER_BLOCK = 16384
MAPPED_FROM_BYTES = 2**30

_READ_SINGLY = 64


def gathered(tables: Iterable[pa.Table]) -> list[pa.Table]:
    """`tables` in a list. Past the first gibibyte they are mapped from an unnamed file, which ends with the process."""
    tables, held, size = iter(tables), [], 0
    for table in tables:
        held.append(table)
        if (size := size + table.nbytes) >= MAPPED_FROM_BYTES:
            break
    else:
        return held
    with contextlib.ExitStack() as stack:
        try:
            file = stack.enter_context(tempfile.TemporaryFile())
        except OSError:  # Answering needs no folder to write in.
            return [*held, *tables]
        starts = []
        for table in tables:
            starts.append(file.tell())
            with pa.ipc.new_stream(file, table.schema) as writer:
                writer.write(table)
        file.flush()
        content = pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if starts else b"")
    return held + [pa.ipc.open_stream(content[start:]).read_all() for start in starts]


def joined(blocks: Iterable[pa.Table]) -> pa.Table:
    """One or more blocks of rows as one table, mapped where it is large."""
    return pa.concat_tables(gathered(blocks))


def in_blocks(table: pa.Table, rows: Int[np.ndarray, " rows"]) -> Iterator[pa.Table]:
    """These rows, a block at a time, and one block at least. `Table.take` may first join whole columns in memory."""
    batches = table.to_batches() if len(rows) else []
    starts = np.cumsum([0, *map(len, batches)])
    for first in range(0, max(len(rows), 1), ROWS_PER_BLOCK):
        block = rows[first : first + ROWS_PER_BLOCK]
        breaks = np.flatnonzero(np.diff(block) != 1) + 1
        if len(breaks) < 64:  # A few unbroken runs need no copy.
            yield pa.concat_tables(table.slice(run[:1].sum(), len(run)) for run in np.split(block, breaks))
            continue
        owners = np.searchsorted(starts, block, "right") - 1
        parts = pa.Table.from_batches([batches[n].take(block[owners == n] - starts[n]) for n in np.unique(owners)])
        in_order = (np.diff(owners) >= 0).all()
        yield parts if in_order else parts.take(np.argsort(np.argsort(owners, kind="stable")))


def taken(table: pa.Table, rows: Int[np.ndarray, " rows"]) -> pa.Table:
    return joined(in_blocks(table, rows))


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
        return Texts(self._column, rows) if rows.ndim else self._column[rows].as_py()

    def __iter__(self) -> Iterator[str]:
        if len(self) <= _READ_SINGLY:
            yield from (self._column[row].as_py() for row in self._rows.tolist())
            return
        for block in in_blocks(pa.table({"text": self._column}), self._rows):
            yield from block["text"].to_pylist()

    def written(self) -> Int[np.ndarray, " written"]:
        """The places of the texts that are not empty."""
        if len(self) <= _READ_SINGLY:
            return np.flatnonzero([bool(text) for text in self])
        return np.flatnonzero(np.asarray(pc.binary_length(self._column))[self._rows])

"""Whether a CSV file's quotation marks are as RFC 4180 has them, from its bytes and at the speed of memory."""

import codecs
import mmap
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from jaxtyping import Int

_BLOCK_BYTES = 2**20
_QUOTE, _LINE_END = ord('"'), ord("\n")


class _Block(NamedTuple):
    """One block's number of quotation marks, and what follows if it starts outside [0] or inside [1] a quoted cell."""

    quotes: int
    regular: tuple[bool, bool]
    quoted_line_ends: tuple[np.ndarray, np.ndarray]


def quoted_line_ends(content: bytes | mmap.mmap, separator: str) -> Int[np.ndarray, " ends"] | None:
    """The places of the line ends inside quoted cells. None unless each mark opens or closes a cell or is doubled."""
    if content.find(b'"') < 0:
        return np.zeros(0, int)
    codes = np.frombuffer(content, np.uint8)[len(codecs.BOM_UTF8) * (content[:3] == codecs.BOM_UTF8) :]
    is_edge = np.isin(np.arange(256), list(f'{separator}\r\n"'.encode()))

    def scan(start: int) -> _Block:
        block = codes[start : start + _BLOCK_BYTES]
        places = np.flatnonzero((block == _QUOTE) | (block == _LINE_END))
        is_quote = block[places] == _QUOTE
        quotes, ends = start + places[is_quote], np.flatnonzero(~is_quote)
        # Past either end of the file, "clip" reads the mark itself, which counts as an edge.
        opens, closes = (is_edge[codes.take(quotes + step, mode="clip")] for step in (-1, 1))
        even, odd = (bool(opens[inside::2].all() and closes[1 - inside :: 2].all()) for inside in (0, 1))
        after_odd = (ends - np.arange(len(ends))) % 2 == 1
        return _Block(len(quotes), (even, odd), (places[ends[after_odd]], places[ends[~after_odd]]))

    starts, inside, found = range(0, len(codes), _BLOCK_BYTES), 0, []
    with ThreadPoolExecutor(pa.cpu_count()) as workers:
        for start, block in zip(starts, workers.map(scan, starts), strict=True):
            if not block.regular[inside]:
                return None
            found.append(len(content) - len(codes) + start + block.quoted_line_ends[inside])
            inside = (inside + block.quotes) % 2
    return None if inside else np.concatenate(found)

"""Work in blocks of one length, so that one compiled shape serves and memory stays bounded."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Int

_MOST_IN_A_REQUEST, REQUEST_BLOCK = 1024, 16


def blocks(count: int, size: int, multiple: int = 1) -> Iterator[Int[np.ndarray, " size"]]:
    """`range(count)` in blocks of one length. The last repeats its last number."""
    size = -(-min(size, 1 << max(count - 1, 0).bit_length()) // multiple) * multiple
    for start in range(0, count, size):
        yield np.minimum(np.arange(start, start + size), count - 1)


def request_blocks(count: int, size: int) -> Iterator[Int[np.ndarray, " size"]]:
    """`blocks`, all of one short length for any count that a request may have, so that no request compiles."""
    if count > _MOST_IN_A_REQUEST:
        return blocks(count, size)
    size = min(size, REQUEST_BLOCK)
    return blocks(count, size, size)


def padded(array: np.ndarray) -> np.ndarray:
    """`array` with zeros up to the next power of two, so that splits of about one size share their compiled code."""
    return np.pad(array, (0, (1 << len(array).bit_length()) - len(array)))


def evenly_spaced(count: int, most: int) -> Int[np.ndarray, " chosen"]:
    """At most `most` numbers, evenly spaced over `range(count)`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)

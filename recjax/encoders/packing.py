"""Packing texts of any length into full rows of a few shapes, so that almost nothing is padding."""

import bisect
import collections
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

SLOTS = 16
WIDTHS = (64, 128, 192, 256, 384, 512)  # and then powers of two


class Place(NamedTuple):
    """Where a text lies in a batch."""

    text: int
    row: int
    slot: int
    start: int


class Packed(NamedTuple):
    """One batch. `slots` numbers a row's texts from 1 and is 0 on padding; `starts` are the places of their [CLS]."""

    ids: Int[np.ndarray, "rows width"]
    slots: Int[np.ndarray, "rows width"]
    positions: Int[np.ndarray, "rows width"]
    starts: Int[np.ndarray, "rows slots"]


def pack(texts: Sequence[Int[np.ndarray, " _"]], tokens: int, devices: int) -> Iterator[tuple[Packed, list[Place]]]:
    """Batches of about `tokens` tokens for each device, by best fit, longest text first.

    A batch has the first of few widths that holds its longest text: attention costs the square, and each is compiled.
    """
    waiting = collections.defaultdict(list)
    for number, text in enumerate(texts):
        waiting[len(text)].append(number)
    lengths = sorted(waiting)
    while lengths:
        width = next(each for each in (*WIDTHS, 1 << (lengths[-1] - 1).bit_length()) if each >= lengths[-1])
        rows = devices * max(1, tokens // width)
        batch = Packed(*(np.zeros((rows, columns), np.int32) for columns in (width, width, width, SLOTS)))
        places = []
        for row in range(rows):
            start = 0
            for slot in range(SLOTS):
                fitting = bisect.bisect_right(lengths, width - start)
                if not fitting:
                    break
                length = lengths[fitting - 1]
                number = waiting[length].pop()
                if not waiting[length]:
                    del lengths[fitting - 1]
                span = row, slice(start, start + length)
                batch.ids[span], batch.slots[span], batch.positions[span] = texts[number], slot + 1, np.arange(length)
                batch.starts[row, slot] = start
                places.append(Place(number, row, slot, start))
                start += length
        yield batch, places

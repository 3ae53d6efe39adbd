"""What every highlighter shares: tokens with their places in the text, and spans of whole words."""

import abc
import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from recjax.data.rows import Rows
from recjax.encoders import pretrained
from recjax.encoders.encoder import UsesEncoder
from recjax.highlights.msp import best_window
from recjax.progress import track
from recjax.text.segment import Span, whole_words
from recjax.training.model import Arrays, Fit

LENGTH = 20

_TEXTS_PER_BLOCK = 256
_MOST_TOKENS = 2048


class Marked(NamedTuple):
    """A text's spans, in code points. `tone` is "praise" or "complaint" where the method can tell."""

    spans: list[Span]
    tone: str | None = None


class Tokens(NamedTuple):
    """A text's real tokens, and where each starts and ends in it."""

    ids: Int[np.ndarray, " tokens"]
    starts: Int[np.ndarray, " tokens"]
    ends: Int[np.ndarray, " tokens"]


@dataclasses.dataclass(frozen=True)
class Highlighter(UsesEncoder):
    """Marks the telling part of a review. The encoder's tokenizer measures lengths."""

    needs = ("text",)

    encoder: str = pretrained.MINILM

    def fit(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        return Fit(self, {})

    @abc.abstractmethod
    def mark(self, arrays: Arrays, texts: Sequence[str], length: int) -> list[Marked]:
        """The highlight of each text, `length` tokens long."""

    def tokens(self, texts: Sequence[str]) -> Iterator[Tokens]:
        """The tokens of each text, also past what the encoder would read."""
        tokenizer = self.text_encoder().files.tokenizer
        with track(f"Reading {len(texts):,} reviews", len(texts)) as advance:
            for first in range(0, len(texts), _TEXTS_PER_BLOCK):
                block = list(texts[first : first + _TEXTS_PER_BLOCK])
                for encoding in tokenizer.encode_batch(block, add_special_tokens=False):
                    offsets = np.fromiter(itertools.chain.from_iterable(encoding.offsets[:_MOST_TOKENS]), np.int32)
                    yield Tokens(np.array(encoding.ids[:_MOST_TOKENS], np.int32), offsets[::2], offsets[1::2])
                advance(len(block))


def best_spans(
    texts: Sequence[str],
    offsets: Sequence[tuple[Any, Any]],
    weights: Sequence[Float[np.ndarray, " tokens"]],
    length: int,
    bonuses: Sequence[Float[np.ndarray, " tokens"]] | None = None,
) -> list[list[Span]]:
    """The MSP of each text's token weights, as characters. `offsets` has the tokens' starts and their ends."""
    spans: list[list[Span]] = []
    for first in range(0, len(texts), _TEXTS_PER_BLOCK):
        block = slice(first, first + _TEXTS_PER_BLOCK)
        counts = np.zeros(_TEXTS_PER_BLOCK, int)
        counts[: len(weights[block])] = list(map(len, weights[block]))
        real = np.arange(256 if counts.max() <= 256 else max(_MOST_TOKENS, counts.max())) < counts[:, None]
        padded, bonus = np.zeros((2, *real.shape), np.float32)
        padded[real] = np.concatenate(weights[block])
        bonus[real] = np.concatenate(bonuses[block]) if bonuses else 0
        window = (np.asarray(part).tolist() for part in best_window(padded, length, where=real, bonus=bonus))
        for text, (starts, ends), start, end in zip(texts[block], offsets[block], *window, strict=False):
            spans.append([whole_words(text, int(starts[start]), int(ends[end - 1]))] if end > start else [])
    return spans

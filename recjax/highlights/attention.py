"""BENEFICT's highlights: the MSP of the last layer's [CLS] attention (Pugoy and Kao 2020, Eq. 4 to 8)."""

import dataclasses
from collections.abc import Sequence

from recjax.highlights.model import Highlighter, Marked, best_spans
from recjax.training.model import Arrays


@dataclasses.dataclass(frozen=True)
class Attention(Highlighter):
    """The run of tokens that [CLS] attends to most, among the first `max_tokens`."""

    def mark(self, arrays: Arrays, texts: Sequence[str], length: int) -> list[Marked]:
        tokens = self.text_encoder().encode(texts).tokens
        weights, starts, ends = (list(tokens[name].to_numpy()) for name in ("attention", "starts", "ends"))
        return [Marked(spans) for spans in best_spans(texts, list(zip(starts, ends, strict=True)), weights, length)]

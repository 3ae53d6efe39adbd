"""What the rankers that read a rationale's text share."""

import dataclasses
from typing import Self

from recjax.data.rows import Rows
from recjax.encoders.encoder import Encoder, UsesEncoder
from recjax.errors import require


def have_text(rows: Rows) -> bool:
    """Whether most rationales are words, and not ids such as "1538" or "e17"."""
    worded = sum(phrase.isalpha() or (" " in phrase and any(map(str.isalpha, phrase))) for phrase in rows.phrases)
    return 2 * worded >= len(rows.phrases)


@dataclasses.dataclass(frozen=True)
class ReadsRationales(UsesEncoder):
    """`pooling` is the papers' "cls", or "mean" over a rationale's tokens."""

    max_tokens: int = 32
    pooling: str = "cls"

    def text_encoder(self) -> Encoder:
        return dataclasses.replace(super().text_encoder(), pooling=self.pooling)

    def prepared(self, rows: Rows) -> Self:
        require(
            have_text(rows),
            f"{type(self).__name__} reads the text of rationales, and these are ids, such as {list(rows.phrases[:3])}. "
            "Give their sentences (id2exp.json in an EXTRA folder), or choose bper or counts.",
        )
        return super().prepared(rows)

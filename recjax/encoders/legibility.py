"""Whether a table is mostly in English, and pointing out text that an encoder's vocabulary cannot read."""

import collections
import unicodedata
from collections.abc import Sequence
from typing import Any

from recjax.compute.blocks import evenly_spaced
from recjax.data.mapped import Texts
from recjax.encoders.encoder import Encoder
from recjax.encoders.pretrained import MULTILINGUAL
from recjax.progress import log
from recjax.text.languages import foreign_share, languages_of

_TEXTS_CHECKED = 500
_UNKNOWN_TOKENS = ("[UNK]", "<unk>")
_LOST_SHARE = 0.2
_TEXTS_FOR_THE_LANGUAGE = 500


def is_mostly_english(texts: Texts) -> bool:
    """By an even sample of the texts that are not empty."""
    written = texts.written()
    return foreign_share(languages_of(texts[written[evenly_spaced(len(written), _TEXTS_FOR_THE_LANGUAGE)]])) < 0.5


def point_out_unreadable(encoder: Encoder, texts: Sequence[str]) -> None:
    foreign = [place for place, text in enumerate(texts) if not text.isascii()]
    sample = [texts[foreign[number]] for number in evenly_spaced(len(foreign), _TEXTS_CHECKED)]
    if not sample:
        return
    unknown = set(map(encoder.files.tokenizer.token_to_id, _UNKNOWN_TOKENS))
    lost = [
        text for text, tokens in zip(sample, encoder.tokenize(sample), strict=True) if _is_lost(text, tokens, unknown)
    ]
    if lost:
        count = f"{'about ' * (len(sample) < len(foreign))}{round(len(lost) * len(foreign) / len(sample)):,}"
        remedy = "" if encoder.name == MULTILINGUAL else f" For some fifty languages, use --encoder={MULTILINGUAL}."
        log.warning(
            "The vocabulary of %s cannot read %s of the %s texts, such as %r.%s",
            *(encoder.name, count, f"{len(texts):,}", lost[0][:30], remedy),
        )


def _is_lost(text: str, tokens: Any, unknown: set[int]) -> bool:
    """Whether much of the text's letters are in unknown tokens, or are spelled out one at a time."""
    letters = lost = 0
    uses = collections.Counter(tokens.offsets)
    for token, (start, end) in zip(tokens.ids, tokens.offsets, strict=True):
        piece = text[start:end]
        count = sum(map(str.isalpha, piece))
        # A wide character is a syllable or a word, so a token suits it. Three are its letters, as in Korean.
        suited = (
            piece.isascii() or len(piece) > 1 or (unicodedata.east_asian_width(piece) == "W" and uses[start, end] < 3)
        )
        letters, lost = letters + count, lost + count * (token in unknown or not suited)
    return lost > max(_LOST_SHARE * letters, 3)

"""What recjax does with text without training a model."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Float

from recjax.encoders import pretrained
from recjax.encoders.encoder import Encoder
from recjax.encoders.legibility import point_out_unreadable
from recjax.io.reader import read_reviews, read_texts
from recjax.pipeline.recipe import settings_for
from recjax.results import Results


def encode(
    texts: Any,
    encoder: str = pretrained.MINILM,
    *,
    pooling: str = "cls",
    precision: str | None = None,
    max_tokens: int = 256,
    columns: Mapping[str, str] | None = None,
) -> Float[np.ndarray, "texts hidden"]:
    """One float32 vector for each text, in a list of strings or in a table with a text column."""
    chosen, texts = Encoder(encoder, pooling, max_tokens, precision), read_texts(texts, columns)
    point_out_unreadable(chosen, texts)
    return np.require(chosen.encode(texts).vectors, requirements="W")


@dataclasses.dataclass(frozen=True)
class Mention:
    """`review[field][start:end]` gives `rationale`. The field is "text" or "summary"."""

    rationale: str
    field: str
    start: int
    end: int
    text: str


@dataclasses.dataclass(frozen=True)
class Extracted:
    """One row of a rationale table."""

    user: str
    item: str
    rating: float | None
    rationales: list[str]
    mentions: list[Mention]


def extract(
    reviews: Any, *, k_core: int = 0, columns: Mapping[str, str] | None = None, **settings: Any
) -> Results[Extracted]:
    """The rationales of each review, which may be none. `settings` are the fields of `Extractor`."""
    _, extractor = settings_for([], settings, extracting=True)
    table = read_reviews(reviews, columns=columns, k_core=k_core, need=("user", "item", "text"))
    fields = {field: table[field] for field in ("text", "summary") if field in table}
    found: list[list[Mention]] = [[] for _ in range(len(table))]
    for mention in extractor.mentions(table).to_pylist():
        row, start, end, field = (
            mention["row"],
            mention["start"],
            mention["end"],
            "summary" if mention["in_summary"] else "text",
        )
        found[row].append(Mention(mention["rationale"], field, start, end, fields[field][row][start:end]))
    ratings = table["rating"] if "rating" in table else [None] * len(table)
    names = (list(dict.fromkeys(mention.rationale for mention in mentions)) for mentions in found)
    return Results(map(Extracted, table["user"], table["item"], ratings, names, found))

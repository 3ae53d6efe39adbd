"""What recjax does with text without training a model."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Float

from recjax.encoders import pretrained
from recjax.encoders.encoder import Encoder
from recjax.encoders.legibility import point_out_unreadable
from recjax.encoders.sentences import SentenceEncoder, as_published
from recjax.io.reader import read_reviews, read_texts
from recjax.pipeline.recipe import settings_for
from recjax.results import Results


def encode(
    texts: Any,
    encoder: str = pretrained.MINILM,
    *,
    pooling: str | None = None,
    precision: str | None = None,
    max_tokens: int | None = None,
    prompt: str | None = None,
    prompt_name: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Float[np.ndarray, "texts width"]:
    """One float32 vector for each text, in a list of strings or in a table with a text column.

    The vectors are those that the model's sentence-transformers files describe, and [CLS] where it has none. With
    `pooling`, "cls" or "mean", they are the bare encoder's. `prompt` goes before each text, as does the model's own
    prompt of `prompt_name`.
    """
    bare, texts = Encoder(encoder, pooling or "cls", precision=precision), read_texts(texts, columns)
    chosen = as_published(bare) if pooling is None else SentenceEncoder(bare)
    if max_tokens is not None:
        chosen = dataclasses.replace(chosen, encoder=dataclasses.replace(chosen.encoder, max_tokens=max_tokens))
    point_out_unreadable(chosen.encoder, texts)
    return np.require(chosen.encode(texts, prompt, prompt_name), requirements=["C", "W"])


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

"""The default opinion model. It learns from the table's own text and ratings, with no labels."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recjax.compute.blocks import evenly_spaced
from recjax.data.rows import Rows
from recjax.encoders import pretrained
from recjax.errors import InputError
from recjax.opinions import lexical, multilingual
from recjax.opinions.model import SCHEMA, TONES, Leanings, OpinionModel, leanings, renumbered
from recjax.progress import log, track
from recjax.text.languages import ENGLISH, UNTOLD, foreign_share, languages_of
from recjax.training.model import Arrays, Fit

_MOST_REVIEWS = 30_000
_TEXTS_PER_BLOCK = 10_000
_SHORT_TEXT = 60
_EXAMPLES_PER_TONE, _EXAMPLES_FROM = 600, 0.7


@dataclasses.dataclass(frozen=True)
class Aspects(OpinionModel):
    """Each clause's tone and aspects: by words and grammar in English, and by an encoder in some fifty other languages.

    `--encoder` has no part in it. `multilingual_encoder` is fetched only where `foreign_share` of the texts or more are
    not in English. Fewer such texts, and those in a language that it does not know, get no tone.
    """

    multilingual_encoder: str = pretrained.MULTILINGUAL
    foreign_share: float = 0.02

    def fit(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        written = train.texts.written()
        rows = written[evenly_spaced(len(written), _MOST_REVIEWS)]
        texts, ratings = list(train.texts[rows]), leanings(train.ratings, train.scale)[rows]
        languages = languages_of(texts)
        arrays: Arrays = {"mostly_english": foreign_share(languages) < 0.5}
        english, foreign = _sides(arrays, texts, languages)
        with track("Learning aspects", None):
            arrays["lexical"], found = lexical.learn([texts[row] for row in english], ratings[english])
        arrays["examples"] = _examples(found, [texts[row] for row in english], ratings[english])
        if self._has_enough(foreign, languages):
            arrays |= self._multilingual(arrays, [texts[row] for row in foreign], ratings[foreign])
        if len(rows) < len(written):
            return Fit(self, arrays)
        return Fit(
            self, arrays, scratch=renumbered([self._joined(arrays, found, texts, ratings, english, foreign)], [rows])
        )

    def find(self, arrays: Arrays, texts: Sequence[str], ratings: Leanings) -> pa.Table:
        tables, blocks = [], np.split(np.arange(len(texts)), range(_TEXTS_PER_BLOCK, len(texts), _TEXTS_PER_BLOCK))
        with track("Finding opinions", len(texts)) as advance:
            for block in filter(len, blocks):
                own = list(texts[block[0] : block[-1] + 1])
                english, foreign = _sides(arrays, own, languages := languages_of(own))
                if "multilingual" not in arrays and self._has_enough(foreign, languages):
                    arrays = arrays | self._multilingual(arrays, [], np.zeros(0))
                found = lexical.find(arrays["lexical"], [own[row] for row in english], ratings[block][english])
                tables.append(self._joined(arrays, found, own, ratings[block], english, foreign))
                advance(len(block))
        return renumbered(tables, blocks) if tables else SCHEMA.empty_table()

    def find_for_request(self, arrays: Arrays, texts: Sequence[str], ratings: Leanings) -> pa.Table:
        other = arrays.get("multilingual")
        return self.find(
            arrays | {"multilingual": other | {multilingual.UNCACHED: True} if other else {}}, texts, ratings
        )

    def _has_enough(self, foreign: np.ndarray, languages: np.ndarray) -> bool:
        return len(foreign) >= max(1, self.foreign_share * int((languages != UNTOLD).sum()))

    def _multilingual(self, arrays: Arrays, texts: Sequence[str], ratings: Leanings) -> Arrays:
        try:
            name, revision = pretrained.pinned(self.multilingual_encoder)
        except InputError as error:
            log.warning("Texts that are not in English get no tone. %s", error)
            return {"multilingual": {}}
        return {"multilingual": multilingual.learn(name, revision, texts, ratings, arrays["examples"])}

    def _joined(
        self,
        arrays: Arrays,
        found: pa.Table,
        texts: Sequence[str],
        ratings: Leanings,
        english: np.ndarray,
        foreign: np.ndarray,
    ) -> pa.Table:
        """`found` in the `english` texts, with the opinions of the `foreign` ones, under one name for each aspect."""
        other = arrays.get("multilingual")
        if not other:
            return renumbered([found], [english])
        terms = arrays["lexical"]["terms"]
        names: dict[str, str] = dict(zip(terms["concepts"], terms["aspects"], strict=True))
        if not arrays["mostly_english"]:
            native: dict[str, str] = dict(zip(other["concepts"], other["concept_names"], strict=True))
            found = _renamed(found, {name: native.get(key, name) for key, name in names.items()})
            names |= native
        further = (
            multilingual.find(other, [texts[row] for row in foreign], ratings[foreign]) if len(foreign) else found[:0]
        )
        return renumbered([found, _renamed(further, names)], [english, foreign])


def _sides(arrays: Arrays, texts: Sequence[str], languages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The texts to read as English, and those to read with the encoder. The rest are not judged."""
    english, known = languages == ENGLISH, np.isin(languages, list(multilingual.LANGUAGES))
    if arrays["mostly_english"]:
        return np.flatnonzero(english | (languages == UNTOLD)), np.flatnonzero(known & ~english)
    # A few words of Portuguese are easily taken for Latin or Occitan.
    short = np.array([0 < len(text) < _SHORT_TEXT and max(text) < "\u0250" for text in texts], bool)
    return np.flatnonzero(english), np.flatnonzero((known | short) & ~english)


def _examples(found: pa.Table, texts: Sequence[str], ratings: Leanings) -> Arrays:
    """Some clear English clauses that their reviews' ratings bear out, from which the encoder can learn the tone."""
    rows, starts, ends, tones, clarity = (
        np.asarray(found[name]) for name in ("row", "start", "end", "tone", "clarity")
    )
    examples = {}
    for tone, name in TONES.items():
        places = np.flatnonzero((tones == tone) & (clarity >= _EXAMPLES_FROM) & (tone * (ratings[rows] - 0.25) > 0))
        places = places[evenly_spaced(len(places), _EXAMPLES_PER_TONE)]
        examples[name] = [texts[rows[place]][starts[place] : ends[place]] for place in places]
    return examples


def _renamed(table: pa.Table, names: dict[str, str]) -> pa.Table:
    old, new = (pa.array(list(side), pa.large_string()) for side in (names, names.values()))
    aspects = pc.coalesce(new.take(pc.index_in(table["aspect"], old)), table["aspect"])
    return table.set_column(SCHEMA.get_field_index("aspect"), "aspect", aspects)

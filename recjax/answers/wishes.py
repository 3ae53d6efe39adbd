"""Steering: from the words that a shopper wants to the table's aspects, and from those to a bonus for each item."""

import difflib
import functools
import reprlib
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from recjax.answers.tallies import Tallies
from recjax.compute.linear import unit_vectors
from recjax.data.rows import Rows
from recjax.encoders import pretrained
from recjax.encoders.encoder import Encoder
from recjax.errors import InputError, require
from recjax.text import segment
from recjax.text.english_aspects import BREAKAGE, CONCEPTS
from recjax.training.model import Arrays

_PRIOR_REVIEWS = 3
_LOG_ODDS_PER_DEVIATION, _MOST_DEVIATIONS = 1.0, 2.5
_FEWEST_OPINIONS, _LEAST_SHARE = 3, 0.0003
_LEAST_COSINE, _LEAST_SPELLING = 0.55, 0.85
_LONGEST_WISH, _MOST_TOKENS, _SUGGESTED = 60, 16, 5
_SHORTEST_MISSPELT = 7  # "pets" is no slip for "pests".


class Wishes:
    """`opinion_arrays` are those of the opinion model, which knows the table's own words for its aspects."""

    def __init__(self, tallies: Tallies, rows: Rows, opinion_arrays: Arrays) -> None:
        self._tallies, self._rows = tallies, rows
        counts = np.bincount(tallies.opinions.aspects, minlength=len(tallies.names) + 1)[:-1]
        praised = np.bincount(tallies.opinions.aspects, tallies.opinions.tones > 0, len(counts) + 1)
        fewest = max(_FEWEST_OPINIONS, _LEAST_SHARE * counts.sum())
        # Nobody wishes for what reviewers only ever complain of.
        self._usable = [
            n
            for n in np.argsort(-counts, kind="stable").tolist()
            if counts[n] >= fewest and praised[n] and n not in tallies.blocked and tallies.names[n] != BREAKAGE
        ]
        self._words = _words_for({tallies.names[n]: n for n in self._usable}, opinion_arrays)
        english = opinion_arrays.get("mostly_english", True)
        self._encoder = Encoder(pretrained.MINILM if english else pretrained.MULTILINGUAL, "mean", _MOST_TOKENS)
        self.aspect_for = functools.lru_cache(1024)(self._aspect_for)
        self._bonus = functools.lru_cache(16)(self._bonus_of)

    def warm(self) -> None:
        """Loads the encoder and embeds the aspects' words, which the first unlisted wish would wait for."""
        if self._usable:
            self._embeddings @ self._embedded(["quiet"])[0]

    def bonus(self, aspects: Sequence[int]) -> Float[np.ndarray, " items"]:
        """In log-odds."""
        return np.sum([self._bonus(aspect) for aspect in aspects], 0) / np.float32(len(aspects) ** 0.5)

    def _bonus_of(self, aspect: int) -> Float[np.ndarray, " items"]:
        """(praise - complaints) / (reviews + 3), in standard deviations from its mean over the reviews' items."""
        rows, found = self._rows, self._tallies.opinions
        said = found.take(np.flatnonzero(found.aspects == aspect))
        verdicts = np.sign(np.bincount(said.rows, said.tones, len(rows)))
        reviews = np.bincount(rows.items[np.unique(found.rows)], minlength=rows.item_count)
        net = np.bincount(rows.items, verdicts, rows.item_count) / (reviews + _PRIOR_REVIEWS)
        centred = net - np.average(net, weights=reviews)
        deviations = centred / (np.average(centred**2, weights=reviews) ** 0.5 + 1e-6)
        return _LOG_ODDS_PER_DEVIATION * deviations.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS).astype(np.float32)

    def _aspect_for(self, wish: str) -> int:
        """By a word that stands for an aspect, or else by spelling, or else by meaning."""
        require(self._usable, "This model knows no aspects to steer by. Train it on a table with review text.")
        words = segment.words(wish[:_LONGEST_WISH])
        phrase = " ".join(words)
        # An adjective says what is wanted of its noun: "quiet rooms" asks for quiet.
        for form in (phrase, phrase.replace("-", ""), phrase.removesuffix("s"), *self._specific_first(words)):
            if form in self._words:
                return self._words[form]
        close = difflib.get_close_matches(phrase, self._words, 1, _LEAST_SPELLING)
        if close and len(phrase) >= _SHORTEST_MISSPELT:
            return self._words[close[0]]
        cosines = self._embeddings @ self._embedded([phrase])[0]
        aspects = list(self._words.values())
        nearest = list(dict.fromkeys(aspects[n] for n in np.argsort(-cosines)))
        names = ", ".join(self._tallies.names[aspect] for aspect in nearest[:_SUGGESTED])
        if not words or cosines.max() < _LEAST_COSINE:
            raise InputError(f"Reviewers speak of no aspect like {reprlib.repr(wish)}. The nearest are: {names}.")
        return nearest[0]

    def _specific_first(self, words: list[str]) -> list[str]:
        """The rarer aspect is the more telling: "good breakfast" asks for breakfast."""
        return sorted(filter(self._words.__contains__, words), key=lambda word: -self._usable.index(self._words[word]))

    @functools.cached_property
    def _embeddings(self) -> Float[np.ndarray, "words hidden"]:
        return self._embedded(list(self._words))

    def _embedded(self, texts: Sequence[str]) -> Float[np.ndarray, "texts hidden"]:
        return unit_vectors(self._encoder.encode_few(texts))


def _words_for(aspects: dict[str, int], arrays: Arrays) -> dict[str, int]:
    """The aspects by their names, their synonyms, and the words that praise them unnamed, such as "spotless"."""
    names = {name: name for name in aspects}
    if "lexical" in arrays:
        names |= dict(zip(arrays["lexical"]["terms"]["concepts"], arrays["lexical"]["terms"]["aspects"], strict=True))
    if arrays.get("multilingual") and not arrays["mostly_english"]:
        names |= dict(zip(arrays["multilingual"]["concepts"], arrays["multilingual"]["concept_names"], strict=True))
    words: dict[str, int] = {}
    for field in ("good", "nouns"):
        for concept in CONCEPTS:
            if (name := names.get(concept.key)) in aspects:
                words |= dict.fromkeys(segment.folded(getattr(concept, field)).split(", "), aspects[name])
    return {word: aspect for word, aspect in (words | aspects).items() if word}

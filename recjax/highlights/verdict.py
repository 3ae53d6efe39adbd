"""The default highlights: the MSP of signed token scores, from a linear model of the rating."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from recjax.compute.blocks import evenly_spaced
from recjax.compute.linear import ridge, scaled
from recjax.data.rows import Rows
from recjax.encoders.legibility import is_mostly_english
from recjax.highlights.model import Highlighter, Marked, Tokens, best_spans
from recjax.text import english
from recjax.text.languages import ENGLISH, UNTOLD, languages_of
from recjax.training.model import Ablatable, Arrays, Fit

# What the weights depend on, and so is saved with them.
_CONSTANTS = {"pair_buckets": 2**18, "pair_multiplier": 1_000_003, "negation_reach": 4}
_MOST_REVIEWS = 50_000
_TEXTS_PER_BLOCK = 4096
_VALENCE_WEIGHT = 0.15
_PLAIN, _NEGATION, _COMMA, _STOP = range(4)
_PUNCTUATION = {",": _COMMA, ";": _COMMA, ":": _COMMA, ".": _STOP, "!": _STOP, "?": _STOP}


@dataclasses.dataclass(frozen=True)
class Verdict(Highlighter, Ablatable):
    """The run of tokens that says most for the review's own verdict, marked as praise or complaint.

    A review's rating is modelled as the sum of its tokens' scores over the square root of their number. A token's
    score comes from itself, whether it is negated, and its neighbour. The scores start at a sentiment lexicon's, which
    is all that a table without ratings gets.
    """

    parts = ("ratings", "lexicon", "clauses")

    l2: float = 3.0
    clause_bonus: float = 1.0

    def fit(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        kinds, valences = self._vocabulary()
        in_english = is_mostly_english(train.texts)
        prior = (
            _VALENCE_WEIGHT
            * (self.uses("lexicon") and in_english)
            * np.concatenate([valences, -0.5 * valences, np.zeros(_CONSTANTS["pair_buckets"])])
        )
        arrays = {
            "kinds": kinds,
            "weights": np.float32(prior),
            "rows": len(train),
            "constants": _CONSTANTS,
            "english": in_english,
        }
        rated = train.rated()
        written = rated.texts.written()
        rows = rated.take(written[evenly_spaced(len(written), _MOST_REVIEWS)])
        liked = rows.is_liked()
        if liked.all() or not liked.any() or not self.uses("ratings"):
            return Fit(self, arrays)

        features = [_features(tokens.ids, arrays).ravel() for tokens in self.tokens(rows.texts)]
        lengths = np.array(list(map(len, features)))
        values = np.repeat(np.float32(np.maximum(lengths / 2, 1) ** -0.5), lengths)
        design = sparse.csr_array(
            (values, np.concatenate(features), np.cumsum([0, *lengths])), shape=(len(rows), len(prior))
        )
        # Both verdicts weigh the same, however rare complaints are, and 0 lies midway between them.
        weights = np.sqrt(np.where(liked, 0.5 / liked.mean(), 0.5 / (1 - liked.mean())))
        high, low = rows.ratings[liked].mean(), rows.ratings[~liked].mean()
        targets = (2 * rows.ratings - high - low) / (high - low) - design @ prior
        learned = ridge(scaled(design, rows=weights), weights * targets, self.l2)
        return Fit(self, arrays | {"weights": np.float32(prior + learned)})

    def refit(self, fit: Fit[Self], rows: Rows, seed: int) -> Fit[Self]:
        """Keeps the scores while the table grows. An update that changes much of it learns every model again."""
        return fit if fit.arrays["rows"] <= len(rows) else self.fit(rows, None, seed)

    def _vocabulary(self) -> tuple[Int[np.ndarray, " vocabulary"], Float[np.ndarray, " vocabulary"]]:
        """Each token's kind, and its valence in the lexicon."""
        vocabulary, lexicon = self.text_encoder().files.tokenizer.get_vocab(), english.sentiment().lexicon
        kinds, valences = np.zeros(max(vocabulary.values()) + 1, np.int8), np.zeros(max(vocabulary.values()) + 1)
        for token, number in vocabulary.items():
            word = token.removeprefix("Ġ").lstrip("▁").lower()
            # WordPiece cuts "isn't" into "isn", "'" and "t", and RoBERTa into "isn" and "'t".
            negates = word in ("t", "'t") or english.is_negation(word)
            kinds[number] = _NEGATION if negates else _COMMA if word == "but" else _PUNCTUATION.get(word, _PLAIN)
            valences[number] = 0 if negates else lexicon.get(word, 0)
        return kinds, valences

    def mark(self, arrays: Arrays, texts: Sequence[str], length: int) -> list[Marked]:
        tokens, marks = self.tokens(texts), list[Marked]()
        while block := list(itertools.islice(tokens, _TEXTS_PER_BLOCK)):
            marks += self._mark(arrays, texts[len(marks) : len(marks) + len(block)], block, length)
        # It has learned one language's words, or none: "das Bad" is no complaint.
        languages = languages_of(texts)
        known = (languages == UNTOLD) | ((languages == ENGLISH) == arrays["english"])
        return [mark if told else Marked(mark.spans) for mark, told in zip(marks, known, strict=True)]

    def _mark(self, arrays: Arrays, texts: Sequence[str], block: list[Tokens], length: int) -> Iterator[Marked]:
        scores = [arrays["weights"][_features(tokens.ids, arrays)].sum(0) for tokens in block]
        signed = [each if each.sum() >= 0 else -each for each in scores]
        unit = self.clause_bonus * self.uses("clauses")
        bonuses = [
            unit * np.abs(each).max(initial=0) * _fits(arrays["kinds"][t.ids], length)
            for each, t in zip(scores, block, strict=True)
        ]
        spans = best_spans(texts, [(tokens.starts, tokens.ends) for tokens in block], signed, length, bonuses)
        for marked, each, tokens in zip(spans, scores, block, strict=True):
            total = sum(each[(tokens.starts >= start) & (tokens.ends <= end)].sum() for start, end in marked)
            yield Marked(marked, "praise" if total > 0 else "complaint" if total < 0 else None)


def _features(ids: Int[np.ndarray, " tokens"], arrays: Arrays) -> Int[np.ndarray, "2 tokens"]:
    """Each token's own feature, which differs soon after a negation, and that of its pair with the token before."""
    kinds, constants = arrays["kinds"], arrays["constants"]
    own, places = kinds[ids], np.arange(len(ids))
    last = np.maximum.accumulate(np.where(own != _PLAIN, places, 0))
    negated = (own[last] == _NEGATION) & (places - last <= constants["negation_reach"]) & (own == _PLAIN)
    pairs = (np.pad(ids.astype(np.int64), (1, 0))[:-1] * constants["pair_multiplier"] + ids) % constants["pair_buckets"]
    return np.stack([ids + len(kinds) * negated, 2 * len(kinds) + pairs]).astype(np.int32)


def _fits(kinds: np.ndarray, length: int) -> Float[np.ndarray, " tokens"]:
    """How well the window from each token starts and ends with a sentence, or less so with a clause."""
    closing = np.array([0, 0, 0.6, 1])[kinds]
    opens = np.pad(closing, (1, 0), constant_values=1)[:-1] - closing
    ends = np.maximum(closing, np.pad(closing, (0, 1), constant_values=1)[1:])
    return opens + 0.6 * ends[np.minimum(np.arange(len(kinds)) + length - 1, len(kinds) - 1)]

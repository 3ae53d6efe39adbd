"""Whether an English clause praises or complains: a lexicon, and what the table's ratings add to it."""

import functools

import numpy as np
from jaxtyping import Float
from scipy import sparse

from recjax.compute.linear import ridge, scaled
from recjax.opinions.clauses import find_phrases
from recjax.opinions.grammar import Class, Parsed
from recjax.opinions.model import Leanings
from recjax.text import english
from recjax.text.english_aspects import HEDGES, JUDGEMENTS
from recjax.training.model import Arrays

_FEWEST_USES = 3
_FEWEST_REVIEWS = 30
_L2 = 4.0
_LEXICON_WEIGHT = 0.15
_NEGATED = -0.7


def valences(parsed: Parsed, cues: dict[str, float]) -> Float[np.ndarray, " tokens"]:
    """Each token's valence by the lexicon. That of a phrase, such as one of `cues`, is on its first token."""
    clauses, lexicon = parsed.clauses, english.sentiment().lexicon
    values = np.array([lexicon.get(word, 0) for word in clauses.words], np.float32)[clauses.tokens]
    values[parsed.has(Class.NEGATION)] = 0
    phrases = _judgements() | cues
    places, lengths, found = find_phrases(clauses, list(phrases))
    for step in range(1, lengths.max(initial=0)):
        values[places[lengths > step] + step] = 0
    values[places] = np.array(list(phrases.values()), np.float32)[found]
    values = np.where(parsed.negated, _NEGATED * values, values)
    # "Too" turns any quality into a complaint, and "a bit" any that is not plainly good.
    places, lengths, found = find_phrases(clauses, HEDGES)
    places, lengths, found = (
        each[(values[places] == 0) & ~parsed.negated[places]] for each in (places, lengths, found)
    )
    turned = clauses.near(parsed.has(Class.ADJECTIVE), places, lengths) > 0
    turned &= (found == HEDGES.index("too")) | (clauses.near(values, places, lengths) <= 0)
    # In "a little shop" nothing is hedged.
    turned &= clauses.near(parsed.has(Class.NOUN), places, lengths + 1) == 0
    values[(places + lengths)[turned]] = -2
    return values


@functools.cache
def _judgements() -> dict[str, float]:
    return {phrase: value for value, phrases in JUDGEMENTS.items() for phrase in phrases.split(", ")}


def _keys(parsed: Parsed, ids: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each token's feature, which differs after a negation, and that of its pair with the token before."""
    own = ids[parsed.clauses.tokens].astype(np.int64)
    before = np.roll(own, 1)
    before[parsed.clauses.offsets[:-1]] = count + 1
    return own + (count + 1) * parsed.negated, before * (count + 2) + own


def learn(parsed: Parsed, stated: np.ndarray, ratings: Leanings) -> Arrays:
    """A ridge regression of each review's rating on its words and pairs of words, on top of the lexicon."""
    clauses = parsed.clauses
    rows = clauses.rows[clauses.owners]
    lengths = np.bincount(rows, minlength=len(ratings))
    rated = ~np.isnan(ratings) & (lengths > 0)
    liked = rated & (ratings >= 0.5)
    if min(liked.sum(), (rated & ~liked).sum()) < _FEWEST_REVIEWS / 3:
        return {}
    common = np.bincount(clauses.tokens, minlength=len(clauses.words)) >= _FEWEST_USES
    count = int(common.sum())
    singles, pairs = _keys(parsed, np.where(common, np.cumsum(common) - 1, count), count)
    distinct, places, uses = np.unique(pairs, return_inverse=True, return_counts=True)
    frequent = uses >= _FEWEST_USES
    columns = np.stack(
        [singles, 2 * (count + 1) + np.where(frequent, np.cumsum(frequent) - 1, frequent.sum())[places]], 1
    )
    scales = (np.maximum(lengths, 1) ** -0.5).astype(np.float32)
    entries = (
        np.repeat(scales[rows], 2),
        columns.ravel().astype(np.int32),
        np.append([0], 2 * np.cumsum(lengths)).astype(np.int32),
    )
    design = sparse.csr_array(entries, shape=(len(ratings), 2 * (count + 1) + frequent.sum() + 1))
    design.sum_duplicates()
    # Both verdicts weigh the same, however rare complaints are, and 0 lies midway between them.
    weights = np.sqrt(np.where(liked, 0.5 / liked.sum(), rated * 0.5 / (rated & ~liked).sum()) * rated.sum())
    high, low = ratings[liked].mean(), ratings[rated & ~liked].mean()
    targets = (2 * np.nan_to_num(ratings) - high - low) / (high - low)
    by_lexicon = _LEXICON_WEIGHT * scales * np.bincount(rows, stated, len(ratings))
    learned = ridge(scaled(design, rows=weights), weights * (targets - by_lexicon), _L2) / _LEXICON_WEIGHT
    return {
        "words": [word for word, kept in zip(clauses.words, common, strict=True) if kept],
        "word_weights": learned[: 2 * (count + 1)],
        "pairs": distinct[frequent],
        "pair_weights": learned[2 * (count + 1) :],
    }


@functools.lru_cache(maxsize=2)
def _numbered(words: tuple[str, ...]) -> dict[str, int]:
    return {word: number for number, word in enumerate(words)}


def learned_scores(arrays: Arrays, parsed: Parsed) -> Float[np.ndarray, " tokens"]:
    if not arrays:
        return np.zeros(len(parsed.classes), np.float32)
    numbers, known = _numbered(tuple(arrays["words"])), arrays["pairs"]
    ids = np.array([numbers.get(word, len(numbers)) for word in parsed.clauses.words], np.int64)
    singles, pairs = _keys(parsed, ids, len(numbers))
    places = np.searchsorted(known, pairs)
    places[np.append(known, [-1])[places] != pairs] = len(known)
    return np.asarray(arrays["word_weights"][singles] + arrays["pair_weights"][places])

"""Opinions in some fifty languages, through an encoder that gives a clause and its translation like vectors."""

import collections
import functools
import itertools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from jaxtyping import Float

from recjax.compute.blocks import evenly_spaced
from recjax.compute.linear import unit_vectors
from recjax.data.rows import membership
from recjax.encoders.encoder import Encoder
from recjax.opinions.clauses import Clauses, pieces_of
from recjax.opinions.model import TONES, Leanings, table_of
from recjax.text import english
from recjax.text.english_aspects import BREAKAGE, CONCEPTS, DELIVERY, NO_ASPECTS
from recjax.text.foreign_aspects import FOREIGN_ASPECTS
from recjax.text.languages import ARTICLES, COPULAS, DEMONSTRATIVES
from recjax.training.model import Arrays

# The languages that the default encoder was trained on, by its model card, under langid's codes.
LANGUAGES = frozenset(
    "ar bg ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt lv mk mn mr ms my nb no nl pl pt "
    "ro ru sk sl sq sr sv th tr uk ur vi zh".split()
)
CONSTANTS = {
    "context_weight": 2.0,
    "stands_alone_from": 0.45,
    "rating_weight": 0.1,
    "neutral_leaning": 0.25,
    "tone_from": 0.03,
    "aspect_from": 0.15,
    "cosine": 0.92,
}
UNCACHED = "uncached"  # Set among the arrays, it keeps the texts out of the vector cache.

_MOST_TOKENS = 64
_MOST_REVIEWS = 3000
_MOST_WORDS = 4000
_MOST_OWN_ASPECTS = 60
_L2 = 15.0
_CLEAR_SCORE = 0.55

# Sentences that give the tone a start where ratings are few or none: praise, complaints, and plain statements.
_SUBJECTS = (
    "It",
    "The product",
    "The service",
    "The food",
    "The room",
    "The bathroom",
    "The quality",
    "The price",
    "The staff",
    "The sound",
)
_SAID = {
    1: "is excellent, was very good, is great, was really nice, is perfect, was lovely, is better than I expected, "
    "never lets me down, was wonderful, was modern, was clean, is not bad at all",
    -1: "is terrible, was very bad, is poor, was disappointing, is not good, was mediocre, could be better, "
    "is not worth it, was not what I expected, is a problem, was old, was dirty",
}
_STATEMENTS = {
    1: "I love it. I highly recommend it. It works perfectly. We will come back. Fast and friendly. Clean and modern. "
    "Good value for money. Fresh and delicious. Easy to use. Quiet and comfortable. Very satisfied. It arrived early.",
    -1: "I regret it. I do not recommend it. It stopped working. Never again. Slow and rude. Dirty and old. Far too "
    "expensive. Cold and tasteless. Hard to use. Noisy and cramped. We had to wait a long time. It never arrived.",
    0: "I bought it last week. We came on Monday. I use it at home. We ordered two. It is for my son. We stayed "
    "three nights. I went with my family. It comes in a box. We had lunch there. The room is on the second floor. I "
    "paid by card.",
}


def _vectors(arrays: Arrays, texts: Sequence[str]) -> Float[np.ndarray, "texts hidden"]:
    encoder = Encoder(arrays["encoder"], "mean", _MOST_TOKENS, None, arrays["revision"])
    vectors = encoder.encode_few(texts) if arrays.get(UNCACHED) else encoder.encode(texts).vectors
    return unit_vectors(vectors)


@functools.lru_cache(maxsize=2)
def _anchors(encoder: str, revision: str, uncached: bool) -> tuple[list[str], Float[np.ndarray, "anchors hidden"]]:
    """The key and the vector of each aspect's English name, and with the key "" those of words that are no aspect."""
    anchors = dict.fromkeys(sorted({*NO_ASPECTS, *english.SYNONYM, *english.FILLERS, *english.LEANING}), "")
    anchors |= {concept.nouns.partition(",")[0]: concept.key for concept in CONCEPTS if concept.nouns}
    return list(anchors.values()), _vectors(
        {"encoder": encoder, "revision": revision, UNCACHED: uncached}, list(anchors)
    )


def _clauses(texts: Sequence[str]) -> tuple[Clauses, list[str]]:
    """With no grammar, a comma ends a clause where both of its sides have three words."""
    pieces = pieces_of(texts)
    clauses = pieces.joined(pieces.soft & (np.minimum(pieces.lengths, np.roll(pieces.lengths, 1)) < 3))
    spans = zip(clauses.rows.tolist(), clauses.starts.tolist(), clauses.ends.tolist(), strict=True)
    return clauses, [_closed(texts[row][start:end]) for row, start, end in spans]


def _closed(clause: str) -> str:
    """Without its full stop, the encoder takes "Das Bad war modern" for something bad."""
    return f"{clause}." if clause[-1].isalnum() else clause


def learn(encoder: str, revision: str, texts: Sequence[str], ratings: Leanings, examples: Arrays) -> Arrays:
    """A ridge regression of ratings on the mean vector of a review's clauses, and the table's own words for aspects.

    `examples` has further clauses of praise and of complaint.
    """
    arrays: Arrays = {"encoder": encoder, "revision": revision, "constants": CONSTANTS}
    seeds = {
        f"{subject} {said}.": tone
        for tone, all_said in _SAID.items()
        for subject in _SUBJECTS
        for said in all_said.split(", ")
    }
    seeds |= {sentence: tone for tone, sentences in _STATEMENTS.items() for sentence in sentences.split(". ")}
    seeds |= {clause: tone for tone, name in TONES.items() for clause in examples[name]}
    inputs, targets = _vectors(arrays, list(map(_closed, seeds))), np.array(list(seeds.values()), float)
    weights = np.where(targets == 0, 5.0, len(seeds) / 2 / np.bincount(targets > 0)[np.int8(targets > 0)])

    sides = [np.flatnonzero(side) for side in (ratings >= 0.5, ratings < 0)]
    rated = np.concatenate([side[evenly_spaced(len(side), _MOST_REVIEWS // 2)] for side in sides])
    if all(map(len, sides)):
        clauses, pieces = _clauses([texts[row] for row in rated])
        members = membership(clauses.rows, len(rated))
        inputs = np.vstack([inputs, members @ _vectors(arrays, pieces) / np.maximum(members.sum(1), 1)[:, None]])
        liked = ratings[rated] > 0
        targets = np.append(targets, ratings[rated])
        weights = np.append(weights, np.where(liked, 0.5 / liked.mean(), 0.5 / (1 - liked.mean())))
    inputs = np.column_stack([inputs, np.ones(len(inputs))])
    weighted = inputs.T * weights
    arrays["tone"] = np.linalg.solve(weighted @ inputs + _L2 * np.eye(inputs.shape[1]), weighted @ targets)
    return arrays | _own_words(arrays, pieces_of(texts), len(texts))


def _listed_aspects(arrays: Arrays, clauses: Clauses) -> dict[str, tuple[str, bool]]:
    """The words that stand for a listed aspect, commonest first: its key, and whether they name it.

    Past the word lists, a word counts if its vector is all but that of the aspect's English name. The key is "" for one
    that is so near a word that is no aspect.
    """
    keys, anchors = _anchors(arrays["encoder"], arrays["revision"], UNCACHED in arrays)
    uses = np.bincount(clauses.tokens, minlength=len(clauses.words))
    common = [clauses.words[number] for number in np.argsort(-uses, kind="stable")]
    unlisted = [
        word for word in common[:_MOST_WORDS] if word not in FOREIGN_ASPECTS and len(word) > 3 and word.isalpha()
    ]
    cosines = _vectors(arrays, unlisted) @ anchors.T
    found = {
        word: (keys[row.argmax()], True)
        for word, row in zip(unlisted, cosines, strict=True)
        if row.max() >= arrays["constants"]["cosine"]
    }
    return {word: entry for word in common if (entry := FOREIGN_ASPECTS.get(word) or found.get(word))}


def _places(clauses: Clauses, words: frozenset[str]) -> np.ndarray:
    return np.flatnonzero(clauses.is_among(words))


def _after(clauses: Clauses, openers: frozenset[str]) -> dict[int, collections.Counter[str]]:
    """For each word, how often each of `openers` stands before it."""
    found: dict[int, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    places = _places(clauses, openers)
    for opener, word in zip(
        clauses.tokens[places].tolist(), clauses.near(clauses.tokens, places, 1, -1).tolist(), strict=True
    ):
        found[word][clauses.words[opener]] += 1
    return found


def _own_words(arrays: Arrays, clauses: Clauses, reviews: int) -> Arrays:
    """The table's commonest word for each listed aspect, and its further nouns, which follow an article."""
    listed, uses = _listed_aspects(arrays, clauses), np.bincount(clauses.tokens, minlength=len(clauses.words))
    articles, demonstratives = _after(clauses, ARTICLES), _after(clauses, DEMONSTRATIVES)
    names: dict[str, str] = {}
    for word, (key, _) in sorted(listed.items(), key=lambda entry: (entry[0] not in FOREIGN_ASPECTS, not entry[1][1])):
        names |= {key: word} if key and key not in names else {}
    # An aspect's noun is the subject of a verdict, as in "a bateria é ótima".
    subjects = collections.Counter(clauses.near(clauses.tokens, _places(clauses, COPULAS), -1, -1).tolist())
    own = [
        word
        for number, _ in subjects.most_common()
        if number >= 0
        and (word := clauses.words[number]) not in listed
        and subjects[number] >= max(3, 0.1 * uses[number], 0.0005 * reviews)
        and articles[number].total() >= 0.4 * uses[number]
        and demonstratives[number].total() <= 0.03 * uses[number]
    ]
    return {"concepts": list(names), "concept_names": list(names.values()), "own": own[:_MOST_OWN_ASPECTS]}


def find(arrays: Arrays, texts: Sequence[str], ratings: Leanings) -> pa.Table:
    """A listed aspect goes by its `Concept.key` here."""
    (clauses, pieces), constants = _clauses(texts), arrays["constants"]
    said = _vectors(arrays, pieces) @ arrays["tone"][:-1] + arrays["tone"][-1]
    leaning = ratings[clauses.rows]
    # A clause that says little takes the tone of its review. One that says much stands by itself.
    sizes, weight = np.sqrt(clauses.lengths), constants["context_weight"]
    context = (np.bincount(clauses.rows, said * sizes) / np.maximum(np.bincount(clauses.rows, sizes), 1))[clauses.rows]
    context += constants["rating_weight"] * np.nan_to_num(leaning - constants["neutral_leaning"])
    score = np.where(np.abs(said) >= constants["stands_alone_from"], said, (said + weight * context) / (1 + weight))
    tones = np.int8(np.sign(score) * (np.abs(score) >= constants["tone_from"]))
    tones *= ~clauses.asks

    by_word = {word: word for word in arrays["own"]} | {
        word: key for word, (key, _) in _listed_aspects(arrays, clauses).items() if key
    }
    names = list(dict.fromkeys([DELIVERY, BREAKAGE, *by_word.values()]))
    aspects = np.array([names.index(by_word[word]) if word in by_word else -1 for word in clauses.words], int)[
        clauses.tokens
    ]
    # An aspect takes no tone that only the context gives. Praise that speaks of a fault denies it.
    named = (aspects >= 0) & (tones * said > constants["aspect_from"])[clauses.owners]
    named &= ~((aspects == 1) & (tones[clauses.owners] > 0))
    owners, aspects = np.divmod(
        np.unique(clauses.owners[named].astype(np.int64) * len(names) + aspects[named]), len(names)
    )
    of_shop = np.isin(np.arange(len(clauses)), owners[aspects == 0])
    whole = np.setdiff1d(np.flatnonzero(tones), owners)
    chosen = np.append(owners, whole)
    # The tone is the whole clause's, so it says less of each aspect the longer the clause is.
    clarity = np.clip(said * tones / _CLEAR_SCORE, 0, 1) * np.clip(15 / np.maximum(clauses.lengths, 1), 0, 1)
    clarity *= np.where(tones * np.nan_to_num(leaning) < 0, 0.6, 1) * np.where(
        np.bincount(owners, minlength=len(clauses)) > 2, 0.6, 1
    )
    aspects = np.fromiter(itertools.chain(aspects, [-1] * len(whole)), int)
    return table_of(clauses, chosen, names, aspects, tones[chosen], clarity[chosen], ~of_shop[chosen])


def clause_texts(texts: Sequence[str]) -> list[str]:
    """What the encoder reads of these texts, and so what the vector cache may hold of them."""
    return _clauses(texts)[1]

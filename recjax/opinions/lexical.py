"""Opinions in English text, with no encoder: each clause's tone, the aspects that it judges, and how clearly."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from recjax.opinions import grammar, terms, tone
from recjax.opinions.clauses import pieces_of, with_phrase
from recjax.opinions.grammar import Class, Parsed
from recjax.opinions.model import Leanings, table_of
from recjax.text.english_aspects import BREAKAGE, DELIVERY, DURABILITY, NEARBY
from recjax.training.model import Arrays

# What the scores depend on, and so is saved with them. A clause's score is a weighted sum of its tokens' scores over
# a power of their number, plus a share of how far its review's rating leans.
CONSTANTS = {
    "stated_weight": 1.0,
    "learned_weight": 0.22,
    "length_power": 0.25,
    "rating_weight": 1.1,
    "neutral_leaning": 0.6,
    "praise_from": 1.2,
    "short_clause": 5,
    "short_praise_from": 0.75,
    "against_weight": 0.25,
    "complaint_from": 0.8,
    "praise_around_weight": 0.3,
}
_CLEAR_SCORE = 1.6
_BEST_LENGTHS = 4, 22


def learn(texts: Sequence[str], ratings: Leanings) -> tuple[Arrays, pa.Table]:
    """The arrays, and the opinions in `texts` themselves."""
    parsed = grammar.parse(pieces_of(texts))
    found = terms.learn(parsed, tone.valences(parsed, {}), texts)
    stated = tone.valences(parsed, terms.cues_of(found))
    arrays = {"terms": found, "tone": tone.learn(parsed, stated, ratings), "constants": CONSTANTS}
    return arrays, _opinions(arrays, parsed, stated, ratings)


def find(arrays: Arrays, texts: Sequence[str], ratings: Leanings) -> pa.Table:
    parsed = grammar.parse(pieces_of(texts))
    return _opinions(arrays, parsed, tone.valences(parsed, terms.cues_of(arrays["terms"])), ratings)


def _opinions(arrays: Arrays, parsed: Parsed, stated: np.ndarray, ratings: Leanings) -> pa.Table:
    clauses, constants, vocabulary = parsed.clauses, arrays["constants"], arrays["terms"]
    by_lexicon = constants["stated_weight"] * clauses.total(stated)
    by_ratings = constants["learned_weight"] * clauses.total(tone.learned_scores(arrays["tone"], parsed))
    # Ratings tie a topic to the items that it is said of, so they do not overrule a short, plain verdict.
    short = clauses.lengths <= constants["short_clause"]
    by_ratings[short & (by_ratings * by_lexicon < 0)] *= constants["against_weight"]
    said = (by_lexicon + by_ratings) / np.maximum(clauses.lengths, 1) ** constants["length_power"]
    leaning = ratings[clauses.rows]
    # A rating tips a clause that leans already. It gives no tone to one that does not.
    score = said + constants["rating_weight"] * np.nan_to_num(leaning - constants["neutral_leaning"])
    # A mild word is praise in "the price is fair". In a longer clause it is often a concession or a mere remark.
    praise_from = np.where(short, constants["short_praise_from"], constants["praise_from"])
    tones = (np.minimum(score, 1.5 * said) >= praise_from).astype(np.int8)
    # A faint complaint is seldom one where the rest of its sentence praises.
    around = np.maximum(np.bincount(clauses.sentences, said)[clauses.sentences] - said, 0)
    tones -= np.maximum(score, 2 * said) + constants["praise_around_weight"] * around <= -constants["complaint_from"]
    # In a low rating, a complaint beside a rival's name is still of the item.
    tones *= ~(parsed.unreal | (parsed.of_others & ~((tones < 0) & (leaning < 0))))

    places, found, directness = terms.find(vocabulary, parsed, stated)
    owners, aspects, polarities = (
        clauses.owners[places],
        vocabulary["term_aspects"][found],
        vocabulary["polarities"][found],
    )
    implied = np.where(parsed.negated[places], -polarities, polarities)
    names = vocabulary["aspects"]
    breakage = aspects == names.index(BREAKAGE)
    aspects = np.where(breakage & (implied > 0), names.index(DURABILITY), aspects)
    # Whoever gives top marks to something that broke is speaking of the one that it replaced.
    agrees = (tones[owners] != 0) & (implied != -tones[owners]) & ~(breakage & (implied < 0) & (leaning[owners] >= 1))
    # A noun that only stands by takes the tone if an opinion of that side is near it, or a low rating agrees.
    local = sum(clauses.near(stated, places, step) for step in range(-5, 7)) * tones[owners]
    near_enough = (local > 0) | (((directness > 0.5) | ((leaning < 0) & (tones < 0))[owners]) & (local == 0))
    # So does one that is alone in its clause, as in "the best thing about this hotel is its location".
    alone = (np.bincount(owners)[owners] == 1) & (by_lexicon * tones > 0)[owners] & (local >= 0)
    agrees &= near_enough | alone
    standing = np.where(agrees, np.where(directness > 0.5, 2 + 2 * vocabulary["ranks"][aspects], 1), 0)
    best = np.zeros(len(clauses), int)
    np.maximum.at(best, owners, standing)
    # In "great staff, beds and location", the later nouns count too.
    listed = (standing == 1) & (vocabulary["ranks"][aspects] >= 2) & (best[owners] < 2 + 2 * 3)
    kept = np.flatnonzero(agrees & ((standing == best[owners]) | listed))
    kept = kept[np.lexsort((-directness[kept], aspects[kept], owners[kept]))]
    kept = kept[np.diff(owners[kept].astype(np.int64) * len(names) + aspects[kept], prepend=-1) != 0]

    whole = np.flatnonzero((tones != 0) & (best == 0))
    chosen, aspects = np.append(owners[kept], whole), np.append(aspects[kept], np.full(len(whole), -1))
    clarity = _clarity(vocabulary, parsed, stated, said * tones, tones, leaning)[chosen]
    clarity[: len(kept)] *= directness[kept] * np.where(np.bincount(owners[kept])[owners[kept]] > 2, 0.85, 1)
    return table_of(clauses, chosen, names, aspects, tones[chosen], clarity, aspects != names.index(DELIVERY))


def _clarity(
    vocabulary: Arrays, parsed: Parsed, stated: np.ndarray, strength: np.ndarray, tones: np.ndarray, leaning: np.ndarray
) -> np.ndarray:
    """How well each clause would stand as a quote, from 0 to 1."""
    clauses = parsed.clauses
    signed, first = stated * tones[clauses.owners], parsed.classes[clauses.offsets[:-1]]

    kind = np.flatnonzero(clauses.is_among(vocabulary["kinds"]))
    mine = np.zeros(len(signed), bool)
    mine[kind] = (clauses.near(parsed.classes, kind, -1) | clauses.near(parsed.classes, kind, -2)) & Class.MY > 0
    shortest, longest = _BEST_LENGTHS
    last, runs_on = parsed.classes[clauses.offsets[1:] - 1], np.roll(clauses.soft, -1)
    follows = np.diff(clauses.sentences, prepend=-1) == 0
    places = np.arange(len(signed))
    latest = {
        kind: np.maximum.accumulate(np.where(parsed.has(kind), places, -1))[clauses.offsets[1:] - 1]
        for kind in (Class.INDEFINITE, Class.NOUN)
    }
    # Such as "a modern, clean" or "and the rooms", where a list was cut.
    dangles = (last & Class.ADJECTIVE > 0) & ~clauses.any(parsed.has(Class.COPULA))
    dangles |= (latest[Class.INDEFINITE] > latest[Class.NOUN]) & (latest[Class.INDEFINITE] >= clauses.offsets[:-1])
    dangles |= clauses.near(parsed.classes, clauses.offsets[1:] - 1, -1) & Class.DETERMINER > 0
    elsewhere = with_phrase(clauses, NEARBY.split(", "))
    doubts = (
        (~clauses.any(signed > 0), 0.45),  # Only the ratings say that these words lean so.
        (clauses.any(signed < 0), 0.45),
        (clauses.any(clauses.is_among(vocabulary["names"])), 0.65),  # The name may be a rival's.
        (clauses.any(mine), 0.65),
        (clauses.any(parsed.has(Class.COMPARING)), 0.55),
        (first & (Class.PREPOSITION | Class.RELATIVE) > 0, 0.65),
        (follows & (first & (Class.SUBJECT | Class.DETERMINER) == 0), 0.75),  # It starts in the middle of a thought.
        (follows | runs_on, 0.9),
        (runs_on & dangles, 0.5),
        (
            np.roll(follows, -1) & (last & (Class.COPULA | Class.DETERMINER | Class.PREPOSITION | Class.RELATIVE) > 0),
            0.4,
        ),
        (elsewhere | parsed.of_others, 0.5),
        (clauses.any(parsed.has(Class.NEGATION)) & clauses.any((signed > 0) & ~parsed.negated), 0.7),
        ((tones > 0) & clauses.any(parsed.has(Class.WISHING)), 0.5),
        (clauses.lengths < shortest, 0.8),
        (clauses.lengths > longest * 2 / 3, 0.92),
        (clauses.lengths > longest, 0.7),
        (clauses.lengths > 2 * longest, 0.5),
        ((tones > 0) & (leaning < 0.5), 0.6),
        ((tones > 0) & (leaning < 0), 0.5),
        ((tones < 0) & (leaning >= 0.5), 0.85),
        ((tones < 0) & (leaning >= 1), 0.7),
    )
    factors = [np.where(doubt, factor, 1) for doubt, factor in doubts]
    return np.prod([np.clip(strength / _CLEAR_SCORE, 0, 1) ** 0.5, *factors], axis=0)

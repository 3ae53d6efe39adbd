"""The English aspects of a table: which terms reviewers judge, and which of them each clause judges."""

import collections
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from recjax.compute.blocks import evenly_spaced
from recjax.opinions.clauses import find_phrases
from recjax.opinions.grammar import Class, Parsed
from recjax.text import english, segment
from recjax.text.english_aspects import (
    BREAKAGE,
    CONCEPTS,
    DELIVERY,
    HARMLESS,
    NO_ASPECTS,
    STAFF,
    UPKEEP,
    WEAK_HEADS,
    Concept,
)
from recjax.text.segment import folded
from recjax.training.model import Arrays

CUE_VALENCE = 2.0

_NAME = re.compile(r"(?<=[a-z,] )[A-Z][A-Za-z']+")
_TEXTS_FOR_NAMES = 5000
_MOST_OWN_ASPECTS = 80
_FEWEST_JUDGEMENTS, _JUDGEMENTS_PER_REVIEW = 3, 0.001
_LEAST_JUDGED, _LEAST_DETERMINED, _MOST_THIS, _MOST_MINE = 0.14, 0.3, 0.07, 0.1
_LEAST_AS_SUBJECT = 0.05
_REVIEWS_THAT_NAME_A_CONCEPT, _REVIEWS_THAT_NAME_THE_STAFF = 0.01, 0.1
_OWN_RANK = 2
_KEYS = frozenset(concept.key for concept in CONCEPTS)


class Mentions(NamedTuple):
    """The aspects that clauses speak of.

    Attributes:
        places: The first token of each.
        terms: Which of the table's terms it is.
        directness: 1 where the term itself is judged or implies a judgement, and less where it only stands by.
    """

    places: Int[np.ndarray, " mentions"]
    terms: Int[np.ndarray, " mentions"]
    directness: Float[np.ndarray, " mentions"]


def _listed(words: str) -> list[str]:
    return [folded(word) for word in words.split(", ") if word]


def _forms(noun: str) -> list[str]:
    return [noun, segment.plural(noun)]


def _is_judged(parsed: Parsed, stated: np.ndarray, firsts: np.ndarray, lasts: np.ndarray) -> Bool[np.ndarray, " terms"]:
    """Whether an opinion is attached to the nouns from `firsts` to `lasts`: "a rude porter", "the porter was rude"."""
    near, classes = parsed.clauses.near, parsed.classes
    judging = parsed.has(Class.JUDGING) | (stated != 0)
    before = near(classes, firsts, -1)
    modified = near(judging & parsed.has(Class.ADJECTIVE), firsts, -1) > 0
    modified |= (before & (Class.ADJECTIVE | Class.NOUN) > 0) & (near(parsed.has(Class.JUDGING), firsts, -2) > 0)
    regarded = (before | np.where(before & Class.DETERMINER > 0, near(classes, firsts, -2), 0)) & Class.REGARDING > 0
    is_subject = near(classes, lasts, 1) & (Class.VERB | Class.COPULA | Class.JUDGING) > 0
    return np.asarray(
        modified | regarded | (is_subject & np.any([near(judging, lasts, step) for step in range(1, 5)], axis=0))
    )


def _opening(parsed: Parsed, firsts: np.ndarray) -> np.ndarray:
    """The class of the word that opens each noun's phrase, before up to two modifiers."""
    opening = parsed.clauses.near(parsed.classes, firsts, -1)
    for step in (-2, -3):
        modifier = (opening & (Class.ADJECTIVE | Class.NOUN) > 0) & (opening & Class.DETERMINER == 0)
        opening = np.where(modifier, parsed.clauses.near(parsed.classes, firsts, step), opening)
    return opening


class _Uses(NamedTuple):
    """How often a noun stands, is judged, follows a determiner, "this" and "my", and is a verdict's subject."""

    total: float = 0
    judged: float = 0
    determined: float = 0
    this: float = 0
    mine: float = 0
    subject: float = 0

    def is_a_kind_of_item(self) -> bool:
        return self.this > _MOST_THIS * self.total + 1

    def is_an_aspect(self, fewest: float) -> bool:
        return (
            self.judged >= max(fewest, _LEAST_JUDGED * self.total)
            and self.determined >= _LEAST_DETERMINED * self.total
            and self.subject >= max(2, _LEAST_AS_SUBJECT * self.total)
            and self.mine <= _MOST_MINE * self.total
            and not self.is_a_kind_of_item()
        )


def _noun_uses(parsed: Parsed, stated: np.ndarray) -> dict[str, _Uses]:
    """The uses of each noun and of each pair of nouns that ends a noun phrase."""
    clauses, words = parsed.clauses, parsed.clauses.words
    noun = parsed.has(Class.NOUN) & (stated == 0)
    heads = np.flatnonzero(noun)
    heads = heads[clauses.near(noun, heads, 1) == 0]
    found = {}
    for lasts, length in ((heads, 1), (heads[clauses.near(noun, heads, -1) > 0], 2)):
        firsts = lasts - length + 1
        opening = _opening(parsed, firsts)
        judged = _is_judged(parsed, stated, firsts, lasts)
        facts = [
            judged,
            *(opening & kind > 0 for kind in (Class.DETERMINER, Class.THIS, Class.MY)),
            judged & (clauses.near(parsed.classes, lasts, 1) & Class.COPULA > 0),
        ]
        keys, places, counts = np.unique(
            clauses.tokens[firsts].astype(np.int64) * len(words) + clauses.tokens[lasts],
            return_inverse=True,
            return_counts=True,
        )
        totals = np.column_stack([counts, *(np.bincount(places, fact, len(keys)) for fact in facts)])
        for key, row in zip(keys[counts > 1].tolist(), totals[counts > 1].tolist(), strict=True):
            first, last = divmod(key, len(words))
            found[words[last] if length == 1 else f"{words[first]} {words[last]}"] = _Uses(*row)
    return found


def _names(parsed: Parsed, texts: Sequence[str]) -> list[str]:
    """The words that are mostly written with a capital inside a sentence: brands, places and people."""
    clauses = parsed.clauses
    chosen = evenly_spaced(len(texts), _TEXTS_FOR_NAMES)
    capitals = collections.Counter(folded(name) for row in chosen for name in _NAME.findall(texts[row]))
    uses = np.bincount(clauses.tokens[np.isin(clauses.rows, chosen)[clauses.owners]], minlength=len(clauses.words))
    named = (
        word for word, count in zip(clauses.words, uses.tolist(), strict=True) if capitals[word] > max(0.35 * count, 1)
    )
    return [word for word in named if len(word) > 2 and word not in english.FIRST_PERSON]


def learn(parsed: Parsed, stated: np.ndarray, texts: Sequence[str]) -> Arrays:
    """The table's terms. Term t is one of `aspects[term_aspects[t]]`, and is a noun unless it has a polarity.

    `kinds` are the nouns for the items themselves and for the reviewers' other things, and `names` are proper nouns.
    """
    uses, names = _noun_uses(parsed, stated), _names(parsed, texts)

    def together(forms: Sequence[str]) -> _Uses:
        return _Uses(*np.array([uses.get(form, _Uses()) for form in forms]).sum(0).tolist())

    def commonest(forms: Sequence[str]) -> str:
        return max(forms, key=lambda form: uses.get(form, _Uses()).total, default="")

    families = {singular: _forms(singular) for singular in uses}
    plurals = {forms[1] for forms in families.values()}
    families = {singular: forms for singular, forms in families.items() if singular not in plurals}
    totals = {
        singular: together(forms)
        for singular, forms in families.items()
        if sum(uses.get(f, _Uses()).total for f in forms) > 2
    }
    kinds = [
        form
        for singular, own in totals.items()
        if " " not in singular
        and singular not in NO_ASPECTS
        and (own.is_a_kind_of_item() or own.mine > 0.3 * own.total + 1)
        for form in families[singular]
    ]
    terms = _Terms()
    listed = {form for concept in CONCEPTS for noun in _listed(concept.nouns) for form in _forms(noun)}
    of_staff = sum(uses.get(noun, _Uses()).total for noun in (STAFF, "service"))
    of_places = of_staff >= _REVIEWS_THAT_NAME_THE_STAFF * len(texts)
    for concept in _concepts(of_places):
        nouns = [
            form
            for noun in _listed(concept.nouns)
            if not together(_forms(noun)).is_a_kind_of_item()
            for form in _forms(noun)
        ]
        used = together(nouns or [""])
        cued = concept.universal or of_places or used.total >= max(_REVIEWS_THAT_NAME_A_CONCEPT * len(texts), 1)
        # Where "room" is not much spoken of, it is in "room for two more".
        terms.add(concept.name or commonest(nouns), nouns if cued or concept.rank else [], concept, cued)

    fewest, barred = (
        max(_FEWEST_JUDGEMENTS, _JUDGEMENTS_PER_REVIEW * len(texts)),
        {*NO_ASPECTS, *names, *kinds, *listed},
    )
    further = [
        singular
        for singular, own in totals.items()
        if own.is_an_aspect(fewest) and len(singular) > 1 and _may_be_an_aspect(singular, barred, listed)
    ]
    for singular in sorted(further, key=lambda singular: -totals[singular].judged)[:_MOST_OWN_ASPECTS]:
        forms = families[singular]
        terms.add(commonest(forms), forms, Concept("", rank=_OWN_RANK), False)
    return terms.as_arrays() | {"kinds": [kind for kind in kinds if kind not in terms.aspect_of], "names": names}


def _concepts(of_places: bool) -> list[Concept]:
    """A place does not stop working, and a product's staff are those of the shop."""
    concepts = {concept.key: concept for concept in CONCEPTS}
    if of_places:
        faults = f"{concepts[UPKEEP].bad}, {concepts[BREAKAGE].bad}"
        concepts[UPKEEP] = concepts[UPKEEP]._replace(bad=faults)
        concepts[BREAKAGE] = concepts[BREAKAGE]._replace(bad="")
    else:
        shop = concepts[DELIVERY]
        concepts[DELIVERY] = shop._replace(nouns=f"{shop.nouns}, {concepts.pop(STAFF).nouns}")
    return list(concepts.values())


def _may_be_an_aspect(noun: str, barred: set[str], listed: set[str]) -> bool:
    """A pair of nouns is one only where neither says as much alone, as "pool area" and "hotel staff" do."""
    *modifier, head = noun.split()
    if not modifier:
        return "'" not in head and head not in barred and head.removesuffix("s") not in barred
    return noun not in barred and head not in WEAK_HEADS and barred.isdisjoint([*modifier, head])


class _Terms:
    def __init__(self) -> None:
        self.aspect_of: dict[str, int] = {}
        self._polarities: list[float] = []
        self._concepts: dict[str, Concept] = {}

    def add(self, name: str, nouns: Sequence[str], concept: Concept, cued: bool) -> None:
        cues = [(_listed(concept.good), 1), (_listed(concept.bad), -1)] if cued else []
        if not name or name in self._concepts:
            return
        for phrases, polarity in (*cues, (nouns, 0)):
            for phrase in (phrase for phrase in phrases if phrase not in self.aspect_of):
                self.aspect_of[phrase] = len(self._concepts)
                self._polarities.append(polarity)
        self._concepts[name] = concept

    def as_arrays(self) -> Arrays:
        return {
            "aspects": list(self._concepts),
            "concepts": [concept.key or name for name, concept in self._concepts.items()],
            "ranks": np.array([concept.rank for concept in self._concepts.values()], np.int8),
            "terms": list(self.aspect_of),
            "term_aspects": np.array(list(self.aspect_of.values()), np.int32),
            "polarities": np.array(self._polarities, np.int8),
        }


def cues_of(arrays: Arrays) -> dict[str, float]:
    """The valence of each term that judges by itself."""
    polarities = zip(arrays["terms"], arrays["polarities"].tolist(), strict=True)
    return {term: CUE_VALENCE * polarity for term, polarity in polarities if polarity} | dict.fromkeys(HARMLESS, 0.0)


def find(arrays: Arrays, parsed: Parsed, stated: np.ndarray) -> Mentions:
    clauses, classes = parsed.clauses, parsed.classes
    firsts, lengths, terms = find_phrases(clauses, [*arrays["terms"], *HARMLESS])
    firsts, lasts, terms = (each[terms < len(arrays["terms"])] for each in (firsts, firsts + lengths - 1, terms))
    is_cue = arrays["polarities"][terms] != 0
    before, after = clauses.near(classes, firsts, -1), clauses.near(classes, lasts, 1)
    weak = clauses.is_among(WEAK_HEADS)
    modifies = (after & Class.NOUN > 0) & (clauses.near(weak | (stated != 0), lasts, 1) == 0)
    is_verb = (before & Class.SUBJECT > 0) | (clauses.near(parsed.has(Class.AUXILIARY), firsts, -1) > 0)
    # A verb such as "sounds" names its aspect where a verdict follows at once.
    is_verb &= clauses.near(parsed.has(Class.JUDGING), lasts, 1) == 0
    # The first noun of a clause is its subject, unless a preposition or a verb comes before.
    passed = np.cumsum(parsed.has(Class.PREPOSITION | Class.VERB | Class.SUBJECT))
    starts = clauses.offsets[clauses.owners[firsts]]
    leads = np.where(firsts > starts, passed[firsts - 1] - np.append([0], passed)[starts], 0) == 0
    directness = np.select([is_cue | _is_judged(parsed, stated, firsts, lasts), leads], [1.0, 0.6], 0.3)
    # "This toy" is the item itself, and "a great toy" may be.
    opening = _opening(parsed, firsts)
    is_own = np.array([key not in _KEYS for key in arrays["concepts"]], bool)[arrays["term_aspects"][terms]]
    directness[is_own & (opening & Class.INDEFINITE > 0)] *= 0.55
    kept = is_cue | ~(modifies | is_verb | (is_own & (opening & (Class.THIS | Class.MY) > 0)))
    return Mentions(firsts[kept], terms[kept], directness[kept])

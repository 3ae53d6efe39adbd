"""A shallow reading of English: word classes, whole clauses, negation, and what is only wished or said of others."""

import enum
import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from recjax.opinions.clauses import Clauses, find_phrases, with_phrase
from recjax.text import english, segment
from recjax.text.english_aspects import JUDGEMENTS

_NEGATION_REACH = 5


class Class(enum.IntFlag):
    """What a word usually is. It may be several of these."""

    NOUN = enum.auto()
    VERB = enum.auto()
    ADJECTIVE = enum.auto()
    ADVERB = enum.auto()
    JUDGING = enum.auto()  # an adjective that gives an opinion
    COPULA = enum.auto()
    DETERMINER = enum.auto()
    THIS = enum.auto()
    MY = enum.auto()
    SUBJECT = enum.auto()
    PREPOSITION = enum.auto()
    NEGATION = enum.auto()
    SUPPOSING = enum.auto()
    REGARDING = enum.auto()  # such as "love", whose object is what is judged
    AUXILIARY = enum.auto()  # before which a verb stands
    RELATIVE = enum.auto()
    COMPARING = enum.auto()
    INDEFINITE = enum.auto()
    WISHING = enum.auto()


_LISTED = {
    Class.COPULA: "is are was were be been isn't aren't wasn't weren't seems seemed seem feels felt looks looked works "
    "worked sounds sounded tastes tasted stays gets got it's that's they're",
    Class.DETERMINER: "the a an this these that those my our its their your his her every each some no all",
    Class.THIS: "this these",
    Class.MY: "my",
    Class.INDEFINITE: "a an",
    Class.WISHING: "could should would wish almost trying expected unless tends tip tips",
    Class.SUBJECT: "i we it they he she you there it's that's i'm i've we're we've they're there's i'd i'll "
    "everything everyone",
    Class.REGARDING: "love loved loves like liked hate hated enjoy enjoyed dislike disliked appreciate appreciated no "
    "recommend avoid",
    Class.AUXILIARY: "to will would can could should may must do does did don't doesn't didn't won't can't wouldn't",
    Class.RELATIVE: "which who whom whose where when while so then as especially even",
    Class.COMPARING: "than other others most many better worse cheaper compare comparable versus vs",
    Class.SUPPOSING: "if hope hoped hoping hopefully expect expecting supposed whether wanted worried "
    "afraid concerned assumed might wonder thought",
}
_BY_TAG = {"NN": Class.NOUN, "VB": Class.VERB, "MD": Class.VERB, "JJ": Class.ADJECTIVE, "RB": Class.ADVERB}
_BY_TAG |= {"IN": Class.PREPOSITION, "TO": Class.PREPOSITION}

# From these on, a sentence is about something else than the item, or is what other people say.
_OF_OTHERS = (
    "my old, my other, my previous, my last, my original, our previous, our last, the previous, the other, another, "
    "looking for, other brands, other brand, others, used to, use to have, switched to, moved to, moved from, "
    "imitations, knockoffs, went with, ended up buying, instead, replaced it with, replace, to replace, "
    "replacement for, go with, go for, compared to, unlike, reviews, reviewers, reviewer, some people, have read, "
    "i read, i heard, were told, was told, tripadvisor"
).split(", ")
# "Not only" and the like deny nothing.
_NO_NEGATION = "not only, not to mention, not just, no doubt, no wonder, without a doubt, nothing but".split(", ")
# These judge as a whole, and deny nothing that follows.
_NO_NEGATION += [
    phrase
    for phrases in JUDGEMENTS.values()
    for phrase in phrases.split(", ")
    if english.is_negation(segment.words(phrase)[0])
]


@functools.lru_cache(maxsize=2**18)
def class_of(word: str) -> int:
    listed = sum(kind for kind, words in _listed().items() if word in words)
    if english.is_negation(word):
        return listed | Class.NEGATION | Class.VERB * word.endswith(("n't", "nt"))
    if listed & (Class.DETERMINER | Class.SUBJECT) or not word[0].isalpha():
        return listed
    usual = _BY_TAG.get(english.tag(word)[:2], 0)
    return listed | (Class.VERB if listed & Class.COPULA else usual) | Class.JUDGING * english.judges(word)


@functools.cache
def _listed() -> dict[Class, frozenset[str]]:
    return {kind: frozenset(words.split()) for kind, words in _LISTED.items()}


class Parsed(NamedTuple):
    """Whole clauses, with facts about their tokens.

    Attributes:
        classes: Each token's `Class`.
        negated: Which tokens stand soon after a negation.
        unreal: Which clauses ask, suppose or wish, or follow on one that does.
        of_others: Which clauses are about other things, or are other people's views.
    """

    clauses: Clauses
    classes: Int[np.ndarray, " tokens"]
    negated: Bool[np.ndarray, " tokens"]
    unreal: Bool[np.ndarray, " clauses"]
    of_others: Bool[np.ndarray, " clauses"]

    def has(self, kind: int) -> Bool[np.ndarray, " tokens"]:
        return self.classes & int(kind) > 0


def parse(pieces: Clauses) -> Parsed:
    classes = np.array([int(class_of(word)) for word in pieces.words], np.int32)[pieces.tokens]
    clauses = pieces.joined(pieces.soft & ~_starts_a_clause(pieces, classes))

    negations = classes & Class.NEGATION > 0
    negations[find_phrases(clauses, ["yet to", "zero"]).places] = True
    negations[find_phrases(clauses, _NO_NEGATION).places] = False
    places = np.arange(len(classes), dtype=np.int32)
    last = np.maximum.accumulate(np.where(negations, places, -1 - _NEGATION_REACH))
    negated = (places - last <= _NEGATION_REACH) & (last >= pieces.offsets[pieces.owners]) & ~negations

    elsewhere = with_phrase(clauses, _OF_OTHERS)
    supposing = clauses.any(classes & Class.SUPPOSING > 0)
    return Parsed(clauses, classes, negated, clauses.asks | _onward(clauses, supposing), _onward(clauses, elsewhere))


def _onward(clauses: Clauses, marked: Bool[np.ndarray, " clauses"]) -> Bool[np.ndarray, " clauses"]:
    """The marked clauses, and those that follow one with no turn of opinion between."""
    runs = np.cumsum(~clauses.soft)
    return np.maximum.accumulate(np.where(marked, runs, 0)) == runs


def _starts_a_clause(pieces: Clauses, classes: np.ndarray) -> Bool[np.ndarray, " pieces"]:
    """Which pieces after a comma or an "and" say something by themselves, as does what stands before them."""
    places = np.arange(len(classes))
    first = classes[pieces.offsets[:-1]]
    verb, noun = (pieces.any(classes & kind > 0) for kind in (Class.VERB | Class.COPULA, Class.NOUN))
    modified = pieces.any((classes & Class.JUDGING > 0) & (pieces.near(classes, places, 1) & Class.NOUN > 0))
    has_subject = first & (Class.SUBJECT | Class.DETERMINER | Class.NOUN) > 0
    # "Great location" stands alone. "A great location" may be the second object of the verb before.
    whole = (verb & has_subject & (pieces.lengths > 1)) | (modified & (first & (Class.ADJECTIVE | Class.ADVERB) > 0))
    runs = np.cumsum(~pieces.soft)
    said = np.maximum.accumulate(np.where(whole | verb, runs, 0)) == runs
    # In "the rooms and the staff were fine", the piece before is the first half of a subject.
    half_a_subject = ~verb & ~modified & noun & (first & Class.DETERMINER > 0)
    return whole & np.roll(said & ~half_a_subject, 1)

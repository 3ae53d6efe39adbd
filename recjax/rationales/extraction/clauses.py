"""Cutting reviews into the clauses that could be rationales, and reading what a clause says."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from recjax.text import english, segment

Words = tuple[str, ...]

_EXTRA_PIECE = re.compile(r"[^.:,?!\n]+")  # as EXTRA's authors cut their clauses
_BOUNDARY = re.compile(
    r"(?<!\d)[,:]|[,:](?!\d)|[;()\[\]*•–—]|\s-+|--+|-\s|\s{3,}|\b(?i:but|although|however)\b"
    r"|(?<=[a-z]) (?=(?:The|This|It|We|Our|My) )"  # a title that runs into the text
)
_MOST_WORDS = 9


class Clause(NamedTuple):
    words: Words
    start: int
    end: int


class Meaning(NamedTuple):
    """What is judged, and how. Clauses with different `opinion`s never share a group, so opposites cannot."""

    opinion: Words
    topic: str


def words_of(text: str) -> Words:
    return tuple(segment.words(text))


def _clause(text: str, matches: Sequence[Any]) -> Clause:
    start, end = matches[0].start(), matches[-1].end()
    return Clause(words_of(text[start:end]), start, end)


def extra_clauses(text: str) -> Iterator[Clause]:
    """EXTRA's candidates: two words or more, a noun, an adjective and no first-person pronoun."""
    for piece in _EXTRA_PIECE.finditer(text):
        words = words_of(piece[0])
        if (
            len(words) > 1
            and english.FIRST_PERSON.isdisjoint(words)
            and {"NN", "JJ"} <= {english.tag(w)[:2] for w in words}
        ):
            yield _clause(text, list(segment.WORD.finditer(text, *piece.span())))


def opinion_clauses(text: str) -> Iterator[Clause]:
    """Short clauses that judge something, and that are true of the review on their own."""
    for first, last in segment.sentences(text):
        if "?" in text[first:last]:
            continue
        boundaries = (boundary.span() for boundary in _BOUNDARY.finditer(text, first, last))
        edges = [first, *itertools.chain.from_iterable(boundaries), last]
        denied = False
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            words = words_of(text[start:end])
            if not english.SUPPOSING.isdisjoint(words):
                break
            negated = not english.NEGATIONS.isdisjoint(words) or "n't" in segment.folded(text[start:end])
            if 1 < len(words) <= 2 * _MOST_WORDS and not denied:
                yield from _judgements(text, words, start, end, splitting=not negated)
            # In "not a big, bright room" the negation reaches past the comma.
            denied = negated and text[end : end + 1] == "," and bool(words) and english.judges(words[-1])


def _judgements(text: str, words: Words, start: int, end: int, splitting: bool) -> Iterator[Clause]:
    """The piece as a clause, or as several where "and" joins whole judgements."""
    bounds = [(0, len(words))]
    for place, word in enumerate(words if splitting and "and" in words else ()):
        first, last = bounds[-1]
        if word == "and" and _is_judgement(words[first:place]) and _stands_alone(words[place + 1 :]):
            bounds[-1:] = [(first, place), (place + 1, last)]
    for first, last in bounds:
        while first < last and words[first] in english.CONNECTIVES - {"well"}:
            first += 1
        if last - first <= _MOST_WORDS and _is_judgement(words[first:last]):
            matches = list(segment.WORD.finditer(text, start, end))
            if len(matches) == len(words):
                yield _clause(text, matches[first:last])


def _is_topic(word: str) -> bool:
    noun = english.tag(word).startswith("NN") and word not in english.FILLERS and not english.is_negation(word)
    return noun and word not in english.VERDICTS and not english.sentiment().lexicon.get(word)


def _stands_alone(words: Words) -> bool:
    return any(map(english.judges, words)) and any(
        english.tag(word).startswith("NN") and word not in english.VAGUE for word in words
    )


def _is_judgement(words: Words) -> bool:
    if len(words) < 2 or words[0] in english.LEANING or not english.FIRST_PERSON.isdisjoint(words):
        return False
    unfinished = english.tag(words[-1]) in ("DT", "IN", "TO", "CC") or words[-1] in ("is", "was", "are", "were")
    return not unfinished and _stands_alone(words)


def meaning_of(words: Words) -> Meaning:
    """Splits a clause into its neutral nouns, the topic, and all else that carries meaning, the opinion."""
    content = [(_is_topic(word), word) for word in words if word not in english.FILLERS]
    topic = [word for is_topic, word in content if is_topic]
    opinion = [
        "not" if word.endswith("n't") else english.SYNONYM.get(word, word) for is_topic, word in content if not is_topic
    ]
    topics = sum(is_topic for is_topic, _ in itertools.groupby(words, _is_topic))
    if topics > 1 and len(opinion) > 1:
        # "Large room with small bath": which opinion goes with which noun matters.
        return Meaning(tuple(english.SYNONYM.get(word, word) for _, word in content), " ".join(topic))
    return Meaning(tuple(opinion if any(map(english.is_negation, opinion)) else sorted(set(opinion))), " ".join(topic))

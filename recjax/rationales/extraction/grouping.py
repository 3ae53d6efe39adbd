"""Grouping clauses around leaders. Each function takes the clauses in order of use, the most used first."""

import collections
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from recjax.compute.linear import unit_vectors
from recjax.encoders.encoder import Encoder
from recjax.rationales.extraction.clauses import Words, meaning_of

_MOST_LEADERS_PER_OPINION = 2000


def by_shingles(clauses: Sequence[Words], learned: int, threshold: float) -> Int[np.ndarray, " clauses"]:
    """Each clause's leader by EXTRA's MinHash LSH over word bigrams, or -1. Only the first `learned` may lead."""
    from datasketch import MinHash, MinHashLSH

    index, leaders = MinHashLSH(threshold), np.full(len(clauses), -1)
    bigrams = ([f"{a} {b}".encode() for a, b in zip(words, words[1:], strict=False)] for words in clauses)
    for number, sketch in enumerate(MinHash.generator(bigrams)):
        leaders[number] = min(index.query(sketch), default=number if number < learned else -1)
        if leaders[number] == number:
            index.insert(number, sketch)
    return leaders


def joining(
    clauses: Sequence[Words], leaders: Sequence[Words], similarity: float, encoder: Encoder
) -> Int[np.ndarray, " clauses"]:
    """Which of the `leaders` each clause would follow among `MeaningGroups`, or -1."""
    topics: dict[Words, dict[str, int]] = collections.defaultdict(dict)
    for number, (opinion, topic) in enumerate(map(meaning_of, leaders)):
        topics[opinion].setdefault(topic, number)
    meanings = list(map(meaning_of, clauses))
    unsettled = [each for each in meanings if topics[each.opinion] and each.topic not in topics[each.opinion]]
    vectors = _embeddings(
        sorted({topic for each in unsettled for topic in (each.topic, *topics[each.opinion])}), encoder
    )

    def leader(opinion: Words, topic: str) -> int:
        if topic in topics[opinion]:
            return topics[opinion][topic]
        return next((n for other, n in topics[opinion].items() if vectors[topic] @ vectors[other] >= similarity), -1)

    return np.array([leader(*each) for each in meanings], int)


def _embeddings(topics: Sequence[str], encoder: Encoder) -> dict[str, np.ndarray]:
    return dict(zip(topics, unit_vectors(encoder.encode(topics).vectors), strict=True))


class MeaningGroups:
    """Groups of clauses that have one opinion, and topics whose vectors are near their leader's."""

    def __init__(
        self, clauses: Sequence[Words], uses: Int[np.ndarray, " clauses"], fewest: int, encoder: Encoder
    ) -> None:
        """`uses` counts each clause in the rows to learn from. An opinion used less than `fewest` times is dropped."""
        self._uses = uses
        members: dict[Words, dict[str, list[int]]] = collections.defaultdict(lambda: collections.defaultdict(list))
        for number, words in enumerate(clauses):
            opinion, topic = meaning_of(words)
            members[opinion][topic].append(number)
        self._opinions = []
        for topics in members.values():
            totals = {topic: uses[numbers].sum() for topic, numbers in topics.items()}
            if sum(totals.values()) >= fewest:
                self._opinions.append({topic: topics[topic] for topic in sorted(topics, key=lambda t: -totals[t])})
        compared = sorted({topic for topics in self._opinions if len(topics) > 1 for topic in topics})
        self._vectors = _embeddings(compared, encoder)

    def leaders(self, similarity: float) -> Int[np.ndarray, " clauses"]:
        """Each clause's leader, or -1: the most used topic of its opinion that is at least `similarity` near."""
        leaders = np.full(len(self._uses), -1)
        for topics in self._opinions:
            members, waiting = list(topics.values()), np.arange(len(topics))
            vectors = np.stack([self._vectors[topic] for topic in topics]) if len(topics) > 1 else np.ones((1, 1))
            for _ in range(_MOST_LEADERS_PER_OPINION):
                if not len(waiting) or not self._uses[leader := members[waiting[0]][0]]:
                    break
                near = vectors @ vectors[0] >= similarity
                near[0] = True
                leaders[[number for place in waiting[near] for number in members[place]]] = leader
                waiting, vectors = waiting[~near], vectors[~near]
        return leaders

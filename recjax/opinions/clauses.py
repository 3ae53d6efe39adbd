"""Reviews cut into clauses and their tokens, as flat arrays, so that all later work is in bulk."""

import dataclasses
import functools
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
from jaxtyping import Bool, Int

from recjax.text import segment
from recjax.text.terms import tokenize

# A sentence is cut for good at a turn of opinion or a strong mark, and on trial at a comma or an "and".
_CUT = regex.compile(
    r"(?P<soft>(?<!\d)[,，、]|,(?!\d)|(?<= )(?:and|&)(?= ))"
    r"|[;；()\[\]*•–—]|:(?!\d)|\s-+\s?|--+|-\s|\s{3,}"
    r"|(?<![^\s,])(?:[bB]ut|[aA]lthough|[hH]owever|whereas|except|mas|porém|pero"
    r"|mais(?= [ijcls]['ea])|aber|jedoch|maar|però|но|однако)(?![^\s,])"
    r"|(?<=[a-z]) (?=(?:The|This|It|We|Our|My|Stayed|I stayed) )"  # a title that runs into the text
)
_EDGE = " \t\r\n,-"


@dataclasses.dataclass(frozen=True, eq=False)
class Clauses:
    """Pieces of some texts, in order.

    Attributes:
        rows: Each clause's text.
        starts: Where it starts in that, in code points.
        ends: Where it ends.
        sentences: A number that the clauses of one sentence share.
        soft: Whether only a comma or an "and" parts it from the clause before.
        asks: Whether its sentence is a question.
        offsets: Clause c's tokens are `tokens[offsets[c] : offsets[c + 1]]`.
        tokens: Indices into `words`.
    """

    rows: Int[np.ndarray, " clauses"]
    starts: Int[np.ndarray, " clauses"]
    ends: Int[np.ndarray, " clauses"]
    sentences: Int[np.ndarray, " clauses"]
    soft: Bool[np.ndarray, " clauses"]
    asks: Bool[np.ndarray, " clauses"]
    offsets: Int[np.ndarray, " clauses_and_one"]
    tokens: Int[np.ndarray, " tokens"]
    words: list[str]

    def __len__(self) -> int:
        return len(self.rows)

    @functools.cached_property
    def lengths(self) -> Int[np.ndarray, " clauses"]:
        return np.diff(self.offsets)

    @functools.cached_property
    def owners(self) -> Int[np.ndarray, " tokens"]:
        """Each token's clause."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    def total(self, values: np.ndarray) -> np.ndarray:
        """The sum of a value of each token, by clause."""
        return np.bincount(self.owners, values, len(self))

    def any(self, marked: Bool[np.ndarray, " tokens"]) -> Bool[np.ndarray, " clauses"]:
        return np.bincount(self.owners[marked], minlength=len(self)) > 0

    def is_among(self, words: Collection[str]) -> Bool[np.ndarray, " tokens"]:
        wanted = set(words)
        return np.array([word in wanted for word in self.words], bool)[self.tokens]

    def near(self, values: np.ndarray, places: np.ndarray, step: np.ndarray | int, outside: int = 0) -> np.ndarray:
        """The value of the token `step` places on from each of `places`, and `outside` past its clause's ends."""
        moved = np.clip(places + step, 0, len(values) - 1)
        return np.where((moved == places + step) & (self.owners[moved] == self.owners[places]), values[moved], outside)

    def joined(self, joins: Bool[np.ndarray, " clauses"]) -> "Clauses":
        """These clauses, with those that `joins` marks made part of the one before."""
        firsts = np.flatnonzero(~joins)
        lasts = np.append(firsts[1:], [len(self)])[: len(firsts)] - 1
        kept = {name: getattr(self, name)[firsts] for name in ("rows", "starts", "sentences", "soft", "asks")}
        return dataclasses.replace(
            self, **kept, ends=self.ends[lasts], offsets=np.append(self.offsets[firsts], [len(self.tokens)])
        )


def pieces_of(texts: Sequence[str]) -> Clauses:
    """The texts cut at every place where a clause could end. A language's own rules then join some pieces again."""
    texts = list(texts)
    whole, origins = "\n".join(texts), np.cumsum([0, *(len(text) + 1 for text in texts)])
    sentences = np.array(segment.sentences(whole), np.int64).reshape(-1, 2)
    cuts = np.array([(*cut.span(), cut.lastindex or 0) for cut in _CUT.finditer(whole)], np.int64).reshape(-1, 3)
    within = np.searchsorted(sentences[:, 0], cuts[:, 0], "right") - 1
    cuts = cuts[(within >= 0) & (cuts[:, 1] <= sentences[within, 1])] if len(sentences) else cuts[:0]
    starts = np.concatenate([sentences[:, 0], cuts[:, 1]])
    order = np.argsort(starts, kind="stable")
    starts, ends = starts[order], np.sort(np.concatenate([sentences[:, 1], cuts[:, 0]]))
    soft = np.concatenate([np.zeros(len(sentences), bool), cuts[:, 2] > 0])[order]
    numbers = np.searchsorted(sentences[:, 0], starts, "right") - 1
    asks = np.array(["?" in whole[end - 2 : end] for end in sentences[:, 1].tolist()], bool)

    pieces = pa.array(
        [whole[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)], pa.large_string()
    )
    starts = ends - np.asarray(pc.utf8_length(pieces := pc.utf8_ltrim(pieces, _EDGE)))
    ends = starts + np.asarray(pc.utf8_length(pieces := pc.utf8_rtrim(pieces, _EDGE)))
    tokens, words = tokenize(pieces)
    offsets = np.asarray(tokens.offsets)
    filled = np.flatnonzero(np.diff(offsets))
    # An empty piece, as between a comma and "but", hands a cut for good on to the next.
    firm = np.cumsum(~soft)[filled]
    rows = np.searchsorted(origins, starts[filled], "right") - 1
    return Clauses(
        rows=rows,
        starts=starts[filled] - origins[rows],
        ends=ends[filled] - origins[rows],
        sentences=numbers[filled],
        soft=np.diff(firm, prepend=-1) == 0,
        asks=asks[numbers[filled]],
        offsets=np.append(offsets[filled], offsets[-1]),
        tokens=np.asarray(tokens.values),
        words=words,
    )


class Matches(NamedTuple):
    """Where phrases stand: each match's first token, its length, and which phrase it is."""

    places: Int[np.ndarray, " matches"]
    lengths: Int[np.ndarray, " matches"]
    phrases: Int[np.ndarray, " matches"]


def with_phrase(clauses: Clauses, phrases: Sequence[str]) -> Bool[np.ndarray, " clauses"]:
    """Which clauses have one of `phrases`."""
    return np.bincount(clauses.owners[find_phrases(clauses, phrases).places], minlength=len(clauses)) > 0


class _Level(NamedTuple):
    """One depth of a trie: its sorted edges, each a node above and a word, and the phrase that ends there or -1."""

    edges: Int[np.ndarray, " nodes"]
    endings: Int[np.ndarray, " nodes"]


@functools.lru_cache(maxsize=32)
def _trie(phrases: tuple[str, ...]) -> tuple[dict[str, int], list[_Level]]:
    """The phrases' words, numbered from 1, and the levels of their trie."""
    split = [segment.words(phrase) for phrase in phrases]
    numbers = {word: number for number, word in enumerate(dict.fromkeys(w for words in split for w in words), start=1)}
    nodes, levels = np.zeros(len(split), np.int64), []
    for depth in range(max(map(len, split), default=0)):
        going = np.array([n for n, words in enumerate(split) if len(words) > depth])
        keys = nodes[going] * (len(numbers) + 1) + [numbers[split[n][depth]] for n in going]
        edges, nodes[going] = np.unique(keys, return_inverse=True)
        endings, ended = np.full(len(edges), -1), [n for n in going[::-1] if len(split[n]) == depth + 1]
        endings[nodes[ended]] = ended
        levels.append(_Level(edges, endings))
    return numbers, levels


def find_phrases(clauses: Clauses, phrases: Sequence[str]) -> Matches:
    """The phrases in the clauses, in order. Where matches overlap, the earliest and then the longest holds."""
    numbers, levels = _trie(tuple(phrases))
    known = np.array([numbers.get(word, 0) for word in clauses.words], np.int32)[clauses.tokens]
    # `states` has the node that each open match has reached.
    places = np.flatnonzero(known)
    states = np.zeros(len(places), np.int64)
    found, lengths = np.full(len(known), -1, np.int32), np.zeros(len(known), np.int8)
    for depth, (edges, endings) in enumerate(levels):
        if not len(places):
            break
        keys = states * (len(numbers) + 1) + (clauses.near(known, places, depth) if depth else known[places])
        states = np.minimum(np.searchsorted(edges, keys), len(edges) - 1)
        places, states = places[edges[states] == keys], states[edges[states] == keys]
        whole = endings[states] >= 0
        found[places[whole]], lengths[places[whole]] = endings[states[whole]], depth + 1
    places = np.flatnonzero(lengths)
    covered = np.maximum.accumulate(np.append([0], places + lengths[places]))[:-1]
    places = places[places >= covered]
    return Matches(places, lengths[places].astype(np.int64), found[places])

"""What each item's reviewers say of each aspect: how many on each side, the verdict, and who says it most clearly."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float, Int

from recjax.compute.ragged import Ragged
from recjax.data.vocabulary import Vocabulary, codes
from recjax.opinions.model import SCHEMA
from recjax.pipeline.trained import Trained
from recjax.text import segment
from recjax.text.english_aspects import CONCEPTS, PERFORMANCE

PRAISE, COMPLAINT, MIXED = "praise", "complaint", "mixed"
# An opinion counts from the first clarity, and can be quoted from the second.
COUNTED_FROM, QUOTED_FROM = 0.05, 0.62

ITEMS_KEPT = 8192

_CANDIDATES = 12
_PEER_REVIEWS = 200
LISTED = frozenset(noun for concept in CONCEPTS for noun in (concept.key, *concept.nouns.split(", ")))


class Opinions(NamedTuple):
    """The columns of `SCHEMA`, with aspects as indices. The last index is for a verdict on the whole item."""

    rows: Int[np.ndarray, " opinions"]
    starts: Int[np.ndarray, " opinions"]
    ends: Int[np.ndarray, " opinions"]
    aspects: Int[np.ndarray, " opinions"]
    tones: Int[np.ndarray, " opinions"]
    clarity: Float[np.ndarray, " opinions"]

    @classmethod
    def of(cls, table: pa.Table, aspects: Vocabulary) -> "Opinions":
        rows, starts, ends, tones, clarity = (
            np.asarray(table[name]) for name in ("row", "start", "end", "tone", "clarity")
        )
        whole = cls(rows, starts, ends, aspects.index(table["aspect"]), tones, clarity)
        return whole.take(np.flatnonzero(np.asarray(table["of_item"]) & (clarity >= COUNTED_FROM)))

    def take(self, places: np.ndarray) -> "Opinions":
        return Opinions(*(column[places] for column in self))


@dataclasses.dataclass(frozen=True)
class Tally:
    """One aspect of one item.

    Attributes:
        reviewers: Who praises it (1), and who complains (-1).
        clearest: Each side's clearest opinions, by their places, the clearest first.
        lift: How many times as often as of the item's like its verdict's side is taken, shrunk toward 1.
    """

    aspect: int
    reviewers: dict[int, frozenset[int]]
    clearest: dict[int, tuple[int, ...]]
    lift: float

    @property
    def positive(self) -> int:
        return len(self.reviewers[1])

    @property
    def negative(self) -> int:
        return len(self.reviewers[-1])

    @functools.cached_property
    def tone(self) -> str:
        return verdict(self.positive, self.negative)

    @functools.cached_property
    def side(self) -> int:
        """The side that a card speaks of. Where reviewers disagree, that is the warning."""
        return 1 if self.tone == PRAISE else -1

    @property
    def salience(self) -> float:
        """Higher for what is much discussed, and for what sets the item apart."""
        return math.log(self.positive + self.negative) + math.log(self.lift)


def verdict(positive: int, negative: int) -> str:
    """Praise is the more common in reviews, so a quarter who complain is a disagreement. One alone is none."""
    if positive >= 3 * negative or (negative == 1 and positive > 1):
        return PRAISE
    return COMPLAINT if negative >= 2 * positive or (positive == 1 and negative > 1) else MIXED


class Tallies:
    """The opinions of a trained model, by item and by row.

    Attributes:
        aspects: The aspects' names.
        shares: For each aspect, the share of all reviews that judge it.
        speaks: Which rows have a text or a rationale.
    """

    def __init__(self, trained: Trained, rows_of_item: Ragged, titles: np.ndarray, blocked: Sequence[str]) -> None:
        table, rows = SCHEMA.empty_table() if trained.opinions is None else trained.opinions, trained.rows
        self._rows, self._rows_of_item, self._titles = rows, rows_of_item, titles
        self.aspects = Vocabulary(pc.unique(table["aspect"]).drop_null())
        self.names: list[str] = self.aspects.ids.to_pylist()
        self.opinions = found = Opinions.of(table, self.aspects)
        self.by_row = Ragged(np.searchsorted(found.rows, np.arange(len(rows) + 1)), np.arange(len(found.rows)))
        self.blocked = {n for n, name in enumerate(self.names) if _is_blocked(name, blocked)}

        self.speaks: Bool[np.ndarray, " rows"] = np.diff(rows.rationales.indptr) > 0
        self.speaks[rows.texts.written()] = True
        width = len(self.names) + 1
        aspects = np.unique(found.rows.astype(np.int64) * width + found.aspects) % width
        self.shares = (np.bincount(aspects, minlength=width) + 0.5) / (self.speaks.sum() + 1)
        # An item's like are those of its first category, or else all items.
        categories = trained.reviews.items.detail("categories", rows.item_ids.ids)
        self._groups = np.append(codes(pc.list_element(categories, 0)) + 1, [0])
        groups = self._groups[rows.items]
        self._group_reviews = np.bincount(groups, self.speaks, self._groups.max() + 1)
        keys = (groups[found.rows] * width + found.aspects) * 2 + (found.tones > 0)
        self._group_keys, self._group_counts = np.unique(keys, return_counts=True)
        self._rates = np.bincount(2 * found.aspects + (found.tones > 0), minlength=2 * width) / (self.speaks.sum() + 1)
        self.of_item = functools.lru_cache(ITEMS_KEPT)(self._of_item)
        self._usual_rates = functools.lru_cache(256)(self._rates_of_group)

    def reviewers(self, item: int) -> int:
        """How many people have written about the item."""
        rows = self._rows_of_item.row(item)
        return len(np.unique(self._rows.users[rows[self.speaks[rows]]]))

    def is_vague(self, tally: Tally) -> bool:
        return self.names[tally.aspect] == PERFORMANCE and tally.tone == PRAISE

    def _of_item(self, item: int) -> tuple[list[Tally], Tally | None]:
        """The item's aspects, the most telling first, and the verdicts on the whole of it."""
        found, places = self.opinions, self.by_row.concatenated(self._rows_of_item.row(item))
        places = places[np.argsort(-found.clarity[places], kind="stable")]
        sides: dict[int, dict[int, list[tuple[int, int]]]] = {}
        users = self._rows.users[found.rows[places]].tolist()
        for aspect, tone, place, user in zip(
            found.aspects[places].tolist(), found.tones[places].tolist(), places.tolist(), users, strict=True
        ):
            sides.setdefault(aspect, {1: [], -1: []})[tone].append((place, user))
        count, title, tallies = self.reviewers(item), set(segment.words(self._titles[item] or "")), {}
        rates = self._usual_rates(int(self._groups[item]))
        for aspect, said in sides.items():
            reviewers = {tone: frozenset(user for _, user in entries) for tone, entries in said.items()}
            side = 1 if verdict(len(reviewers[1]), len(reviewers[-1])) == PRAISE else -1
            lift = (len(said[side]) + 2) / (count * rates.item(2 * aspect + (side > 0)) + 2)
            tallies[aspect] = Tally(
                aspect, reviewers, {tone: tuple(p for p, _ in each[:_CANDIDATES]) for tone, each in said.items()}, lift
            )
        whole = tallies.pop(len(self.names), None)
        # A noun of the title is the item's own kind, as "cable" is for a cable and not for a microphone.
        kept = (
            each
            for n, each in tallies.items()
            if n not in self.blocked and (self.names[n] not in title or self.names[n] in LISTED)
        )
        return sorted(kept, key=lambda tally: (self.is_vague(tally), -tally.salience)), whole

    def _rates_of_group(self, group: int) -> Float[np.ndarray, " sides"]:
        """How many opinions of each aspect and side a review in the group has, shrunk toward that of all reviews."""
        width = len(self._rates)
        own = slice(*np.searchsorted(self._group_keys, [group * width, (group + 1) * width]))
        counts = np.bincount(self._group_keys[own] % width, self._group_counts[own], width)
        return np.asarray((counts + _PEER_REVIEWS * self._rates) / (self._group_reviews[group] + _PEER_REVIEWS))


def has_word(text: str, blocked: Sequence[str]) -> bool:
    """Whether `text` has one of these words or phrases, or its plural."""
    if not blocked:
        return False
    spaced = f" {' '.join(segment.words(text))} "
    return any(f" {form} " in spaced for phrase in blocked for form in _forms(phrase))


@functools.lru_cache(4096)
def _forms(phrase: str) -> set[str]:
    return {phrase, f"{phrase}s", f"{phrase}es", segment.plural(phrase)}


def _is_blocked(name: str, blocked: Sequence[str]) -> bool:
    """An aspect is blocked by any of its names: "lift" blocks "elevators"."""
    synonyms = (
        concept.nouns.split(", ")
        for concept in CONCEPTS
        if blocked and has_word(name, [concept.key, *concept.nouns.split(", ")])
    )
    return has_word(name, blocked) or any(has_word(phrase, nouns) for nouns in synonyms for phrase in blocked)

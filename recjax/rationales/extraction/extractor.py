"""From raw reviews to rationales, each with the reviews and the spans that it came from."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from jaxtyping import Bool, Int

from recjax.data.reviews import Reviews
from recjax.data.vocabulary import codes
from recjax.encoders import pretrained
from recjax.encoders.encoder import Encoder
from recjax.errors import InputError, require, require_at_least, require_choice
from recjax.progress import track
from recjax.rationales.extraction import clauses, grouping

_EXTRA_THRESHOLD, _EXTRA_GROUP = 0.9, 6
_SIMILARITIES = (0.9, 0.85, 0.8, 0.75)
_WANTED_COVERAGE = 0.7
_SIMILARITY = b"similarity"  # Under this key, a table of mentions says how near its groups' topics are.


class NoRationalesError(InputError):
    """The reviews yield no rationale."""


class _Uses(NamedTuple):
    """Every place where a candidate clause stands."""

    row: Int[np.ndarray, " uses"]
    clause: Int[np.ndarray, " uses"]
    in_summary: Int[np.ndarray, " uses"]
    start: Int[np.ndarray, " uses"]
    end: Int[np.ndarray, " uses"]


@dataclasses.dataclass(frozen=True)
class Extractor:
    """How rationales are extracted.

    Attributes:
        extraction: "meaning" groups clauses that give one opinion of like things; "extra" is EXTRA's recipe.
        min_group: How many reviewers a rationale needs. By default that grows with the table, from 2 to 6. EXTRA's
            recipe counts clauses, and needs 6.
        similarity: How near two topics' vectors must be. By default it is the strictest value that gives 70% of the
            reviews a rationale, and no less than 0.75. In EXTRA's recipe it is the MinHash threshold, 0.9.
        topic_encoder: The encoder of those vectors.
        topic_revision: Its revision, once `pinned` has found it.
    """

    extraction: str = "meaning"
    min_group: int | None = None
    similarity: float | None = None
    topic_encoder: str = pretrained.MINILM
    topic_revision: str | None = None

    def __post_init__(self) -> None:
        require_choice("extraction", self.extraction, ("meaning", "extra"))
        require_at_least(1, min_group=self.min_group)
        require(self.similarity is None or 0 < self.similarity < 0.99, "similarity must be above 0 and below 0.99.")

    def pinned(self) -> "Extractor":
        """This extractor with its encoder at the present revision, under a name that holds in any working folder."""
        if self.extraction != "meaning":
            return self
        name, revision = pretrained.pinned(self.topic_encoder, self.topic_revision)
        return dataclasses.replace(self, topic_encoder=name, topic_revision=revision)

    def mentions(self, reviews: Reviews, learn_from: Int[np.ndarray, " rows"] | None = None) -> pa.Table:
        """A row for each mention of a rationale: `row`, `rationale`, `in_summary`, `start` and `end`.

        Only the rows `learn_from` (default: all) form groups and name them. The others can only join one.
        """
        self.pinned()  # An encoder that cannot be had is refused before the long part.
        learning = np.isin(np.arange(len(reviews)), np.arange(len(reviews)) if learn_from is None else learn_from)
        candidates, uses = self._candidates(reviews, learning)
        counts = np.bincount(uses.clause[learning[uses.row]], minlength=len(candidates))
        if self.extraction == "extra":
            similarity = self.similarity or _EXTRA_THRESHOLD
            leaders = grouping.by_shingles(candidates, int(np.count_nonzero(counts)), similarity)
            kept = _large(
                leaders[uses.clause], np.arange(len(uses.row)), learning[uses.row], self.min_group or _EXTRA_GROUP
            )
        else:
            leaders, kept, similarity = self._by_meaning(reviews, candidates, counts, uses, learning)
        if not kept.any():
            raise NoRationalesError(
                "These reviews yield no rationale: too few of them make the same short judgement in English, such as "
                "'great sound'. Bring more reviews, lower min_group, or give a rationales column."
            )
        return _table(uses, kept, [" ".join(candidates[leader]) for leader in leaders[uses.clause[kept]]], similarity)

    def extended(self, earlier: pa.Table, reviews: Reviews, fresh: Int[np.ndarray, " fresh"]) -> pa.Table:
        """The `earlier` mentions, with the `fresh` rows read anew. Their clauses can only join a rationale."""
        usual = _EXTRA_THRESHOLD if self.extraction == "extra" else _SIMILARITIES[0]
        similarity = float((earlier.schema.metadata or {}).get(_SIMILARITY, self.similarity or usual))
        names, counts = earlier["rationale"].value_counts().flatten()
        names = names.take(np.argsort(-np.asarray(counts), kind="stable")).to_pylist()
        known = [tuple(name.split(" ")) for name in names]
        candidates, uses = self._candidates(reviews.take(fresh), np.ones(len(fresh), bool))
        if self.extraction == "extra":
            leaders = grouping.by_shingles([*known, *candidates], len(known), similarity)[len(known) :]
        else:
            leaders = grouping.joining(candidates, known, similarity, self._encoder)
        kept = leaders[uses.clause] >= 0
        found = _table(
            uses._replace(row=fresh[uses.row]), kept, [names[n] for n in leaders[uses.clause[kept]]], similarity
        )
        whole = pa.concat_tables(
            [earlier.filter(~np.isin(np.asarray(earlier["row"]), fresh)).cast(found.schema), found]
        )
        return whole.sort_by("row")

    @property
    def _encoder(self) -> Encoder:
        return Encoder(self.topic_encoder, "mean", 32, None, self.topic_revision)

    def _candidates(self, reviews: Reviews, learning: Bool[np.ndarray, " rows"]) -> tuple[list[clauses.Words], _Uses]:
        """The distinct clauses, those most used in the `learning` rows first, and where they stand."""
        cut = clauses.extra_clauses if self.extraction == "extra" else clauses.opinion_clauses
        numbers: dict[clauses.Words, int] = {}
        found = []
        with track("Finding clauses", len(reviews)) as advance:
            for row, fields in enumerate(zip(reviews.texts(), reviews.texts("summary"), strict=True)):
                for in_summary, text in enumerate(fields):
                    for words, start, end in cut(text):
                        found.append((row, numbers.setdefault(words, len(numbers)), in_summary, start, end))
                if row % 500 == 499:
                    advance(500)
        uses, distinct = _Uses(*np.array(found, np.int64).reshape(-1, 5).T), list(numbers)
        counts = np.bincount(uses.clause[learning[uses.row]], minlength=len(distinct)).tolist()
        order = sorted(range(len(distinct)), key=lambda n: (-counts[n], len(distinct[n]), distinct[n]))
        return [distinct[number] for number in order], uses._replace(
            clause=np.argsort(np.array(order, int))[uses.clause]
        )

    def _by_meaning(
        self,
        reviews: Reviews,
        candidates: Sequence[clauses.Words],
        counts: np.ndarray,
        uses: _Uses,
        learning: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, float]:
        fewest = self.min_group or int(np.clip(round(learning.sum() ** 0.5 / 40), 2, 6))
        groups = grouping.MeaningGroups(candidates, counts, fewest, self._encoder)
        reviewers = codes(reviews.table["user"])[uses.row]
        for similarity in [self.similarity] if self.similarity else _SIMILARITIES:
            leaders = groups.leaders(similarity)
            kept = _large(leaders[uses.clause], reviewers, learning[uses.row], fewest)
            if learning[np.unique(uses.row[kept])].sum() >= _WANTED_COVERAGE * learning.sum():
                break
        return leaders, kept, similarity


def _table(uses: _Uses, kept: Bool[np.ndarray, " uses"], names: list[str], similarity: float) -> pa.Table:
    columns = {"row": uses.row[kept], "rationale": pa.array(names, pa.large_string())}
    columns |= {"in_summary": uses.in_summary[kept] > 0, "start": uses.start[kept], "end": uses.end[kept]}
    return pa.table(columns, metadata={_SIMILARITY: str(similarity)})


def _large(groups: np.ndarray, voters: np.ndarray, counted: np.ndarray, fewest: int) -> Bool[np.ndarray, " uses"]:
    """Which uses are in a group with `fewest` distinct voters among the `counted` uses."""
    counted = counted & (groups >= 0)
    votes = np.unique(np.stack([groups[counted], voters[counted]]), axis=1)[0]
    return np.isin(groups, np.flatnonzero(np.bincount(votes) >= fewest))

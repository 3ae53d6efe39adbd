"""The items that are like one, and what each does better or worse."""

import math
from collections.abc import Iterator, Sequence

from recjax.answers.filters import steering_for
from recjax.answers.prepared import Prepared
from recjax.answers.query import Query
from recjax.answers.tallies import PRAISE, Tallies, Tally
from recjax.progress import track
from recjax.results import Difference, Similar, SimilarItem

_MOST_DIFFERENCES = 2
_LEAST_GAP, _LEAST_Z, _FEWEST_REVIEWERS = 0.15, 1.96, 2


def similar(model: Prepared, item_ids: Sequence[str], query: Query) -> Iterator[Similar]:
    """`query` gives the length of the lists and their filters."""
    (allowed, bonus, _), _ = steering_for(query, model)
    allowed = model.listable if allowed is None else allowed & model.listable
    tallies, ids = model.reasoner.tallies, model.rows.item_ids
    with track("Finding similar items", len(item_ids)) as advance:
        for item_id, item, title in zip(
            item_ids, ids.index(item_ids).tolist(), model.titles_of(list(item_ids)), strict=True
        ):
            others, scores = model.similarity.nearest(item, query.k, allowed, bonus)
            entries = [
                SimilarItem(
                    name, score, model.titles[other], *_differences(tallies, other, item), bool(model.is_new[other])
                )
                for name, score, other in zip(ids.name(others), scores.tolist(), others.tolist(), strict=True)
            ]
            yield Similar(item_id, entries, title, item < len(ids))
            advance(1)


def _differences(tallies: Tallies, item: int, other: int) -> tuple[list[Difference], list[Difference]]:
    """The aspects in which `item` is clearly better than `other`, and those in which it is clearly worse."""
    theirs = {tally.aspect: tally for tally in tallies.of_item(other)[0]}
    pairs = [(tally, theirs[tally.aspect]) for tally in tallies.of_item(item)[0] if tally.aspect in theirs]

    def clearest(leads: list[float]) -> list[Difference]:
        ranked = sorted((n for n, lead in enumerate(leads) if lead >= _LEAST_Z), key=lambda n: -leads[n])
        return [
            Difference(tallies.names[own.aspect], own.positive, own.negative, its.positive, its.negative)
            for own, its in map(pairs.__getitem__, ranked[:_MOST_DIFFERENCES])
        ]

    return clearest([_lead(own, its) for own, its in pairs]), clearest([_lead(its, own) for own, its in pairs])


def _lead(good: Tally, bad: Tally) -> float:
    """The two-proportion z-score of the shares who praise, or 0 unless several praise the one and fault the other."""
    if min(good.positive, bad.negative) < _FEWEST_REVIEWERS or good.tone != PRAISE:
        return 0.0
    first, second = good.positive + good.negative, bad.positive + bad.negative
    gap, pooled = good.positive / first - bad.positive / second, (good.positive + bad.positive) / (first + second)
    return gap / math.sqrt(pooled * (1 - pooled) * (1 / first + 1 / second)) if gap >= _LEAST_GAP else 0.0

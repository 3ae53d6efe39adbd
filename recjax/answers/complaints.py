"""The shop's opinions as a whole: which items draw which complaints, and which draw more of them than they did."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from recjax.answers import trends
from recjax.answers.prepared import Prepared
from recjax.answers.tallies import Tally
from recjax.data.rows import binary, membership

LOW_RATING = -1

_FEWEST_WHO_COMPLAIN = 2
_Z = 1.96
_NEAR, _MOST_NEAR_MISSES = 0.05, 6


class Worsening(NamedTuple):
    """The sign of a rise is an aspect, or `LOW_RATING`.

    Attributes:
        rises: Those that chance does not explain.
        near_misses: The next few, which would pass alone, and do not as some among so many tests.
        items_tested: How many items had enough reviews to test.
    """

    rises: list[trends.Rise]
    near_misses: list[trends.Rise]
    items_tested: int


class Complaints:
    """Counts are of reviews, and a reviewer has one review of an item.

    Attributes:
        totals: For praise (1) and complaints (-1), how many reviews have each aspect.
    """

    def __init__(self, model: Prepared) -> None:
        self._rows, self._tallies = model.rows, model.reasoner.tallies
        self._said = {tone: self._reviews_that_say(tone) for tone in (1, -1)}
        self.totals = {tone: said.sum(0).astype(int) for tone, said in self._said.items()}
        self._speaks = self._tallies.speaks.copy()
        self._speaks[self._tallies.opinions.rows] = True  # A summary alone can hold an opinion.
        self._by_item = (membership(self._rows.items, self._rows.item_count) @ self._said[-1]).tocsc()
        self._reviewers = np.bincount(self._rows.items[self._speaks], minlength=self._rows.item_count)

    def commonest(self, tone: int) -> list[int]:
        """The aspects, from that with the most reviews of this tone."""
        totals = self.totals[tone]
        return list(np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)].tolist())

    def items(self, aspect: int) -> Iterator[tuple[int, Tally, int]]:
        """The items of which several complain, each with its tally and its number of reviewers.

        They are in the order of the share who do, at the low end of its Wilson interval: 20 of 60 goes before 2 of 5.
        """
        column = self._by_item[:, [aspect]].tocoo()
        several = column.data >= _FEWEST_WHO_COMPLAIN
        items, counts = column.row[several], column.data[several].astype(float)
        totals = self._reviewers[items]
        spread = _Z * np.sqrt(counts * (totals - counts) / totals + _Z**2 / 4)
        for item in items[np.argsort(-(counts + _Z**2 / 2 - spread) / (totals + _Z**2), kind="stable")].tolist():
            if tally := self._tally(item, aspect):
                yield item, tally, int(self._reviewers[item])

    def worsening(self) -> Worsening | None:
        """None for a table without dates. Complaints and ratings are one family of tests."""
        rows = self._rows
        if not rows.dated:
            return None
        written, rated = (
            np.flatnonzero(each & ~np.isnan(rows.times)) for each in (self._speaks, ~np.isnan(rows.ratings))
        )
        is_low = sparse.csr_array(~rows.is_liked()[rated, None], dtype=np.float32)
        complaints = trends.rises(rows.items[written], rows.times[written], self._said[-1][written])
        ratings = [
            rise._replace(sign=LOW_RATING) for rise in trends.rises(rows.items[rated], rows.times[rated], is_low)
        ]
        clear = trends.significant(complaints + ratings)
        unclear = sorted(set(complaints + ratings) - set(clear), key=lambda rise: (rise.p_value, rise))
        nearest = filter(self._is_of_its_item, itertools.takewhile(lambda rise: rise.p_value < _NEAR, unclear))
        return Worsening(
            list(filter(self._is_of_its_item, clear)),
            list(itertools.islice(nearest, _MOST_NEAR_MISSES)),
            len({rise.item for rise in complaints + ratings}),
        )

    def _is_of_its_item(self, rise: trends.Rise) -> bool:
        return rise.sign == LOW_RATING or self._tally(rise.item, rise.sign) is not None

    def _tally(self, item: int, aspect: int) -> Tally | None:
        """None where the aspect is no aspect of this item, as "cable" is none of a cable."""
        return next((tally for tally in self._tallies.of_item(item)[0] if tally.aspect == aspect), None)

    def _reviews_that_say(self, tone: int) -> sparse.csr_array:
        found, count = self._tallies.opinions, len(self._tallies.names)
        kept = (found.tones == tone) & (found.aspects < count) & ~np.isin(found.aspects, list(self._tallies.blocked))
        places = found.rows[kept], found.aspects[kept]
        return binary(sparse.csr_array((np.ones(kept.sum()), places), shape=(len(self._rows), count)))

"""The rating scale, and which one a table's ratings are on."""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from recjax.errors import InputError, require

Ratings = Float[np.ndarray, " ratings"]

_USUAL_TOPS = (5, 10, 20, 100)
_FEWEST_FOR_A_STRAY = 8
_FEWEST_FOR_A_SHORT_SCALE = 100


@dataclasses.dataclass(frozen=True)
class RatingScale:
    low: float
    high: float

    @classmethod
    def of(cls, ends: Any) -> "RatingScale":
        """The scale that a user gives, as (low, high) or as "low,high"."""
        try:
            low, high = map(float, ends.split(",") if isinstance(ends, str) else ends)
        except (TypeError, ValueError) as error:
            raise InputError(f"rating_scale must be two numbers such as 1,5, not {ends!r}.") from error
        require(-np.inf < low < high < np.inf, f"rating_scale must give its low end first, as in 1,5, not {ends!r}.")
        return cls(low, high)

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"

    @property
    def liked_from(self) -> float:
        """Where the top quarter begins: at 4 of 5."""
        return self.low + 0.75 * (self.high - self.low)

    def excludes(self, ratings: Ratings) -> Bool[np.ndarray, " ratings"]:
        """Which ratings are off this scale. NaN is not."""
        return (ratings < self.low) | (ratings > self.high)


def likely_scale(ratings: Ratings, high: float | None = None) -> RatingScale:
    """The scale that these ratings are on, but for a few strays, which it excludes. `high` is its top, if known."""
    if high is None and ratings.min() >= 0 and ratings.max() <= 1 and (ratings.min() < 1 or _allows(ratings, 1)):
        return RatingScale(0, 1)
    negative = ratings[ratings < 0]
    # Beside stars, one level below 0 is a mark for "not rated".
    if len(np.unique(negative)) > 1 or (len(negative) and not (ratings > 2).any()):
        return _range_without_outliers(ratings)
    top = high or next((top for top in _USUAL_TOPS if _is_top(ratings, top)), None)
    if top is None:
        return _range_without_outliers(ratings)
    bulk = ratings[(ratings >= 0) & (ratings <= top)]
    scale = RatingScale(_bottom(bulk, top), top)
    # Such as 1 to 3 or 1 to 7. But a few low stars may be all that a small shop has so far.
    telling = top > 5 or (len(bulk) >= _FEWEST_FOR_A_SHORT_SCALE and len(np.unique(bulk)) > 2)
    if high is None and telling and len(bulk) and bulk.max() < scale.liked_from:
        return RatingScale(scale.low, float(bulk.max()))
    return scale


def are_counts(values: Ratings) -> bool:
    """Whether these are counts, such as plays: they run past any scale, or trail far above their median."""
    if len(values) < _FEWEST_FOR_A_STRAY or values.min() < 0 or values.max() <= 10:
        return False
    high = likely_scale(values).high
    return bool(high > max(_USUAL_TOPS) or (high > 10 and np.median(values) <= high / 5))


def _allows(ratings: Ratings, strays: int) -> bool:
    """Whether so many values are too few to be part of the scale."""
    return len(ratings) >= _FEWEST_FOR_A_STRAY and strays <= max(1, len(ratings) // 50)


def _is_top(ratings: Ratings, top: float) -> bool:
    above = ratings[ratings > top]
    far_off = len(ratings) > 3 and len(above) <= max(1, len(ratings) // 10) and (above > 2 * top).all()
    return bool(not len(above) or far_off or _allows(ratings, len(above)))


def _bottom(bulk: Ratings, top: float) -> float:
    zeros, lowest_two = int((bulk == 0).sum()), int(((bulk > 0) & (bulk <= 2)).sum())
    # A true 0 is about as common as the levels next to it. A lone one is a slip, and a heap means "not rated".
    stray = zeros < lowest_two / 20 or (zeros == 1 and _allows(bulk, 1)) or zeros > max(lowest_two, 2)
    fractions = np.unique(bulk[bulk != np.floor(bulk)])
    if top > 10 or top <= 1 or (zeros and not stray) or (fractions[fractions < 1] != 0.5).any():
        return 0
    return 0.5 if len(fractions) and (fractions.min() == 0.5 or (fractions % 0.5 == 0).all()) else 1


def _range_without_outliers(ratings: Ratings) -> RatingScale:
    """The range of the ratings, without an end that lies further from the rest than twice their spread."""
    levels = np.unique(ratings)
    if len(levels) > 2 and _allows(ratings, int((ratings == levels[-1]).sum())):
        levels = levels[:-1] if levels[-1] - levels[-2] > 2 * (levels[-2] - levels[0]) else levels
    if len(levels) > 2 and _allows(ratings, int((ratings == levels[0]).sum())):
        levels = levels[1:] if levels[1] - levels[0] > 2 * (levels[-1] - levels[1]) else levels
    return RatingScale(float(levels[0]), float(levels[-1]))

"""What holds of an item whoever asks: how many had it, how lately, and how they rated it."""

import numpy as np
from jaxtyping import Float

from recjax.retrieval.next_item.constants import PLAIN_POPULARITY
from recjax.retrieval.next_item.timeline import Timeline, recency
from recjax.training.model import Arrays

_QUANTILES = 1024


def calendar_of(timeline: Timeline) -> Float[np.ndarray, " quantiles"]:
    days = np.sort(timeline.days[~np.isnan(timeline.days)])
    return days[np.linspace(0, len(days) - 1, _QUANTILES).astype(int)] if len(days) else days


def statistics(timeline: Timeline, items: int, calendar: np.ndarray, constants: Arrays) -> dict[str, np.ndarray]:
    """By name. A user counts once for an item, by their last event. Half-lives are shares of the table's events."""
    pairs = timeline.users.astype(np.int64) * items + timeline.items
    lasts = len(pairs) - 1 - np.unique(pairs[::-1], return_index=True)[1]
    last = Timeline(timeline.offsets, timeline.visiting, *(column[lasts] for column in timeline[2:]))

    def totals(values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(last.items, values, items)

    def liked_share(weights: np.ndarray, prior: np.ndarray | float) -> np.ndarray:
        reviews = constants["prior_reviews"]
        return (totals(weights * (last.interest == 1)) + reviews * prior) / (totals(weights) + reviews)

    usual = liked_share(np.ones(len(last.items)), (np.sum(last.interest == 1) + 1) / (len(last.items) + 1))
    found = {"popularity": np.log1p(totals(last.interest)), "liked_share": np.log(usual), "is_new": totals() == 0}
    found[PLAIN_POPULARITY] = np.log1p(totals())
    activity = np.log(np.bincount(last.users)[last.users])
    found["audience"] = (totals(activity) + activity.sum() / max(len(activity), 1)) / (totals() + 1)
    if len(calendar):
        ages, oldest = recency(last.days, calendar), np.zeros(items)
        for name, half_life in constants["half_lives"].items():
            found[name] = np.log1p(totals(last.interest * 0.5 ** (ages / half_life)) / constants["prior_events"])
        np.maximum.at(oldest, last.items, ages)
        found["log_age"] = np.log(oldest + constants["least_elapsed"])
        fresh = 0.5 ** (ages / constants["recent_share"])
        found["recent_audience"] = (totals(activity * fresh) + 0.5 * found["audience"]) / (totals(fresh) + 0.5)
        order = np.lexsort((last.rows, last.days, last.items))
        later = np.empty(len(order))
        later[order] = np.cumsum(totals())[last.items[order]] - 1 - np.arange(len(order))
        lately = liked_share(0.5 ** (later / constants["reviews_half_life"]), usual)
        found["decline"] = np.maximum(np.log(usual / lately) - constants["tolerated_decline"], 0)
    return {name: values.astype(np.float32) for name, values in found.items()}

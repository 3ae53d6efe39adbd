"""Each user's events in order, and histories with the weights through which the signals read them."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from recjax.data.rows import Rows
from recjax.training.model import Arrays

WEIGHTINGS = ("all", "last", "by_position", "by_days", "recent", "disliked")
CONTEXT = ("log_length", "log_elapsed", "log_visit", "log_recent", "usual_popularity", "usual_age")

_SECONDS_PER_DAY = 86_400


class Timeline(NamedTuple):
    """Events by user, and then by time. Those of one time keep the table's order, and those without one come last.

    Attributes:
        offsets: Where each user's events start.
        visiting: Whom the request has in the midst of a visit.
        rows: Each event's place in the table.
        days: Days since 1970, or NaN where there is no date.
        counts: 1 + ln of the event's weight, such as a play count.
        interest: From 1, for a liked or unrated item, down to 0 in the bottom quarter of the scale.
        dislike: From 0, at the middle of the scale and above, up to 1 at its bottom.
    """

    offsets: Int[np.ndarray, " users+1"]
    visiting: Bool[np.ndarray, " users"]
    rows: Int[np.ndarray, " events"]
    users: Int[np.ndarray, " events"]
    items: Int[np.ndarray, " events"]
    days: Float[np.ndarray, " events"]
    counts: Float[np.ndarray, " events"]
    interest: Float[np.ndarray, " events"]
    dislike: Float[np.ndarray, " events"]

    @classmethod
    def of(cls, rows: Rows, constants: Arrays) -> "Timeline":
        order = np.lexsort((rows.times, rows.users))
        order = order[rows.items[order] < len(rows.item_ids)]
        users, items, heights = rows.users[order], rows.items[order], np.ones(len(order))
        if rows.scale and constants["reads_ratings"]:
            # A pair has one rating at most, which speaks for all of its events.
            pairs, ratings = rows.pairs(), np.full(len(rows), np.nan)
            np.fmax.at(ratings, pairs, rows.ratings.astype(float))
            heights = (ratings[pairs[order]] - rows.scale.low) / ((rows.scale.high - rows.scale.low) or np.nan)
            heights[np.isnan(heights)] = 1
        return cls(
            np.searchsorted(users, np.arange(rows.user_count + 1)),
            np.bincount(np.array(rows.visitors, int), minlength=rows.user_count) > 0,
            order,
            users,
            items,
            rows.times[order] / _SECONDS_PER_DAY if rows.dated else np.full(len(order), np.nan),
            1 + np.log(np.maximum(rows.weights[order], 1)),
            np.interp(heights, constants["heights"], constants["interest"]),
            np.interp(heights, constants["heights"], constants["dislike"]),
        )


class Pasts(NamedTuple):
    """The events of some histories, end to end.

    Attributes:
        lists: The history that each event is of, rising.
        weights: How much each event counts under each of `WEIGHTINGS`.
        context: What `CONTEXT` names, of each history.
        visiting: Which histories end in a visit in progress: by the request's word, or as their last event is later
            than the table's.
    """

    lists: Int[np.ndarray, " events"]
    items: Int[np.ndarray, " events"]
    weights: Float[np.ndarray, "events weightings"]
    context: Float[np.ndarray, "lists context"]
    visiting: Bool[np.ndarray, " lists"]

    def part(self, start: int, end: int | None) -> "Pasts":
        return Pasts(self.lists[start:end], self.items[start:end], self.weights[start:end], self.context, self.visiting)


def recency(days: Float[np.ndarray, " events"], calendar: Float[np.ndarray, " quantiles"]) -> np.ndarray:
    """The share of the table's events that came later. It is a clock that fits any shop's pace, and ignores strays."""
    return 1 - np.searchsorted(calendar, days, "right") / len(calendar) if len(calendar) else np.zeros(len(days))


def pasts_of(timeline: Timeline, users: Int[np.ndarray, " lists"], arrays: Arrays) -> Pasts:
    """The histories of `users`, for a model with these `arrays`."""
    constants, count = arrays["constants"], len(users)
    ends = timeline.offsets[users + 1]
    lengths = np.minimum(ends - timeline.offsets[users], constants["longest_history"])
    lists = np.repeat(np.arange(count), lengths)
    steps = np.repeat(np.cumsum(lengths), lengths) - 1 - np.arange(len(lists))
    events = ends[lists] - 1 - steps

    def totals(values: np.ndarray) -> np.ndarray:
        return np.bincount(lists, values, count)

    # An event without a date is of the present.
    days = np.where(np.isnan(timeline.days[events]), arrays["calendar"][-1:].sum(), timeline.days[events])
    gaps, ages = np.abs(days[np.arange(len(days)) + steps] - days), recency(days, arrays["calendar"])
    counts = timeline.counts[events] * (lengths / np.maximum(totals(timeline.counts[events]), 1))[lists]
    interest, ordered, dated = timeline.interest[events] * counts, arrays["ordered"], len(arrays["calendar"]) > 0
    by_days, recent = dated / (1 + gaps / constants["visit_days"]), dated / (1 + ages / constants["recent_share"])
    by_position = interest * ordered * constants["position_decay"] ** steps
    weights = [
        interest / np.sqrt(lengths + 1)[lists],
        interest * ordered * (steps == 0),
        by_position,
        interest * by_days / np.sqrt(totals(by_days) + 1)[lists],
        interest * recent / np.sqrt(totals(recent) + 1)[lists],
        timeline.dislike[events] / np.sqrt(lengths + 1)[lists],
    ]
    elapsed = totals(ages * (steps == 0))
    context = [np.log1p(totals(interest)), np.log(elapsed + constants["least_elapsed"]), np.log1p(totals(by_days))]
    context.append(np.log1p(totals(recent)))
    for name in ("popularity", "log_age"):
        values = arrays["statistics"][name][timeline.items[events]] if name in arrays["statistics"] else 0
        context.append(totals(by_position * values) / (totals(by_position) + 0.1))
    later = (steps == 0) & ~(timeline.days[events] <= arrays["calendar"][-1:].sum())
    visiting = timeline.visiting[users] | (totals(later) > 0)
    return Pasts(
        lists,
        timeline.items[events],
        np.stack(weights, 1, dtype=np.float32),
        np.stack(context, 1, dtype=np.float32),
        visiting,
    )

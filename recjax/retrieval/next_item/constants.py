"""What the signals and the prior mean. A model is saved with its own copy, and reads only that."""

from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float

CONSTANTS = {
    "reads_ratings": True,
    # At these heights on the rating scale, how much an event shows interest, and how much dislike.
    "heights": [0.0, 0.25, 0.5, 0.75],
    "interest": [0.0, 0.0, 0.6, 1.0],
    "dislike": [1.0, 0.5, 0.0, 0.0],
    "longest_history": 500,
    "position_decay": 0.7,
    "visit_days": 7.0,
    # These are shares of the table's events, and not days.
    "recent_share": 0.05,
    "least_elapsed": 0.01,
    "half_lives": {"trend_short": 0.01, "trend_medium": 0.04, "trend_long": 0.15},
    "prior_events": 0.3,
    "prior_reviews": 5,
    "reviews_half_life": 10,
    "tolerated_decline": 0.3,
    # They bring a telling edge of each relation to about 1.
    "scales": {
        **dict.fromkeys(("shared", "follows", "precedes", "near"), 60),
        "overlap": 5,
        "walk": 300,
        "text": 10,
        "details": 10,
        "details_walk": 30,
    },
    "first_stage": {
        "links": 2.0,
        "relations": {
            "shared": 1,
            "follows": 0.5,
            "precedes": 0.25,
            "near": 0.25,
            "walk": 0.5,
            "text": 1.5,
            "details": 0.75,
            "details_walk": 0.25,
        },
        "weightings": {"all": 1, "last": 0.3, "by_position": 0.3, "disliked": 0.3},
        "statistics": {"popularity": 0.25, "liked_share": 0.5, "trend_medium": 0.5, "decline": -4},
    },
}

# The log-odds before anything is learned.
PRIOR = {
    "popularity": 0.7,
    "liked_share": 1.0,
    "shared.all": 1.0,
    "follows.by_position": 0.15,
    "details.all": 0.5,
    "coarse_cosine.all": 0.5,
    "fine_cosine.all": 0.5,
    "sessions_cosine.all": 0.3,
    "topics_cosine.all": 0.7,
    "details_cosine.all": 0.5,
    "overlap.disliked": -3.0,
    "shared.disliked": -0.3,
    "details.disliked": -0.3,
    "decline": -4.0,
}
# People do go on to items like one that they disliked, so a network would learn to offer those. It may only learn in
# which broad field they shop, such as a hotel's city. What else a dislike and a decline count is the prior's to say.
LEARNED_FROM_DISLIKES = ("coarse_cosine", "topics_cosine", "text")

PLAIN_POPULARITY = "log_users"  # The baseline's score, to which a model falls back.

# Each part, with the signals that are dropped without it. Those of the parts that have none here are never built.
PARTS = {
    "popularity": ("popularity",),
    "ratings": ("liked_share", "decline"),
    "neighbours": ("shared", "overlap", "walk"),
    "tastes": ("coarse_cosine", "fine_cosine"),
    "order": (),
    "trend": (),
    "text": (),
    "aspects": (),
    "details": (),
}


def is_learned(signal: str) -> bool:
    source, _, weighting = signal.partition(".")
    return source not in ("decline", PLAIN_POPULARITY) and (weighting != "disliked" or source in LEARNED_FROM_DISLIKES)


def by_name(weights: Mapping[str, float], names: Sequence[str]) -> Float[np.ndarray, " names"]:
    """The weight of each of `names`, and 0 for one that has none."""
    return np.array([weights.get(name, 0) for name in names], np.float32)

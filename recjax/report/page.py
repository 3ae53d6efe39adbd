"""A model as one HTML file that works offline."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from recjax.compute.blocks import evenly_spaced
from recjax.data.reviews import Reviews
from recjax.errors import require_at_least
from recjax.io.files import PathLike, require_output_file, write_text
from recjax.io.reader import read_ids
from recjax.pipeline.registry import TOP_N
from recjax.progress import track
from recjax.recommender import Recommender
from recjax.results import rendered

_MOST_BARS = 11


def write_report(
    model: Recommender,
    path: PathLike,
    users: Any = None,
    *,
    k: int = 5,
    most_users: int = 50,
    most_items: int = 100,
    columns: Mapping[str, str] | None = None,
) -> None:
    """Writes a page that holds review text and user ids.

    It has a list of k items for each of `users`, or else for `most_users` who range from the most active to the least,
    and what is said of the `most_items` most reviewed items.
    """
    path = Path(path).expanduser()
    require_output_file(path, ".html")
    require_at_least(1, most_users=most_users, most_items=most_items)
    reviews, activity = model.reviews, _by_reviews(model.reviews, "user")
    chosen = np.array(list(activity), object)[evenly_spaced(len(activity), most_users)] if users is None else users
    lists = model.recommend_all(read_ids(chosen, "user", columns, reviews), k) if TOP_N in model.fits else []
    items, descriptions = list(_by_reviews(reviews, "item"))[:most_items], []
    with track("Describing items", len(items)) as advance:
        for item in items:
            descriptions.append(model.describe(item))
            advance(1)
    page = rendered(
        "report.html",
        overview=reviews.overview(),
        ratings=_histogram(np.asarray(reviews.table["rating"].drop_null())) if "rating" in reviews else {},
        summary=model.summary,
        curves={task: _plotted(fit.curve) for task, fit in model.fits.items() if fit.curve},
        lists=lists,
        activity=activity,
        descriptions=descriptions,
    )
    write_text(path, page)


def _by_reviews(reviews: Reviews, side: str) -> dict[str, int]:
    """Each id's number of reviews, the largest first."""
    ids, counts = reviews.table[side].value_counts().flatten()
    order = np.argsort(-np.asarray(counts), kind="stable")
    return dict(zip(ids.take(order).to_pylist(), counts.take(order).to_pylist(), strict=True))


def _histogram(ratings: np.ndarray) -> dict[str, int]:
    levels, counts = np.unique(ratings, return_counts=True)
    if len(levels) <= _MOST_BARS:
        return dict(zip((f"{level:g}" for level in levels), counts.tolist(), strict=True))
    counts, edges = np.histogram(ratings, _MOST_BARS - 1)
    return {f"{edges[bar]:.4g} to {edges[bar + 1]:.4g}": count for bar, count in enumerate(counts.tolist())}


def _plotted(curve: Sequence[float]) -> dict[str, Any]:
    """A curve's extent, and its points in a square from 0 to 100 whose top is the highest value."""
    low, high = min(curve), max(curve)
    ys = [100 * (high - value) / (high - low) if high > low else 50 for value in curve]
    return {"low": low, "high": high, "points": list(zip(np.linspace(0, 100, len(curve)).tolist(), ys, strict=True))}

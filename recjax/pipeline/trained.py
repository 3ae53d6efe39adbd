"""All that a saved model holds."""

import dataclasses
from typing import Any

import numpy as np
import pyarrow as pa

from recjax.data import events
from recjax.data.reviews import Reviews
from recjax.data.rows import Rows
from recjax.pipeline.recipe import Recipe
from recjax.results import Summary
from recjax.training.model import Fit


@dataclasses.dataclass(frozen=True, eq=False)
class Trained:
    """A table and the models of it.

    Attributes:
        rows: `reviews` by the indices that the models' arrays follow.
        fits: The model of each task.
        mentions: The extractor's table, where rationales were extracted and were no column of the source.
        highlights: Each review's highlight (`spans`, `tone`), where there is a highlighter.
        phrases: Each rationale's `phrase`, `aspect` and `tone`, where there is a ranker of them.
        opinions: What the reviews praise and complain of: by the opinion model, or else by their rationales.
        learned_from: The `tally` of the table from which the models were last learned.
        changed: The `tally` of the rows that were added, edited or removed since.
        blocked: The words and aspects that no card may show.
    """

    reviews: Reviews
    rows: Rows
    recipe: Recipe
    fits: dict[str, Fit[Any]]
    mentions: pa.Table | None
    highlights: pa.Table | None
    phrases: pa.Table | None
    opinions: pa.Table | None
    summary: Summary
    learned_from: dict[str, int]
    changed: dict[str, int]
    blocked: tuple[str, ...] = ()


def tally(table: pa.Table, where: np.ndarray | bool = True) -> dict[str, int]:
    """How many of these rows there are, and how many of them have a rating, a text and rationales."""
    roles = [role for role in ("rating", "text", "rationales") if role in table.column_names]
    counted = {"events": np.ones(len(table), bool)} | {role: events.is_filled(table[role]) for role in roles}
    return {name: int(np.count_nonzero(filled & where)) for name, filled in counted.items()}

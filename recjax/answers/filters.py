"""What a query lets onto its lists, and what it favours."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from recjax.answers.prepared import Prepared
from recjax.answers.query import Query
from recjax.progress import log
from recjax.retrieval.model import Steering


def steering_for(query: Query, model: Prepared) -> tuple[Steering, list[int]]:
    """The query's filters and bonuses, and the aspects that it wants."""
    allowed = None
    if query.candidates is not None or query.exclude or query.category is not None:
        allowed = np.full(model.rows.item_count, query.candidates is None)
        allowed[_indices(model, query.candidates or ())] = True
        allowed[_indices(model, query.exclude)] = False
        if query.category is not None:
            allowed &= model.categories.members(query.category)
    wanted = list(dict.fromkeys(map(model.wishes.aspect_for, query.want))) if query.want else []
    return Steering(allowed, model.wishes.bonus(wanted) if wanted else None, query.include_seen), wanted


def _indices(model: Prepared, item_ids: Sequence[str]) -> Int[np.ndarray, " items"]:
    items = model.rows.item_ids.index(item_ids)
    if strangers := int((items == len(model.rows.item_ids)).sum()):
        log.warning("%d of the %d items given are not in the model, so they cannot be listed.", strangers, len(items))
    return items

"""Adding, editing and forgetting events, and deciding what must be learned again."""

import collections
import dataclasses
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recjax.data import events
from recjax.data.reviews import Reviews
from recjax.encoders import cache
from recjax.errors import require
from recjax.opinions.multilingual import clause_texts
from recjax.pipeline import fitting
from recjax.pipeline.trained import Trained, tally
from recjax.progress import log

# Past this share of changed events, ratings, texts or rationales, the models are learned again.
STALE_SHARE = 0.2

_MOST_LEVELS = 21


def add(trained: Trained, more: Reviews, described: Callable[[Reviews], Reviews]) -> Trained:
    """The model with further events, under the rules of `events`. `described` adds the details of items."""
    before = trained.reviews.settled()
    if trained.mentions is not None and "rationales" in more:
        log.info("The model extracts its rationales from the text, so the new table's own are not used.")
        more = dataclasses.replace(more, table=more.table.drop_columns("rationales"))
    after = described(before.extended(more).without_empty_columns())
    after.require_on_scale()
    # An event keeps its place, so the rows that were there before stand side by side.
    head = after.table.slice(0, len(before))
    edited = events.differ(before.table, head) | (events.is_review(head) != events.is_review(before.table))
    new = len(after) - len(before)
    log.info(
        "Of %s rows, %s are new events, and %s reviews changed.", f"{len(more):,}", f"{new:,}", f"{edited.sum():,}"
    )
    changed = np.append(edited, np.ones(new, bool))
    # Settling moves or changes rows only in a table of an earlier release.
    fresh = np.flatnonzero(changed) if before.table.equals(trained.reviews.table) else None
    return _brought_up_to_date(
        trained, after, tally(after.table, changed), before.texts()[np.flatnonzero(edited)], fresh
    )


def forget(trained: Trained, user_ids: Sequence[str], described: Callable[[Reviews], Reviews]) -> Trained:
    """The model without these users. Their texts' vectors leave the cache too."""
    users, count = trained.rows.user_ids.index(user_ids), len(trained.rows.user_ids)
    require(
        (users < count).any(),
        f"None of the {len(users):,} users to forget is in the model, so nothing was removed. Its ids are from the "
        f"column {trained.reviews.columns.get('user')!r}, such as {trained.rows.user_ids.name([0])[0]!r}.",
    )
    if strangers := int((users == count).sum()):
        log.warning("%d of the %d users to forget are not in the model.", strangers, len(users))
    theirs = np.isin(trained.rows.users, users)
    require(not theirs.all(), "No review would be left. Delete the model's folder instead.")
    after = described(trained.reviews.take(np.flatnonzero(~theirs)).settled().without_empty_columns())
    texts = [text for role in ("text", "summary") for text in trained.reviews.texts(role)[np.flatnonzero(theirs)]]
    return _brought_up_to_date(trained, after, tally(trained.reviews.table, theirs), texts)


def _brought_up_to_date(
    trained: Trained, after: Reviews, changes: dict[str, int], gone: Iterable[str], fresh: np.ndarray | None = None
) -> Trained:
    """`gone` are the texts that have left the table. `fresh` is as `fitting.refit` takes it."""
    changed = dict(collections.Counter(trained.changed) + collections.Counter(changes))
    if reason := _reason_to_relearn(trained, after, changed):
        log.info("Learning the models again, because %s.", reason)
        updated = fitting.train(after, trained.recipe)
    elif after.table.equals(trained.reviews.table) and (
        not fitting.lists_new_items(trained.recipe) or after.items.table.equals(trained.rows.catalog.table)
    ):
        return dataclasses.replace(trained, reviews=after)
    else:
        updated = dataclasses.replace(
            fitting.refit(trained, after, fresh), learned_from=trained.learned_from, changed=changed
        )
    texts = list(filter(None, gone))
    cache.forget([*texts, *clause_texts(texts), *set(trained.rows.phrases).difference(updated.rows.phrases)])
    return dataclasses.replace(updated, blocked=trained.blocked)


def _reason_to_relearn(trained: Trained, after: Reviews, changed: dict[str, int]) -> str | None:
    before = trained.reviews
    if not trained.learned_from:
        return "an earlier release made them"
    if differing := [role for role in ("rating", "text", "rationales") if (role in before) != (role in after)]:
        return f"the table's column for {differing[0]} has come or gone"
    if fitting.lists_new_items(trained.recipe):
        if "time" in after and "time" not in before:
            return "the table now has times"
        if len(after.items) and not len(trained.rows.catalog):
            return "the items now have details"
    if after.scale != before.scale:
        return "the rating scale has changed"
    if "rating" in after and _has_new_levels(before.table["rating"], after.table["rating"]):
        return "there are ratings that they have never met"
    for name, count in changed.items():
        if count > STALE_SHARE * trained.learned_from.get(name, 0):
            return f"{count:,} rows have changed since they were learned"
    return None


def _has_new_levels(before: pa.ChunkedArray, after: pa.ChunkedArray) -> bool:
    known, now = (np.sort(pc.unique(column).drop_null()) for column in (before, after))
    if len(known) > _MOST_LEVELS:  # On a continuous scale, only the range counts.
        return bool(now[0] < known[0] or now[-1] > known[-1])
    return not np.isin(now, known).all()

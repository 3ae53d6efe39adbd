"""Answers about given pairs, items and texts."""

from collections.abc import Sequence

import numpy as np

from recjax.answers.prepared import Prepared
from recjax.data import events
from recjax.highlights.model import LENGTH, Marked
from recjax.pipeline import registry
from recjax.pipeline.registry import HIGHLIGHTS, RATINGS, RATIONALES
from recjax.rationales.model import top
from recjax.results import Description, Explanation, Highlight, Prediction, Ranking, Results


def predict(model: Prepared, user_ids: list[str], item_ids: list[str]) -> Results[Prediction]:
    fit, rows = model.fit(RATINGS), model.rows
    users, items = rows.user_ids.index(user_ids), rows.item_ids.index(item_ids)
    ratings, probabilities = fit.model.forecast(fit.arrays, users, items)
    known = (users < len(rows.user_ids)).tolist(), (items < len(rows.item_ids)).tolist()
    return Results(
        map(Prediction, user_ids, item_ids, ratings.tolist(), *known, probabilities, model.titles_of(item_ids))
    )


def rank(model: Prepared, user_ids: list[str], item_ids: list[str], k: int) -> Results[Ranking]:
    model.fit(RATIONALES)
    assert model.rationale_scorer
    rows = model.rows
    best = top(
        model.rationale_scorer, rows.user_ids.index(user_ids), rows.item_ids.index(item_ids), len(rows.phrases), k
    )
    named = ([rows.phrases[index] for index in row] for row in best.tolist())
    return Results(map(Ranking, user_ids, item_ids, named, model.titles_of(item_ids)))


def explain(model: Prepared, user_id: str, item_id: str) -> Explanation:
    if HIGHLIGHTS not in model.fits and len(model.fits) == 1:
        model.fit(RATIONALES, "explain")
    rows, reasoner = model.rows, model.reasoner
    users, items = rows.user_ids.index([user_id]), rows.item_ids.index([item_id])
    (user,), (item,), (title,) = users.tolist(), items.tolist(), model.titles_of([item_id])
    prediction, pleased = None, True
    if model.rater and rows.scale:
        prediction = float(model.ratings(users, items)[0])
        # Half a star in five below "liked" still rounds to it.
        pleased = prediction + (rows.scale.high - rows.scale.low) / 8 >= rows.liked_from
    reader = reasoner.reader(user, rows.texts[model.rows_of["user"].row(user)])
    why = reasoner.reasons(reader, item, next(reasoner.scores(users, items)), pleased)
    known = user < len(rows.user_ids), item < len(rows.item_ids)
    return Explanation(user_id, item_id, prediction, why.rationales, why.complaints, why.quotes, *known, title)


def describe(model: Prepared, item_id: str) -> Description:
    item = int(model.rows.item_ids.index([item_id])[0])
    own = model.rows_of["item"].row(item)
    ratings = model.rows.take(own).rated().ratings
    # In a table of purchases or clicks alone, those are what there is to count.
    reviewed = any(role in model.reviews for role in events.BLANKS)
    return Description(
        **vars(model.reasoner.describe(item)),
        item=item_id,
        title=model.titles_of([item_id])[0],
        reviews=int(events.is_review(model.reviews.take(own).table).sum()) if reviewed else len(own),
        mean_rating=float(ratings.mean()) if len(ratings) else None,
    )


def highlight(model: Prepared, texts: Sequence[str], method: str, length: int) -> Results[Highlight]:
    fit, rows, stored = model.fit(HIGHLIGHTS), model.rows, model.trained.highlights
    marks: dict[str, Marked] = {}
    if method not in ("default", registry.name_of(fit.model)):
        shared = {name: getattr(fit.model, name) for name in registry.ENCODER_SETTINGS}
        fit = registry.create(HIGHLIGHTS, method, shared).fit(rows, None, model.trained.recipe.seed)
    elif length == LENGTH and stored is not None:
        wanted = set(texts)
        own = np.array([row for row, text in enumerate(rows.texts) if text in wanted], int)
        marks = {
            text: Marked(**entry) for text, entry in zip(rows.texts[own], stored.take(own).to_pylist(), strict=True)
        }
    if new := [text for text in dict.fromkeys(texts) if text not in marks]:
        marks |= zip(new, fit.model.mark(fit.arrays, new, length), strict=True)
    return Results(
        Highlight(row, [list(span) for span in spans], " ".join(text[start:end] for start, end in spans), tone, text)
        for row, text in enumerate(texts)
        for spans, tone in [marks[text]]
    )

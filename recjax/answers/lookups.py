"""Answers about given pairs, items and texts."""

from collections.abc import Sequence

import numpy as np

from recjax.answers.cards import cards
from recjax.answers.histories import histories_for
from recjax.answers.prepared import Prepared
from recjax.answers.query import Query
from recjax.answers.reasons import summary_of
from recjax.data import events
from recjax.data.reviews import Reviews
from recjax.highlights.model import LENGTH, Marked
from recjax.opinions.model import TONES, leanings
from recjax.pipeline import registry
from recjax.pipeline.registry import HIGHLIGHTS, OPINIONS, RATINGS, RATIONALES
from recjax.progress import track
from recjax.rationales.model import top
from recjax.results import Description, Explanation, Highlight, Opinion, Prediction, Ranking, Results, ReviewOpinions


def predict(model: Prepared, user_ids: list[str], item_ids: list[str]) -> Results[Prediction]:
    fit, rows = model.fit(RATINGS), model.rows
    users, items = rows.user_ids.index(user_ids), rows.item_ids.index(item_ids)
    ratings, probabilities = fit.model.forecast(fit.arrays, users, items)
    known = (users < len(rows.user_ids)).tolist(), (~model.is_new[items]).tolist()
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


def explain(model: Prepared, user_ids: list[str], item_ids: list[str]) -> Results[Explanation]:
    if len(model.fits) == 1 and not {HIGHLIGHTS, OPINIONS} & set(model.fits):
        model.fit(RATIONALES, "explain")
    rows, histories = model.rows, histories_for(Query(user_ids), model)
    users, items = histories.users, rows.item_ids.index(item_ids)
    predictions, pleased = [None] * len(items), None
    if model.rater and rows.scale:
        ratings = model.ratings(users, items)
        # Half a star in five below "liked" still rounds to it.
        predictions, pleased = (
            ratings.tolist(),
            (ratings + (rows.scale.high - rows.scale.low) / 8 >= rows.liked_from).tolist(),
        )
    known = (users < len(rows.user_ids)).tolist(), (~model.is_new[items]).tolist()
    found, answers = cards(model, histories, np.arange(len(items)), items, pleased), Results[Explanation]()
    with track("Explaining", len(items)) as advance:
        for user, item, prediction, (why, because), *facts in zip(
            user_ids, item_ids, predictions, found, *known, model.titles_of(item_ids), strict=True
        ):
            answers.append(Explanation(user, item, prediction, *vars(why).values(), *facts, because))  # type: ignore[call-arg]
            advance(1)
    return answers


def opinions(model: Prepared, reviews: Reviews) -> Results[ReviewOpinions]:
    """The opinions in each row's text. Its rating helps, where it has one."""
    fit, texts = model.fit(OPINIONS), reviews.texts()
    ratings = np.array(reviews.table["rating"], float) if "rating" in reviews else np.full(len(texts), np.nan)
    answers = Results(ReviewOpinions(row, [], text) for row, text in enumerate(texts))
    found = fit.model.find(fit.arrays, texts, leanings(ratings, reviews.scale))
    for row, aspect, tone, start, end in zip(
        *(found[name].to_pylist() for name in ("row", "aspect", "tone", "start", "end")), strict=True
    ):
        answers[row].opinions.append(Opinion(aspect, TONES[tone], start, end, answers[row].review[start:end]))
    return answers


def describe(model: Prepared, item_id: str) -> Description:
    item = int(model.rows.item_ids.index([item_id])[0])
    own = model.rows_of["item"].row(item)
    ratings = model.rows.take(own).rated().ratings
    # In a table of purchases or clicks alone, those are what there is to count.
    reviewed = any(role in model.reviews for role in events.BLANKS)
    reasons = model.reasoner.describe(item)
    return Description(
        **vars(reasons),
        summary=summary_of(reasons, model.reasoner.tallies.reviewers(item)),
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

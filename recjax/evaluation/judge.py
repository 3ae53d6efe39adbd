"""A model's judgement of highlights. It stands beside a study with people, and does not replace one."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from recjax.data.reviews import Reviews
from recjax.data.rows import Rows
from recjax.encoders.encoder import Encoder
from recjax.errors import require, require_at_least
from recjax.highlights.model import LENGTH
from recjax.pipeline.registry import HIGHLIGHTS, RATINGS
from recjax.ratings.benefict import Benefict
from recjax.recommender import Recommender
from recjax.results import Results, pieces
from recjax.text.segment import Span, whole_words

SENTIMENT_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


@dataclasses.dataclass(frozen=True)
class Judgement:
    """How well one method's spans carry the reviewer's verdict.

    Attributes:
        accuracy: How often a sentiment model reads the verdict rightly from the span.
        auc: The area under that model's ROC curve.
        rating_shift: The mean change in BENEFICT's predicted rating when the span is cut from the review, the review
            being part of its user's and its item's profile. None for a model that reads no review vectors.
    """

    method: str
    accuracy: float
    auc: float
    rating_shift: float | None


def sentiment(texts: Sequence[str], model: str = SENTIMENT_MODEL) -> Float[np.ndarray, " texts"]:
    """The log-odds that each text is positive, by a DistilBERT classifier with the labels negative and positive."""
    encoder = Encoder(model, "cls", 512)
    vectors, tensors = encoder.encode(texts).vectors, encoder.files.tensors()
    width = vectors.shape[1]
    hidden, output = tensors.linear(["pre_classifier"], width, width), tensors.linear(["classifier"], width, 2)
    logits = np.maximum(vectors @ hidden["kernel"] + hidden["bias"], 0) @ output["kernel"] + output["bias"]
    return logits[:, 1] - logits[:, 0]


def balanced_sample(reviews: Reviews, count: int, seed: int) -> tuple[np.ndarray, Bool[np.ndarray, " sample"]]:
    """Up to `count` rows with text, half from each end of the rating scale, and which of them are from the top."""
    rows, generator = Rows.of(reviews), np.random.default_rng(seed)
    assert rows.scale
    mirrored = rows.scale.low + rows.scale.high - rows.ratings
    sides = [
        generator.permutation(np.intersect1d(np.flatnonzero(each >= rows.liked_from), rows.texts.written()))
        for each in (rows.ratings, mirrored)
    ]
    half = min(count // 2, *map(len, sides))
    require(half, "Judging needs reviews with text and a high rating, and some with a low one.")
    return np.concatenate([side[:half] for side in sides]), np.arange(2 * half) < half


def judge_highlights(
    model: Recommender,
    reviews: Reviews,
    methods: Sequence[str],
    *,
    count: int = 400,
    length: int = LENGTH,
    seed: int = 0,
    sentiment_model: str = SENTIMENT_MODEL,
) -> Results[Judgement]:
    """Judges `methods` on reviews outside training. The baselines "random", "first" and "whole" count as methods."""
    from scipy import stats

    require_at_least(2, count=count)
    require(HIGHLIGHTS in model.fits, "This model cannot highlight. Train without --model, on a table with text.")
    trained_on = set(model.reviews["text"]) if "text" in model.reviews else set()
    unseen = reviews.keep(np.array([text not in trained_on for text in reviews["text"]]), "in the model")
    require(len(unseen), "The model was trained on all of these reviews. Give others.")
    chosen, positive = balanced_sample(unseen, count, seed)
    sample = unseen.take(chosen)
    texts = sample["text"]
    baselines = _baselines(model, texts, length, seed)
    spans: dict[str, Any] = {
        method: baselines.get(method) or [mark.spans for mark in model.highlight(texts, method, length)]
        for method in methods
    }

    results = Results[Judgement]()
    for method, marked in spans.items():
        odds = sentiment(
            [" ".join(text[a:b] for a, b in each) for text, each in zip(texts, marked, strict=True)], sentiment_model
        )
        auc = stats.mannwhitneyu(odds[positive], odds[~positive]).statistic / positive.sum() ** 2
        shift = _rating_shift(model, sample, list(map(without, texts, marked)))
        results.append(Judgement(method, float(np.mean((odds > 0) == positive)), float(auc), shift))
    return results


def _baselines(model: Recommender, texts: Sequence[str], length: int, seed: int) -> dict[str, list[list[Span]]]:
    generator = np.random.default_rng(seed)
    spans: dict[str, list[list[Span]]] = {"random": [], "first": []}
    for text, (_, starts, ends) in zip(texts, model.fits[HIGHLIGHTS].model.tokens(texts), strict=True):
        size = min(length, len(starts))
        for marked, first in zip(spans.values(), (int(generator.integers(len(starts) - size + 1)), 0), strict=True):
            marked.append([whole_words(text, starts[first], ends[first + size - 1])] if size else [])
    return spans | {"whole": [[(0, len(text))] for text in texts]}


def without(text: str, spans: Sequence[Sequence[int]]) -> str:
    """`text` with the spans cut out."""
    return "".join(pieces(text, spans)[::2])


def _rating_shift(model: Recommender, sample: Reviews, shortened: list[str]) -> float | None:
    fit = model.fits.get(RATINGS)
    if fit is None or not isinstance(fit.model, Benefict):
        return None
    rows = model.rows
    pairs = rows.user_ids.index(sample["user"]), rows.item_ids.index(sample["item"])
    before, after = (fit.model.predict_with(fit.arrays, *pairs, texts) for texts in (sample["text"], shortened))
    return float(np.abs(after - before).mean())

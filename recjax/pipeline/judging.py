"""A table's opinions, and which aspect each rationale words."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recjax.data.mapped import Texts
from recjax.data.rows import Rows
from recjax.opinions.model import SCHEMA, leanings, renumbered
from recjax.pipeline.registry import OPINIONS, RATIONALES
from recjax.pipeline.trained import Trained
from recjax.rationales.extraction.tone import describe
from recjax.text import english
from recjax.text.english_aspects import NO_ASPECTS
from recjax.text.quotes import widened
from recjax.training.model import Fit

_WORTH_KEEPING = 0.5


def judged(
    rows: Rows,
    summaries: Texts,
    fits: Mapping[str, Fit[Any]],
    mentions: pa.Table | None,
    earlier: Trained | None = None,
    fresh: np.ndarray | None = None,
) -> tuple[pa.Table | None, pa.Table | None]:
    """The tables of phrases and of opinions. With an `earlier` model, only the `fresh` rows are read again."""
    fit = fits.get(OPINIONS)
    if earlier and earlier.rows.phrases == rows.phrases:
        phrases = earlier.phrases
    else:
        phrases = _phrases(rows, fit) if RATIONALES in fits else None
    if fit is None:
        return phrases, None if phrases is None else _from_rationales(rows, phrases, mentions)
    if earlier is None or earlier.opinions is None or fresh is None:
        return phrases, _opinions(fit, rows, summaries, np.arange(len(rows)))
    kept = earlier.opinions.filter(~np.isin(np.asarray(earlier.opinions["row"]), fresh))
    return phrases, renumbered([kept, _opinions(fit, rows, summaries, fresh)], [np.arange(len(rows))] * 2)


def _opinions(fit: Fit[Any], rows: Rows, summaries: Texts, chosen: np.ndarray) -> pa.Table:
    """The opinions in the `chosen` rows that a card could use. Those of a summary count, and are never quoted."""
    ratings = leanings(rows.ratings, rows.scale)

    def find(texts: Texts, among: np.ndarray) -> pa.Table:
        return renumbered([fit.model.find(fit.arrays, texts[among], ratings[among])], [among])

    found = find(rows.texts, chosen) if fit.scratch is None else fit.scratch
    if len(titled := np.intersect1d(chosen, summaries.written())):
        further = find(summaries, titled).drop_null()
        for name in ("start", "end"):
            further = further.set_column(
                SCHEMA.get_field_index(name), name, pa.array(np.full(len(further), -1, np.int32))
            )
        found = renumbered([found, further], [np.arange(len(rows))] * 2)
    useful = pc.or_(found["aspect"].is_valid(), pc.greater_equal(found["clarity"], _WORTH_KEEPING))
    return found.filter(pc.and_(useful, found["of_item"]))


def _phrases(rows: Rows, fit: Fit[Any] | None) -> pa.Table:
    """Each rationale's `phrase`, `aspect` and `tone`: as the opinion model reads it, or else by its noun."""
    if fit is None:
        tones, topics = describe(rows).columns
        vague = pc.is_in(topics, pa.array(sorted(NO_ASPECTS | english.GENERIC)))
        aspects = pc.if_else(vague, pa.scalar(None, topics.type), topics).cast(pa.large_string())
    else:
        found = fit.model.find(fit.arrays, rows.phrases, np.full(len(rows.phrases), np.nan))
        numbers, firsts, counts = np.unique(np.asarray(found["row"]), return_index=True, return_counts=True)
        places = np.full(len(rows.phrases), -1)
        places[numbers[counts == 1]] = firsts[counts == 1]
        found = found.take(pa.array(places, mask=places < 0))
        aspects, tones = found["aspect"], found["tone"].fill_null(0)
    return pa.table({"phrase": pa.array(rows.phrases, pa.large_string()), "aspect": aspects, "tone": tones})


def _from_rationales(rows: Rows, phrases: pa.Table, mentions: pa.Table | None) -> pa.Table:
    """Each rationale that a row gives as an opinion, for a table without text or a ranker that was trained alone."""
    tones = np.asarray(phrases["tone"])
    owners, given = rows.rationales.nonzero()
    owners, given = owners[tones[given] != 0], given[tones[given] != 0]
    spans = np.full((len(owners), 2), -1)
    if len(rows.texts.written()):
        listed = [] if mentions is None else mentions.filter(pc.invert(mentions["in_summary"])).to_pylist()
        known = {(each["row"], each["rationale"]): (each["start"], each["end"]) for each in listed}
        for place, (row, phrase, text) in enumerate(
            zip(owners.tolist(), given.tolist(), rows.texts[owners], strict=True)
        ):
            match = (
                None if listed else re.search(rf"(?<!\w){re.escape(rows.phrases[phrase])}(?!\w)", text, re.IGNORECASE)
            )
            if span := match.span() if match else known.get((row, rows.phrases[phrase])):
                spans[place] = widened(text, *span)
    # Praise rings hollow from someone who disliked the item, and "this amp is loud" is no complaint from a fan.
    clarity = np.where(tones[given] * np.nan_to_num(leanings(rows.ratings, rows.scale)[owners] - 0.25) < 0, 0.4, 1.0)
    columns = [
        owners,
        *spans.T.copy(),
        phrases["aspect"].take(given),
        tones[given],
        clarity,
        np.ones(len(owners), bool),
    ]
    return pa.table(columns, SCHEMA.names).cast(SCHEMA, safe=False)

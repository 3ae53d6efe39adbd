"""What the report's pages show of customers, items and reviews, as plain lists and dicts. Every id is an alias."""

import collections
import datetime
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from recjax.answers.directory import Directory
from recjax.answers.query import Query
from recjax.answers.tallies import PRAISE, Tally
from recjax.data import events
from recjax.opinions.model import TONES
from recjax.pipeline.registry import TOP_N
from recjax.recommender import Recommender
from recjax.results import Aspect, Quote, Recommendation, Recommendations, Similar, SimilarItem, fields_of
from recjax.text.masking import masked, masked_in_place

View = dict[str, Any]

_SIMILAR_ITEMS = 6
_MOST_BARS = 11
_DESCRIPTION_CHARACTERS = 600
_DETAILS = ("categories", "description")
_EPOCH = datetime.datetime(1970, 1, 1)


class Views:
    """One model's customers and items.

    Attributes:
        is_review: Which events an item's page lists: its reviews, or in a table that has none, every event.
    """

    def __init__(self, model: Recommender) -> None:
        self.model, self._rows, self._tallies = model, model.rows, model.prepared.reasoner.tallies
        self.customers, self.items = Directory(model.prepared, "user"), Directory(model.prepared, "item")
        self.makes_lists = TOP_N in model.fits
        reviewed = events.is_review(model.reviews.table)
        self.is_review = reviewed if reviewed.any() else ~reviewed
        self._rows_by_mask = functools.lru_cache(2048)(self._group_by_mask)
        self._headlines = model.reviews.texts("summary")
        self._levels = np.unique(self._rows.ratings[~np.isnan(self._rows.ratings)])

    def customer_entry(self, customer: int) -> View:
        return _entry(self.customers, customer)

    def item_name(self, item: int) -> View:
        return self._named(self.items.id(item), self.model.prepared.titles[item])

    def item_entry(self, item: int) -> View:
        """A line of the list of items, with the aspects that the most reviewers praise and complain of."""
        tallies = [tally for tally in self.tallies(item) if not self._tallies.is_vague(tally)]
        entry = _entry(self.items, item) | self.item_name(item)
        for name, side in (("praised", 1), ("blamed", -1)):
            among = (tally for tally in tallies if tally.side == side and len(tally.reviewers[side]) > 1)
            most = max(among, key=lambda tally: len(tally.reviewers[side]), default=None)
            entry[name] = most and self._tallies.names[most.aspect]
        return entry

    def customer_pages(self, ids: Sequence[str], k: int) -> list[View]:
        """By id, known or not."""
        lists = self.model.answer(Query(ids, k=k)) if self.makes_lists and ids else [None] * len(ids)
        return list(map(self._customer_page, ids, lists))

    def item_page(self, item: int, similar: Similar | None = None, brief: bool = False) -> View:
        """A `brief` one has the counts alone."""
        name, own = self.items.id(item), self.items.rows(item)
        page = self.item_entry(item) | {
            "reviews": int(self.is_review[own].sum()),
            "ratings": self.histogram(self._rows.ratings[own]),
            "aspects": [self.counts(tally) for tally in self.tallies(item)],
            "brief": brief,
        }
        if brief:
            return page
        categories, text = (self.model.reviews.items.detail(each, [name])[0].as_py() for each in _DETAILS)
        page |= {"categories": categories or [], "description": _shortened(text)}
        if page["aspects"]:
            described = self.model.describe(name)
            leading = {*described.rationales, *described.complaints}
            page["summary"] = described.summary
            ordered = sorted(described.aspects, key=lambda each: each.tone != PRAISE)
            page["leading"] = [self._aspect(each) for each in ordered if each.wording in leading]
        if similar:
            page["similar"] = list(map(self._similar_item, similar.items))
        return page

    def similar(self, items: Sequence[int]) -> list[Similar | None]:
        if not self.makes_lists or not items:
            return [None] * len(items)
        return list(self.model.similar_all(list(map(self.items.id, items)), _SIMILAR_ITEMS))

    def tallies(self, item: int) -> list[Tally]:
        """The item's aspects, from the most discussed."""
        return sorted(self._tallies.of_item(item)[0], key=lambda tally: -tally.positive - tally.negative)

    def counts(self, tally: Tally) -> View:
        return {"aspect": self._tallies.names[tally.aspect], "praise": tally.positive, "complaint": tally.negative}

    def histogram(self, ratings: np.ndarray) -> list[View]:
        """How many ratings there are of each level that the shop has, or of ten ranges if it has many."""
        if len(self._levels) <= _MOST_BARS:
            return [{"rating": number(level), "count": int((ratings == level).sum())} for level in self._levels[::-1]]
        counts, edges = np.histogram(ratings, _MOST_BARS - 1, (self._levels[0], self._levels[-1]))
        bars = zip(counts.tolist(), edges, edges[1:], strict=False)
        return [{"range": f"{low:.3g} to {high:.3g}", "count": count} for count, low, high in bars][::-1]

    def reviews(self, rows: Int[np.ndarray, " rows"]) -> list[View]:
        """These events. An opinion is its aspect, its tone, and its span in code points, which is -1 if it has none."""
        own, found, names = self._rows.take(rows), self._tallies.opinions, self._tallies.names
        places = self._tallies.by_row.concatenated(rows)
        owners = np.repeat(np.arange(len(rows)), self._tallies.by_row.lengths(rows))
        opinions: list[list[Any]] = [[] for _ in rows]
        columns = (owners, found.aspects[places], found.tones[places], found.starts[places], found.ends[places])
        for owner, aspect, tone, start, end in zip(*(column.tolist() for column in columns), strict=True):
            if aspect < len(names) and aspect not in self._tallies.blocked:
                opinions[owner].append([names[aspect], TONES[tone], start, end])
        items = {item: self.item_name(item) for item in set(own.items.tolist())}
        facts = (own.users, own.items, own.ratings, own.times, self.is_review[rows])
        return [
            {
                "customer": self.customers.alias(user),
                "item": items[item],
                "rating": number(rating),
                "date": date(time) if own.dated else None,
                "reviewed": reviewed,
                "headline": masked_in_place(headline),
                "text": masked_in_place(text),
                "opinions": said,
            }
            for user, item, rating, time, reviewed, headline, text, said in zip(
                *(column.tolist() for column in facts), self._headlines[rows], own.texts, opinions, strict=True
            )
        ]

    def rows_that_say(self, rows: np.ndarray, aspect: str, tone: str | None) -> Int[np.ndarray, " saying"]:
        """Those of `rows` that judge an aspect, in this tone if one is given."""
        said = self._tallies.opinions.take(self._tallies.by_row.concatenated(rows))
        wanted = int(self._tallies.aspects.index([aspect])[0])
        shown = wanted < len(self._tallies.names) and wanted not in self._tallies.blocked
        tones = [side for side, name in TONES.items() if shown and tone in (None, name)]
        return np.asarray(rows[np.isin(rows, said.rows[(said.aspects == wanted) & np.isin(said.tones, tones)])])

    def _customer_page(self, name: str, listed: Recommendations | None) -> View:
        customer = self.customers.find(name)
        stranger = {"id": self.customers.alias_of(name), "events": 0, "rating": None}
        cards = None if listed is None else list(map(self._card, listed))
        entry = stranger if customer is None else self.customer_entry(customer)
        return entry | {"known": customer is not None, "cards": cards}

    def _similar_item(self, other: SimilarItem) -> View:
        index = self.items.find(other.item)
        return self._named(other.item, other.title) | {
            "rating": None if index is None else number(self.items.mean_ratings[index]),
            "new": other.new,
            "better": list(map(fields_of, other.better)),
            "worse": list(map(fields_of, other.worse)),
        }

    def _card(self, card: Recommendation) -> View:
        return {
            "item": self._named(card.item, card.title),
            "prediction": None if card.prediction is None else round(card.prediction, 1),
            "because": [self._named(each.item, each.title) | {"rating": each.rating} for each in card.because],
            "popular": card.popular,
            "new": card.new,
            "aspects": list(map(self._aspect, card.aspects)),
            "quotes": list(map(self._quote, card.further_quotes())),
        }

    def _aspect(self, aspect: Aspect) -> View:
        return {
            "aspect": aspect.aspect,
            "heading": aspect.heading,
            "tone": aspect.tone,
            "praise": aspect.positive,
            "complaint": aspect.negative,
            "quotes": list(map(self._quote, aspect.leading_quotes)),
            "yours": aspect.yours and self._quote(aspect.yours) | {"of": self._name_by_id(aspect.yours.item)},
        }

    def _quote(self, quote: Quote) -> View:
        return {
            "text": quote.text,
            "tone": quote.tone,
            "rating": quote.rating,
            "customer": self._author(quote),
            "item": self.items.alias_of(quote.item),
        }

    def _author(self, quote: Quote) -> str:
        """A quote has its author's address masked already, and others may mask alike, so the review tells who it is."""
        if "@" not in quote.user:
            return quote.user
        rows = self._rows_by_mask(quote.item)[quote.user]
        texts = [masked_in_place(text) for text in self._rows.texts[rows]]
        return self.customers.alias(int(self._rows.users[rows[texts.index(quote.review)]]))

    def _group_by_mask(self, item_id: str) -> dict[str, list[int]]:
        rows, groups = self.items.rows(int(self._rows.item_ids.index([item_id])[0])), collections.defaultdict(list)
        for row, name in zip(rows.tolist(), self._rows.user_ids.name(self._rows.users[rows]), strict=True):
            groups[masked(name)].append(row)
        return groups

    def _name_by_id(self, item_id: str) -> View:
        return self._named(item_id, *self.model.prepared.titles_of([item_id]))

    def _named(self, item_id: str, title: str | None) -> View:
        return {"id": self.items.alias_of(item_id), "title": title and masked_in_place(title)}


def number(value: float) -> float | None:
    return None if math.isnan(value) else round(float(value), 4)


def date(seconds: float) -> str | None:
    return None if math.isnan(seconds) else (_EPOCH + datetime.timedelta(seconds=seconds)).date().isoformat()


def _entry(directory: Directory, index: int) -> View:
    count, rating = int(directory.events[index]), number(directory.mean_ratings[index])
    return {"id": directory.alias(index), "events": count, "rating": rating}


def _shortened(text: str | None) -> str | None:
    long = text and len(text) > _DESCRIPTION_CHARACTERS
    return text and masked_in_place(text)[:_DESCRIPTION_CHARACTERS].rstrip() + "…" * bool(long)

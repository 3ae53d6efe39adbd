"""The records that recjax answers with. They print for a person, show in a notebook, and convert to DataFrames."""

import dataclasses
import functools
import itertools
import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, TypeVar

Record = TypeVar("Record")

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_CONTEXT_CHARACTERS = 200
_MOST_ASPECTS_SHOWN = 12
_NEW = "  new, no reviews yet"


def fields_of(record: Any) -> dict[str, Any]:
    """A record's fields by name, without those that only serve to show it."""
    return {name: getattr(record, name) for name in shown_fields(record.__class__)}


@functools.cache
def shown_fields(kind: type) -> list[str]:
    return [field.name for field in dataclasses.fields(kind) if field.repr]


def as_json(value: Any) -> str:
    """A record, or lists and dicts of them, as one line of ASCII. What is not a finite number becomes null."""
    import orjson

    options = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
    line = orjson.dumps(value, fields_of, options).decode()
    # Escaped, a review's text cannot steer a terminal or break a line, and any encoding can carry it.
    return line if line.isascii() else _NOT_ASCII.sub(lambda run: json.dumps(run[0])[1:-1], line)


def printable(text: str) -> str:
    """`text` without the control characters through which a review or an id could steer a terminal or a page."""
    return _CONTROL.sub("\ufffd", text)


def pieces(text: str, spans: Sequence[Sequence[int]]) -> list[str]:
    """`text` cut at the ends of its spans. Every second piece is a span."""
    return [text[start:end] for start, end in itertools.pairwise([0, *itertools.chain(*spans), len(text)])]


def rendered(template: str, **values: Any) -> str:
    """A template of `report/templates`, filled in. Every value is escaped and made `printable`."""
    return str(_templates().get_template(template).render(**values))


@functools.cache
def _templates() -> Any:
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("recjax", "report/templates"),
        autoescape=True,
        trim_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.filters["pieces"] = pieces
    return templates


def _frame(records: Sequence[Any]) -> Any:
    import pandas as pd

    def plain(value: Any) -> Any:
        if dataclasses.is_dataclass(value):
            return {name: plain(part) for name, part in fields_of(value).items()}
        return list(map(plain, value)) if isinstance(value, list) else value

    return pd.DataFrame(plain(list(records)))


def _line(text: str) -> str:
    return printable(" ".join(text.split()))


def _name(record: Any) -> str:
    return f"{_line(record.title)} [{_line(record.item)}]" if record.title else _line(record.item)


def _unknown(known_user: bool, known_item: bool = True) -> str:
    sides = [side for side, known in (("user", known_user), ("item", known_item)) if not known]
    return f"  (unknown {' and '.join(sides)})" if sides else ""


def _predicted(prediction: float | None) -> str:
    return "" if prediction is None else f"  predicted rating {prediction:.1f}"


class _Shown:
    macro: ClassVar[str] = "line"  # which one of cards.html shows it

    def _repr_html_(self) -> str:
        return rendered("notebook.html", records=[self])


class Results(list[Record]):
    """Records in input order."""

    def __repr__(self) -> str:
        return "\n".join(map(str, self))

    def _repr_html_(self) -> str | None:
        return rendered("notebook.html", records=self) if self and isinstance(self[0], _Shown) else None

    def to_pandas(self) -> Any:
        return _frame(self)


@dataclasses.dataclass(frozen=True)
class Prediction(_Shown):
    """`probabilities` gives the probability of each rating, where the model has them."""

    user: str
    item: str
    prediction: float
    known_user: bool
    known_item: bool
    probabilities: dict[str, float] | None = None
    title: str | None = None

    def __str__(self) -> str:
        return f"{_line(self.user)}  {_name(self)}  {self.prediction:.2f}{_unknown(self.known_user, self.known_item)}"


@dataclasses.dataclass(frozen=True)
class Quote(_Shown):
    """`review[start:end]` of the review that `user` wrote of `item`.

    Where it backs a `rationale`, `reviewers` is how many of the item's reviewers said that.
    """

    macro = "quote"

    user: str
    item: str
    start: int
    end: int
    text: str
    rationale: str | None
    reviewers: int | None
    tone: str | None
    rating: float | None
    review: str = dataclasses.field(repr=False)

    @property
    def rated(self) -> str:
        return "" if self.rating is None else f", rated {self.rating:g}"

    def context(self) -> tuple[int, int]:
        """The part of the review to show around the quote, cut at a space some way off on each side."""
        review, start, end = self.review, self.start, self.end
        first = review.find(" ", start - _CONTEXT_CHARACTERS, start) if start > _CONTEXT_CHARACTERS else 0
        near_the_end = end + _CONTEXT_CHARACTERS >= len(review)
        last = len(review) if near_the_end else review.rfind(" ", end, end + _CONTEXT_CHARACTERS)
        return start if first < 0 else first, max(last, end)

    def __str__(self) -> str:
        return f"“{_line(self.text)}” ({_line(self.user)}{self.rated})"


@dataclasses.dataclass(frozen=True)
class Aspect:
    """What an item's reviewers say of one aspect.

    Attributes:
        tone: "praise", "complaint", or "mixed" where they disagree.
        positive: How many of them praise it.
        negative: How many complain.
        quotes: Their words, the verdict's side first. For a mixed one that is the complaint.
        yours: The reader's own words about it, from a review of another item.
        wording: How it stands among the card's `rationales` or `complaints`.
    """

    aspect: str
    tone: str
    positive: int
    negative: int
    quotes: list[Quote]
    yours: Quote | None
    wording: str
    label: str = dataclasses.field(repr=False)

    @property
    def mark(self) -> str:
        return {"praise": "+", "complaint": "-"}.get(self.tone, "±")

    @property
    def heading(self) -> str:
        return self.label[:1].upper() + self.label[1:] if self.quotes else self.wording

    @property
    def counts(self) -> str:
        """Such as "14 praise, 1 complains"."""
        sides = [(self.positive, "praise"), (self.negative, "complain")][:: 1 if self.tone == "praise" else -1]
        return ", ".join(f"{count:,} {verb}{'s' * (count == 1)}" for count, verb in sides if count)

    @property
    def leading_quotes(self) -> list[Quote]:
        """One quote, or where reviewers disagree, one of each side."""
        sides = {quote.tone: quote for quote in reversed(self.quotes)}
        return self.quotes[:1] + ([sides["praise"]] if self.tone == "mixed" and len(sides) > 1 else [])

    def __str__(self) -> str:
        yours = f". You wrote: “{_line(self.yours.text)}”" if self.yours else ""
        return "\n    ".join(
            [f"{self.mark} {_line(self.heading)}: {self.counts}{yours}", *map(str, self.leading_quotes)]
        )


@dataclasses.dataclass(frozen=True)
class Because:
    """An item of the user's own history that raised another's score. A purchase has no `rating`."""

    item: str
    title: str | None
    rating: float | None

    def __str__(self) -> str:
        return _line(self.title or self.item) + ("" if self.rating is None else f" (rated {self.rating:g})")


@dataclasses.dataclass(frozen=True, repr=False)
class Reasons(_Shown):
    """An item's `aspects`. `rationales` word those that are praised, `complaints` the others, and `quotes` back them.

    A subclass adds `item` and `title`.
    """

    macro = "card"

    rationales: list[str]
    complaints: list[str]
    quotes: list[Quote]
    aspects: list[Aspect]

    def notes(self) -> str:
        """What follows the item's name."""
        return ""

    def lead(self) -> str:
        """The line under the name."""
        because = getattr(self, "because", [])
        if because:
            verb = "chose" if all(each.rating is None for each in because) else "liked"
            return f"Because you {verb} {' and '.join(map(str, because))}"
        return "Popular with other customers" if getattr(self, "popular", False) else ""

    def shown_aspects(self) -> list[Aspect]:
        return self.aspects[:_MOST_ASPECTS_SHOWN]

    def further_quotes(self) -> list[Quote]:
        return [quote for quote in self.quotes if quote.rationale is None]

    def __repr__(self) -> str:
        more = len(self.aspects) - len(self.shown_aspects())
        parts = [self.lead(), *self.shown_aspects(), *self.further_quotes(), f"… and {more} more aspects." * bool(more)]
        return "\n".join([_name(self) + self.notes(), *(textwrap.indent(str(part), "  ") for part in parts if part)])


@dataclasses.dataclass(frozen=True)
class _Pair:
    user: str
    item: str
    prediction: float | None


@dataclasses.dataclass(frozen=True, repr=False)
class Explanation(Reasons, _Pair):
    known_user: bool
    known_item: bool
    title: str | None
    because: list[Because]

    def notes(self) -> str:
        return f" for {_line(self.user)}{_predicted(self.prediction)}{_unknown(self.known_user, self.known_item)}"


@dataclasses.dataclass(frozen=True)
class _Scored:
    item: str
    score: float
    prediction: float | None


@dataclasses.dataclass(frozen=True, repr=False)
class Recommendation(Reasons, _Scored):
    """One entry of a list. `score` orders that list, and means nothing beyond it.

    It is `popular` if many have had it and no item of the user's history raised its score, and `new` if nobody has.
    """

    title: str | None
    because: list[Because]
    popular: bool
    new: bool = False

    def notes(self) -> str:
        return _NEW if self.new else _predicted(self.prediction)


@dataclasses.dataclass(frozen=True, repr=False)
class Description(Reasons):
    """What an item is good and bad at, whoever reads it: every aspect, the most telling first."""

    item: str
    title: str | None
    reviews: int
    mean_rating: float | None
    summary: str

    def lead(self) -> str:
        return _line(self.summary)

    def notes(self) -> str:
        rated = "" if self.mean_rating is None else f", mean rating {self.mean_rating:.1f}"
        return f"  {self.reviews:,} review{'s' * (self.reviews != 1)}{rated}"


@dataclasses.dataclass(frozen=True, repr=False)
class Recommendations(_Shown):
    """One user's list, best first. It iterates and indexes as its `items`."""

    macro = "cards"

    user: str
    items: list[Recommendation]
    known_user: bool

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Recommendation]:
        return iter(self.items)

    def __getitem__(self, place: int) -> Recommendation:
        return self.items[place]

    @property
    def heading(self) -> str:
        return f"For {_line(self.user)}{_unknown(self.known_user)}" + "\n  No item is left." * (not self.items)

    def __repr__(self) -> str:
        entries = [f"{place:3}. {textwrap.indent(str(item), '   ').lstrip()}" for place, item in enumerate(self, 1)]
        return "\n".join([self.heading, *entries])

    def to_pandas(self) -> Any:
        return _frame(self.items)


@dataclasses.dataclass(frozen=True)
class Difference:
    """How many of a similar item's reviewers praise an aspect and complain of it, and how many of the first item's."""

    aspect: str
    positive: int
    negative: int
    other_positive: int
    other_negative: int

    def __str__(self) -> str:
        here, there = f"+{self.positive:,} -{self.negative:,}", f"+{self.other_positive:,} -{self.other_negative:,}"
        return f"{_line(self.aspect)} ({here}, against {there})"


@dataclasses.dataclass(frozen=True)
class SimilarItem:
    """`better` and `worse` are the aspects in which it clearly differs. It is `new` if nobody has had it."""

    item: str
    score: float
    title: str | None
    better: list[Difference]
    worse: list[Difference]
    new: bool

    def __str__(self) -> str:
        sides = (("+ Better", self.better), ("- Worse", self.worse))
        lines = (f"{heading}: {', '.join(map(str, each))}" for heading, each in sides if each)
        return "\n     ".join([_name(self) + _NEW * self.new, *lines])


@dataclasses.dataclass(frozen=True, repr=False)
class Similar(_Shown):
    """The items that are most like one, the nearest first."""

    macro = "similar"

    item: str
    items: list[SimilarItem]
    title: str | None
    known_item: bool

    def __repr__(self) -> str:
        entries = [f"{place:3}. {item}" for place, item in enumerate(self.items, 1)] or ["  No item is like it."]
        return "\n".join([f"Like {_name(self)}{_unknown(True, self.known_item)}", *entries])

    def to_pandas(self) -> Any:
        return _frame(self.items)


@dataclasses.dataclass(frozen=True)
class Ranking(_Shown):
    user: str
    item: str
    rationales: list[str]
    title: str | None

    def __str__(self) -> str:
        return f"{_line(self.user)}  {_name(self)}  {'; '.join(map(_line, self.rationales))}"


@dataclasses.dataclass(frozen=True)
class Highlight(_Shown):
    """`spans` count code points of the `review`; `text` is the spans joined by spaces."""

    macro = "highlight"

    row: int
    spans: list[list[int]]
    text: str
    tone: str | None
    review: str = dataclasses.field(repr=False)

    def __str__(self) -> str:
        return f"{self.row}  {f'[{self.tone}] ' if self.tone else ''}{_line(self.text)}"


@dataclasses.dataclass(frozen=True)
class Opinion:
    """A clause, `review[start:end]`, that judges an `aspect`, or with None the whole item."""

    aspect: str | None
    tone: str
    start: int
    end: int
    text: str


@dataclasses.dataclass(frozen=True)
class ReviewOpinions(_Shown):
    row: int
    opinions: list[Opinion]
    review: str = dataclasses.field(repr=False)

    def __str__(self) -> str:
        lines = (
            f"{'+' if o.tone == 'praise' else '-'} {_line(o.aspect or 'overall')}: “{_line(o.text)}”"
            for o in self.opinions
        )
        return "\n  ".join([str(self.row), *lines])


@dataclasses.dataclass(frozen=True, repr=False)
class Summary:
    """A training's outcome: each task's model, and `validation[task][model][metric]` with baselines beside it."""

    models: dict[str, str]
    validation: dict[str, dict[str, dict[str, float]]]
    seconds: float

    def standings(self) -> Iterator[tuple[str, str, dict[str, float], str]]:
        """Each judged task, its main metric, every model's value of that, and a word if a baseline did better."""
        for task, scores in self.validation.items():
            metric = next(iter(scores[self.models[task]]))
            values = {"global mean" if name == "mean" else name: each[metric] for name, each in scores.items()}
            best = (min if metric == "rmse" else max)(values, key=values.__getitem__)
            verdict = "" if best == next(iter(values)) else f" The simpler {best} did better."
            yield task, f"{metric} ({'lower' if metric == 'rmse' else 'higher'} is better)", values, verdict

    def __repr__(self) -> str:
        trained = ", ".join(f"{task} by {name}" for task, name in self.models.items())
        lines = [f"Trained in {self.seconds:.0f} s: {trained}."]
        for task, metric, values, verdict in self.standings():
            listed = ", ".join(f"{name} {value:.4f}" for name, value in values.items())
            lines.append(f"  {task}, validation {metric}: {listed}.{verdict}")
        return "\n".join(lines)

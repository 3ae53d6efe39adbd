"""The records that recjax answers with. They print for a person, and convert to dicts and DataFrames."""

import dataclasses
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

Record = TypeVar("Record")

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """`text` without the control characters through which a review or an id could steer a terminal."""
    return _CONTROL.sub("\ufffd", text)


def _line(text: str) -> str:
    return printable(" ".join(text.split()))


def _frame(records: Sequence[Any]) -> Any:
    import pandas as pd

    return pd.DataFrame([dataclasses.asdict(record) for record in records])


class Results(list[Record]):
    """Records in input order."""

    def __repr__(self) -> str:
        return "\n".join(map(str, self))

    def to_pandas(self) -> Any:
        return _frame(self)


@dataclasses.dataclass(frozen=True)
class Prediction:
    """`probabilities` gives the chance of each rating, where the model has them."""

    user: str
    item: str
    prediction: float
    known_user: bool
    known_item: bool
    probabilities: dict[str, float] | None = None

    def __str__(self) -> str:
        return (
            f"{_line(self.user)}  {_line(self.item)}  {self.prediction:.2f}{_unknown(self.known_user, self.known_item)}"
        )


def _unknown(known_user: bool, known_item: bool = True) -> str:
    sides = [side for side, known in (("user", known_user), ("item", known_item)) if not known]
    return f"  (unknown {' and '.join(sides)})" if sides else ""


@dataclasses.dataclass(frozen=True)
class Quote:
    """`review[start:end]` of the review that `user` wrote of `item`.

    Where it backs a `rationale`, `reviewers` is how many of the item's reviewers said that.
    """

    user: str
    item: str
    start: int
    end: int
    text: str
    rationale: str | None = None
    reviewers: int | None = None
    tone: str | None = None
    rating: float | None = None

    def __str__(self) -> str:
        rated = "" if self.rating is None else f", rated {self.rating:g}"
        return f"“{_line(self.text)}” ({_line(self.user)}{rated})"


@dataclasses.dataclass(frozen=True)
class Reasons:
    """What an item's reviewers praise, what they complain of, and their words."""

    rationales: list[str]
    complaints: list[str]
    quotes: list[Quote]

    def lines(self) -> Iterator[str]:
        backing = {quote.rationale: quote for quote in self.quotes}
        for mark, phrases in (("+", self.rationales), ("- Good to know:", self.complaints)):
            for phrase in phrases:
                quote = backing.get(phrase)
                count = f" ({quote.reviewers} reviewer{'s' * (quote.reviewers != 1)})" if quote else ""
                yield f"{mark} {_line(phrase)}{count}"
                if quote:
                    yield f"    {quote}"
        yield from (str(quote) for quote in self.quotes if quote.rationale is None)


def _block(title: str, prediction: float | None, reasons: Reasons, note: str = "") -> str:
    rating = "" if prediction is None else f"  predicted rating {prediction:.1f}"
    return "\n".join([title + rating + note, *(f"  {line}" for line in reasons.lines())])


@dataclasses.dataclass(frozen=True)
class _Pair:
    user: str
    item: str
    prediction: float | None


@dataclasses.dataclass(frozen=True, repr=False)
class Explanation(Reasons, _Pair):
    known_user: bool
    known_item: bool

    def __repr__(self) -> str:
        title = f"{_line(self.item)} for {_line(self.user)}"
        return _block(title, self.prediction, self, _unknown(self.known_user, self.known_item))


@dataclasses.dataclass(frozen=True)
class _Scored:
    item: str
    score: float
    prediction: float | None


@dataclasses.dataclass(frozen=True, repr=False)
class Recommendation(Reasons, _Scored):
    """One entry of a list. `score` orders that list, and means nothing beyond it."""

    def __repr__(self) -> str:
        return _block(_line(self.item), self.prediction, self)


@dataclasses.dataclass(frozen=True, repr=False)
class Recommendations:
    """One user's list, best first. It iterates and indexes as its `items`."""

    user: str
    items: list[Recommendation]
    known_user: bool

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Recommendation]:
        return iter(self.items)

    def __getitem__(self, place: int) -> Recommendation:
        return self.items[place]

    def __repr__(self) -> str:
        entries = [f"{place:3}. {textwrap.indent(str(item), '   ').lstrip()}" for place, item in enumerate(self, 1)]
        return "\n".join([f"For {_line(self.user)}{_unknown(self.known_user)}", *(entries or ["  No item is left."])])

    def to_pandas(self) -> Any:
        return _frame(self.items)


@dataclasses.dataclass(frozen=True)
class Ranking:
    user: str
    item: str
    rationales: list[str]

    def __str__(self) -> str:
        return f"{_line(self.user)}  {_line(self.item)}  {'; '.join(map(_line, self.rationales))}"


@dataclasses.dataclass(frozen=True)
class Highlight:
    """`spans` count code points; `text` is the spans joined by spaces."""

    row: int
    spans: list[list[int]]
    text: str
    tone: str | None = None

    def __str__(self) -> str:
        return f"{self.row}  {f'[{self.tone}] ' if self.tone else ''}{_line(self.text)}"


@dataclasses.dataclass(frozen=True, repr=False)
class Summary:
    """A training's outcome: each task's model, and `validation[task][model][metric]` with baselines beside it."""

    models: dict[str, str]
    validation: dict[str, dict[str, dict[str, float]]]
    seconds: float

    def __repr__(self) -> str:
        lines = [
            f"Trained in {self.seconds:.0f} s: "
            + ", ".join(f"{task} by {name}" for task, name in self.models.items())
            + "."
        ]
        for task, scores in self.validation.items():
            metric = next(iter(scores[self.models[task]]))
            values = {name: metrics[metric] for name, metrics in scores.items()}
            best = (min if metric == "rmse" else max)(values, key=values.__getitem__)
            listed = ", ".join(
                f"{'global mean' if name == 'mean' else name} {value:.4f}" for name, value in values.items()
            )
            verdict = "" if best == self.models[task] else f" The simpler {best} did better."
            better = "lower" if metric == "rmse" else "higher"
            lines.append(f"  {task}, validation {metric} ({better} is better): {listed}.{verdict}")
        return "\n".join(lines)

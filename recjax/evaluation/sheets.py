"""The study of Section 5 of Pugoy and Kao (2020): drawing blind sheets, and scoring the filled ones."""

import dataclasses
import hashlib
import itertools
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from recjax.errors import InputError, require, require_at_least, require_seed
from recjax.io import formats
from recjax.io.columns import Names, Wanted
from recjax.io.files import PathLike
from recjax.io.roles import Roles
from recjax.io.streams import read_text
from recjax.io.values import read_rating
from recjax.metrics import quadratic_weighted_kappa
from recjax.progress import log
from recjax.results import Results

STATEMENTS = {
    "US1": "The highlight shows what the reviewer liked or disliked at heart.",
    "US2": "The highlight would help a customer decide whether to buy this item.",
}
SCALE = {1: "Strongly disagree", 2: "Disagree", 3: "Neither", 4: "Agree", 5: "Strongly agree"}
PAPER_METHODS = ("tfidf", "textrank", "attention")
KEY = "key.json"


@dataclasses.dataclass(frozen=True)
class Entry:
    """One highlight to be scored. Nothing in `code` gives `method` away."""

    code: str
    method: str
    review: str
    spans: list[list[int]]
    highlight: str


def draw_entries(
    model: Any, texts: Sequence[str], reviews: int, methods: Sequence[str], length: int, seed: int
) -> list[Entry]:
    """Each method's highlight of `reviews` random texts that have more than `length` words, shuffled."""
    require_at_least(1, reviews=reviews, methods=len(methods))
    require_seed(seed)
    long = [text for text in dict.fromkeys(texts) if len(text.split()) > length]
    require(len(long) >= reviews, f"Only {len(long)} reviews have more than {length} words. Ask for fewer reviews.")
    generator = np.random.default_rng(seed)
    drawn = [long[number] for number in generator.choice(len(long), reviews, replace=False)]
    marked = [(method, mark) for method in dict.fromkeys(methods) for mark in model.highlight(drawn, method, length)]
    # The study's own letters in each code keep its sheets from being scored with another study's key.
    study = (
        hashlib.sha256(repr((seed, marked)).encode())
        .hexdigest()[:4]
        .translate(str.maketrans("0123456789", "ghkmnpqrst"))
    )
    shuffled = (marked[number] for number in generator.permutation(len(marked)))
    return [
        Entry(f"{study}-{place:03}", method, drawn[mark.row], mark.spans, mark.text)
        for place, (method, mark) in enumerate(shuffled, start=1)
    ]


@dataclasses.dataclass(frozen=True)
class StudyScore:
    """One method under one statement.

    Attributes:
        shares: The share of scores that are 1, 2, 3, 4 and 5.
        kappa: Quadratic weighted kappa, averaged over pairs of sheets. None for one sheet, or where nothing varies.
    """

    method: str
    statement: str
    mean: float
    shares: list[float]
    kappa: float | None


def score_study(study: PathLike, sheets: Sequence[PathLike]) -> Results[StudyScore]:
    """Tables 4 and 5 and the data of Figures 3 and 4, from a study's folder and one filled sheet for each person."""
    path = Path(study, KEY)
    content = read_text(path)
    try:
        methods = dict(json.loads(content)["methods"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a study's key. Give the folder that `recjax study` wrote.") from error
    require(sheets, "Give at least one filled sheet.")
    require(len({Path(sheet).resolve() for sheet in sheets}) == len(sheets), "A sheet is given twice. Give each once.")
    read = [_read_sheet(Path(sheet), list(methods)) for sheet in sheets]
    for first, second in itertools.combinations(read, 2):
        _require_two_people(first, second)
    filled = np.array([sheet.scores for sheet in read])
    results = Results[StudyScore]()
    for method, (column, statement) in itertools.product(sorted(set(methods.values())), enumerate(STATEMENTS)):
        given = filled[:, [used == method for used in methods.values()], column]
        kappas = [float(quadratic_weighted_kappa(a, b)) for a, b in itertools.combinations(given, 2)]
        kappas = [kappa for kappa in kappas if not math.isnan(kappa)]
        shares = [float(np.mean(given == score)) for score in SCALE]
        results.append(
            StudyScore(method, statement, float(given.mean()), shares, float(np.mean(kappas)) if kappas else None)
        )
    return results


class _Filled(NamedTuple):
    """`participant` is the code that the page gave its user. A spreadsheet has none, and it is then empty."""

    path: Path
    participant: str
    scores: list[list[int]]


def _require_two_people(first: _Filled, second: _Filled) -> None:
    """Refuses a copy, which would count one person twice and pass for perfect agreement."""
    both, coded = f"{first.path} and {second.path}", first.participant and second.participant
    require(
        not coded or first.participant != second.participant,
        f"{both} are both by participant {first.participant}. Give only the later one.",
    )
    if first.scores == second.scores:
        require(coded, f"{both} have the same score in every row, so one is a copy. Give one sheet for each person.")
        log.warning("%s have the same score in every row. Check that two people filled them in on their own.", both)


def _read_sheet(path: Path, codes: Sequence[str]) -> _Filled:
    """Each code's scores, whatever the order of the sheet's rows."""
    roles, found = ["code", *STATEMENTS], {}
    wanted = Wanted({role: Names([role.lower()]) for role in [*roles, "participant"]}, roles)
    with formats.opened(path, wanted) as sheet:
        places = Roles(sheet, wanted).places
        named = sheet.column(places["participant"]).to_pylist() if "participant" in places else []
        for row, cells in enumerate(zip(*(sheet.column(places[role]).to_pylist() for role in roles), strict=True)):
            code, *scores = ("" if cell is None else str(cell).strip() for cell in cells)
            code, where = code.lower(), sheet.where(row)
            require(code in codes, f"{where}: the code {code!r} is not of this study. Check the sheet and the key.")
            require(code not in found, f"{where}: the code {code} stands twice. Remove one of the rows.")
            found[code] = [
                _score(cell, f"{where} ({code}): {name}") for name, cell in zip(STATEMENTS, scores, strict=True)
            ]
    missing = [code for code in codes if code not in found]
    require(not missing, f"{path} lacks the rows {', '.join(missing[:10])}. Put them back and score them.")
    participant = next((str(cell).strip().lower() for cell in named if cell), "")
    return _Filled(path, participant, [found[code] for code in codes])


def _score(cell: str, place: str) -> int:
    try:
        score = read_rating(cell)[0]
    except ValueError:
        score = math.nan
    if score is None or score not in SCALE:
        raise InputError(f"{place} is {repr(cell) if cell else 'blank'}. Give a whole number from 1 to 5.")
    return int(score)

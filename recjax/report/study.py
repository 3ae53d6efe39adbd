"""A study's sheets, as a page and as a spreadsheet, and its results as tables and plots."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from recjax.errors import require
from recjax.evaluation import sheets
from recjax.io.files import PathLike, require_writable, write_text
from recjax.io.reader import read_texts
from recjax.report import plots, tables
from recjax.report.shell import Shell

_SHEET = Shell("sheet.html", ("theme.css", "sheet.css"), ("elements.js", "sheet.js"))


def write_study(
    model: Any,
    folder: PathLike,
    texts: Any = None,
    *,
    reviews: int = 30,
    methods: Sequence[str] = sheets.PAPER_METHODS,
    length: int = 20,
    seed: int = 0,
    columns: Mapping[str, str] | None = None,
) -> None:
    """Writes `sheet.html` and `sheet.csv`, for the people who score, and `key.json`, which they must not see.

    The reviews are drawn from `texts`, or else from the model's own.
    """
    folder = Path(folder)
    require_writable(folder / sheets.KEY)
    require(
        not folder.exists() or not any(folder.iterdir()), f"{folder} is not empty. Choose a new folder for the study."
    )
    source = read_texts(model.reviews if texts is None else texts, columns, model.reviews)
    entries = sheets.draw_entries(model, source, reviews, methods, length, seed)
    page = _SHEET.render(entries=entries, statements=sheets.STATEMENTS, scale=sheets.SCALE)
    write_text(folder / "sheet.html", page)
    write_text(folder / "sheet.csv", _spreadsheet(entries))
    write_text(folder / sheets.KEY, json.dumps({"format": 1, "methods": {e.code: e.method for e in entries}}, indent=1))


def _spreadsheet(entries: Sequence[sheets.Entry]) -> str:
    # The byte-order mark tells Excel that the file is UTF-8.
    content = io.StringIO("\ufeff")
    content.seek(1)
    writer = csv.writer(content)
    writer.writerows(
        [f"{name}: {statement} Score it from 1 (strongly disagree) to 5 (strongly agree)."]
        for name, statement in sheets.STATEMENTS.items()
    )
    writer.writerow(["code", *sheets.STATEMENTS, "highlight", "review"])
    # A cell that starts with a quotation mark is never read as a formula.
    writer.writerows([entry.code, "", "", f"“{entry.highlight}”", f"“{entry.review}”"] for entry in entries)
    return content.getvalue()


def write_study_results(folder: PathLike, scores: Sequence[sheets.StudyScore]) -> None:
    """Writes `results.json`, `results.md` (Tables 4 and 5) and `results.png` (Figures 3 and 4)."""
    tables.write_results(Path(folder, "results"), scores, tables.study_table(scores))
    panels = {
        name: {s.method: dict(enumerate(s.shares, start=1)) for s in scores if s.statement == name}
        for name in sheets.STATEMENTS
    }
    plots.bars(Path(folder, "results.png"), panels, "share of scores")

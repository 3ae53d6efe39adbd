"""Results as Markdown tables and JSON files."""

import dataclasses
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recjax.io.files import write_text

if TYPE_CHECKING:
    from recjax.evaluation.comparison import Score
    from recjax.evaluation.sheets import StudyScore


def markdown(header: Sequence[str], rows: Iterable[Sequence[Any]], digits: int = 4) -> str:
    """A table whose columns line up, so that it reads well in a terminal too. None is an empty cell."""

    def cell(value: Any) -> str:
        text = "" if value is None else f"{value:.{digits}f}" if isinstance(value, float) else str(value)
        return " ".join(text.split()).replace("|", "\\|").replace("<", "\\<")

    cells = [list(map(cell, row)) for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)


def comparison_table(scores: Sequence["Score"]) -> str:
    """A row for each model, and for ratings a second table by how many reviews the user has."""
    metrics = list(dict.fromkeys(score.metric for score in scores))
    leading = [score for score in scores if score.metric == metrics[0]]
    cells = {(s.model, s.metric): f"{s.mean:.4f}" + ("" if s.std is None else f" ± {s.std:.4f}") for s in scores}
    tables = [
        markdown(
            ["model", *metrics, f"p ({metrics[0]} better than {leading[0].model})", "seconds", "peak MB"],
            (
                [
                    s.model,
                    *(cells[s.model, metric] for metric in metrics),
                    s.p_value,
                    f"{s.seconds:.1f}",
                    round(s.peak_megabytes),
                ]
                for s in leading
            ),
        )
    ]
    if groups := leading[0].by_user_reviews:
        header = [f"{metrics[0]} by the user's training reviews", *groups]
        tables.append(markdown(header, ([s.model, *(s.by_user_reviews or {}).values()] for s in leading)))
    return "\n\n".join(tables)


def study_table(scores: Sequence["StudyScore"]) -> str:
    header = ["method", "statement", "mean", "kappa", *(f"share of {score}" for score in range(1, 6))]
    return markdown(header, ([s.method, s.statement, s.mean, s.kappa, *s.shares] for s in scores), digits=2)


def write_results(stem: Path, results: Any, text: str) -> None:
    """Writes `results` to STEM.json and `text` to STEM.md."""
    write_text(stem.with_suffix(".json"), json.dumps(results, indent=1, default=dataclasses.asdict) + "\n")
    write_text(stem.with_suffix(".md"), text + "\n")


def write_table(stem: Path, title: str, header: Sequence[str], rows: Sequence[Sequence[Any]], digits: int = 4) -> str:
    """Writes one table as JSON records and as Markdown, and returns the Markdown."""
    text = f"{title}\n\n{markdown(header, rows, digits)}"
    write_results(stem, [dict(zip(header, row, strict=True)) for row in rows], text)
    return text

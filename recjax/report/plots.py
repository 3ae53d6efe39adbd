"""Plots, as PNG files."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from recjax.io.files import written_aside

Panels = Mapping[str, Mapping[str, Mapping[Any, float | None]]]  # panel -> series -> x -> y


@contextlib.contextmanager
def _axes(path: Path, panels: Panels, label: str) -> Iterator[Sequence[Any]]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6 * len(panels), 4), layout="constrained")
    axes = figure.subplots(1, len(panels), squeeze=False)[0]
    yield axes
    for axis, title in zip(axes, panels, strict=True):
        axis.set_title(title, parse_math=False)
        axis.set_ylabel(label)
        axis.spines[["top", "right"]].set_visible(False)
        axis.legend(fontsize="small", frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.22), ncols=4)
    with written_aside(path) as aside:
        figure.savefig(aside, format="png", dpi=110)


def bars(path: Path, panels: Panels, label: str) -> None:
    """Grouped bars. A missing value leaves a gap."""
    with _axes(path, panels, label) as axes:
        for axis, series in zip(axes, panels.values(), strict=True):
            names, width = list(dict.fromkeys(x for values in series.values() for x in values)), 0.8 / len(series)
            for place, (name, values) in enumerate(series.items()):
                heights = np.array([values.get(x) for x in names], float)
                axis.bar(np.arange(len(names)) + (place + 0.5) * width - 0.4, heights, width, label=name)
            axis.set_xticks(range(len(names)), list(map(str, names)), rotation=20 * (len(names) > 5), parse_math=False)


def lines(path: Path, panels: Panels, x_label: str, label: str) -> None:
    """Curves. The series past the first half of a panel with more than four are dashed, in the same colours."""
    with _axes(path, panels, label) as axes:
        for axis, series in zip(axes, panels.values(), strict=True):
            solid = len(series) if len(series) <= 4 else -(-len(series) // 2)
            for place, (name, values) in enumerate(series.items()):
                style = f"C{place % solid}" + ("-" if place < solid else "--")
                axis.plot(list(values), list(values.values()), style, marker=".", label=name)
            axis.set_xlabel(x_label)
            axis.locator_params("x", integer=True)

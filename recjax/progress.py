"""Progress of long work: a bar in a terminal or a notebook, and log lines anywhere else."""

import contextlib
import logging
import time
from collections.abc import Iterator
from typing import Protocol

log = logging.getLogger("recjax")

_SECONDS_BETWEEN_LINES = 10


class Advance(Protocol):
    def __call__(self, amount: float, note: str = "") -> None: ...


@contextlib.contextmanager
def track(description: str, total: float | None) -> Iterator[Advance]:
    """Yields `advance(amount, note)`, which reports `amount` more of `total` as done.

    There is no bar for a single step, or where `log` is set to show errors alone.
    """
    if total == 1 or log.level >= logging.ERROR or not _has_screen():
        yield _lines(description, total)
        return
    from rich import console, progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(description, total=total)
    with bar:
        yield lambda amount, note="": bar.update(task, advance=amount, description=f"{description} {note}".strip())


def _has_screen() -> bool:
    from rich import console

    screen = console.Console(stderr=True)
    return screen.is_terminal or screen.is_jupyter


def _lines(description: str, total: float | None) -> Advance:
    logged, done = time.monotonic(), 0.0

    def advance(amount: float, note: str = "") -> None:
        nonlocal logged, done
        done += amount
        if time.monotonic() - logged > _SECONDS_BETWEEN_LINES:
            logged, title = time.monotonic(), f"{description} {note}".strip()
            log.info("%s: %s", title, f"{min(done / total, 1):.0%}" if total else f"{done:,.0f}")

    return advance

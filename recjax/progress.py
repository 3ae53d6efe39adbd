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
    """Yields `advance(amount, note)`, which reports `amount` more of `total` as done."""
    from rich import console, progress

    screen = console.Console(stderr=True)
    visible = screen.is_terminal or screen.is_jupyter
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=screen,
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(description, total=total)
    logged = time.monotonic()

    def advance(amount: float, note: str = "") -> None:
        nonlocal logged
        title = f"{description} {note}".strip()
        bar.update(task, advance=amount, description=title)
        if not visible and time.monotonic() - logged > _SECONDS_BETWEEN_LINES:
            logged = time.monotonic()
            state = bar.tasks[0]
            log.info("%s: %s", title, f"{state.percentage:.0f}%" if total else f"{state.completed:,.0f}")

    with bar if visible else contextlib.nullcontext():
        yield advance

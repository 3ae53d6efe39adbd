"""The model in service, and the thread that changes it when its folder changes."""

import contextlib
import dataclasses
import datetime
import functools
import gc
import hashlib
import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import threadpoolctl

from recjax.errors import InputError
from recjax.server import metrics

log = logging.getLogger("recjax.server")

_SECONDS_BETWEEN_LOOKS = 0.25
# The first model is warmed in full. A later one takes over sooner, and has the rest done between looks.
_SECONDS_IN_A_CHANGE, _SECONDS_IN_A_PAUSE = 0.3, 0.02


@dataclasses.dataclass(frozen=True)
class Source:
    """A model's folder, with what is done to each model that it holds: a table of `items`, and words to `block`."""

    folder: str
    items: str | None = None
    title_column: str | None = None
    block: str | None = None


class InService(NamedTuple):
    """A warm `Recommender` and its live report. `version` is the same wherever the same saved model is served."""

    model: Any
    report: Any
    version: str
    since: str


class Watcher:
    """Requests read `current` once, so each is answered by one whole model.

    Attributes:
        ready: Set once there is a model.
        problem: Why the folder's present model cannot be loaded, if it cannot.
    """

    def __init__(self, source: Source, started: Callable[[str | None], None]) -> None:
        """`started` is told when the first model is in service, or else the problem with it."""
        self._source, self._started, self._folder = source, started, Path(source.folder).expanduser()
        self.current: InService | None = None
        self.problem: str | None = None
        self.ready, self._stopping = threading.Event(), threading.Event()
        self._steps: Iterator[None] = iter(())
        self._thread = threading.Thread(target=self._watch, name="watcher", daemon=True)

    def start(self) -> None:
        if not self._thread.is_alive():
            self._thread.start()

    def stop(self) -> None:
        """Waits for any load under way, in the middle of which the interpreter could not end safely."""
        self._stopping.set()
        self._thread.join()

    def _watch(self) -> None:
        tried: Any = ()
        while not self._stopping.is_set():
            version = self._version()
            if self.current and version == self.current.version:
                self._note(None)
                with contextlib.suppress(Exception):  # The watching goes on. A request that meets the fault logs it.
                    self._warm_further(_SECONDS_IN_A_PAUSE)
            # A copy may bring the manifest before the parts, so a damaged model is tried again when any file changes.
            elif (state := (version, self._files())) != tried:
                self._change(version)
                tried = state if self.problem else ()
            self._stopping.wait(_SECONDS_BETWEEN_LOOKS)

    def _version(self) -> str:
        """A digest of the manifest, which is written last and names the parts."""
        with contextlib.suppress(OSError):
            return hashlib.sha256((self._folder / "recjax.json").read_bytes()).hexdigest()[:12]
        return ""

    def _files(self) -> set[tuple[Path, int]]:
        found = set()
        with contextlib.suppress(OSError):
            for path in self._folder.glob("parts-*/**/*"):
                found.add((path, path.stat().st_ctime_ns))
        return found

    def _change(self, version: str) -> None:
        first = self.current is None
        try:
            self.current = self._loaded(version, math.inf if first else _SECONDS_IN_A_CHANGE)
        except Exception as error:  # Whatever is wrong with a new model, the old one goes on.
            self._note(str(error) if isinstance(error, InputError) else f"{self._folder} cannot be served: {error!r}.")
            if first:
                self._started(self.problem)
            else:
                log.warning("%s The earlier model stays in service.", self.problem)
            return
        self._note(None)
        metrics.LOADED.set_to_current_time()
        if not first:
            log.info("Changed to the model %s.", version)
            self._stopping.wait(_SECONDS_BETWEEN_LOOKS)  # The last requests to the old model end.
        _free_old_models()
        if first:
            self.ready.set()
            self._started(None)

    def _loaded(self, version: str, seconds: float) -> InService:
        # These bring in JAX, for which /health need not wait.
        from recjax.answers.warming import further_steps, warm
        from recjax.recommender import Recommender
        from recjax.report.live import Live

        _prepare_process()
        source, model = self._source, Recommender.load(self._folder)
        model = model if source.block is None else model.blocking(source.block)
        model = model.with_titles(source.items, source.title_column) if source.items else model
        warm(model.prepared)
        self._steps = further_steps(model.prepared)
        self._warm_further(seconds)
        return InService(model, Live(model), version, datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"))

    def _warm_further(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for _ in self._steps:
            if time.monotonic() > deadline:
                break

    def _note(self, problem: str | None) -> None:
        self.problem = problem
        metrics.DAMAGED.set(problem is not None)


@functools.cache
def _prepare_process() -> None:
    import jax

    # A request's arrays are small. Handing them to further threads only makes it wait where the cores are busy.
    threadpoolctl.threadpool_limits(1, "blas")
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    # A pass of the collector stalls every request, so it leaves out what has been imported, and comes seldom.
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)


def _free_old_models() -> None:
    gc.collect()
    pa.default_memory_pool().release_unused()

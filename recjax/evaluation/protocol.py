"""One model on one split: settings from validation rows, test rows scored once."""

import dataclasses
import functools
import hashlib
import json
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import psutil

from recjax import catalog
from recjax.catalog import RATINGS, RATIONALES
from recjax.corpus import Corpus
from recjax.data import splits
from recjax.data.reviews import Reviews
from recjax.data.rows import Rows
from recjax.data.times import sortable_times
from recjax.errors import require, require_choice, require_seed
from recjax.progress import log
from recjax.rationales.extraction.extractor import Extractor
from recjax.settings import settings_of
from recjax.training import devices
from recjax.training.checkpoints import fingerprint, job, kept
from recjax.training.loop import DivergedError
from recjax.training.model import Fit, Predictor, mean_quality
from recjax.training.ranking import NDCG

Result = TypeVar("Result")
Variants = Mapping[str, Sequence[Any]]

_CASES = ("cases", "validation")


@dataclasses.dataclass(frozen=True)
class Run:
    """The outcome of one model on one split.

    Attributes:
        settings: The model's, as validation settled them.
        cases: Each metric for each test case.
        validation: Each metric for each validation case.
        curve: The validation score after each epoch.
        epoch_seconds: The time from the start of the first fit to the end of each of its epochs.
        seconds: The time of all training.
        peak_megabytes: The process's largest resident memory during it.
    """

    settings: dict[str, Any]
    cases: dict[str, np.ndarray]
    validation: dict[str, np.ndarray]
    curve: list[float]
    epoch_seconds: list[float]
    seconds: float
    peak_megabytes: float


class Trial:
    """One split of a table for one task.

    Ratings and top-N lists split 80/10/10. Rationales split 70/30, by EXTRA's official partition where the table has
    one for `seed`. With `split="time"`, the latest rows are held out. Rating models are scored as the training rows
    left them; rankers first take in the validation rows, which are part of a user's history by then.

    Finished runs are kept in `folder`, if one is given, and are not run again.
    """

    def __init__(
        self,
        reviews: Reviews,
        task: str,
        seed: int = 0,
        split: str = "random",
        extractor: Extractor | None = None,
        folder: Path | None = None,
    ) -> None:
        require_choice("split", split, ("random", "time"))
        require_seed(seed)
        devices.keep_compilations()
        self.task, self.seed, self._folder, self._extractor = task, seed, folder, extractor or Extractor()
        self._corpus = Corpus(reviews)
        rows = self._corpus.rows
        if split == "time":
            require("time" in reviews, "A split by time needs a date column. Point to it with --time_column.")
            self.split = splits.time_split(rows, sortable_times(reviews["time"]))
        elif task != RATIONALES:
            self.split = splits.random_split(rows, seed)
        elif reviews.partitions is not None and seed < reviews.partitions.shape[1]:
            self.split = splits.official_split(rows, reviews.partitions[:, seed], seed)
        else:
            self.split = splits.covering_split(rows, seed)
        require(len(self.split.test), f"With {len(reviews):,} rows, none can be held out for testing. Bring more rows.")

    @functools.cached_property
    def rows(self) -> Rows:
        if self.task != RATIONALES:
            return self._corpus.rows
        return self._corpus.with_rationales(self._extractor, self.split.train).rows

    def prepared(self, model: Predictor) -> Predictor:
        """`model`, once it is known that it can run here."""
        catalog.require_answerable(self._corpus.reviews, model)
        return model.prepared(self._corpus.rows)

    def run(self, model: Predictor, variants: Variants | None = None) -> Run:
        """Trains `model` and scores it on the test rows.

        `variants` lists other values of settings that matter only in scoring. Their cases bear names such as
        "ndcg@10 mu=0.5".
        """
        return self.best_of([model], variants)

    def best_of(self, candidates: Sequence[Predictor], variants: Variants | None = None) -> Run:
        """`run` for the candidate that does best on the validation rows. One that diverges is passed over."""
        tried = self._tried([self.prepared(model) for model in candidates])
        model, run, fit = min(tried, key=lambda entry: _validation_loss(entry[1]))
        return self._kept(f"{model} test {variants}", lambda: self._test(model, run, fit, variants or {}))

    def validate(self, model: Predictor) -> Run:
        """Trains `model` and leaves the test rows unread, so `cases` is empty."""
        return next(self._tried([self.prepared(model)]))[1]

    def _tried(self, models: Sequence[Predictor]) -> Iterator[tuple[Predictor, Run, Fit[Any] | None]]:
        """Each model with its validation run, and its fit unless the run was kept from before."""
        failures = 0
        for model in models:
            fits: list[Fit[Any]] = []
            try:
                run = self._kept(str(model), functools.partial(self._fit, model, fits.append))
            except DivergedError:
                log.warning("%s diverged.", model)
                if (failures := failures + 1) == len(models):
                    raise
            else:
                yield model, run, fits.pop() if fits else None

    def _kept(self, description: str, work: Callable[[], Run]) -> Run:
        if self._folder is None:
            return work()
        path = self._folder / f"{fingerprint(description, self._identity)}.npz"
        with job():
            return _from_arrays(kept(path, lambda: _as_arrays(work())))

    def _fit(self, model: Predictor, keep: Callable[[Fit[Any]], None]) -> Run:
        log.info("Training %s on split %d.", catalog.name_of(model), self.seed + 1)
        known, validation = self.rows.take(self.split.train), self.rows.take(self.split.validation)
        fit, seconds, peak = _measured(lambda: model.fit(known, validation or None, self.seed))
        keep(fit)
        checked = fit.model.quality(fit.arrays, known, validation)
        return Run(settings_of(fit.model), {}, checked, list(fit.curve), list(fit.epoch_seconds), seconds, peak)

    def _test(self, model: Predictor, run: Run, first: Fit[Any] | None, variants: Variants) -> Run:
        fits = [first] if first else []
        if not fits:
            self._fit(model, fits.append)
        fit, known, held_out = fits[0], self.rows.take(self.split.train), self.rows.take(self.split.test)
        if self.task != RATINGS and len(self.split.validation):
            known = self.rows.take(np.union1d(self.split.train, self.split.validation))
            fit, more, peak = _measured(lambda: fits[0].model.refit(fits[0], known, self.seed))
            run = dataclasses.replace(run, seconds=run.seconds + more, peak_megabytes=max(run.peak_megabytes, peak))
        cases = fit.model.quality(fit.arrays, known, held_out)
        require(cases, f"No test row can be judged for {self.task}. Bring more rows.")
        for name, value in ((name, value) for name, values in variants.items() for value in values):
            varied = dataclasses.replace(fit.model, **{name: value}).quality(fit.arrays, known, held_out)
            cases |= {f"{metric} {name}={value}": values for metric, values in varied.items()}
        return dataclasses.replace(run, cases=cases)

    @functools.cached_property
    def _identity(self) -> list[Any]:
        rows = self.rows
        digest = hashlib.sha256(repr((self.seed, rows.phrases)).encode())
        for text in rows.texts:
            digest.update(repr(text).encode())
        numbers = [rows.users, rows.items, rows.ratings, rows.rationales.indices, rows.rationales.indptr, *self.split]
        return [np.frombuffer(fingerprint(digest.hexdigest(), numbers).encode(), np.uint8)]

    def test_user_activity(self) -> np.ndarray:
        """For each test row, how many training rows its user has."""
        users = self.rows.users
        return np.bincount(users[self.split.train], minlength=self.rows.user_count)[users[self.split.test]]


def _validation_loss(run: Run) -> float:
    metrics = mean_quality(run.validation)
    return metrics.get("rmse", -metrics.get(NDCG, 0))


def _measured(work: Callable[[], Result]) -> tuple[Result, float, float]:
    """The result of `work`, its seconds, and the process's peak resident megabytes meanwhile."""
    process, done = psutil.Process(), threading.Event()
    peak = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.05):
            peak[0] = max(peak[0], process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    started = time.monotonic()
    try:
        return work(), time.monotonic() - started, peak[0] / 2**20
    finally:
        done.set()


def _as_arrays(run: Run) -> dict[str, Any]:
    facts = {name: value for name, value in vars(run).items() if name not in _CASES}
    arrays = {f"{part}:{name}": values for part in _CASES for name, values in vars(run)[part].items()}
    return arrays | {"facts": json.dumps(facts)}


def _from_arrays(stored: Mapping[str, np.ndarray]) -> Run:
    parts: dict[str, Any] = {
        part: {name.partition(":")[2]: stored[name] for name in stored if name.startswith(f"{part}:")}
        for part in _CASES
    }
    return Run(**parts, **json.loads(str(stored["facts"])))

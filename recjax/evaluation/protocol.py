"""One model on one split: settings from validation rows, test rows scored once."""

import dataclasses
import functools
import hashlib
import json
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import psutil

from recjax.data import splits
from recjax.data.reviews import Reviews
from recjax.data.rows import Rows
from recjax.errors import require, require_choice, require_seed
from recjax.pipeline import registry
from recjax.pipeline.fitting import with_rationales
from recjax.pipeline.registry import RATINGS, RATIONALES, TOP_N
from recjax.pipeline.settings import settings_of
from recjax.progress import log
from recjax.rationales.extraction.extractor import Extractor
from recjax.training.checkpoints import fingerprint, job, kept
from recjax.training.loop import DivergedError
from recjax.training.model import Fit, Predictor, mean_quality
from recjax.training.ranker import NDCG
from recjax.training.search import climb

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
    one for `seed`. With `split="time"`, the latest rows are held out, and with "last" each user's last two.
    Rating models are scored as the training rows
    left them; rankers first take in the validation rows, which are part of a user's history by then.

    Finished runs are kept in `folder`, if one is given, and are not run again until the data or the code changes.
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
        require_choice("split", split, ("random", "time", "last"))
        require_seed(seed)
        self.task, self.seed, self._folder, self._extractor = task, seed, folder, extractor or Extractor()
        self._reviews, self._given = reviews, Rows.with_new_items(reviews) if task == TOP_N else Rows.of(reviews)
        rows = self._given
        if split != "random":
            require(
                not (undated := int(np.isnan(rows.times).sum())),
                f"A split by time needs a date in each row, and {undated:,} have none that was read. Add them, name "
                "their column with --time_column or their order with --date_order, or split at random.",
            )
            self.split = splits.time_split(rows) if split == "time" else splits.last_split(rows)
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
            return self._given
        return with_rationales(self._reviews, self._given, self._extractor, self.split.train)[0]

    def prepared(self, model: Predictor) -> Predictor:
        """`model`, once it is known that it can run here."""
        registry.require_answerable(self._reviews, model)
        return model.prepared(self._given)

    def run(self, model: Predictor, variants: Variants | None = None) -> Run:
        """Trains `model` and scores it on the test rows.

        `variants` lists other values of settings that matter only in scoring. Their cases bear names such as
        "ndcg@10 mu=0.5".
        """
        return self.best_of([model], variants)

    def best_of(self, candidates: Sequence[Predictor], variants: Variants | None = None) -> Run:
        """`run` for the candidate that does best on the validation rows. One that diverges is passed over."""
        search = _Search(self._validated)
        min(map(self.prepared, candidates), key=search.loss)
        return self._tested(search.best(), variants or {})

    def tuned(self, model: Predictor, fixed: Collection[str] = (), test: bool = True) -> Run:
        """`run`, once the model's usual settings, but for those that are `fixed`, are chosen on the validation rows.

        Without `test`, the test rows stay unread, and `cases` is empty.
        """
        freed = {name: None for name in model.freed if name not in fixed}
        searched = {name: factor for name, factor in model.searched.items() if name not in fixed}
        search, start = _Search(self._validated), self.prepared(dataclasses.replace(model, **freed))
        search.loss(climb(start, searched if len(self.split.validation) else {}, search.loss))
        return self._tested(search.best(), {}) if test else search.best().run

    def validate(self, model: Predictor) -> Run:
        """Trains `model` and leaves the test rows unread, so `cases` is empty."""
        return self._validated(self.prepared(model)).run

    def _validated(self, model: Predictor) -> "_Tried":
        fits: list[Fit[Any]] = []
        run = self._kept(model, "validation", functools.partial(self._fit, model, fits.append))
        return _Tried(model, run, fits.pop() if fits else None)

    def _tested(self, tried: "_Tried", variants: Variants) -> Run:
        return self._kept(tried.model, f"test {variants}", lambda: self._test(*tried, variants))

    def _kept(self, model: Predictor, stage: str, work: Callable[[], Run]) -> Run:
        if self._folder is None:
            return work()
        path = self._folder / f"{fingerprint(f'{model} {stage}', self._identity, type(model))}.npz"
        with job():
            return _from_arrays(kept(path, lambda: _as_arrays(work())))

    def _fit(self, model: Predictor, keep: Callable[[Fit[Any]], None]) -> Run:
        log.info("Training %s on split %d.", registry.name_of(model), self.seed + 1)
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
        digest = hashlib.sha256(repr((self.task, self.seed, rows.phrases, rows.scale)).encode())
        for text in rows.texts:
            digest.update(repr(text).encode())
        numbers = [rows.users, rows.items, rows.ratings, rows.times, rows.weights]
        numbers += [rows.rationales.indices, rows.rationales.indptr, *self.split]
        return [np.frombuffer(fingerprint(digest.hexdigest(), numbers).encode(), np.uint8)]

    def test_user_activity(self) -> np.ndarray:
        """For each rated test row, how many training rows its user has."""
        users = self.rows.users
        return np.bincount(users[self.split.train], minlength=self.rows.user_count)[
            self.rows.take(self.split.test).rated().users
        ]


class _Tried(NamedTuple):
    """A model with its validation run, and its fit unless the run was kept from before."""

    model: Predictor
    run: Run
    fit: Fit[Any] | None


class _Search:
    """Tries each model once, and holds the fit of the best alone."""

    def __init__(self, validated: Callable[[Predictor], _Tried]) -> None:
        self._validated, self._losses = validated, dict[Predictor, float]()
        self._best: _Tried | DivergedError | None = None

    def loss(self, model: Predictor) -> float:
        if model not in self._losses:
            lowest = min(self._losses.values(), default=np.inf)
            try:
                tried = self._validated(model)
            except DivergedError as error:
                log.warning("%s diverged.", model)
                self._losses[model], self._best = np.inf, self._best or error
            else:
                self._losses[model] = _validation_loss(tried.run)
                self._best = tried if self._losses[model] < lowest else self._best
        return self._losses[model]

    def best(self) -> _Tried:
        if isinstance(self._best, DivergedError):
            raise self._best
        assert self._best
        return self._best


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

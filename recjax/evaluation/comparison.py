"""Several models on the same splits: means, spreads and paired tests."""

import dataclasses
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from recjax.data.reviews import Reviews
from recjax.errors import require, require_at_least, require_choice
from recjax.evaluation.protocol import Run, Trial
from recjax.io.files import PathLike, require_writable
from recjax.io.reader import read_reviews
from recjax.pipeline import registry
from recjax.pipeline.recipe import settings_for
from recjax.pipeline.registry import RATINGS, RATIONALES, TOP_N
from recjax.pipeline.settings import configure
from recjax.results import Results
from recjax.training.model import mean_quality

_ACTIVITY = {"0": (0, 0), "1-2": (1, 2), "3-5": (3, 5), "6-19": (6, 19), "20+": (20, math.inf)}


@dataclasses.dataclass(frozen=True)
class Score:
    """One metric of one model over the splits.

    Attributes:
        std: The sample standard deviation over splits; None for one split.
        p_value: Of the paired one-sided t-test that this model is better than the first. It pairs splits, or test
            cases where there is one split.
        seconds: The mean time of training.
        peak_megabytes: The process's largest resident memory while it trained.
        by_user_reviews: For ratings, the metric by how many training reviews the user has.
    """

    model: str
    metric: str
    mean: float
    std: float | None
    p_value: float | None
    seconds: float
    peak_megabytes: float
    by_user_reviews: dict[str, float] | None = None

    def __str__(self) -> str:
        spread = "" if self.std is None else f" ± {self.std:.4f}"
        return f"{self.model}  {self.metric}  {self.mean:.4f}{spread}"


def compare(
    reviews: Any,
    models: Sequence[str] | str,
    *,
    task: str | None = None,
    seeds: int = 5,
    split: str = "random",
    k_core: int = 0,
    columns: Mapping[str, str] | None = None,
    out: PathLike | None = None,
    tune: bool = True,
    **settings: Any,
) -> Results[Score]:
    """Trains and tests `models` on the same `seeds` splits. Comparisons of rationale rankers always include `counts`.

    `settings` go to each model that has them. With `tune`, validation rows choose the factorization models' learning
    rate, L2 and μ, unless those are given. Finished runs are kept under `out`, and hold until data or code changes.
    """
    names = list(dict.fromkeys(name.strip() for name in (models.split(",") if isinstance(models, str) else models)))
    require(names, "Name at least one model.")
    tasks = {registry.task_of(name) for name in names if name != "default"}
    if task is not None:
        require_choice("task", task, registry.PREDICTORS)
        tasks.add(task)
    require(len(tasks) <= 1, f"These models answer different questions ({', '.join(sorted(tasks))}). Compare one kind.")
    table = read_reviews(reviews, columns=columns, k_core=k_core)
    task = tasks.pop() if tasks else _task_for(table)
    names += ["counts"] * (task == RATIONALES and "counts" not in names)
    lineup = Lineup(task, names, settings)

    runs: dict[str, list[Run]] = {name: [] for name in names}
    activity = []
    for trial in lineup.trials(table, seeds, split, out):
        for name, model in lineup.prepared(trial).items():
            runs[name].append(trial.tuned(model, lineup.given[name]) if tune else trial.run(model))
        activity.append(trial.test_user_activity())
    # Every seed gives the same split by time or by last rows, so only the test cases vary there.
    return scores(runs, np.concatenate(activity) if task == RATINGS else None, pair_cases=split != "random")


class Lineup:
    """The `models` of one task by name, each with the settings that it was `given`. One that none has is refused."""

    def __init__(self, task: str, names: Sequence[str], settings: Mapping[str, Any]) -> None:
        plain = {name: registry.create(task, name, {}) for name in names}
        own, self._extractor = settings_for([(task, model) for model in plain.values()], settings, task == RATIONALES)
        self._task, self.given = task, dict(zip(plain, own, strict=True))
        self.models = {name: configure(model, self.given[name]) for name, model in plain.items()}

    def trials(self, reviews: Reviews, seeds: int, split: str, out: PathLike | None) -> Iterator[Trial]:
        """A trial for each seed, which keeps its runs under `out`."""
        require_at_least(1, seeds=seeds)
        folder = None if out is None else Path(out, "runs")
        if folder:
            require_writable(folder / "run")
        return (Trial(reviews, self._task, seed, split, self._extractor, folder) for seed in range(seeds))

    def prepared(self, trial: Trial) -> dict[str, Any]:
        """The models, once it is known that all of them can run."""
        return {name: trial.prepared(model) for name, model in self.models.items()}


def _task_for(reviews: Reviews) -> str:
    return RATIONALES if "rationales" in reviews else RATINGS if "rating" in reviews else TOP_N


def scores(
    runs: Mapping[str, Sequence[Run]], activity: np.ndarray | None = None, pair_cases: bool = False
) -> Results[Score]:
    """Each model's metrics over its runs, tested against the first model's. `activity` is per test row."""
    first, results = next(iter(runs.values())), Results[Score]()
    for name, own in runs.items():
        seconds, peak = float(np.mean([run.seconds for run in own])), max(run.peak_megabytes for run in own)
        for metric in own[0].cases:
            values = _per_split(own, metric)
            spread = float(np.std(values, ddof=1)) if len(own) > 1 else None
            tested = None if own is first or metric not in first[0].cases else p_value(own, first, metric, pair_cases)
            groups = None if activity is None else _by_activity(own, metric, activity)
            results.append(Score(name, metric, float(np.mean(values)), spread, tested, seconds, peak, groups))
    return results


def _per_split(runs: Sequence[Run], metric: str) -> list[float]:
    return [mean_quality({metric: run.cases[metric]})[metric] for run in runs]


def p_value(own: Sequence[Run], other: Sequence[Run], metric: str, pair_cases: bool = False) -> float | None:
    """Of the paired t-test that `own` is better than `other`. None where they do not differ at all."""
    from scipy import stats

    by_case = pair_cases or len(own) == 1
    if by_case and metric.startswith("coverage"):  # It is of all the lists together.
        return None
    samples = (
        np.mean([run.cases[metric] for run in runs], axis=0) if by_case else _per_split(runs, metric)
        for runs in (own, other)
    )
    with warnings.catch_warnings(action="ignore"):
        p = stats.ttest_rel(*samples, alternative="less" if metric in ("rmse", "mae") else "greater").pvalue
    return None if math.isnan(p) else float(p)


def _by_activity(runs: Sequence[Run], metric: str, activity: np.ndarray) -> dict[str, float]:
    cases = np.concatenate([run.cases[metric] for run in runs])
    groups = {name: cases[(low <= activity) & (activity <= high)] for name, (low, high) in _ACTIVITY.items()}
    return {name: mean_quality({metric: values})[metric] for name, values in groups.items() if len(values)}

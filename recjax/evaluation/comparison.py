"""Several models on the same splits: means, spreads and paired tests."""

import dataclasses
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from recjax import catalog
from recjax.catalog import RATINGS, RATIONALES, TOP_N
from recjax.data.reviews import Reviews, read_reviews
from recjax.errors import require, require_at_least, require_choice
from recjax.evaluation.protocol import Run, Trial
from recjax.files import PathLike, require_writable
from recjax.rationales.extraction.extractor import extractor_for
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
    **settings: Any,
) -> Results[Score]:
    """Trains and tests `models` on the same `seeds` splits. Comparisons of rationale rankers always include `counts`.

    `settings` go to each model that has them. Finished runs are kept under `out`, and are not run again.
    """
    names = list(dict.fromkeys(name.strip() for name in (models.split(",") if isinstance(models, str) else models)))
    require(names, "Name at least one model.")
    tasks = {catalog.task_of(name) for name in names if name != "default"}
    if task is not None:
        require_choice("task", task, catalog.PREDICTORS)
        tasks.add(task)
    require(len(tasks) <= 1, f"These models answer different questions ({', '.join(sorted(tasks))}). Compare one kind.")
    table = read_reviews(reviews, columns=columns, k_core=k_core)
    task = tasks.pop() if tasks else _task_for(table)
    names += ["counts"] * (task == RATIONALES and "counts" not in names)
    configs = configured(task, names, settings)

    runs: dict[str, list[Run]] = {name: [] for name in names}
    activity = []
    for trial in trials(table, task, seeds, split, settings, out):
        for name, config in {name: trial.prepared(config) for name, config in configs.items()}.items():
            runs[name].append(trial.run(config))
        activity.append(trial.test_user_activity())
    # Every seed gives the same split by time, so only the test cases vary there.
    return scores(runs, np.concatenate(activity) if task == RATINGS else None, pair_cases=split == "time")


def configured(task: str, names: Sequence[str], settings: Mapping[str, Any]) -> dict[str, Any]:
    """The named models, each with those of `settings` that it has. A setting that none has is refused."""
    models = {name: catalog.create(task, name, settings) for name in names}
    catalog.require_settings(settings, models.values(), extracting=task == RATIONALES)
    return models


def trials(
    reviews: Reviews, task: str, seeds: int, split: str, settings: Mapping[str, Any], out: PathLike | None
) -> Iterator[Trial]:
    """A trial for each seed, which keeps its runs under `out`."""
    require_at_least(1, seeds=seeds)
    folder = None if out is None else Path(out, "runs")
    if folder:
        require_writable(folder / "run")
    return (Trial(reviews, task, seed, split, extractor_for(settings), folder) for seed in range(seeds))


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

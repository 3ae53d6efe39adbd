from types import SimpleNamespace

import pytest

from recjax.report.quality import quality
from recjax.results import Summary


def verdict(task, metric, **values):
    scores = {name: {metric: value, "mae": 0.5, "recall@10": 0.2} for name, value in values.items()}
    summary = Summary({task: next(iter(values))}, {task: scores}, 0)
    return quality(SimpleNamespace(summary=summary, fits={task: SimpleNamespace(curve=())}))["tasks"][0]["verdict"]


@pytest.mark.parametrize(
    ("own", "baseline", "sentence"),
    [
        (0.09, 0.05, "1.8 times as good as"),
        (0.051, 0.05, "About as good as"),
        (0.04, 0.05, "Worse than"),
        (0.1, 0, "Better than"),
    ],
)
def test_lists_against_best_sellers(own, baseline, sentence):
    assert verdict("top_n", "ndcg@10", ease=own, popularity=baseline) == f"{sentence} listing best-sellers."


@pytest.mark.parametrize(
    ("own", "sentence"), [(0.72, "10% closer than"), (0.799, "About as close as"), (0.9, "Worse than")]
)
def test_ratings_against_the_better_baseline(own, sentence):
    assert verdict("ratings", "rmse", mf=own, mean=1.0, bias=0.8).startswith(f"{sentence} using average ratings")

"""How good a model is, in sentences for someone who has never heard of nDCG."""

from typing import Any

from recjax.pipeline.registry import RATINGS, RATIONALES, TOP_N
from recjax.recommender import Recommender

Scores = dict[str, dict[str, float]]  # model -> metric -> value

_HEADINGS = {TOP_N: "Recommendations", RATINGS: "Predicted ratings", RATIONALES: "Reasons"}
_MEASURES = {TOP_N: "List quality", RATINGS: "Error, with large misses weighing more", RATIONALES: "Wording quality"}
_BASELINES = {
    "popularity": "listing best-sellers",
    "bias": "using average ratings by customer and item",
    "mean": "guessing the shop’s average",
    "counts": "repeating the commonest reasons",
}
# A ratio within these of 1 is called a draw. Errors differ far less between models than list scores do.
_DRAW = {"ndcg@10": 0.05, "rmse": 0.01}


def quality(model: Recommender) -> dict[str, Any]:
    """For each task that was judged or has a learning curve: its verdict, its scores and that curve."""
    summary, tasks = model.summary, []
    for task in filter(summary.models.__contains__, _HEADINGS):
        name, scores, curve = summary.models[task], summary.validation.get(task, {}), list(model.fits[task].curve)
        if not scores and len(curve) < 2:
            continue
        metric, best = ("rmse", min) if task == RATINGS else ("ndcg@10", max)
        values = {each: scores[each][metric] for each in sorted(scores, key=lambda each: each != name)}
        rival = best((each for each in values if each != name), key=values.__getitem__, default=None)
        tasks.append(
            {
                "heading": _HEADINGS[task],
                "verdict": _verdict(task, name, scores, rival) if scores else None,
                "detail": _detail(task, name, scores, rival) if scores else None,
                "measure": _MEASURES[task],
                "lower_is_better": best is min,
                "metric": metric,
                "scores": [
                    {"name": each, "label": "this model" if each == name else _worded(each), "value": value}
                    for each, value in values.items()
                ],
                "curve": curve,
                "kept": curve.index(best(curve)) if curve else None,
                "baseline": rival and {"label": _worded(rival), "value": values[rival]},
            }
        )
    return {"tasks": tasks, "models": list(summary.models.items()), "judged": bool(summary.validation)}


def _worded(name: str) -> str:
    return _BASELINES.get(name, f"the {name} model")


def _verdict(task: str, name: str, scores: Scores, rival: str | None) -> str:
    if rival is None:
        return f"This model is the baseline itself: {_worded(name)}."
    if task == RATINGS:
        own, other = scores[name]["rmse"], scores[rival]["rmse"]
        if abs(own - other) <= _DRAW["rmse"] * other:
            return f"About as close as {_worded(rival)}."
        return (
            f"{1 - own / other:.0%} closer than {_worded(rival)}." if own < other else f"Worse than {_worded(rival)}."
        )
    own, other = scores[name]["ndcg@10"], scores[rival]["ndcg@10"]
    if abs(own - other) <= _DRAW["ndcg@10"] * other:
        return f"About as good as {_worded(rival)}."
    if own < other:
        return f"Worse than {_worded(rival)}."
    return f"{own / other:.1f} times as good as {_worded(rival)}." if other else f"Better than {_worded(rival)}."


def _detail(task: str, name: str, scores: Scores, rival: str | None) -> str:
    if task == RATINGS:
        others = ", and ".join(f"{scores[each]['mae']:.2f} for {_worded(each)}" for each in scores if each != name)
        return f"A predicted rating is off by {scores[name]['mae']:.2f} on average{others and ', against '}{others}."
    found = {
        TOP_N: "Some items that customers liked were hidden from the model, and its lists of ten found {:.0%} of them.",
        RATIONALES: "Ten suggested reasons included {:.0%} of those that the customer really gave.",
    }[task].format(scores[name]["recall@10"])
    return found + (f" {_worded(rival).capitalize()} found {scores[rival]['recall@10']:.0%}." if rival else "")

"""What a run of updates loses against training again."""

from pathlib import Path

import numpy as np

import recjax
from recjax.cli.verb import DATA, K_CORE, OUT, READING, SEEDS, Arguments, Flag, script
from recjax.data.rows import Rows
from recjax.data.splits import random_split
from recjax.report import tables
from recjax.training.model import mean_quality
from recjax.training.ranker import NDCG


def quality(model: recjax.Recommender, test: recjax.Reviews) -> list[float]:
    held_out = Rows.of(test, model.rows.user_ids, model.rows.item_ids)
    rater, ranker = (model.fits[task] for task in ("ratings", "top_n"))
    errors, lists = (mean_quality(fit.model.quality(fit.arrays, model.rows, held_out)) for fit in (rater, ranker))
    return [errors["rmse"], 100 * lists[NDCG]]


def main(arguments: Arguments) -> None:
    """Train on the earliest rows, add the rest in order, and test on a random tenth that neither model has."""
    reviews, results = arguments.table(need=("user", "item", "rating")), []
    rows = Rows.of(reviews)
    for seed in range(arguments.seeds):
        known, _, test = random_split(rows, seed, validation=0)
        known = known[np.argsort(rows.times[known], kind="stable")]
        first, rest = np.split(known, [len(known) * arguments.first_percent // 100])
        model, seconds = recjax.Recommender.fit(reviews.take(first), question="random"), []
        for part in np.array_split(rest, arguments.updates):
            model = model.update(reviews.take(part))
            seconds.append(model.summary.seconds)
        again = recjax.Recommender.fit(reviews.take(known), question="random")
        results.append(
            [
                [*quality(model, reviews.take(test)), np.mean(seconds)],
                [*quality(again, reviews.take(test)), again.summary.seconds],
            ]
        )
    means = np.mean(results, axis=0).tolist()
    table = [[name, *values] for name, values in zip(("updated", "trained again"), means, strict=True)]
    title = f"{arguments.updates} updates from {arguments.first_percent}% of the rows, {arguments.seeds} splits"
    print(
        tables.write_table(
            Path(arguments.out, "defaults_updates"), title, ["model", "RMSE", "nDCG@10 in %", "seconds each"], table
        )
    )


if __name__ == "__main__":
    script(
        "defaults_updates",
        main,
        DATA,
        SEEDS,
        Flag("updates", "How many updates.", int, 10),
        Flag("first_percent", "The share of the rows to start from.", int, 10),
        OUT,
        K_CORE,
        *READING,
    )

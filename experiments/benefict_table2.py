"""Table 2 of Pugoy and Kao (2020): the RMSE of BENEFICT and its rivals, with simple baselines beside them."""

from pathlib import Path

from recjax.cli.verb import DATA, K_CORE, OUT, READING, SEEDS, Arguments, Flag, script
from recjax.evaluation.comparison import Lineup, scores
from recjax.pipeline.registry import RATINGS
from recjax.pipeline.settings import configure
from recjax.report import plots, tables

SOURCES = ("Toys and Games", "Digital Music", "Yelp-Dense", "Yelp-Sparse")
PUBLISHED = {
    "deepconn": (0.8971, 0.8972, 1.0311, 1.2006),
    "narre": (0.8840, 0.8997, 1.0312, 1.1770),
    "benefict": (0.8348, 0.8750, 0.9963, 0.9764),
}


def main(arguments: Arguments) -> None:
    """Test each model on the same 80/10/10 splits. BENEFICT's epochs and layers are chosen on validation rows."""
    lineup = Lineup(RATINGS, arguments.models, arguments.settings)
    models = lineup.models
    runs = {name: [] for name in models}
    for trial in lineup.trials(arguments.table(), arguments.seeds, "random", arguments.out):
        for name, model in lineup.prepared(trial).items():
            candidates = dict.fromkeys(configure(model, {"layers": layers}) for layers in arguments.depths)
            run = (
                trial.best_of(list(candidates)) if len(candidates) > 1 else trial.tuned(*candidates, lineup.given[name])
            )
            runs[name].append(run)
    results, data = {(score.model, score.metric): score for score in scores(runs)}, Path(arguments.data).name
    rows = []
    for name in models:
        rmse = results[name, "rmse"]
        measured = [rmse.mean, rmse.std, results[name, "mae"].mean, rmse.p_value, round(rmse.seconds)]
        rows.append([name, *measured, *PUBLISHED.get(name, [None] * len(SOURCES))])
    header = ["model", "RMSE", "spread", "MAE", f"p (below {arguments.models[0]})", "seconds"]
    stem = Path(arguments.out, "benefict_table2")
    print(tables.write_table(stem, f"Table 2 on {data}", header + [f"published, {source}" for source in SOURCES], rows))
    series = {
        name: {data: results[name, "rmse"].mean} | dict(zip(SOURCES, PUBLISHED.get(name, ()), strict=False))
        for name in models
    }
    plots.bars(stem.with_suffix(".png"), {"Table 2: measured, and as published": series}, "RMSE")


if __name__ == "__main__":
    script(
        "benefict_table2",
        main,
        DATA,
        OUT,
        SEEDS,
        Flag("models", "The models. Each is tested against the first.", list, ["bias", "mean", "mf", *PUBLISHED]),
        Flag("depths", "BENEFICT's numbers of layers to search.", list, ["0", "1", "2", "3"]),
        K_CORE,
        *READING,
        settings=True,
    )

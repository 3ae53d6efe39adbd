"""Table 4 of Xu et al. (2022): the time that the 768-wide models take to converge."""

from pathlib import Path

import numpy as np

from recjax.cli.verb import DATA, K_CORE, OUT, READING, SEEDS, Arguments, script
from recjax.evaluation.comparison import Lineup
from recjax.pipeline.registry import RATIONALES
from recjax.report import plots, tables

SOURCES = ("Amazon", "TripAdvisor", "Yelp")
PUBLISHED_HOURS = {"bper-large": (4.0, 18.9, 31.8), "se-bper": (2.0, 10.8, 21.2), "se-bper+": (1.6, 10.8, 21.2)}


def main(arguments: Arguments) -> None:
    """Train with batch 32, learning rate 1e-3 and L2 1e-4 until 3 epochs bring no gain. Pretraining is not counted."""
    lineup = Lineup(RATIONALES, list(PUBLISHED_HOURS), arguments.settings)
    models = lineup.models
    runs = {name: [] for name in models}
    for trial in lineup.trials(arguments.table(), arguments.seeds, "random", arguments.out):
        for name, model in lineup.prepared(trial).items():
            runs[name].append(trial.validate(model))
    rows = []
    for name, own in runs.items():
        facts = [
            (run.settings["epochs"], run.epoch_seconds[run.settings["epochs"] - 1], 100 * max(run.curve)) for run in own
        ]
        rows.append([name, *np.mean(facts, axis=0).tolist(), *PUBLISHED_HOURS[name]])
    header = [
        "model",
        "best epoch",
        "seconds to it",
        "validation nDCG@10 in %",
        *(f"published hours, {s}" for s in SOURCES),
    ]
    stem = Path(arguments.out, "sebper_table4")
    print(tables.write_table(stem, f"Table 4 on {Path(arguments.data).name}", header, rows, digits=2))
    curves = {name: {epoch: 100 * score for epoch, score in enumerate(own[0].curve, 1)} for name, own in runs.items()}
    plots.lines(
        stem.with_suffix(".png"), {"Convergence on the first split": curves}, "epoch", "validation nDCG@10 in %"
    )


if __name__ == "__main__":
    script("sebper_table4", main, DATA, OUT, SEEDS, K_CORE, *READING, settings=True)

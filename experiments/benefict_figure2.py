"""Figure 2 of Pugoy and Kao (2020): both interactions, with 0 to 3 layers and 1 to 20 epochs."""

import itertools
from pathlib import Path

import numpy as np

from recjax.cli.verb import DATA, K_CORE, OUT, READING, SEEDS, Arguments, script
from recjax.evaluation.comparison import Lineup, scores
from recjax.pipeline.registry import RATINGS
from recjax.pipeline.settings import configure
from recjax.report import plots, tables

MODELS, LAYERS = ("benefict", "benefict-ewp"), range(4)
PUBLISHED = (
    "The paper's figure gives no numbers. It finds concatenation better than the product at every depth, and RMSE "
    "falling with depth, but for 2 layers on Digital Music."
)


def main(arguments: Arguments) -> None:
    """Train each variant for all its epochs, and test it at the epoch with the best validation RMSE."""
    lineup = Lineup(RATINGS, MODELS, arguments.settings)
    models = lineup.models
    runs = {variant: [] for variant in itertools.product(MODELS, LAYERS)}
    for trial in lineup.trials(arguments.table(), arguments.seeds, "random", arguments.out):
        for (name, layers), own in runs.items():
            own.append(trial.run(configure(models[name], {"layers": layers})))
    tested = {score.model: score for score in scores(runs) if score.metric == "rmse"}
    curves = {variant: np.mean([run.curve for run in own], axis=0).tolist() for variant, own in runs.items()}
    best = {variant: f"{np.mean([run.settings['epochs'] for run in own]):g}" for variant, own in runs.items()}

    data, stem = Path(arguments.data).name, Path(arguments.out, "benefict_figure2")
    header = ["model", "layers", "test RMSE", "spread", "best epoch"]
    rows = [[*variant, tested[variant].mean, tested[variant].std, best[variant]] for variant in runs]
    print(tables.write_table(stem, f"Figure 2 on {data}. {PUBLISHED}", header, rows))
    epochs = [str(epoch) for epoch in range(1, len(curves[MODELS[0], 0]) + 1)]
    grid = [[*variant, *curve] for variant, curve in curves.items()]
    tables.write_table(stem.with_name("benefict_figure2_epochs"), "Validation RMSE by epoch", header[:2] + epochs, grid)
    by_depth = {name: {layers: tested[name, layers].mean for layers in LAYERS} for name in MODELS}
    plots.lines(stem.with_suffix(".png"), {data: by_depth}, "MLP layers", "test RMSE")
    by_epoch = {f"{name}, {layers}": dict(enumerate(curve, 1)) for (name, layers), curve in curves.items()}
    plots.lines(stem.with_name("benefict_figure2_epochs.png"), {data: by_epoch}, "epoch", "validation RMSE")


if __name__ == "__main__":
    script("benefict_figure2", main, DATA, OUT, SEEDS, K_CORE, *READING, settings=True)

"""WRONG ON PURPOSE: BENEFICT with held-out reviews in its profiles, to show what that leak does to its RMSE.

Nothing in the library can do this. The leaking row is no model's accuracy.
"""

import dataclasses
from pathlib import Path

import numpy as np
from scipy import stats

from recjax.cli.verb import DATA, K_CORE, OUT, READING, SEEDS, Arguments, script
from recjax.data.rows import SIDES, Rows
from recjax.evaluation.comparison import Lineup
from recjax.pipeline.registry import RATINGS
from recjax.ratings.benefict import Benefict, profile_arrays
from recjax.ratings.model import Regression
from recjax.report import tables
from recjax.training.model import mean_quality


@dataclasses.dataclass(frozen=True)
class FixedProfiles(Benefict):
    """Makes each profile once, from the reviews of `source`, whichever pair is asked about."""

    source: Rows | None = dataclasses.field(default=None, repr=False, compare=False)

    def regression(self, train: Rows) -> Regression:
        arrays = profile_arrays(self.source, self.review_vectors({}, self.source.texts))

        def predict(params, means, batch):
            return self.tower.apply({"params": params["tower"]}, *(means[side][batch[side]] for side in SIDES))

        means = {side: arrays[side]["means"] for side in SIDES}
        return Regression(means, super().regression(train).init, predict, lambda params: arrays | params)


def main(arguments: Arguments) -> None:
    """Test frozen BENEFICT on the same splits with honest profiles and with leaking ones, beside plain biases."""
    lineup, errors = Lineup(RATINGS, ["benefict", "bias"], {**arguments.settings, "fine_tune": False}), {}
    for trial in lineup.trials(arguments.table(), arguments.seeds, "random", None):
        honest, bias = lineup.prepared(trial).values()
        train, validation, test = map(trial.rows.take, trial.split)
        models = {
            "benefict": honest,
            "with its own review in a training pair's profiles": FixedProfiles(**vars(honest), source=train),
            "LEAKING: with the held-out reviews in them too": FixedProfiles(**vars(honest), source=trial.rows),
            "bias": bias,
        }
        for name, model in models.items():
            fit = model.fit(train, validation, trial.seed)
            errors.setdefault(name, []).append(mean_quality(fit.model.quality(fit.arrays, train, test))["rmse"])
    first, rows = errors["benefict"], []
    for name, own in errors.items():
        p = float(stats.ttest_rel(own, first, alternative="less").pvalue) if own is not first and len(own) > 1 else None
        rows.append([name, float(np.mean(own)), f"{np.mean(own) / np.mean(first) - 1:+.1%}", p])
    title = f"A leak on {Path(arguments.data).name}, {arguments.seeds} splits"
    print(tables.write_table(Path(arguments.out, "benefict_leak"), title, ["model", "RMSE", "change", "p"], rows))


if __name__ == "__main__":
    script("benefict_leak", main, DATA, OUT, SEEDS, K_CORE, *READING, settings=True)

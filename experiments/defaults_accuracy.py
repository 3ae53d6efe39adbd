"""A default model beside its baselines, and without each of its parts. `als` needs `pip install implicit`."""

import dataclasses
from pathlib import Path

from scipy import sparse

from recjax import catalog, retrieval
from recjax.cli.verb import COLUMNS, DATA, K_CORE, OUT, SEEDS, Arguments, Flag, script
from recjax.errors import require_choice
from recjax.evaluation.comparison import configured, scores, trials
from recjax.report import tables
from recjax.retrieval.model import RetrievalModel
from recjax.training.model import Fit
from recjax.training.search import choose

RIVALS = {"ratings": ["bias"], "top_n": ["ease", "als", "popularity"], "rationales": ["bper", "counts"]}
ALS_GRID = {
    "factors": (8, 16, 32, 64, 128),
    "l2": (1.0, 10.0, 30.0, 100.0, 300.0),
    "alpha": (1.0, 3.0, 10.0, 30.0, 100.0),
}


@dataclasses.dataclass(frozen=True)
class Als(RetrievalModel):
    """`implicit`'s ALS, tuned on validation rows."""

    factors: int | None = None
    l2: float | None = None
    alpha: float | None = None

    def fit(self, train, validation, seed):
        loss = (lambda model: model.loss(model.solve(train, seed), train, validation)) if validation else None
        model = choose(self, ALS_GRID, loss)
        return Fit(model, model.solve(train, seed))

    def solve(self, rows, seed):
        import threadpoolctl
        from implicit.cpu.als import AlternatingLeastSquares

        with threadpoolctl.threadpool_limits(1, "blas"):
            als = AlternatingLeastSquares(self.factors, self.l2, self.alpha, random_state=seed)
            als.fit(sparse.csr_matrix(rows.seen()), show_progress=False)
        return {"users": als.user_factors, "items": als.item_factors}

    def scorer(self, arrays, history):
        return lambda users: arrays["users"][users] @ arrays["items"].T


def main(arguments: Arguments) -> None:
    """Test a task's default on the same splits as its rivals. Changes and p-values are against the first rival."""
    require_choice("task", arguments.task, RIVALS)
    retrieval.MODELS["als"] = Als
    models = configured(arguments.task, [*(arguments.rivals or RIVALS[arguments.task]), "default"], arguments.settings)
    default = models["default"]
    if arguments.ablation:
        models |= {f"default without {part}": dataclasses.replace(default, without=part) for part in default.parts}
    runs = {name: [] for name in models}
    table = arguments.table()
    for trial in trials(table, arguments.task, arguments.seeds, arguments.split, arguments.settings, arguments.out):
        for name, model in models.items():
            runs[name].append(trial.run(model))
    results = [s for s in scores(runs, pair_cases=arguments.split == "time") if s.metric in ("rmse", "ndcg@10")]
    rows = [
        [s.model, s.mean, s.std, f"{s.mean / results[0].mean - 1:+.2%}", s.p_value, round(s.seconds)] for s in results
    ]
    title = f"{catalog.name_of(default)} on {Path(arguments.data).name}, {arguments.seeds} × {arguments.split} split"
    header = ["model", results[0].metric, "spread", "change", "p", "seconds"]
    print(tables.write_table(Path(arguments.out, f"defaults_{arguments.task}_{arguments.split}"), title, header, rows))


if __name__ == "__main__":
    script(
        "defaults_accuracy",
        main,
        DATA,
        Flag("task", f"One of {', '.join(RIVALS)}.", required=True),
        Flag("rivals", "The models to compare with, in place of the usual ones.", list),
        Flag("ablation", "Also test the default without each of its parts.", bool, False),
        Flag("split", "random or time.", str, "random"),
        SEEDS,
        OUT,
        K_CORE,
        *COLUMNS,
        settings=True,
    )

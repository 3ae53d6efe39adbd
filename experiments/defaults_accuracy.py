"""A default model beside its baselines, and without each of its parts. `als` needs `pip install implicit`."""

import dataclasses
from pathlib import Path

from scipy import sparse

from recjax import retrieval
from recjax.cli.verb import DATA, K_CORE, OUT, READING, SEEDS, Arguments, Flag, script
from recjax.errors import require_choice
from recjax.evaluation.comparison import Lineup, scores
from recjax.pipeline import registry
from recjax.report import tables
from recjax.retrieval.model import RetrievalModel
from recjax.training.model import Fit
from recjax.training.search import choose

RIVALS = {"ratings": ["bias"], "top_n": ["blend", "ease", "als", "popularity"], "rationales": ["bper", "counts"]}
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
    """Score a task's default on the same splits as its rivals. Changes and p-values are against the first rival.

    The scores are of the validation rows, so that tuning with this script leaves the test rows unread.
    """
    require_choice("task", arguments.task, RIVALS)
    retrieval.MODELS["als"] = Als
    lineup = Lineup(arguments.task, [*(arguments.rivals or RIVALS[arguments.task]), "default"], arguments.settings)
    models = lineup.models
    default = models["default"]
    if arguments.ablation:
        models |= {f"default without {part}": dataclasses.replace(default, without=part) for part in default.parts}
    runs = {name: [] for name in models}
    table = arguments.table(items=arguments.items)
    for trial in lineup.trials(table, arguments.seeds, arguments.split, arguments.out):
        for name, model in models.items():
            run = trial.tuned(model, lineup.given.get(name, ()), arguments.test)
            runs[name].append(run if arguments.test else dataclasses.replace(run, cases=run.validation))
    results = [s for s in scores(runs, pair_cases=arguments.split != "random") if s.metric in ("rmse", "ndcg@10")]
    rows = [
        [s.model, s.mean, s.std, f"{s.mean / results[0].mean - 1:+.2%}", s.p_value, round(s.seconds)] for s in results
    ]
    title = f"{registry.name_of(default)} on {Path(arguments.data).name}, {arguments.seeds} × {arguments.split} split"
    title += ", test rows" if arguments.test else ", validation rows"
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
        Flag("test", "Score the test rows. Ask for it once, after the settings are final.", bool, False),
        Flag("split", "random, time or last.", str, "random"),
        Flag("items", "A table of items with their titles."),
        SEEDS,
        OUT,
        K_CORE,
        *READING,
        settings=True,
    )

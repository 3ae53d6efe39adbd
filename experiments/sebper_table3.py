"""Table 3 of Xu et al. (2022): the rationale rankers, each with the paper's search, and a sweep of μ."""

import itertools
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from recjax.cli.verb import DATA, K_CORE, OUT, READING, SEEDS, Arguments, Flag, script
from recjax.evaluation.comparison import Lineup, p_value, scores
from recjax.pipeline.registry import RATIONALES
from recjax.pipeline.settings import configure
from recjax.rationales.bper import BperLarge
from recjax.report import plots, tables
from recjax.training.model import Predictor

METRICS = ("ndcg@10", "precision@10", "recall@10", "f1@10")
MODELS = ["bper", "rand", "pitf", "bper+", "bper-large", "se-bper", "se-bper+"]
PUBLISHED = {  # nDCG, precision, recall and F1 at 10, in percent
    "Amazon": {
        "rand": (0.014, 0.004, 0.027, 0.006),
        "pitf": (9.366, 1.824, 14.125, 3.149),
        "bper": (10.285, 1.942, 15.147, 3.360),
        "bper+": (10.623, 1.919, 14.936, 3.317),
        "bper-large": (10.422, 1.956, 15.044, 3.462),
        "se-bper": (11.833, 2.175, 16.541, 3.844),
        "se-bper+": (12.415, 2.306, 17.452, 4.074),
    },
    "TripAdvisor": {
        "rand": (0.005, 0.002, 0.011, 0.004),
        "pitf": (3.725, 1.111, 5.851, 1.788),
        "bper": (4.091, 1.236, 6.549, 1.992),
        "bper+": (4.755, 1.565, 8.151, 2.515),
        "bper-large": (4.108, 1.241, 6.556, 2.087),
        "se-bper": (5.042, 1.574, 8.332, 2.647),
        "se-bper+": (5.117, 1.637, 8.560, 2.748),
    },
    "Yelp": {
        "rand": (0.003, 0.001, 0.007, 0.002),
        "pitf": (1.844, 0.635, 4.172, 1.068),
        "bper": (1.912, 0.723, 4.768, 1.218),
        "bper+": (1.957, 0.742, 4.544, 1.225),
        "bper-large": (1.928, 0.732, 4.772, 1.270),
        "se-bper": (2.011, 0.767, 4.925, 1.327),
        "se-bper+": (2.024, 0.782, 4.981, 1.352),
    },
}
WIDE = "bper-large"  # SE-BPER from a random start, so the test of the semantic one
MUS = [str(step / 10) for step in range(11)]
POWERS = ["1e-1", "1e-2", "1e-3", "1e-4", "1e-5"]


def with_variants(names: Iterable[str], starts: list[str], heads: list[str]) -> dict[str, tuple[str, dict[str, str]]]:
    """Each row's model and its further settings, by label: SE-BPER from other starts, and SE-BPER+ with each head."""
    rows = {}
    for name in names:
        if name == "se-bper+":
            rows |= {name if head == "linear" else f"{name}, {head}": (name, {"pretrain_head": head}) for head in heads}
        else:
            rows[name] = name, {}
        for encoder, _, pooling in (start.rpartition(":") for start in starts if name == "se-bper"):
            changes = {"pooling": pooling} | ({"encoder": encoder} if encoder else {})
            rows[" ".join([f"{name},", *Path(encoder).parts[-1:], pooling])] = name, changes
    return rows


def grid_of(model: Predictor, arguments: Arguments) -> list[Predictor]:
    """The model at each point of its search. The 20-wide ones take larger batches, and may have a grid of their own."""
    rates, l2s = arguments.learning_rates, arguments.l2s
    if not isinstance(model, BperLarge):
        rates, l2s = arguments.narrow_learning_rates or rates, arguments.narrow_l2s or l2s
    grid = itertools.product(rates, l2s, arguments.negative_counts)
    models = (configure(model, {"learning_rate": rate, "l2": l2, "negatives": count}) for rate, l2, count in grid)
    return list(dict.fromkeys(models))


def main(arguments: Arguments) -> None:
    """Rank rationales with each model. On each split, its settings and μ are searched on validation rows."""
    lineup = Lineup(RATIONALES, [*arguments.models, "counts"], arguments.settings)
    variants = with_variants(lineup.models, arguments.starts, arguments.heads)
    runs, mus = {label: [] for label in variants}, [float(mu) for mu in arguments.mus]
    for trial in lineup.trials(arguments.table(), arguments.seeds, "random", arguments.out):
        models = {
            label: trial.prepared(configure(lineup.models[name], {"mu": None} | lineup.given[name] | changes))
            for label, (name, changes) in variants.items()
        }
        for label, model in models.items():
            runs[label].append(trial.best_of(grid_of(model, arguments), {"mu": mus} if hasattr(model, "mu") else {}))
    results = {(score.model, score.metric): score for score in scores(runs)}
    write_table(Path(arguments.out, "sebper_table3"), Path(arguments.data).name, runs, results)

    swept = {
        name: {mu: 100 * results[name, f"ndcg@10 mu={mu}"].mean for mu in mus}
        for name in runs
        if hasattr(models[name], "mu")
    }
    if swept:
        stem, rows = Path(arguments.out, "sebper_mu"), [[name, *values.values()] for name, values in swept.items()]
        print("\n" + tables.write_table(stem, "Test nDCG@10 in % by μ", ["model", *map(str, mus)], rows, digits=2))
        plots.lines(stem.with_suffix(".png"), {"The weight of the user's side": swept}, "μ", "nDCG@10 in %")


def write_table(stem: Path, data: str, runs: dict, results: dict) -> None:
    rows = []
    for name, own in runs.items():
        ndcg, precision, recall = (100 * results[name, metric].mean for metric in METRICS[:3])
        # The paper's own rows take F1 from the mean precision and the mean recall.
        f1, first = 2 * precision * recall / (precision + recall or 1), results[name, METRICS[0]]
        chosen = " ".join(
            f"{key}={'/'.join(str(run.settings[key]) for run in own)}"
            for key in ("learning_rate", "l2", "negatives", "alpha", "mu")
            if own[0].settings.get(key) is not None
        )
        timed = [run for run in own if run.curve]
        epochs = f"{np.mean([run.settings['epochs'] for run in timed]):g}" if timed else None
        seconds = round(np.mean([run.epoch_seconds[run.settings["epochs"] - 1] for run in timed])) if timed else None
        spread = None if first.std is None else 100 * first.std
        wide = p_value(own, runs[WIDE], METRICS[0]) if WIDE in runs else None
        rows.append([data, name, ndcg, precision, recall, f1, spread, first.p_value, wide, epochs, seconds, chosen])
    rows += [
        [f"{source} (published)", name, *values, *[None] * 6]
        for source, table in PUBLISHED.items()
        for name, values in table.items()
    ]
    header = [
        "data",
        "model",
        *METRICS,
        "nDCG's spread",
        f"p (above {next(iter(runs))})",
        f"p (above {WIDE})",
        "best epoch",
        "seconds to it",
    ]
    print(tables.write_table(stem, "Table 3, in %", [*header, "settings on each split"], rows, digits=3))
    series = {
        source: {row[1]: row[2] for row in rows if row[0] == source} for source in dict.fromkeys(r[0] for r in rows)
    }
    plots.bars(stem.with_suffix(".png"), {"Table 3": series}, "nDCG@10 in %")


if __name__ == "__main__":
    script(
        "sebper_table3",
        main,
        DATA,
        OUT,
        SEEDS,
        Flag("models", "The models. Each is tested against the first, and counts is always added.", list, MODELS),
        Flag("learning_rates", "The learning rates to search.", list, POWERS),
        Flag("l2s", "The L2 penalties to search.", list, POWERS),
        Flag("narrow_learning_rates", "Other learning rates for pitf, bper and bper+.", list, []),
        Flag("narrow_l2s", "Other L2 penalties for pitf, bper and bper+.", list, []),
        Flag("negative_counts", "The numbers of negatives to search.", list, ["2", "3", "4", "5"]),
        Flag("mus", "The values of μ to score on the test rows, beside the one chosen.", list, MUS),
        Flag("starts", "Further starts for se-bper, each as POOLING or ENCODER:POOLING.", list, []),
        Flag("heads", "The pretraining heads of se-bper+.", list, ["linear", "product"]),
        K_CORE,
        *READING,
        settings=True,
    )

"""The default highlights beside the paper's, as a sentiment model judges them."""

import collections
from pathlib import Path

import numpy as np

import recjax
from recjax.cli.verb import DATA, K_CORE, OUT, READING, SEEDS, Arguments, Flag, script
from recjax.encoders import pretrained
from recjax.evaluation.judge import balanced_sample, judge_highlights
from recjax.highlights.verdict import Verdict
from recjax.report import tables


def main(arguments: Arguments) -> None:
    """On each split, hold out reviews, half of them positive, train on the rest, and judge 20-token spans."""
    reviews, results = arguments.table(need=("user", "item", "rating", "text")), collections.defaultdict(list)
    for seed in range(arguments.seeds):
        chosen = balanced_sample(reviews, arguments.count, seed)[0]
        held_out, rest = (
            reviews.take(chosen),
            reviews.keep(~np.isin(np.arange(len(reviews)), chosen), "held out"),
        )
        for part in ("", *(Verdict.parts if arguments.ablation else ())):
            model = recjax.Recommender.fit(rest, "verdict", encoder=arguments.encoder, without=part)
            methods = ["verdict"] if part else arguments.methods
            for score in judge_highlights(model, held_out, methods, count=arguments.count, seed=seed):
                results[score.method + f" without {part}" * bool(part)].append((score.accuracy, score.auc))
    rows = [[method, *np.mean(values, axis=0).tolist()] for method, values in results.items()]
    title = f"A model's judgement of {len(chosen):,} reviews, mean of {arguments.seeds} splits"
    print(
        tables.write_table(
            Path(arguments.out, "defaults_highlights"), title, ["method", "accuracy", "AUC"], rows, digits=3
        )
    )


if __name__ == "__main__":
    script(
        "defaults_highlights",
        main,
        DATA,
        Flag("methods", "The highlighters and baselines.", list, ["verdict", "attention", "first"]),
        Flag("count", "How many reviews to judge on each split.", int, 2000),
        Flag("encoder", "The encoder of the attention, and the tokenizer of all.", str, pretrained.BERT),
        Flag("ablation", "Also judge the default without each of its parts.", bool, False),
        SEEDS,
        OUT,
        K_CORE,
        *READING,
    )

"""What the defaults lose by serving newcomers from a history, and by `update` in place of training again."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from scipy import sparse

import recjax
from recjax.cli.verb import COLUMNS, DATA, K_CORE, OUT, SEEDS, Arguments, Flag, script
from recjax.data.rows import index_reviews
from recjax.data.splits import random_split
from recjax.report import tables
from recjax.retrieval.model import wanted
from recjax.training.ranking import CUTOFF, NDCG, list_quality


def history_ndcg(reviews: recjax.Reviews, seed: int) -> list[float]:
    """The nDCG of a fifth of the users, when they are in training and when only `history` has them."""
    rows, users, items = index_reviews(reviews)
    known, _, test = random_split(rows, seed, validation=0, test=0.2)
    outside = np.random.default_rng(seed).random(rows.user_count) < 0.2
    judged, truth = wanted(
        rows, rows.take(test[outside[rows.users[test]] & np.isin(rows.users[test], rows.users[known])]), None
    )
    inside, theirs = (reviews.table.take(known[outside[rows.users[known]] == side]) for side in (False, True))
    answers = (
        recjax.Recommender.fit(reviews.table.take(known), "blend").recommend_all(users.name(judged), reasons=False),
        recjax.Recommender.fit(inside, "blend").recommend_all(history=theirs, reasons=False),
    )
    ranked = ({each.user: items.index([entry.item for entry in each]) for each in lists} for lists in answers)
    lists = (np.array([by_user[user][:CUTOFF] for user in users.name(judged)]) for by_user in ranked)
    return [float(list_quality(each, sparse.csr_array(truth))[NDCG].mean()) for each in lists]


def command_seconds(cache: Path, *words: str) -> float:
    started = time.perf_counter()
    environment = os.environ | {"RECJAX_CACHE": str(cache)}
    subprocess.run([sys.executable, "-m", "recjax", *words], env=environment, check=True, capture_output=True)
    return time.perf_counter() - started


def update_facts(reviews: recjax.Reviews, seed: int, folder: Path, model: str) -> list[float]:
    """The test RMSE of the stale, the updated and the retrained model, then the last two commands' seconds."""
    first, further, test = random_split(index_reviews(reviews)[0], seed, validation=0.18, test=0.1)
    for name, part in {"first": first, "further": further, "both": np.append(first, further)}.items():
        pq.write_table(reviews.table.take(part), folder / f"{name}.parquet")
    train = "train", f"--model={model}"
    command_seconds(folder / "cache", *train, f"--data={folder}/first.parquet", f"--out={folder}/stale")
    update = "update", f"--model_dir={folder}/stale", f"--data={folder}/further.parquet", f"--out={folder}/updated"
    seconds = [
        command_seconds(folder / "cache", *update),
        command_seconds(folder / "empty", *train, f"--data={folder}/both.parquet", f"--out={folder}/retrained"),
    ]
    pairs = reviews.table.take(test)
    predictions = (recjax.Recommender.load(folder / name).predict(pairs) for name in ("stale", "updated", "retrained"))
    return [
        float(recjax.rmse(each.to_pandas().prediction.to_numpy(), pairs["rating"].to_numpy())) for each in predictions
    ] + seconds


def main(arguments: Arguments) -> None:
    """Measure `recommend --history`, and `update` with a further quarter of the rows."""
    reviews, out = arguments.table(need=("user", "item", "rating")), Path(arguments.out)
    inside, outside = np.mean([history_ndcg(reviews, seed) for seed in range(arguments.seeds)], axis=0).tolist()
    header = ["nDCG@10 in training", "by history", "ratio"]
    print(tables.write_table(out / "defaults_history", "Newcomers", header, [[inside, outside, outside / inside]]))
    facts = []
    for seed in range(arguments.updates):
        with tempfile.TemporaryDirectory() as folder:
            facts.append(update_facts(reviews, seed, Path(folder), arguments.model))
    if facts:
        stale, updated, retrained, *seconds = np.mean(facts, axis=0).tolist()
        header = ["stale RMSE", "updated", "retrained", "gain recovered", "update, s", "train from an empty cache, s"]
        rows = [[stale, updated, retrained, (stale - updated) / (stale - retrained), *seconds]]
        print(tables.write_table(out / "defaults_update", "Update", header, rows))


if __name__ == "__main__":
    script(
        "defaults_newcomers",
        main,
        DATA,
        SEEDS,
        Flag("updates", "On how many splits to measure update.", int, 5),
        Flag("model", "The model to update.", str, "default"),
        OUT,
        K_CORE,
        *COLUMNS,
    )

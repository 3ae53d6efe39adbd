"""What the defaults lose by serving newcomers from a history."""

from pathlib import Path

import numpy as np
from scipy import sparse

import recjax
from recjax.cli.verb import DATA, K_CORE, OUT, READING, SEEDS, Arguments, script
from recjax.data.rows import Rows
from recjax.data.splits import random_split
from recjax.report import tables
from recjax.retrieval.model import relevant_items
from recjax.training.ranker import CUTOFF, NDCG, list_quality


def history_ndcg(reviews: recjax.Reviews, seed: int) -> list[float]:
    """The nDCG of a fifth of the users, when they are in training and when only `history` has them."""
    rows = Rows.of(reviews)
    users, items = rows.user_ids, rows.item_ids
    known, _, test = random_split(rows, seed, validation=0, test=0.2)
    outside = np.random.default_rng(seed).random(rows.user_count) < 0.2
    judged, truth = relevant_items(
        rows.take(test[outside[rows.users[test]] & np.isin(rows.users[test], rows.users[known])]), None
    )
    inside, theirs = (reviews.take(known[outside[rows.users[known]] == side]) for side in (False, True))
    answers = (
        recjax.Recommender.fit(reviews.take(known), "next-item").recommend_all(users.name(judged), reasons=False),
        recjax.Recommender.fit(inside, "next-item").recommend_all(history=theirs, reasons=False),
    )
    ranked = ({each.user: items.index([entry.item for entry in each]) for each in lists} for lists in answers)
    lists = (np.array([by_user[user][:CUTOFF] for user in users.name(judged)]) for by_user in ranked)
    return [float(list_quality(each, sparse.csr_array(truth))[NDCG].mean()) for each in lists]


def main(arguments: Arguments) -> None:
    """Measure `recommend --history`."""
    reviews, out = arguments.table(need=("user", "item", "rating")), Path(arguments.out)
    inside, outside = np.mean([history_ndcg(reviews, seed) for seed in range(arguments.seeds)], axis=0).tolist()
    header = ["nDCG@10 in training", "by history", "ratio"]
    print(tables.write_table(out / "defaults_history", "Newcomers", header, [[inside, outside, outside / inside]]))


if __name__ == "__main__":
    script(
        "defaults_newcomers",
        main,
        DATA,
        SEEDS,
        OUT,
        K_CORE,
        *READING,
    )

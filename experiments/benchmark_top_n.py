"""Top-10 lists for all users beside `implicit`'s batch `recommend`, which needs `pip install implicit`."""

from pathlib import Path

import numpy as np
import threadpoolctl
from implicit.cpu.als import AlternatingLeastSquares
from measuring import TOYS, timed
from scipy import sparse

import recjax
from recjax.cli.verb import DATA, K_CORE, OUT, READING, Arguments, script
from recjax.data.rows import Rows
from recjax.report import tables

_ROUNDS = 5


def main(arguments: Arguments) -> None:
    """Time two top-N models and ALS at its default 100 factors, taking turns. All leave out what was seen.

    Where the table has no text, as the generated one has not, the models have no text part.
    """
    reviews = arguments.table() if arguments.data else recjax.generate_shop(*TOYS).to_pandas().drop(columns="text")
    rows = Rows.of(recjax.read_reviews(reviews))
    models = {name: recjax.Recommender.fit(reviews, name) for name in ("next-item", "blend")}
    ids, seen = rows.user_ids.ids.to_pylist(), sparse.csr_matrix(rows.seen())
    with threadpoolctl.threadpool_limits(1, "blas"):
        als = AlternatingLeastSquares(iterations=3, random_state=0)
        als.fit(seen, show_progress=False)
    contestants = {
        "next-item, top_items": lambda: models["next-item"].top_items(ids),
        "next-item, recommend_all(reasons=False)": lambda: models["next-item"].recommend_all(ids, reasons=False),
        "blend, top_items": lambda: models["blend"].top_items(ids),
        "implicit": lambda: als.recommend(np.arange(seen.shape[0]), seen, N=10),
    }
    seconds = np.array([[timed(work)[1] for work in contestants.values()] for _ in range(_ROUNDS)])
    medians = np.median(seconds, axis=0)
    result = [list(row) for row in zip(contestants, seconds[0], medians, medians[-1] / medians, strict=True)]
    header = ["tool", "first call, s", "median, s", "faster than implicit by"]
    print(tables.write_table(Path(arguments.out, "top_n"), f"Lists for {len(ids):,} users", header, result, digits=2))


if __name__ == "__main__":
    data = DATA._replace(required=False, help="A review table. Default: a generated one of Toys' size.")
    script("benchmark_top_n", main, data, K_CORE, OUT, *READING)

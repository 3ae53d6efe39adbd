"""Whether `want` lists items that people rate higher in that respect, by stars that no model sees."""

from pathlib import Path

import pandas as pd

import recjax
from recjax.cli.verb import OUT, Arguments, Flag, script
from recjax.report import tables


def main(arguments: Arguments) -> None:
    """Give the mean stars of the items on all users' lists, with and without the wish."""
    model, stars = recjax.Recommender.load(arguments.model_dir), pd.read_parquet(arguments.stars)
    rows = []
    for wish in arguments.want:
        given = stars[stars[wish] > 0]
        means = given[wish].groupby(given["item"].astype(str)).mean()
        plain, steered = (model.top_items(all_users=True, want=want).to_pandas() for want in ((), wish))
        kept = len(plain.merge(steered, on=["user", "item"])) / len(plain)
        rows.append([wish, *(float(each["item"].map(means).mean()) for each in (plain, steered)), kept])
    header = ["wish", "stars without", "stars with", "share of entries kept"]
    print(tables.write_table(Path(arguments.out, "defaults_steering"), "Steering", header, rows, 2))


if __name__ == "__main__":
    script(
        "defaults_steering",
        main,
        Flag("model_dir", "A trained model.", required=True),
        Flag("stars", "A Parquet file with item, and a column of stars for each wish.", required=True),
        Flag("want", "The wishes.", list, ["location"]),
        OUT,
    )

"""Table 1 of Pugoy and Kao (2020): the size of a review data set."""

from pathlib import Path

from recjax.cli.verb import DATA, K_CORE, OUT, READING, Arguments, script
from recjax.report import plots, tables

COUNTS = ("reviews", "users", "items")
PUBLISHED = {
    "Toys and Games (published)": (167_597, 19_412, 11_924),
    "Digital Music (published)": (64_706, 5_541, 3_568),
    "Yelp-Dense (published)": (159_114, 8_919, 7_122),
    "Yelp-Sparse (published)": (229_907, 45_981, 11_537),
}


def main(arguments: Arguments) -> None:
    """Count a table of reviews, beside the published counts. Yelp-Dense is the Yelp file with --k_core=5."""
    overview = arguments.table().overview()
    sizes = {Path(arguments.data).name: tuple(getattr(overview, count) for count in COUNTS)} | PUBLISHED
    stem = Path(arguments.out, "benefict_table1")
    print(tables.write_table(stem, "Table 1", ["data", *COUNTS], [[name, *counts] for name, counts in sizes.items()]))
    series = {name: dict(zip(COUNTS, counts, strict=True)) for name, counts in sizes.items()}
    plots.bars(stem.with_suffix(".png"), {"Table 1": series}, "count")


if __name__ == "__main__":
    script("benefict_table1", main, DATA, OUT, K_CORE, *READING)

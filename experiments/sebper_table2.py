"""Table 2 of Xu et al. (2022): the size of a rationale data set."""

from pathlib import Path

import numpy as np

from recjax.cli.verb import DATA, K_CORE, OUT, READING, Arguments, script
from recjax.data.rows import Rows
from recjax.report import plots, tables

COUNTS = ("users", "items", "rationales", "pairs", "triples")
PUBLISHED = {
    "Amazon (published)": (109_121, 47_113, 33_767, 568_838, 793_481),
    "TripAdvisor (published)": (123_374, 200_475, 76_293, 1_377_605, 2_618_340),
    "Yelp (published)": (895_729, 164_779, 126_696, 2_608_860, 3_875_118),
}


def main(arguments: Arguments) -> None:
    """Count an EXTRA folder or a rationale table, beside the published counts."""
    rows = Rows.of(arguments.table(need=("user", "item", "rationales")))
    pairs = rows.pairs()
    records, rationales = rows.rationales.nonzero()
    triples = np.unique(np.stack([pairs[records], rationales]), axis=1).shape[1]
    sizes = {
        Path(arguments.data).name: (
            len(rows.user_ids),
            len(rows.item_ids),
            len(rows.phrases),
            int(pairs.max()) + 1,
            triples,
        )
    }
    sizes |= PUBLISHED
    header = ["data", *COUNTS, "rationales per pair", "density × 1e10"]
    table = [[name, u, i, e, p, t, t / p, 1e10 * t / (u * i * e)] for name, (u, i, e, p, t) in sizes.items()]
    stem = Path(arguments.out, "sebper_table2")
    print(tables.write_table(stem, "Table 2", header, table, digits=2))
    series = {name: dict(zip(COUNTS, np.log10(counts), strict=True)) for name, counts in sizes.items()}
    plots.bars(stem.with_suffix(".png"), {"Table 2": series}, "log10 of the count")


if __name__ == "__main__":
    script("sebper_table2", main, DATA, OUT, K_CORE, *READING)

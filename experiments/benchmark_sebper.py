"""SE-BPER's training speed and memory on generated triples of a given size."""

import resource
from pathlib import Path

import numpy as np
from scipy import sparse

from recjax.cli.verb import OUT, Arguments, Flag, script
from recjax.data.rows import Rows
from recjax.errors import require_choice
from recjax.rationales.se_bper import SeBper
from recjax.report import tables

SIZES = {  # users, items, rationales, triples
    "amazon": (109_121, 47_113, 33_767, 793_481),
    "tenth": (10_912, 4_711, 3_377, 79_348),
    "yelp": (895_729, 164_779, 126_696, 3_875_118),
}


def generated_rows(users: int, items: int, rationales: int, triples: int) -> Rows:
    """One triple a row. Every id occurs, and some are far more common than others."""
    generator = np.random.default_rng(0)

    def skewed(count: int) -> np.ndarray:
        further = (generator.random(triples - count) ** 2 * count).astype(np.int32)
        return generator.permutation(np.append(np.arange(count, dtype=np.int32), further))

    matrix = sparse.csr_array((np.ones(triples, np.float32), skewed(rationales), np.arange(triples + 1)))
    blank = np.full(triples, np.nan, np.float32), np.full(triples, "", object)
    return Rows(skewed(users), skewed(items), users + 1, items + 1, *blank, matrix, list(map(str, range(rationales))))


def main(arguments: Arguments) -> None:
    """Train SE-BPER for two epochs at d = 768, batch 32 and 3 negatives, from random rationale vectors."""
    require_choice("size", arguments.size, SIZES)
    rows = generated_rows(*SIZES[arguments.size])
    vectors = np.random.default_rng(0).standard_normal((len(rows.phrases), 768), np.float32)
    first, second = np.diff(SeBper(epochs=2).fit_from(vectors, rows, None, seed=0).epoch_seconds, prepend=0).tolist()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    header = ["size", "triples/s, first epoch with compilation", "triples/s, second epoch", "peak GB"]
    result = [[arguments.size, round(len(rows) / first), round(len(rows) / second), peak]]
    print(
        tables.write_table(Path(arguments.out, f"sebper_speed_{arguments.size}"), "SE-BPER", header, result, digits=2)
    )


if __name__ == "__main__":
    script("benchmark_sebper", main, Flag("size", f"One of {', '.join(SIZES)}.", str, "amazon"), OUT)

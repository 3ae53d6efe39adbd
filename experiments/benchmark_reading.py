"""Reading a clean CSV or JSON Lines file, beside pyarrow's bare parse of it."""

import statistics
import tempfile
from pathlib import Path

import pandas as pd
import pyarrow.csv
import pyarrow.json
from measuring import timed

import recjax
from recjax.cli.verb import DATA, OUT, Arguments, Flag, script
from recjax.report import tables

_ROUNDS = 7


def frame_of(data: str | None, rows: int) -> pd.DataFrame:
    """So many generated reviews, or copies of the given ones by other users."""
    if not data:
        return recjax.generate_shop(rows // 10, rows // 25, rows).to_pandas()
    frame = recjax.read_reviews(data).to_pandas()
    copies = (frame.assign(user=frame.user + f"-{copy}") for copy in range(-(-rows // len(frame))))
    return pd.concat(copies)[:rows]


def main(arguments: Arguments) -> None:
    """Time `read_reviews` and pyarrow in turns, in a process that has imported both."""
    frame, results = frame_of(arguments.data, arguments.rows), []
    multiline = pyarrow.csv.ParseOptions(
        newlines_in_values=any(frame[role].str.contains("\n").any() for role in frame.select_dtypes("str"))
    )
    formats = {
        "CSV": (lambda path: frame.to_csv(path, index=False), lambda path: pyarrow.csv.read_csv(path, None, multiline)),
        "JSON Lines": (
            lambda path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
            pyarrow.json.read_json,
        ),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, (write, parse) in formats.items():
            write(path := Path(folder, name))
            turns = [[timed(read, path)[1] for read in (recjax.read_reviews, parse)] for _ in range(_ROUNDS)]
            own, bare = map(statistics.median, zip(*turns, strict=True))
            results.append([name, round(path.stat().st_size / 1e6), own, bare, own / bare])
    header = ["format", "MB", "recjax, s", "pyarrow, s", "ratio"]
    print(tables.write_table(Path(arguments.out, "reading"), f"{len(frame):,} reviews", header, results, digits=2))


if __name__ == "__main__":
    data = DATA._replace(required=False, help="Reviews to copy. Default: generated ones.")
    script("benchmark_reading", main, data, Flag("rows", "How many reviews.", int, 1_000_000), OUT)

"""Every verb through the command line and through Python, cold and warm, at two sizes. It needs no network."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import SHAPES, encoding_operations, peak_operations

import recjax
from recjax.cli.verb import OUT, Arguments, Flag, script
from recjax.encoders.encoder import Encoder
from recjax.encoders.untrained import write_untrained
from recjax.errors import require, require_choice
from recjax.progress import log
from recjax.report import tables

# Each verb's flags, and the same in Python. `new.csv` has a further hundredth of the rows.
VERBS = {
    "inspect": ("--data=reviews.csv", "recjax.read_reviews('reviews.csv').overview()"),
    "train": (
        "--data=reviews.csv --out=model --encoder={encoder}",
        "recjax.Recommender.fit('reviews.csv', encoder=encoder).save('model')",
    ),
    "update": ("--model_dir=model --data=new.csv --out=updated", "model.update('new.csv').save('updated')"),
    "predict": ("--model_dir=model --pairs=new.csv", "model.predict('new.csv')"),
    "recommend": ("--model_dir=model --users=new.csv", "model.recommend_all('new.csv')"),
    "rank": ("--model_dir=model --pairs=new.csv", "model.rank('new.csv')"),
    "explain": ("--model_dir=model --user=customer-007 --item=kettle-01", "model.explain('customer-007', 'kettle-01')"),
    "describe": ("--model_dir=model --item=kettle-01", "model.describe('kettle-01')"),
    "opinions": ("--model_dir=model --data=new.csv", "model.opinions('new.csv')"),
    "highlight": ("--model_dir=model --data=new.csv", "model.highlight('new.csv')"),
    "report": ("--model_dir=model --out=report.html", "recjax.write_report(model, 'report.html')"),
    "extract": (
        "--data=reviews.csv --out=r.jsonl --encoder={encoder}",
        "recjax.extract('reviews.csv', encoder=encoder)",
    ),
    "encode": ("--data=new.csv --out=vectors.npy --encoder={encoder}", "recjax.encode('new.csv', encoder)"),
    "compare": ("--data=reviews.csv --models=mean,bias", "recjax.compare('reviews.csv', ['mean', 'bias'])"),
}
WAYS = ("cold", "warm", "python")
_TWICE_IN_PYTHON = """
import json, sys, time, recjax
encoder, call = sys.argv[1:]
model, seconds = recjax.Recommender.load("model") if "model" in call.replace("'model'", "") else None, []
for _ in range(2):
    started = time.perf_counter()
    eval(call)
    seconds.append(time.perf_counter() - started)
print(json.dumps(seconds))
"""
# A child's peak memory starts at its parent's, so a small process stands between.
_WATCH = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.executable, [sys.executable, *sys.argv[1:]], os.environ), 0)
print([status, time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss])
"""


def process(folder: Path, *words: str) -> tuple[float, float, float, str]:
    """A Python process's seconds, its peak gigabytes, the share of the cores that it kept busy, and its last line."""
    environment = os.environ | {"RECJAX_CACHE": str(folder / "cache")}
    command, pipes = [sys.executable, "-c", _WATCH, *words], {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    output = subprocess.run(command, cwd=folder, env=environment, text=True, check=True, **pipes).stdout
    *_, last, facts = ["", *output.splitlines()]
    status, seconds, working, kilobytes = json.loads(facts)
    require(status == 0, f"{' '.join(words)} failed: {last}")
    return seconds, kilobytes * 1024 / 1e9, working / seconds / len(os.sched_getaffinity(0)), last


def write_shop(folder: Path, size: int) -> list[str]:
    """Writes the tables, in which no two texts are the same, and returns the new texts."""
    frame = recjax.generate_shop(size // 10, size // 25, size + size // 100).to_pandas()
    frame["text"] += " #" + frame.index.astype(str)
    frame[: -(size // 100)].to_csv(folder / "reviews.csv", index=False)
    frame[-(size // 100) :].to_csv(folder / "new.csv", index=False)
    return list(frame.text[-(size // 100) :])


def measure(folder: Path, verb: str, encoder: str, ways: list[str]) -> dict[str, float]:
    flags, call = VERBS[verb]
    command, row = ["-m", "recjax", verb, *(flag.format(encoder=encoder) for flag in flags.split())], {}
    for way in ways:
        if way != "warm":
            shutil.rmtree(folder / "cache", ignore_errors=True)
        if way == "python":
            row["Python, cold"], row["Python, warm"] = json.loads(
                process(folder, "-c", _TWICE_IN_PYTHON, encoder, call)[3]
            )
        else:
            row[f"command, {way}"], peak, busy, _ = process(folder, *command)
            row |= {"peak GB": peak, "cores busy": busy} if way == "cold" else {}
    return row


def beside_import(folder: Path, verb: str) -> float:
    """How many times as long as `python -c "import jax, flax"` the command takes, in the median of five turns."""
    commands = ["-m", "recjax", verb, *VERBS[verb][0].split()], ["-c", "import jax, flax"]
    turns = ([process(folder, *command)[0] for command in commands] for _ in range(5))
    return statistics.median(own / bare for own, bare in turns)


def main(arguments: Arguments) -> None:
    """Time the verbs on a generated shop, in seconds. Cold is an empty cache; warm is the same call again.

    A command's time includes start-up. A Python call's is that of the call, on a model that is already loaded.
    """
    for name, values, choices in (("verb", arguments.verbs, VERBS), ("way", arguments.ways, WAYS)):
        for value in values:
            require_choice(name, value, choices)
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder, encoder = Path(name), arguments.encoder
        if encoder in SHAPES:
            encoder = write_untrained(folder / "encoder", SHAPES[encoder], recjax.generate_shop()["text"])
        for size in map(int, arguments.sizes):
            texts = write_shop(folder, size)
            for verb in (verb for verb in VERBS if verb in ("train", *arguments.verbs)):
                rows.append({"verb": verb, "reviews": size} | measure(folder, verb, encoder, arguments.ways))
                log.info("%s", rows[-1])
                if verb == "explain":
                    rows[-1]["times importing JAX"] = beside_import(folder, verb)
                if verb == "encode":
                    rows[-1]["operations"] = encoding_operations(Encoder(encoder), texts)
    # Last, because this process takes the accelerator once it computes.
    for row in (row for row in rows if "operations" in row):
        limit = row.pop("operations") / peak_operations(Encoder().dtype)
        row["share of the limit"] = limit / row.get("Python, cold", row.get("command, cold"))
    header = list(dict.fromkeys(name for row in rows for name in row))
    print(
        tables.write_table(Path(arguments.out, "verbs"), "Seconds", header, [list(map(r.get, header)) for r in rows], 2)
    )


if __name__ == "__main__":
    script(
        "benchmark",
        main,
        Flag("sizes", "The numbers of reviews.", list, ["10000", "100000"]),
        Flag("verbs", "The verbs. train always runs, because the others need its model.", list, list(VERBS)),
        Flag("ways", "The command cold, the command warm, and Python.", list, list(WAYS)),
        Flag("encoder", f"A name, a folder, or {' or '.join(SHAPES)} for random weights of that shape.", str, "minilm"),
        OUT,
    )

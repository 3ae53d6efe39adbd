"""Checks recjax on this machine's accelerator, with no network, and prints one table to paste into a bug report.

Each part runs in a process of its own, so that it has the device's memory to itself and may fail alone.
"""

import importlib.util
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from recjax.cli.verb import OUT, Arguments, Flag, script
from recjax.errors import require_choice
from recjax.progress import log
from recjax.report import tables

PARTS = ["models", "encoding", "benefict", "amazon", "tripadvisor", "yelp", "tuning"]
PASSED, FAILED, UNFINISHED = "ok", "FAILED", "out of time"
# The most that a number may differ from the CPU's. Vectors have coordinates of about 1, and ratings run from 1 to 5.
_TOLERANCES = {"encoder, float32": 1e-3, "encoder, bfloat16": 0.1, "encoder, int8": 0.3}
_RATING_TOLERANCE = 0.02
_LEAST_SHARED = 0.97


class Row(NamedTuple):
    check: str
    outcome: str
    result: str


class Run(NamedTuple):
    outcome: str
    results: Any  # the JSON that it wrote, if any
    last_words: str


def run(name: str, flags: list[str], folder: Path, seconds: float, **variables: str) -> Run:
    """One of the scripts beside this one."""
    folder.mkdir(parents=True, exist_ok=True)
    for earlier in folder.glob("*.json"):
        earlier.unlink()
    words = [sys.executable, Path(__file__).with_name(f"{name}.py"), f"--out={folder}", *flags]
    env = os.environ | {"HF_HUB_OFFLINE": "1"} | variables
    with (folder / "log.txt").open("wb") as file:
        try:
            status = subprocess.run(words, stdout=file, stderr=file, env=env, timeout=seconds).returncode
            outcome = FAILED if status else PASSED
        except subprocess.TimeoutExpired:
            outcome = UNFINISHED
    lines = (folder / "log.txt").read_text("utf-8", "replace").strip().splitlines() or [""]
    return Run(outcome, next((json.loads(path.read_bytes()) for path in folder.glob("*.json")), None), lines[-1][:200])


def compared(name: str, own: list[Any], expected: list[Any]) -> Row:
    """Numbers by their largest difference, and lists by the share of the CPU's entries that they hold."""
    if isinstance(expected[0], float):
        difference = np.abs(np.subtract(own, expected)).max()
        fits = difference <= _TOLERANCES.get(name, _RATING_TOLERANCE)
        return Row(name, PASSED if fits else FAILED, f"within {difference:.1e} of the CPU")
    shared = sum(len(set(a) & set(b)) for a, b in zip(own, expected, strict=True)) / sum(len(set(b)) for b in expected)
    return Row(name, PASSED if shared >= _LEAST_SHARED else FAILED, f"{shared:.1%} of the CPU's answers")


def models(flags: list[str], folder: Path, seconds: float) -> Iterator[Row]:
    with ThreadPoolExecutor(1) as beside:
        one_cpu = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "1"}
        reference = beside.submit(run, "model_answers", flags, folder / "cpu", seconds, **one_cpu)
        own, cpu = run("model_answers", flags, folder / "device", seconds), reference.result()
    found, expected = (each.results or {"facts": {}, "answers": {}, "errors": {}} for each in (own, cpu))
    yield from (Row(name, "", fact) for name, fact in found["facts"].items())
    for name, answers in found["answers"].items():
        if reference := expected["answers"].get("encoder, float32" if name in _TOLERANCES else name):
            yield compared(name, answers, reference)
    for place, each, results in (("the device", own, found), ("the CPU", cpu, expected)):
        yield from (Row(name, FAILED, f"on {place}: {error[:200]}") for name, error in results["errors"].items())
        if each.outcome != PASSED:
            yield Row(f"the other models on {place}", each.outcome, each.last_words)


def timing(part: str, small: bool, folder: Path, seconds: float) -> Iterator[Row]:
    peers = [
        f"{tool}:{dtype}"
        for tool, package, dtype in (
            ("pytorch", "torch", "bfloat16"),
            ("sentence-transformers", "sentence_transformers", "float16"),
        )
        if importlib.util.find_spec(package) and not small
    ]
    shape, shrink = ("--encoder=tiny", "--shrink=500") if small else ("--encoder=bert-base", "--shrink=1")
    texts = [f"--reviews={40 if small else 8000}", "--joined=3", "--rounds=2"]
    title, name, flags = {
        "encoding": ("encoding", "benchmark_encoder", [shape, *texts, f"--peers={','.join(peers)}"]),
        "benefict": ("a BENEFICT epoch", "benchmark_tower", [shrink, "--nopeer"]),
        "tuning": ("fine-tuning", "benchmark_tuning", [shape, f"--pairs={16 if small else 256}"]),
    }.get(part, ("SE-BPER", "benchmark_sebper", [shrink, f"--size={part}", "--epochs=2", "--triples=64000"]))
    outcome, records, last_words = run(name, flags, folder, seconds)
    if outcome != PASSED:
        yield Row(f"{title} ({part})", outcome, last_words)
        return
    for record in records:
        values = {key: round(value, 4) if isinstance(value, float) else value for key, value in record.items()}
        yield Row(title, PASSED, "; ".join(f"{key}: {value}" for key, value in values.items() if value is not None))
    if part == "encoding" and not peers:
        yield Row(title, "", "PyTorch was not run beside it")


def main(arguments: Arguments) -> None:
    """Compare every model with its result on the CPU, and time the heavy work. The status is 1 unless all is ok."""
    for part in arguments.parts:
        require_choice("part", part, PARTS)
    rows, deadline = [], time.monotonic() + arguments.seconds
    for done, part in enumerate(arguments.parts):
        log.info("Checking %s (%d of %d).", part, done + 1, len(arguments.parts))
        # The models may take half of the time, and any other part twice its share of what is left.
        share = max(2 / (len(arguments.parts) - done), 0.5 * (part == "models"))
        folder, seconds = Path(arguments.out, "check", part), min(share, 1) * (deadline - time.monotonic())
        if part == "models":
            rows += models([f"--models={','.join(arguments.models)}"], folder, seconds)
        else:
            rows += timing(part, arguments.small, folder, seconds)
    print(tables.write_table(Path(arguments.out, "accelerator"), "recjax's check of an accelerator", Row._fields, rows))
    if any(row.outcome in (FAILED, UNFINISHED) for row in rows):
        sys.exit(f"Not all is ok. Each part's output is in log.txt under {Path(arguments.out, 'check')}.")


if __name__ == "__main__":
    script(
        "check_accelerator",
        main,
        Flag("parts", "What to check. amazon, tripadvisor and yelp are SE-BPER at EXTRA's sizes.", list, PARTS),
        Flag("models", "The models to compare with the CPU. Default: all.", list, []),
        Flag("small", "Time tiny inputs, to try the check itself on a CPU.", bool, False),
        Flag("seconds", "The most time that all of it may take.", int, 470),
        OUT,
    )

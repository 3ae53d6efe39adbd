import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

SCRIPTS = Path(__file__).parents[2] / "experiments"


def names_in(script):
    return runpy.run_path(str(SCRIPTS / f"{script}.py"))


def test_the_accelerator_check_runs_small_on_cpu_devices_without_a_network(tmp_path):
    flags = ["--small", "--models=mf,counts", "--parts=models,encoding,benefict,yelp,tuning", f"--out={tmp_path}"]
    env = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu", "HF_HOME": str(tmp_path / "empty")}
    subprocess.run([sys.executable, SCRIPTS / "check_accelerator.py", *flags], env=env, check=True)
    rows = json.loads((tmp_path / "accelerator.json").read_text())
    passed = {row["check"] for row in rows if row["outcome"] == "ok"}
    assert {"encoder, int8", "mf", "counts", "encoding", "a BENEFICT epoch", "SE-BPER", "fine-tuning"} <= passed
    assert {"2 × cpu", "did not run"} <= {row["result"] for row in rows}


def test_the_accelerator_check_can_fail(tmp_path):
    check = names_in("check_accelerator")
    answers = [[3.0, 4.01], [3.0, 4.1], [3.0, np.nan]]
    assert [check["compared"]("mf", own, [3.0, 4.0]).outcome for own in answers] == ["ok", "FAILED", "FAILED"]
    assert check["compared"]("ease", [["b", "c"]], [["a", "b"]]) == ("ease", "FAILED", "50.0% of the CPU's answers")
    assert check["run"]("benchmark_tuning", [], tmp_path, 0.01).outcome == "out of time"


def test_only_the_leak_learns_ratings_that_are_pure_chance(tiny, tmp_path, monkeypatch):
    # Each user has one review, whose text tells its rating.
    ratings = np.random.default_rng(0).choice([1, 5], 300)
    texts = np.where(ratings > 1, "great", "awful")
    pd.DataFrame({"user": range(300), "item": "x", "rating": ratings, "text": texts}).to_csv(tmp_path / "a.csv")
    flags = [f"--data={tmp_path}/a.csv", f"--out={tmp_path}", f"--encoder={tiny}", "--seeds=1", "--learning_rate=0.01"]
    monkeypatch.setattr(sys, "argv", ["benefict_leak", *flags, "--layers=0"])
    runpy.run_path(str(SCRIPTS / "benefict_leak.py"), run_name="__main__")
    honest, own, leaking, bias = (row["RMSE"] for row in json.loads((tmp_path / "benefict_leak.json").read_text()))
    assert leaking < 1 and min(honest, own, bias) > 1.8


def test_table3_has_a_row_for_each_start_and_each_head():
    rows = names_in("sebper_table3")["with_variants"](
        ["se-bper", "se-bper+"], ["mean", "a/b:cls"], ["linear", "product"]
    )
    assert rows == {
        "se-bper": ("se-bper", {}),
        "se-bper, mean": ("se-bper", {"pooling": "mean"}),
        "se-bper, b cls": ("se-bper", {"pooling": "cls", "encoder": "a/b"}),
        "se-bper+": ("se-bper+", {"pretrain_head": "linear"}),
        "se-bper+, product": ("se-bper+", {"pretrain_head": "product"}),
    }

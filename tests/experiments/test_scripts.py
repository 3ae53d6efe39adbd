import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import recjax

SCRIPTS = Path(__file__).parents[2] / "experiments"


@pytest.fixture
def script(monkeypatch, tmp_path):
    def records(name, **flags):
        monkeypatch.setattr(
            sys, "argv", [name, f"--out={tmp_path}", *(f"--{key}={value}" for key, value in flags.items())]
        )
        runpy.run_path(str(SCRIPTS / f"{name}.py"), run_name="__main__")
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert "publish" in (tmp_path / f"{name}.md").read_text("utf-8").lower() or "figure" in name
        return json.loads((tmp_path / f"{name}.json").read_text())

    return records


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "small.parquet"
    recjax.generate_shop(users=30, items=16, reviews=200, rationales=True).to_pandas().to_parquet(path)
    return path


def test_the_counting_tables(script, small):
    reviews = recjax.read_reviews(small)
    assert script("benefict_table1", data=small)[0]["reviews"] == len(reviews)
    own, amazon, *_ = script("sebper_table2", data=small)
    assert own["triples"] == sum(map(len, reviews["rationales"]))
    assert amazon["density × 1e10"] == pytest.approx(45.71, abs=0.01)


def test_benefict_table2_and_figure2(script, small, tiny):
    common = {"data": small, "encoder": tiny, "seeds": 1, "epochs": 2}
    figure = script("benefict_figure2", **common)
    table = script("benefict_table2", models="bias,benefict", **common)
    assert len(figure) == 8 and table[1]["RMSE"] in [row["test RMSE"] for row in figure[:4]]


def test_benefict_table3(script, model_dir):
    *methods, review = script("benefict_table3", model_dir=model_dir, length=6)
    assert len(methods) == 3 and all(word in review["text"] for row in methods for word in row["text"].split())


def test_sebper_table3_and_table4(script, small, tiny, tmp_path):
    common = {"data": small, "encoder": tiny, "seeds": 1, "epochs": 2}
    table = script(
        "sebper_table3", models="rand,bper", learning_rates="1e30,1e-2", l2s="1e-2", negative_counts=2, **common
    )
    assert [row["model"] for row in table[:3]] == ["rand", "bper", "counts"]
    assert table[1]["settings on each split"].startswith("learning_rate=0.01 l2=0.01 negatives=2 mu=")
    mu = table[1]["settings on each split"].rpartition("=")[2]
    assert json.loads((tmp_path / "sebper_mu.json").read_text())[0][mu] == table[1]["ndcg@10"]
    assert all(
        row["best epoch"] in (1, 2) for row in script("sebper_table4", pretrain_epochs=1, pretrain_steps=1, **common)
    )


def test_the_narrow_models_of_table3_may_have_a_grid_of_their_own(script, small):
    grids = {"learning_rates": "1e-3", "l2s": "1e-4", "narrow_learning_rates": "0.02", "negative_counts": 2}
    table = script("sebper_table3", data=small, models="bper,bper-large", seeds=2, epochs=1, mus="0.7", **grids)
    assert table[0]["settings on each split"].startswith("learning_rate=0.02/0.02 l2=0.0001/0.0001 ")
    assert table[1]["settings on each split"].startswith("learning_rate=0.001/0.001 l2=0.0001/0.0001 ")


def test_the_benchmark_of_verbs_runs_without_a_network(tmp_path):
    words = [f"--out={tmp_path}", "--sizes=300", "--verbs=encode", "--ways=cold"]
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    subprocess.run([sys.executable, SCRIPTS / "benchmark.py", *words], env=environment, check=True)
    train, encode = json.loads((tmp_path / "verbs.json").read_text())
    assert (train["verb"], encode["verb"]) == ("train", "encode") and encode["share of the limit"]


def test_accuracy_is_of_validation_rows_unless_test_rows_are_asked_for(small, tmp_path, monkeypatch, capsys):
    def title(*flags):
        words = [f"--data={small}", f"--out={tmp_path}", "--task=top_n", "--rivals=popularity", "--seeds=1", *flags]
        monkeypatch.setattr(sys, "argv", ["defaults_accuracy", *words])
        runpy.run_path(str(SCRIPTS / "defaults_accuracy.py"), run_name="__main__")
        return capsys.readouterr().out.splitlines()[0]

    with monkeypatch.context() as patch:
        patch.setattr("recjax.evaluation.protocol.Trial._test", None)
        assert title().endswith("validation rows")
    assert title("--test").endswith("test rows")


def test_the_opinions_script_agrees_with_a_worked_example(shop_file, model, tmp_path, monkeypatch):
    said = [("The sound is wonderful.", "positive"), ("It came on Monday.", "positive"), ("It is awful.", "negative")]
    lines = [
        {"text": text, "domain": "shop", "language": "en", "opinions": [{"polarity": side}]} for text, side in said * 2
    ]
    (tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, lines)))
    flags = [f"--data={shop_file}", f"--sentences={tmp_path}/labels.jsonl", f"--out={tmp_path}"]
    monkeypatch.setattr(sys, "argv", ["defaults_opinions", *flags])
    runpy.run_path(str(SCRIPTS / "defaults_opinions.py"), run_name="__main__")
    found = {row["measure"]: row["value"] for row in json.loads((tmp_path / "defaults_opinions.json").read_text())}
    assert (found["shop, en: praise found"], found["shop, en: complaints found"]) == (0.5, 1)
    assert found["held-out review names its card's praise, over another's card"] > 1.1

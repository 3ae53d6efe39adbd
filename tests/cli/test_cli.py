import json
import subprocess
import sys

import numpy as np
import pytest

from recjax.cli.main import VERBS, main


def test_benefict_from_a_file_to_explanations(run, shop, shop_file, tiny, tmp_path):
    (summary,) = run("train", "--layers", "1", data=shop_file, out=tmp_path, model="benefict", encoder=tiny, epochs=2)
    assert summary["models"] == {"ratings": "benefict", "highlights": "attention"}
    assert list(summary["validation"]["ratings"]) == ["benefict", "bias", "mean"]
    predictions = run("predict", model_dir=tmp_path, pairs=shop_file)
    assert [(line["user"], line["item"]) for line in predictions] == list(zip(shop["user"], shop["item"], strict=True))
    (explanation,) = run("explain", model_dir=tmp_path, user=shop["user"][0], item=shop["item"][0])
    assert explanation["prediction"] == pytest.approx(predictions[0]["prediction"], abs=1e-4) and explanation["quotes"]
    for method in ("default", "tfidf"):
        marks = run("highlight", model_dir=tmp_path, data=shop_file, length=5, method=method)
        assert [mark["row"] for mark in marks] == list(range(len(shop)))
        assert marks[7]["text"] == " ".join(shop["text"][7][start:end] for start, end in marks[7]["spans"])


def test_the_default_models_verbs(run, model_dir, shop, shop_file, tmp_path):
    (tmp_path / "users.csv").write_text(f"user\n{shop['user'][0]}\nstranger\n")
    lists = run("recommend", model_dir=model_dir, users=tmp_path / "users.csv", k=3)
    assert [(line["known_user"], len(line["items"])) for line in lists] == [(True, 3), (False, 3)]
    assert (
        list(lists[0]["items"][0])
        == "item score prediction rationales complaints quotes aspects title because popular new".split()
    )
    assert {len(line["rationales"]) for line in run("rank", model_dir=model_dir, pairs=shop_file, k=7)} == {7}
    assert run("inspect", data=shop_file)[0]["reviews"] == len(shop)


def test_describe_opinions_and_many_explanations(run, model_dir, shop, tmp_path):
    (tmp_path / "new.csv").write_text(
        'user,item,text\ncustomer-007,kettle-01,"The price is fair, but it broke."\nx,y,\n'
    )
    first, second = run("opinions", model_dir=model_dir, data=tmp_path / "new.csv")
    assert first["opinions"] == [
        {"aspect": "price", "tone": "praise", "start": 0, "end": 17, "text": "The price is fair"},
        {"aspect": "stopped working", "tone": "complaint", "start": 23, "end": 32, "text": "it broke."},
    ]
    assert second == {"row": 1, "opinions": []}
    assert [line["known_item"] for line in run("explain", model_dir=model_dir, pairs=tmp_path / "new.csv")] == [
        True,
        False,
    ]
    every = {line["item"]: line for line in run("describe", "--all_items", model_dir=model_dir)}
    (one,) = run("describe", model_dir=model_dir, item="kettle-01", block="price")
    assert set(every) == set(shop["item"]) and one["reviews"] == shop["item"].count("kettle-01")
    names = [{aspect["aspect"] for aspect in line["aspects"]} for line in (every["kettle-01"], one)]
    assert names[0] - names[1] == {"price"}


def test_encode_gives_a_row_for_each_row(tiny, tmp_path):
    (tmp_path / "texts.csv").write_text("id,text\n1,good\n2,\n3,good\n")
    main(["encode", f"--data={tmp_path}/texts.csv", f"--out={tmp_path}/v.npy", f"--encoder={tiny}"])
    vectors = np.load(tmp_path / "v.npy")
    assert (vectors.shape, vectors.dtype) == ((3, 32), np.float32)
    assert np.array_equal(vectors[0], vectors[2]) and not np.array_equal(vectors[0], vectors[1])


def test_an_extracted_table_can_be_compared_on(run, shop, shop_file, tiny, tmp_path):
    main(["extract", f"--data={shop_file}", f"--out={tmp_path}/table.jsonl", f"--encoder={tiny}"])
    assert [json.loads(line)["user"] for line in (tmp_path / "table.jsonl").read_text().splitlines()] == shop["user"]
    scores = run("compare", data=tmp_path / "table.jsonl", models="rand", seeds=2, out=tmp_path / "results")
    assert {score["model"] for score in scores} == {"rand", "counts"}
    assert "| counts" in (tmp_path / "results" / "comparison.md").read_text("utf-8")


def test_demo(capsys, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "recjax-demo.html").write_text("mine")
    main(["demo"])
    assert (tmp_path / "recjax-demo.html").read_text() == "mine"
    assert "customer-007" in (tmp_path / "recjax-demo-2.html").read_text("utf-8")
    output = capsys.readouterr().out
    assert "generated" in output and output.count("“") >= 6


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fly", "Unknown verb 'fly'"),
        ("train --out={new}", "needs --data"),
        ("inspect --dta=x", "Did you mean --data"),
        ("train --data={data} --out={new} --seed=x", "--seed=x"),
        ("train --data={data} --out={new} --seed=-1", "seed must be"),
        ("train --data=absent.csv --out={new}", "Cannot read absent.csv"),
        ("train --data={data} --out={taken}", "something other than a recjax model"),
        ("train --data={data} --out={data}", "not a folder"),
        ("train --data={data} --out={new} --model=best", "Unknown model 'best'"),
        ("train --data={data} --out={new} --model=benefict --layer=2", "Did you mean layers"),
        ("train --data={data} --out={new} --model=benefict --layers=4", "from 0 to 3"),
        ("train --data={data} --out={new} --model=mf --l2=lots", "l2 must be a number"),
        ("train --data={data} --out={new} --model=mf --l2=nan", "l2 must be at least"),
        ("train --data={data} --out={new} --encoder={taken}", "no readable config.json"),
        ("train --data={data} --out={new} --k_core=999", "999-core"),
        ("explain --model_dir={taken} --user=a --item=b", "not a recjax model"),
        ("recommend --model_dir={model}", "one of --user"),
        ("recommend --model_dir={model} --user=a --k=0", "k must be at least 1"),
        ("highlight --model_dir={model} --data={data} --method=guess", "Unknown method"),
        ("encode --data={data} --out={data}", ".npy file"),
        ("report --model_dir={model} --out={data}", ".html file"),
        ("train --data={data} --out={new} --num_processes=2 --process_id=2", "below num_processes"),
        ("compare --data={data} --models=bias,bper", "different questions"),
    ],
)
def test_a_mistake_exits_2_with_its_cause_and_writes_nothing(command, cause, shop_file, model_dir, tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(SystemExit) as stop:
        main(
            [
                word.format(data=shop_file, model=model_dir, new=tmp_path / "new", taken=tmp_path)
                for word in command.split()
            ]
        )
    output = capsys.readouterr()
    assert (stop.value.code, output.out) == (2, "") and cause in output.err.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_escape_codes_do_not_reach_the_terminal(model_dir, capsys):
    main(["recommend", f"--model_dir={model_dir}", "--user=\x1b[2Ja\nb"])
    assert capsys.readouterr().out.startswith("For \ufffd[2Ja b  (unknown user)")


def test_help_imports_no_jax():
    program = """if True:
        import sys
        from recjax.cli.main import VERBS, main
        for words in [[], *([verb, "--help"] for verb in VERBS)]:
            main(words)
        sys.exit("jax" in sys.modules)
    """
    output = subprocess.run([sys.executable, "-c", program], check=True, capture_output=True, text=True).stdout
    assert all(f"Usage: recjax {verb}" in output for verb in VERBS)

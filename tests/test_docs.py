"""The docs' examples run."""

import re
import shlex
from pathlib import Path

import pytest

import recjax
from recjax import ratings
from recjax.cli.main import main

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert found
    return found


@pytest.fixture
def folder(shop, model, tmp_path, monkeypatch):
    shop.to_pandas().to_csv(tmp_path / "reviews.csv")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_python_examples(folder):
    names = {}
    for block in blocks("docs/python.md", "python"):
        exec(block, names)
    assert names["ratings"].known_user.all() and names["ratings"].known_item.all()
    assert "rich and clear" in names["highlights"][0].text and len(names["newcomer"]) == 10


def test_readme_example(folder, capsys):
    exec(blocks("README.md", "python")[0], {})
    assert "customer-007" in capsys.readouterr().out


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            linked = page.parent / target if target else page
            assert linked.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8").lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings], page


def test_command_line_examples(folder, capsys):
    for line in blocks("docs/command-line.md", "sh")[0].splitlines():
        main(shlex.split(line)[1:])
        output = capsys.readouterr().out
        assert (output and "unknown" not in output) or (folder / "report.html").exists()


def test_the_examples_of_lists(folder, model, capsys):
    model.save("model")
    for line in blocks("docs/lists.md", "sh")[0].splitlines():
        main(shlex.split(line)[1:])
    assert "Like Kettle" in capsys.readouterr().out and (folder / "lists.parquet").exists()


def test_adding_a_model(folder, monkeypatch, run):
    names = {"__name__": "recjax.ratings"}
    exec(blocks("docs/adding-a-model.md", "python")[0], names)
    monkeypatch.setitem(ratings.MODELS, "item-mean", names["ItemMean"])
    run("train", data="reviews.csv", out="model", model="item-mean", shrinkage=2)
    assert recjax.Recommender.load("model").fits["ratings"].model.shrinkage == 2
    mean, _, own, _ = run("compare", data="reviews.csv", models="mean,item-mean", seeds=2)
    assert own["mean"] < mean["mean"]

import os
import pickle
import subprocess
import sys

import pytest

import recjax
from recjax import InputError, Query
from recjax.answers.prepared import Prepared
from recjax.ratings.evidence import Evidence
from recjax.retrieval.next_item.model import NextItem


def test_the_command_line_python_and_a_query_agree(model, model_dir, shop, run):
    user = shop["user"][0]
    (listed,) = model.answer(Query([user], k=3))
    assert listed == model.recommend(user, k=3.0)
    (line,) = run("recommend", model_dir=model_dir, user=user, k=3)
    assert [(entry["item"], entry["score"]) for entry in line["items"]] == [
        (entry.item, entry.score) for entry in listed
    ]


def test_a_history_beside_a_user_joins_their_own(model, shop):
    frame = shop.to_pandas()
    user, visit = frame.user[0], frame[frame.user == frame.user[1]].drop(columns="user")
    together = [*frame[frame.user == user].to_dict("records"), *visit.assign(user=user).to_dict("records")]
    newcomer = model.recommend_all(history=[row | {"user": "newcomer"} for row in together])[0]
    assert [entry.item for entry in model.recommend(user, history=visit)] == [entry.item for entry in newcomer]


@pytest.mark.parametrize(
    "fields", [{"want": [3]}, {"users": "reviews.csv"}, {"history": "reviews.csv"}, {"users": ["a"], "k": 2.5}]
)
def test_a_query_is_plain_data(fields):
    with pytest.raises(InputError):
        Query(**fields)


def test_a_request_prepares_nothing_again(model, shop, monkeypatch):
    model.recommend("stranger")
    for owner, name in ((Prepared, "__init__"), (Evidence, "__init__"), (NextItem, "precomputed")):
        monkeypatch.setattr(owner, name, None)
    assert model.recommend(shop["user"][0])[0].prediction


def test_a_model_that_has_answered_can_be_pickled(model, shop):
    listed = model.recommend(shop["user"][0])
    assert pickle.loads(pickle.dumps(model)).recommend(shop["user"][0]) == listed


def test_answering_needs_no_folder_to_write_in(model_dir, shop, tmp_path):
    (tmp_path / "home").write_text("Not even root can make a folder under a file.")
    names = ("HOME", "XDG_CACHE_HOME", "RECJAX_CACHE", "TMPDIR")
    environment = {name: value for name, value in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
    environment |= dict.fromkeys(names, str(tmp_path / "home"))
    words = [sys.executable, "-m", "recjax", "recommend", f"--model_dir={model_dir}", f"--user={shop['user'][0]}"]
    ended = subprocess.run(words, env=environment, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "") and "predicted rating" in ended.stdout


def test_an_item_without_an_event_keeps_its_title(model, shop):
    titled = model.with_titles({"item": [shop["item"][0], "novelty"], "title": ["Old", "New"]})
    assert (titled.describe("novelty").title, titled.describe("novelty").reviews) == ("New", 0)


def test_a_quote_shows_no_e_mail_address():
    table = {"user": ["orla.venn@example.com"], "item": "x", "text": ["Great sound."], "rationales": ["great sound"]}
    assert recjax.Recommender.fit(table, "counts").explain("bo", "x").quotes[0].user == "o***@example.com"

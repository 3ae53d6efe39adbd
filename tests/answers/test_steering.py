"""New items, similar items, wishes and filters, on a planted shop."""

import json

import numpy as np
import pandas as pd
import pytest

import recjax
from recjax import InputError, Query
from recjax.cli.main import main

KINDS = ("tent", "kettle", "guitar")
NEW = {"item": ["tent-new"], "title": ["Alpine tent, green"], "category": ["Tents"]}


@pytest.fixture(scope="module")
def shop():
    """Customers keep to one kind. Everybody has the bag. Odd items sound good, and even ones bad."""
    generator, rows = np.random.default_rng(0), []
    for user in range(240):
        for number in generator.choice(8, 3, replace=False):
            sound = "The sound is wonderful." if number % 2 else "The sound is terrible."
            rows.append((f"u{user}", f"{KINDS[user % 3]}-{number}", 5, f"{sound} The price is great."))
        rows.append((f"u{user}", "bag", 4, "I bought it last week."))
    rows += [("critic", "bag", 1, "It is awful.")]
    return pd.DataFrame(rows, columns=["user", "item", "rating", "text"])


@pytest.fixture(scope="module")
def items():
    made = [(f"{kind}-{n}", f"Alpine {kind} {n}", f"{kind.title()}s") for kind in KINDS for n in range(8)]
    return pd.DataFrame([*made, ("bag", "Paper bag", "Bags")], columns=list(NEW))


@pytest.fixture(scope="module")
def model(shop, items):
    return recjax.Recommender.fit(shop, "next-item,aspects", items=pd.concat([items, pd.DataFrame(NEW)]))


def names(entries):
    return [entry.item for entry in entries]


def test_a_new_item_is_listed_for_those_who_like_its_kind_and_says_that_it_is_new(model):
    camper, cook = (model.recommend(user, k=30) for user in ("u0", "u1"))
    assert names(camper).index("tent-new") < 6 <= names(cook).index("tent-new")
    (entry,) = (entry for entry in camper if entry.new)
    assert entry.item == "tent-new" and "no reviews yet" in str(entry) and not entry.popular
    assert "tent-new" in names(model.similar("tent-0", k=8).items)
    assert all(name.startswith("tent") for name in names(model.similar("tent-new", k=8).items))


def test_an_update_of_items_alone_brings_new_ones(model):
    updated = model.update(items={"item": ["kettle-new"], "title": ["Alpine kettle, red"]})
    assert names(updated.similar("kettle-new", k=1).items)[0].startswith("kettle")
    assert "kettle-new" in names(updated.recommend("u1", k=10)) and len(updated.reviews) == len(model.reviews)


@pytest.mark.parametrize("name", ["next-item", "popularity"])
def test_similar_items_are_alike_and_not_the_best_seller(shop, name):
    model = recjax.Recommender.fit(shop[["user", "item"]], name)
    assert sorted(names(model.similar("guitar-0", k=7).items)) == [f"guitar-{n}" for n in range(1, 8)]
    assert model.similar("piano") == recjax.results.Similar("piano", [], None, False)


def test_a_similar_item_says_what_it_does_better_or_worse(model, shop):
    counts = shop.item.value_counts()
    for entry in model.similar("tent-0", candidates=["tent-1", "tent-2"]).items:
        expected = [("sound", counts["tent-1"], 0, 0, counts["tent-0"])] if entry.item == "tent-1" else []
        assert ([tuple(vars(each).values()) for each in entry.better], entry.worse) == (expected, [])
    assert [each.aspect for each in model.similar("tent-1", candidates=["tent-0"]).items[0].worse] == ["sound"]


@pytest.mark.parametrize("wish", ["sound", "Tone ,", "a good sound", "acoustics"])
def test_a_wish_favours_the_items_that_are_praised_for_it(model, wish, hub):
    hub("sentence-transformers/all-MiniLM-L6-v2")

    def good_share(**options):
        firsts = model.top_items(all_users=True, k=1, exclude=["tent-new", "bag"], **options)["item"].to_pylist()
        return np.mean([int(item[-1]) % 2 for item in firsts])

    assert good_share() < 0.8 and good_share(want=wish) > 0.95
    assert model.recommend("u0", k=1, want=wish)[0].aspects[0].aspect == "sound"


def test_a_wish_steers_a_model_whose_scores_are_no_log_odds(shop):
    listed = recjax.Recommender.fit(shop, "popularity,aspects").recommend("u0", k=5, want="sound")
    assert all(int(name[-1]) % 2 for name in names(listed))


def test_what_matches_nothing_is_refused_with_the_nearest(model, shop, hub):
    hub("sentence-transformers/all-MiniLM-L6-v2")
    with pytest.raises(InputError, match="no aspect like 'democracy'. The nearest are: .*price"):
        model.recommend("u0", want="democracy")
    with pytest.raises(InputError, match="no aspect like 'price'"):
        model.blocking("price").recommend("u0", want="price")
    with pytest.raises(InputError, match="The nearest are 'Tents'"):
        model.recommend("u0", category="tens")
    bare = recjax.Recommender.fit(shop[["user", "item"]], "popularity")
    for options, message in (({"want": "sound"}, "review text"), ({"category": "Tents"}, "--items")):
        with pytest.raises(InputError, match=message):
            bare.recommend("u0", **options)


def test_seen_items_are_listed_only_when_asked_for(model, shop):
    own = set(shop.item[shop.user == "u0"])
    assert not own & set(names(model.recommend("u0", k=30)))
    assert own < set(names(model.recommend("u0", k=10, include_seen=True)))


@pytest.mark.parametrize("content", ["", "item,rating\n", "[]"])
def test_an_empty_history_is_an_anonymous_visitor(model, content, tmp_path):
    (tmp_path / "history.csv").write_text(content)
    for history in (tmp_path / "history.csv", [], pd.DataFrame()):
        assert model.recommend_all(history=history) == model.answer(Query())
        assert model.recommend("u0", history=history) == model.recommend("u0")
    assert names(model.answer(Query())[0]) == names(model.recommend("stranger"))


def test_somebody_without_a_name_is_not_the_user_who_is_called_newcomer(shop):
    model = recjax.Recommender.fit(shop.replace({"u0": "newcomer"}), "popularity")
    (listed,) = model.recommend_all(history={"item": ["kettle-0"]}, k=1)
    assert (listed.known_user, names(listed)) == (False, ["bag"])


def test_the_command_line_streams_everybodys_lists_to_either_kind_of_file(model, tmp_path, run, monkeypatch):
    model.save(tmp_path / "model")
    monkeypatch.setattr("recjax.answers.lists._ENTRIES_PER_PART", 100)
    flags = {"model_dir": tmp_path / "model", "k": 2, "category": "tents"}
    printed = run("recommend", "--all_users", **flags)
    table = model.top_items(all_users=True, k=2, category="tents").to_pandas()
    assert [entry["item"] for each in printed for entry in each["items"]] == list(table.item) and len(printed) == 241
    for name in ("lists.jsonl", "lists.parquet"):
        assert run("recommend", "--all_users", out=tmp_path / name, **flags) == []
    assert list(map(json.loads, (tmp_path / "lists.jsonl").read_text("utf-8").splitlines())) == printed
    written = pd.read_parquet(tmp_path / "lists.parquet")
    assert written[["user", "rank", "item"]].to_numpy().tolist() == table[["user", "rank", "item"]].to_numpy().tolist()
    assert written.aspects[0][0]["quotes"][0]["text"] == printed[0]["items"][0]["aspects"][0]["quotes"][0]["text"]
    with pytest.raises(SystemExit, match="2"):
        main(
            [
                "recommend",
                f"--model_dir={flags['model_dir']}",
                *(f"--{flag}={tmp_path}/lists.parquet" for flag in ("users", "out")),
            ]
        )
    (similar,) = run("similar", item="tent-0", **flags)
    assert [entry["item"] for entry in similar["items"]] == names(model.similar("tent-0", 2, category="tents").items)
    assert len(run("similar", "--all_items", **flags)) == 26

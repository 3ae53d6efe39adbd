import json

import pytest

import recjax
from recjax import InputError, read_reviews

PAIRS = {"user": list("aabbc"), "item": list("xyxyx")}


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        ("Product Title", "XYXYX", "title"),
        ("title", "XYXYX", "title"),
        ("name", "XYXYX", "title"),
        ("title", "PQRST", "summary"),
        ("name", "AABBC", None),
    ],
)
def test_a_column_is_the_items_title_by_its_name_or_if_it_follows_the_item(name, cells, role):
    reviews = read_reviews(PAIRS | {name: list(cells)})
    assert reviews.to_pandas().to_dict("list") == PAIRS | ({role: list(cells)} if role else {})


@pytest.mark.parametrize(
    "content",
    [
        "{'asin': 'y', 'title': 'Salt &amp; pepper', 'price': 3.5}\n{'asin': 'x'}\n",
        json.dumps({"parent_asin": "y", "title": "Salt & pepper", "store": "Shop"}),
        json.dumps({"business_id": "y", "name": "Salt &\n pepper", "stars": 4}),
        "ID;Name\nunreviewed;Other\ny;Salt & pepper\n",
    ],
)
def test_a_table_of_items_gives_titles(content, tmp_path):
    (tmp_path / "items").write_text(content)
    assert read_reviews(PAIRS, items=tmp_path / "items")["title"] == [None, "Salt & pepper"] * 2 + [None]


def test_a_table_of_other_items_is_refused():
    with pytest.raises(InputError, match="no title for any reviewed item"):
        read_reviews(PAIRS, items={"item": ["z"], "title": ["Z"]})


def test_titles_reach_every_answer_and_outlast_an_update(run, model, model_dir, shop, shop_file, tmp_path):
    user, item, title = (shop[role][0] for role in ("user", "item", "title"))
    answers = [model.predict([(user, item)])[0], model.rank([(user, item)])[0], model.explain(user, item)]
    answers += [model.describe(item), model.recommend("stranger", candidates=[item])[0]]
    assert all(answer.title == title and f"{title} [{item}]" in str(answer) for answer in answers)
    assert model.explain(user, "novelty").title is None

    (tmp_path / "items.csv").write_text(f"sku,label\n{item},Renamed\n")
    flags = {"model_dir": model_dir, "items": tmp_path / "items.csv", "title_column": "label"}
    assert run("explain", user=user, item=item, **flags)[0]["title"] == "Renamed"

    plain = recjax.Recommender.fit(PAIRS, "popularity")
    updated = plain.update({"user": ["d"], "item": ["y"], "item_title": ["Y"]}).update({"user": ["e"], "item": ["y"]})
    assert [entry.title for entry in updated.recommend("stranger")] == ["Y", None]

"""Exports as shops and data sets write them. Every row of the files in `cases` is invented."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import recjax
from recjax import InputError, read_reviews
from recjax.io.reader import read_ids

CASES = Path(__file__).parent / "cases"
USUAL = 24, 8, 6, 4.04, 24
RIGHT = {  # reviews, users, items, mean rating and rated reviews; then some of the columns
    "goodreads_reviews.jsonl": ((24, 8, 6, 3.89, 18), {"time": "date_added"}),
    "book_crossing.csv": ((24, 8, 6, 7.78, 18), {}),
    "woocommerce_guests.csv": (USUAL, {"text": "comment_content"}),
    "judgeme_anonymous.csv": (USUAL, {"user": "reviewer_email"}),
    "judgeme_spam.csv": ((21, 8, 6, 4.05, 21), {}),
    "judgeme_handle_only.csv": (USUAL, {"item": "product_handle"}),
    "google_play.csv": ((24, 16, 6, 4.04, 24), {"time": "at", "text": "content"}),
    "olist_joined.csv": (USUAL, {"text": "review_comment_message"}),
    "shopify_product_reviews.csv": (USUAL, {"text": "body", "time": "created_at"}),
    "datafiniti.csv": (USUAL, {"text": "reviews.text", "summary": "reviews.title", "title": "name"}),
    "recbole.inter": (USUAL, {"time": "timestamp:float"}),
    "critics.csv": ((24, 8, 6, 0.70, 23), {"text": "quote"}),
    "movielens_u.data": (USUAL, {"time": "column 4"}),
    "movielens_ratings.dat": (USUAL, {"time": "column 4"}),
    "amazon_ratings_only.csv": (USUAL, {"user": "column 1"}),
    "amazon_us_quotes.tsv": (USUAL, {"text": "review_body"}),
    "exact_duplicates.csv": ((24, 8, 6, 3.88, 24), {}),
}


@pytest.mark.parametrize("name", RIGHT)
def test_an_export_needs_no_flags(name):
    (*counts, mean, rated), columns = RIGHT[name]
    reviews = read_reviews(CASES / name)
    found = reviews.overview()
    assert [found.reviews, found.users, found.items, found.rated] == [*counts, rated]
    assert found.mean_rating == pytest.approx(mean, abs=0.006) and columns.items() <= found.columns.items()
    assert "time" not in found.columns or None not in reviews["time"]
    # Reading an export again adds nobody and nothing.
    assert reviews.extended(read_reviews(CASES / name, like=reviews)).table == reviews.table


def test_what_is_skipped_and_unused_is_listed(run):
    assert run("inspect", data=CASES / "exact_duplicates.csv")[0]["skipped"] == {"duplicate": 6}
    (spam,) = run("inspect", data=CASES / "judgeme_spam.csv")
    assert (spam["skipped"], spam["scale"]) == ({"spam or unpublished": 3}, [1, 5])
    assert "ip_address" in spam["unused_columns"] and "body" not in spam["unused_columns"]


def test_one_readers_library_is_a_history_and_no_review_table():
    with pytest.raises(InputError, match="no user column.*--history"):
        read_reviews(CASES / "goodreads_library_export.csv")
    found = read_reviews(CASES / "goodreads_library_export.csv", need=("item",)).overview()
    assert (found.items, found.rated, round(found.mean_rating, 2), found.users) == (24, 18, 3.89, 0)


@pytest.mark.parametrize(
    ("reviews", "items", "count", "title", "categories"),
    [
        ("recbole.inter", "recbole.item", 6, "Amber-Mug", ["Comedy", "Drama"]),
        ("movielens_u.data", "movielens_u.item", 6, "Amber-Mug (1990)", None),
        ("movielens_ratings.dat", "movielens_movies.dat", 6, "Café Amber-Mug, The (1990)", ["Comedy", "Drama"]),
        ("book_crossing.csv", "book_crossing_books.csv", 10, 'The "Salt" Road', None),
    ],
)
def test_tables_of_items(reviews, items, count, title, categories):
    table = read_reviews(CASES / reviews, items=CASES / items).items.table
    titles = table["title"].drop_null().to_pylist()
    assert len(titles) == count and table["categories"][titles.index(title)].as_py() == categories


def test_a_plain_list_of_ids(tmp_path):
    assert read_ids(CASES / "ids_no_header.txt", "user") == [str(number) for number in range(100, 110)]
    for content in ("ann\nbo\n", "user\nann\nbo\n", "Customer ID\r\nann\r\n\r\nbo"):
        (tmp_path / "ids").write_text(content, newline="")
        assert read_ids(tmp_path / "ids", "user") == ["ann", "bo"]


def test_stray_quotation_marks_stay_text():
    texts = read_reviews(CASES / "amazon_us_quotes.tsv")["text"]
    assert (texts[3], texts[9]) == ('"Sturdy is what the box says. It is not.', 'Fits my shelf, which is 12"')


def test_a_stray_rating_stops_the_run_until_the_scale_is_given():
    with pytest.raises(InputError, match="line 5: the rating '55'.*--rating_scale=1,55"):
        read_reviews(CASES / "rating_typo.csv")
    assert read_reviews(CASES / "rating_typo.csv", rating_scale="0,100").overview().scale == [0, 100]


def test_a_rating_with_hundreds_of_spaces():
    with pytest.raises(InputError, match="line 2.*not a number"):
        read_reviews(CASES / "rating_with_spaces.csv")


def test_one_broken_character_harms_no_other_row():
    reviews = read_reviews(CASES / "one_cut_character.csv")
    assert set(reviews["text"][:30]) == {"It’s très good"} and set(reviews["item"]) == {f"café-{n}" for n in range(3)}


def test_ids_that_pandas_saved_beside_a_gap():
    assert read_reviews(CASES / "float_ids.csv")["user"] == ["1", "2", "3"]
    assert read_reviews(pd.read_csv(CASES / "float_ids.csv"))["user"] == ["1", "2", "3"]
    assert read_reviews({"user": ["1.0", "1.5"], "item": "ab"})["user"] == ["1.0", "1.5"]


def test_two_tastes_for_a_stranger_and_after_new_ratings():
    frame = read_reviews(CASES / "two_tastes_480_rows.csv").to_pandas()
    model, means = recjax.Recommender.fit(frame), frame.groupby("item").rating.mean()
    predicted = model.predict([("stranger", item) for item in means.index]).to_pandas().prediction
    assert predicted.mean() == pytest.approx(3.85, abs=0.1) and np.abs(predicted - means.values).max() < 0.75

    changed = CASES / "two_tastes_480_rerated.csv"
    updated = model.update(changed)
    before, after = (each.predict(changed).to_pandas().prediction for each in (model, updated))
    assert (after < before).all() and len(updated.reviews) == 480


STARS = [5, 4, 5, 3, 1, 5, 4, 2, 5, 4, 4, 5]
BASE = {"user": list("aabbccddeeff"), "item": list("xyzxyzxyzxyz")}
PROSE = [f"It came on day {n}, and it has worked well ever since." for n in range(12)]


@pytest.mark.parametrize(
    ("role", "name", "cells"),
    [
        ("user", "author.steamid", BASE["user"]),
        ("user", "review/profileName", BASE["user"]),
        ("item", "beer/beerId", BASE["item"]),
        ("item", "Clothing ID", BASE["item"]),
        ("rating", "review/overall", STARS),
        ("rating", "Rating (1-5)", STARS),
        ("rating", "voted_up", [stars > 3 for stars in STARS]),
        ("text", "review/text", PROSE),
        ("text", "Erfahrungsbericht", PROSE),
        ("weight", "play_count", STARS),
        ("time", "Submission Date", ["2024-03-01"] * 12),
    ],
)
def test_a_role_is_told_by_the_words_in_a_name_or_by_the_content(role, name, cells):
    table = {other: ids for other, ids in BASE.items() if other != role} | {name: cells}
    assert read_reviews(table).columns[role] == name


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("product_rating", [4.5, 3, 5] * 4),
        ("average_rating", STARS),
        ("helpful_votes", STARS),
        ("reviews", [31, 7, 12] * 4),
        ("reply_text", PROSE),
        ("blurb", PROSE[:3] * 4),
        ("release_date", ["2024-03-01"] * 12),
    ],
)
def test_a_column_that_only_sounds_or_looks_like_a_role_is_unused(name, cells):
    assert read_reviews(BASE | {name: cells}).unused_columns == (name,)


def test_an_unnamed_rating_is_asked_about():
    with pytest.raises(InputError, match="'Urteil' could be the rating.*--rating_column=none"):
        read_reviews(BASE | {"Urteil": STARS})
    assert read_reviews(BASE | {"Urteil": STARS}, columns={"rating": "Urteil"})["rating"] == STARS
    assert "rating" not in read_reviews(BASE | {"Urteil": STARS}, columns={"rating": "none"})


def test_a_flag_for_one_column_loses_no_other():
    reviews = read_reviews(CASES / "datafiniti.csv", columns={"user": "reviews.username", "item": "asins"})
    assert {"rating", "text"} <= set(reviews.columns)
    assert read_reviews(CASES / "woocommerce_guests.csv", columns={"user": "user_id"}).overview().users == 8


def test_an_author_who_follows_the_item_is_not_its_reader():
    with pytest.raises(InputError, match="no user column"):
        read_reviews({"author": list("pqrpqrpqrpqr"), "item": BASE["item"]})
    assert read_reviews({"author": BASE["user"], "item": BASE["item"]}).overview().users == 6


def test_guests_are_many_people_even_with_the_same_stars():
    reviews = read_reviews({"user": ["Anonymous", "anonymous", "Guest", "bo"], "item": "xxxx", "rating": [5] * 4})
    assert reviews.overview().users == 4


def test_amazons_ratings_of_2018_have_the_item_first(tmp_path):
    (tmp_path / "ratings.csv").write_text(
        "B00TEST000,AZZ0Q7EXAMPLE,5.0,1365000000\n0439893577,AZZ1Q7EXAMPLE,4.0,1365000001"
    )
    assert read_reviews(tmp_path / "ratings.csv")["item"] == ["B00TEST000", "0439893577"]


def test_class_labels_are_read_by_name(tmp_path):
    import datasets

    table = datasets.Dataset.from_dict({"user": list("abc"), "item": list("xyz"), "rating": [4, 0, 3]})
    table = table.cast_column("rating", datasets.ClassLabel(names=["1", "2", "3", "4", "5"]))
    table.to_parquet(tmp_path / "labelled.parquet")
    assert pq.read_table(tmp_path / "labelled.parquet")["rating"].to_pylist() == [4, 0, 3]
    assert read_reviews(table)["rating"] == read_reviews(tmp_path / "labelled.parquet")["rating"] == [5, 1, 4]

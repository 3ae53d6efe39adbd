import concurrent.futures
import shutil
import subprocess
import sys
import threading

import hypothesis
import jax
import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import strategies as st
from scipy import sparse

import recjax
from recjax import InputError, Recommender
from recjax.encoders.cache import text_keys
from recjax.pipeline import fitting
from recjax.rationales.extraction import clauses
from tests.data.test_events import by_hand, events_of, rows

FIRST = [{"user": "kept", "item": "x", "rating": 3, "text": "Fine.", "position": 1}]


@hypothesis.settings(max_examples=60)
@hypothesis.given(st.lists(st.lists(rows, min_size=1, max_size=4) | st.sampled_from("ab"), max_size=5))
def test_any_sequence_of_updates_stores_the_events_of_the_final_table(tmp_path_factory, steps):
    """A step adds or edits some rows, or forgets a user."""
    model, table = Recommender.fit(FIRST, "popularity"), FIRST
    for step in steps:
        if isinstance(step, list):
            model, table = model.update(step), table + step
        elif any(row["user"] == step for row in table):
            model, table = model.update(forget=[step]), [row for row in table if row["user"] != step]
    model.save(folder := tmp_path_factory.getbasetemp() / "sequence")
    final = recjax.read_reviews(table, rating_scale=(1, 5))
    assert events_of(Recommender.load(folder).reviews) == events_of(final) == by_hand(table)


def test_an_edited_review_is_no_longer_quoted(model, shop):
    quote = next(quote for quote in model.describe(shop["item"][0]).quotes if quote.tone == "praise")
    edit = {
        "user": [quote.user],
        "item": [quote.item],
        "rating": [1],
        "text": ["It caught fire."],
        "time": ["2026-01-01"],
    }
    updated = model.update(edit)
    assert (
        quote.review not in updated.reviews["text"]
        and updated.describe(quote.item).reviews == model.describe(quote.item).reviews
    )
    assert updated.predict(edit)[0].prediction < model.predict(edit)[0].prediction


@pytest.fixture(scope="module")
def ratings(shop):
    return shop.to_pandas()[["user", "item", "rating", "time"]]


def test_purchases_without_a_rating_are_seen_and_show_interest(ratings):
    model = Recommender.fit(ratings.assign(rating=ratings.rating.where(ratings.index % 10 == 0)))
    bought = set(zip(ratings.user, ratings.item, strict=True))
    assert model.reviews.overview().rated == len(ratings[::10])
    assert not any((each.user, entry.item) in bought for each in model.recommend_all(ratings[:50]) for entry in each)

    user = ratings.user[0]
    clicked = model.recommend(user)[0].item
    by_history = model.recommend(user, k=99, history={"item": [clicked]})
    by_update = model.update({"user": [user], "item": [clicked]}).recommend(user, k=99)
    assert len(by_history) == len(by_update) and clicked not in [entry.item for entry in (*by_history, *by_update)]


def test_a_repeat_purchase_on_another_day_is_kept(ratings):
    model, again = Recommender.fit(ratings, "bias"), ratings[:1].assign(time="2026-01-01")
    assert len(model.update(again).update(again).update(ratings).reviews) == len(ratings) + 1


def test_update_remembers_the_columns_and_takes_no_name_for_an_id():
    table = {"Kunde": "ab", "Artikel": "xy", "product_name": ["Mug", "Lamp"], "Urteil": [5, 4]}
    model = Recommender.fit(table, "bias", columns={"user": "Kunde", "item": "Artikel", "rating": "Urteil"})
    updated = model.update(table | {"Kunde": "cd"})
    assert (updated.reviews["item"], updated.reviews["rating"]) == (list("xyxy"), [5, 4, 5, 4])
    assert updated.predict(table)[0].known_item
    with pytest.raises(InputError, match="from a column 'Artikel'"):
        model.update({"Kunde": "c", "product_name": ["Mug"]})


def test_a_new_text_column_brings_reasons(ratings, shop, tiny):
    model = Recommender.fit(ratings[:600], encoder=tiny, epochs=1).update(shop.to_pandas()[600:700])
    assert set(model.summary.models) == {"ratings", "top_n", "rationales", "highlights", "opinions"}
    assert model.explain("stranger", shop["item"][650]).quotes


def test_ratings_that_the_first_training_never_met_are_learned(ratings):
    model = Recommender.fit(ratings[ratings.rating >= 4], "stacked")
    updated = model.update({"user": ratings.user.unique()[:50], "item": ["dud"] * 50, "rating": [1] * 50})
    assert all(
        each.prediction < 2 for each in updated.predict([("stranger", "dud"), (ratings.user.unique()[60], "dud")])
    )


def test_small_changes_add_up_until_the_models_are_learned_again(ratings, monkeypatch):
    model, trainings, train = Recommender.fit(ratings[:500], "bias"), [], fitting.train
    monkeypatch.setattr(
        fitting, "train", lambda reviews, recipe: trainings.append(len(reviews)) or train(reviews, recipe)
    )
    for first in range(500, 740, 40):
        model = model.update(ratings[first : first + 40])
    assert trainings == [620]


def test_forgetting_leaves_the_arrays_of_a_model_that_never_knew_the_user(model, shop):
    """Two models that differ in all of one user's events, and share their networks, agree once that user is gone."""
    frame, user = shop.to_pandas(), shop["user"][0]
    theirs = frame[frame.user == user].assign(rating=1, text="The zips are terrible. Xylophone quagmire xylophone.")
    changed = model.update(theirs)

    def leaves(each):
        arrays = jax.tree.leaves({task: fit.arrays for task, fit in each.fits.items()})
        return [leaf.toarray() if sparse.issparse(leaf) else np.asarray(leaf) for leaf in arrays]

    assert not all(map(np.array_equal, leaves(model), leaves(changed)))
    first, second = (each.update(forget=[user]) for each in (model, changed))
    assert first.rows.user_count == model.rows.user_count - 1
    # `gated` starts a rationale anew if the edit took it away for a while, so its parameters are no part of this.
    for each in (first, second):
        each.fits["rationales"].arrays.pop("params")
    assert all(np.array_equal(a, b) for a, b in zip(leaves(first), leaves(second), strict=True))


def test_forgetting_removes_vectors_from_the_cache(shop, tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("RECJAX_CACHE", str(tmp_path))
    frame = shop.to_pandas()[:100]
    model, theirs = Recommender.fit(frame, "attention", encoder=tiny), frame.user == frame.user[0]
    model.update(forget=[frame.user[0]])
    kept = {key for path in tmp_path.glob("vectors/*/*.parquet") for key in pq.read_table(path)["key"].to_pylist()}
    assert kept == set(text_keys(frame.text[~theirs]).to_pylist())


def test_forgetting_nobody_is_an_error(model):
    with pytest.raises(InputError, match="None of the 1 users"):
        model.update(forget=["nobody"])


@pytest.fixture
def folder(ratings, tmp_path):
    Recommender.fit(ratings, "bias").save(tmp_path / "model")
    return tmp_path / "model"


def test_overlapping_commands_lose_no_update(folder, ratings, tmp_path):
    (tmp_path / "new.csv").write_text("user,item,rating\nnew,x,5\n")
    words = ["update", f"--model_dir={folder}", f"--out={folder}", f"--data={tmp_path}/new.csv"]
    with Recommender.holding(folder):
        model = Recommender.load(folder)
        other = subprocess.Popen([sys.executable, "-m", "recjax", *words], stderr=subprocess.PIPE, text=True)
        assert "Waiting for another run" in other.stderr.readline()
        model.update(forget=[ratings.user[0]]).save(folder)
    other.communicate()
    users = Recommender.load(folder).reviews["user"]
    assert other.returncode == 0 and "new" in users and ratings.user[0] not in users


def test_a_stale_update_is_not_saved_over_a_newer_model(folder, ratings):
    first, second = (Recommender.load(folder).update(forget=[user]) for user in ratings.user.unique()[:2])
    first.save(folder)
    first.update(ratings[:1].assign(user="new")).save(folder)
    with pytest.raises(InputError, match="has changed since"):
        second.save(folder)
    assert ratings.user[0] not in Recommender.load(folder).reviews["user"]


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_loading_during_saves_is_quiet_and_whole(model, model_dir, tmp_path, caplog, capfd):
    folder, done = shutil.copytree(model_dir, tmp_path / "model"), threading.Event()

    def load():
        while not done.is_set():
            assert Recommender.load(folder).summary == model.summary

    with concurrent.futures.ThreadPoolExecutor() as workers:
        loading = workers.submit(load)
        for _ in range(8):
            model.save(folder)
        done.set()
    loading.result()
    assert "Traceback" not in capfd.readouterr().err + caplog.text


def test_a_local_encoder_is_found_again_from_another_folder(shop, tiny, tmp_path, monkeypatch):
    shutil.copytree(tiny, tmp_path / "enc")
    monkeypatch.chdir(tmp_path)
    Recommender.fit(shop.take(np.arange(300)), "counts", encoder="./enc").save("model")
    monkeypatch.chdir(tmp_path / "enc")
    assert len(Recommender.load(tmp_path / "model").update(shop.take(np.arange(310))).reviews) == 310
    (tmp_path / "enc" / "vocab.txt").write_text("[UNK]")
    with pytest.raises(InputError, match="not the one that this model was trained with"):
        Recommender.load(tmp_path / "model").update(shop.take(np.arange(310)))


def test_a_small_update_reads_only_the_new_texts_and_they_join_the_rationales_that_there_are(
    model_dir, shop, monkeypatch
):
    model, read, cut = Recommender.load(model_dir), [], clauses.opinion_clauses
    monkeypatch.setattr(clauses, "opinion_clauses", lambda text: read.append(text) or cut(text))
    texts = [*shop["text"][:30], "The xylophone is superb."]
    updated = model.update(
        [{"user": f"new{n}", "item": "kettle-01", "rating": 5, "text": text} for n, text in enumerate(texts)]
    )
    assert list(filter(None, read)) == texts and updated.rows.phrases == model.rows.phrases
    old, new = updated.rows.rationales[: len(shop)].toarray(), updated.rows.rationales[len(shop) :].toarray()
    assert np.array_equal(old, model.rows.rationales.toarray())
    # A text that the table has already gives the same rationales again.
    assert new[:30].any() and np.array_equal(new[:30], old[:30]) and not new[30].any()

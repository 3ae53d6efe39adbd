import json
import shutil

import jax.numpy as jnp
import numpy as np
import pytest

import recjax
from recjax.data import shop_words
from recjax.encoders import pretrained
from recjax.pipeline import parts

COMPLAINTS = {phrase for d in shop_words.DEPARTMENTS for aspect in d.aspects for phrase in aspect.complaints}
PRAISE = {phrase for each in shop_words.DEPARTMENTS for aspect in each.aspects for phrase in aspect.praise}


def test_every_reason_is_backed_by_the_items_own_reviews(model, shop):
    texts = dict(zip(zip(shop["user"], shop["item"], strict=True), shop["text"], strict=True))
    entries = [entry for listed in model.recommend_all(shop["user"][:15], k=4) for entry in listed]
    for entry in entries:
        assert [
            quote.rationale for quote in entry.quotes if quote.tone == "praise" and quote.rationale
        ] == entry.rationales
        assert set(entry.complaints) <= {quote.rationale for quote in entry.quotes}
        assert COMPLAINTS.isdisjoint(entry.rationales) and len(set(entry.rationales)) == len(entry.rationales)
        assert entry.quotes and 1 <= entry.prediction <= 5
        for quote in entry.quotes:
            assert quote.item == entry.item and texts[quote.user, quote.item][quote.start : quote.end] == quote.text
    assert np.mean([len(entry.rationales) for entry in entries]) > 1.5
    assert PRAISE.isdisjoint(phrase for entry in entries for phrase in entry.complaints)


def test_reviewers_are_counted_once_and_a_pet_phrase_is_not_shown(tiny):
    said = [("a", "x", "great sound"), ("a", "x", "great sound"), ("b", "x", "great sound"), ("c", "x", "awful strap")]
    said += [("d", "x", "excellent sound"), *(("fan", f"item {n}", "lovely colour") for n in range(3))]
    table = [
        {"user": u, "item": i, "rationales": [phrase], "text": f"Well. Has {phrase}. Yes."} for u, i, phrase in said
    ]
    explanation = recjax.Recommender.fit(table, "counts").explain("fan", "x")
    assert (explanation.rationales, explanation.complaints) == (["great sound"], ["awful strap"])
    assert [(quote.text, quote.reviewers) for quote in explanation.quotes] == [
        ("Has great sound.", 3),
        ("Has awful strap.", 1),
    ]


def test_a_quote_of_praise_stops_short_of_a_complaint_and_at_the_end_of_a_title():
    texts = ["Oh. It has great sound for gigs, but it broke.", "Although it broke, it has great sound in use. Yes."]
    texts += ["(Used.) Such great sound We play it daily."]
    table = [{"user": "a", "item": text, "rationales": ["great sound"], "text": text} for text in texts]
    model = recjax.Recommender.fit(table, "counts")
    quotes = [model.explain("b", text).quotes[0].text for text in texts]
    assert quotes == ["It has great sound for gigs", "great sound in use.", "Such great sound"]


def test_quotes_follow_what_the_user_writes_about(tiny):
    texts = {"a": "The battery lasts.", "b": "The strap holds.", "c": "The zips run."}
    table = [{"user": user, "item": "x", "text": text} for user, text in texts.items()]
    table += [{"user": f"likes {user}", "item": "y", "text": text.split()[1]} for user, text in texts.items()]
    model = recjax.Recommender.fit(table, encoder=tiny)
    assert [model.explain(f"likes {user}", "x").quotes[0].user for user in texts] == list(texts)


def test_a_table_without_text_gives_ratings_and_lists(shop):
    with pytest.raises(recjax.InputError, match="gated needs a column with review text"):
        recjax.Recommender.fit(shop.to_pandas().drop(columns="text"), "gated")
    model = recjax.Recommender.fit(shop.to_pandas().drop(columns="text"))
    assert set(model.summary.models) == {"ratings", "top_n"}
    assert model.recommend(shop["user"][0]).to_pandas().prediction.between(1, 5).all()
    with pytest.raises(recjax.InputError, match="cannot highlight"):
        model.highlight(["Good."])


def test_a_saved_model_answers_the_same_without_its_encoder(model, model_dir, shop, monkeypatch):
    monkeypatch.setattr(pretrained, "find", None)
    loaded, pairs = recjax.Recommender.load(model_dir), shop.to_pandas()[:50]
    assert jnp.array_equal(*(each.predict(pairs).to_pandas().prediction.to_numpy() for each in (model, loaded)))
    assert loaded.recommend_all(pairs[:5]) == model.recommend_all(pairs[:5])
    assert loaded.highlight(pairs) == model.highlight(pairs)
    assert loaded.rank(pairs) == model.rank(pairs)


def test_update_adds_new_reviews_once(model, shop):
    new = {"user": ["new"], "item": ["gadget"], "rating": [5], "text": ["The sound is rich and clear."]}
    updated = model.update(new).update(new)
    assert len(updated.reviews) == len(shop) + 1
    explanation = updated.explain(shop["user"][0], "gadget")
    assert explanation.known_item and explanation.quotes[0].text == new["text"][0]


def test_forgetting_leaves_no_trace_in_the_folder(model, model_dir, shop, tmp_path):
    user, folder = shop["user"][0], shutil.copytree(model_dir, tmp_path / "model")
    model.update(forget=[user]).save(folder)
    loaded = recjax.Recommender.load(folder)
    assert len(loaded.reviews) == len(shop) - shop["user"].count(user) and user not in loaded.reviews["user"]
    assert not loaded.recommend(user).known_user and len(list(folder.glob("parts-*"))) == 1


def test_a_failed_save_leaves_the_old_model_and_the_users_files(model, model_dir, tmp_path, monkeypatch):
    folder = shutil.copytree(model_dir, tmp_path / "model")
    (folder / "notes.txt").write_text("mine")
    model.save(folder)

    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(parts, "save_arrays", full)
    with pytest.raises(OSError, match="No space"):
        model.save(folder)
    assert recjax.Recommender.load(folder).summary == model.summary and (folder / "notes.txt").read_text() == "mine"


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    path.write_bytes(content)


def newer(folder):
    (folder / "recjax.json").write_text(json.dumps(json.loads((folder / "recjax.json").read_text()) | {"format": 99}))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (newer, "Upgrade recjax"),
        (lambda folder: (folder / "recjax.json").write_text("{"), "damaged"),
        (lambda folder: flip(next(folder.glob("*/events.parquet"))), "damaged"),
        (
            lambda folder: flip(
                max((p for p in folder.glob("*/arrays/**/*") if p.is_file()), key=lambda p: p.stat().st_size)
            ),
            "damaged",
        ),
        (lambda folder: shutil.rmtree(next(folder.glob("*/arrays"))), "damaged"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(model_dir, tmp_path, damage, cause):
    damage(shutil.copytree(model_dir, tmp_path / "model"))
    with pytest.raises(recjax.InputError, match=cause):
        recjax.Recommender.load(tmp_path / "model")


def test_every_public_name_resolves():
    assert all(callable(getattr(recjax, name)) for name in recjax.__all__)


def test_star_probabilities_have_the_prediction_as_their_mean(model, shop):
    for answer in model.predict(shop.to_pandas()[:30]):
        assert list(answer.probabilities) == list("12345") and sum(answer.probabilities.values()) == pytest.approx(
            1, abs=1e-4
        )
        assert sum(int(stars) * p for stars, p in answer.probabilities.items()) == pytest.approx(
            answer.prediction, abs=1e-3
        )


def test_a_harsh_newcomer_gets_lower_predictions_than_a_kind_one(model, shop):
    history = [
        {"user": user, "item": item, "rating": stars}
        for user, stars in (("harsh", 1), ("kind", 5))
        for item in shop["item"][:4]
    ]
    harsh, kind = (
        {entry.item: entry.prediction for entry in each} for each in model.recommend_all(history=history, k=99)
    )
    assert harsh.keys() == kind.keys() and all(harsh[item] < kind[item] - 0.5 for item in harsh)


@pytest.mark.parametrize("rows", [1, 12])
def test_the_defaults_train_on_a_handful_of_rows(model, shop, rows):
    few = recjax.Recommender.fit(shop.to_pandas()[:rows], epochs=1)
    assert 1 <= few.recommend("stranger")[0].prediction <= 5 and few.explain("stranger", shop["item"][0]).quotes

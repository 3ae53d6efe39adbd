"""Models that releases wrote, which every later release must open. They are of a generated shop. Never rewrite them."""

import json
from pathlib import Path

import pytest

import recjax
from recjax.encoders import pretrained
from recjax.highlights import verdict
from recjax.pipeline.parts import FORMAT
from recjax.ratings import evidence
from recjax.retrieval import blend

HERE = Path(__file__).parent


@pytest.mark.parametrize("version", sorted(int(path.stem[6:]) for path in HERE.glob("format*.json")))
def test_a_stored_model_answers_as_it_did(version, hub):
    model, then = (
        recjax.Recommender.load(HERE / f"format{version}"),
        json.loads((HERE / f"format{version}.json").read_text()),
    )
    pair = then["predict"]["user"], then["predict"]["item"]
    assert len(model.reviews) == then["reviews"]
    assert model.predict([pair])[0].probabilities == pytest.approx(then["predict"]["probabilities"], abs=1e-4)
    assert model.rank([pair], k=3)[0].rationales == then["rank"]["rationales"]
    assert model.highlight(model.reviews["text"][:1])[0].text == then["highlight"]["text"]
    for now, earlier in zip(model.recommend(pair[0], k=2), then["recommend"]["items"], strict=True):
        assert (now.item, now.title) == (earlier["item"], earlier["title"])
        assert now.score == pytest.approx(earlier["score"], abs=1e-3)
        # Cards are made in one way, from the aspects that the stored reviews give.
        assert now.aspects and all(aspect.quotes for aspect in now.aspects)
        described = {aspect.wording: aspect.tone for aspect in model.describe(now.item).aspects}
        assert all(described.get(phrase, "praise") != "complaint" for phrase in earlier["rationales"])
    hub(pretrained.MINILM)
    assert len(model.update(forget=[pair[0]]).reviews) < then["reviews"]


def test_a_migrated_model_is_saved_in_the_present_format_and_answers_the_same(tmp_path):
    model = recjax.Recommender.load(HERE / "format1")
    model.save(tmp_path)
    saved = recjax.Recommender.load(tmp_path)
    assert json.loads((tmp_path / "recjax.json").read_text())["format"] == FORMAT
    assert saved.recommend_all(model.reviews) == model.recommend_all(model.reviews)
    assert saved.rows.dated and saved.reviews.overview().scale == [1, 5] and None not in saved.reviews["title"]


def test_a_saved_model_outlasts_new_signals_and_other_constants(model, model_dir, shop, monkeypatch):
    before = model.recommend(shop["user"][0])
    monkeypatch.setattr(blend, "_SIGNALS", {"eighth": ("text", 9.0)} | blend._SIGNALS)
    for module, name in ((blend, "_CONSTANTS"), (evidence, "CONSTANTS"), (verdict, "_CONSTANTS")):
        monkeypatch.setattr(module, name, {})
    loaded = recjax.Recommender.load(model_dir)
    assert loaded.recommend(shop["user"][0]) == before
    assert len(loaded.update(shop.to_pandas()[:1].assign(user="new")).recommend("new")) == 10

"""Models that releases wrote, which every later release must open. They are of a generated shop. Never rewrite them."""

import json
from pathlib import Path

import pytest

import recjax
from recjax.encoders import pretrained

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
        assert (now.item, now.title, now.rationales) == (earlier["item"], earlier["title"], earlier["rationales"])
        assert now.score == pytest.approx(earlier["score"], abs=1e-3)
        assert [quote.text for quote in now.quotes] == [quote["text"] for quote in earlier["quotes"]]
    hub(pretrained.MINILM)
    assert len(model.update(forget=[pair[0]]).reviews) < then["reviews"]

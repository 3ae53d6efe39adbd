import numpy as np
import pytest

import recjax
from recjax.data.shop import plant
from recjax.encoders import pretrained
from recjax.encoders.encoder import Encoder
from recjax.results import as_json
from recjax.retrieval.model import RetrievalModel

PRICE, BUILD = 0, 1


@pytest.fixture(scope="module")
def planted():
    return plant(np.random.default_rng(0), users=100, items=40)


def fitted(*reviews):
    rows = [dict(zip(("user", "item", "rating", "text", "summary"), (*row, ""), strict=False)) for row in reviews]
    return recjax.Recommender.fit(rows, ["popularity", "aspects"], rating_scale=(1, 5))


def many(count, text, rating=5, item="x"):
    return [(f"{text} {n}", item, rating, text) for n in range(count)]


def counts(card):
    return {each.aspect: (each.tone, each.positive, each.negative) for each in card.aspects}


def number(name):
    return int(name.rpartition("-")[2])


def test_counts_are_of_reviewers_and_the_two_sides_are_weighed():
    model = fitted(
        *many(6, "The sound is wonderful. The tone is excellent."),
        *many(1, "The sound is terrible.", 2),
        *many(3, "The price is great."),
        *many(3, "It is far too expensive.", 3),
        *many(2, "It stopped working after a week.", 1),
        ("titled", "x", 1, "See above.", "Broke at once"),
    )
    described = model.describe("x")
    assert counts(described) == {
        "sound": ("praise", 6, 1),
        "price": ("mixed", 3, 3),
        "stopped working": ("complaint", 0, 3),
    }
    assert described.summary == (
        "Of 16 reviewers, 6 praise the sound; 3 say that it stopped working; "
        "3 complain about the price, which 3 praise."
    )
    assert model.describe("unknown").aspects == []


def test_one_remark_does_not_stand_against_dozens():
    model = fitted(*many(30, "The sound is wonderful."), *many(1, "The battery is terrible.", 2))
    assert counts(model.explain("stranger", "x")) == {"sound": ("praise", 30, 0)}


def test_a_card_follows_what_its_reader_writes_about():
    liked = [row for noun in ("sound", "price", "battery", "design") for row in many(4, f"The {noun} is wonderful.")]
    own = [(noun, "y", 2, f"The {noun} is really terrible.") for noun in ("battery", "design")]
    model = fitted(*liked, *own, *many(30, "It came on Monday.", item="z"))
    for noun in ("battery", "design"):
        first = model.explain(noun, "x").aspects[0]
        assert (first.aspect, first.yours.text, first.yours.item) == (noun, f"The {noun} is really terrible.", "y")


def test_planted_quality_and_faults_are_found(model, planted):
    agreed, failing = [], set()
    for described in model.describe_all():
        item, found = number(described.item), counts(described)
        for name, aspect in (("price", PRICE), ("build quality", BUILD)):
            if name in found and abs(planted.quality[item, aspect]) > 0.5:
                agreed.append(found[name][0] == ("praise" if planted.quality[item, aspect] > 0 else "complaint"))
        failing |= {item} if "stopped working" in found else set()
        # The shop's asides are of the delivery, of rivals and of hopes.
        assert not any(
            word in quote.text
            for each in described.aspects
            for quote in each.quotes
            for word in ("deliver", "seller", "old one", "hoped")
        )
    assert len(agreed) > 30 and np.mean(agreed) > 0.95
    assert failing <= set(np.flatnonzero(planted.faulty)) and len(failing) >= 0.7 * planted.faulty.sum() > 0


def test_planted_interests_choose_the_praise(model, planted, shop):
    items = sorted(item for item in set(shop["item"]) if planted.quality[number(item), PRICE] > 0.5)
    order = np.argsort(planted.cares[:, PRICE])

    def shown(users):
        cards = model.explain_all([(f"customer-{user:03}", item) for user in users for item in items])
        return np.mean(["price" in counts(card) for card in cards])

    assert shown(order[-10:]) > 2 * shown(order[:10])


def test_no_card_contradicts_itself(model, shop):
    for entry in (entry for listed in model.recommend_all(shop["user"][:30]) for entry in listed):
        tones = {name: tone for name, (tone, *_) in counts(entry).items()}
        assert len(tones) == len(entry.aspects) and len({quote.text for quote in entry.quotes}) == len(entry.quotes)
        assert not ("stopped working" in tones and tones.get("build quality") == "praise")


def test_blocking_is_saved_and_outlasts_an_update(tmp_path):
    model = fitted(
        *many(3, "The elevator is wonderful."), *many(3, "The sound is damn good."), *many(2, "The sound is great.")
    )
    model.blocking("lift, damn").update({"user": ["u"], "item": ["x"]}).save(tmp_path)
    described = recjax.Recommender.load(tmp_path).describe("x")
    assert {(each.aspect, quote.text) for each in described.aspects for quote in each.quotes} == {
        ("sound", "The sound is great.")
    }


@pytest.fixture(scope="module")
def purchases():
    pairs = [(f"{pair} {n}", item) for pair in (("tent", "pegs"), ("pen", "ink")) for n in range(20) for item in pair]
    return [{"user": user, "item": item} for user, item in [*pairs, ("ann", "tent"), ("ann", "pen")]]


@pytest.mark.parametrize("name", ["blend", "ease"])
def test_because_names_the_item_that_raised_the_score(purchases, name):
    model = recjax.Recommender.fit(purchases, name)
    causes = {entry.item: [each.item for each in entry.because] for entry in model.recommend("ann")}
    assert causes == {"pegs": ["tent"], "ink": ["pen"]}
    assert all(entry.popular and not entry.because for entry in model.recommend("stranger"))


def test_popularity_has_no_personal_cause(purchases):
    listed = recjax.Recommender.fit(purchases, "popularity").recommend("ann")
    assert [(entry.because, entry.popular) for entry in listed] == [([], True)] * 2
    assert "Popular with other customers" in str(listed)


def test_eases_influence_is_what_leaving_an_item_out_takes_away(shop):
    model = recjax.Recommender.fit(shop, "ease")
    fit, users, items = model.fits["top_n"], np.arange(5), np.arange(5, 10)
    arrays = fit.model.precomputed(fit.arrays)
    fast, plain = (
        kind.influence(fit.model, arrays, model.rows)(users, items).toarray()
        for kind in (type(fit.model), RetrievalModel)
    )
    unseen = model.rows.seen()[users, items] == 0
    assert unseen.any() and fast[unseen] == pytest.approx(plain[unseen], abs=1e-4)


def test_blocking_a_word_blocks_its_plural():
    model = fitted(*many(3, "The sound is great with new batteries."), *many(2, "The sound is great."))
    assert {quote.text for quote in model.blocking("battery").describe("x").aspects[0].quotes} == {
        "The sound is great."
    }


def test_no_form_of_a_card_shows_an_e_mail_address():
    text = "The sound is wonderful. Write to orla.venn@example.com for more."
    card = fitted(("orla.venn@example.com", "x", 5, text), *many(1, "The sound is terrible.", 1, "y")).describe("x")
    for shown in (str(card), as_json(card), card._repr_html_()):
        assert "o***@example.com" in shown and "orla" not in shown


def test_a_wanted_aspect_comes_first_on_a_card():
    model = fitted(*many(9, "The sound is wonderful."), *many(3, "The design is wonderful."))
    first = [model.recommend("stranger", want=want)[0].aspects[0].aspect for want in ([], ["design"])]
    assert first == ["sound", "design"]


def test_an_item_is_known_once_it_has_an_event(shop):
    items = {"item": [shop["item"][0], "novelty"], "title": ["Old", "New"]}
    model, pairs = (
        recjax.Recommender.fit(shop.to_pandas()[["user", "item", "rating"]], ["bias", "default"], items=items),
        [("u", item) for item in items["item"]],
    )
    assert "novelty" in model.rows.item_ids.places
    for answers in (model.predict(pairs), model.explain_all(pairs)):
        assert [each.known_item for each in answers] == [True, False]


def test_a_historys_text_is_read_without_a_download_or_a_trace(model, tmp_path, monkeypatch):
    monkeypatch.setattr(pretrained, "find", pytest.fail)
    monkeypatch.setenv("RECJAX_CACHE", str(tmp_path))
    texts = ["Der Preis ist viel zu hoch, und das Kabel ist kurz.", "The price is really terrible."]
    history = [{"item": item, "text": text} for item, text in zip(model.rows.item_ids.name([0, 1]), texts, strict=True)]
    own = {each.yours.text for entry in model.recommend_all(history=history)[0] for each in entry.aspects if each.yours}
    assert own == {texts[1]} and not list(tmp_path.iterdir())


def test_a_few_texts_get_their_vectors_without_the_cache(tiny, shop, tmp_path, monkeypatch):
    monkeypatch.setenv("RECJAX_CACHE", str(tmp_path))
    encoder, texts = Encoder(str(tiny), "mean", 64, "float32"), ["", "price", *shop["text"][:20]]
    few = encoder.encode_few(texts)
    assert not list(tmp_path.iterdir()) and few == pytest.approx(encoder.encode(texts).vectors, abs=1e-4)

import hypothesis
import hypothesis.strategies as st
import pytest

import recjax
from recjax.encoders import pretrained
from recjax.text.languages import languages_of

HOTELS = [
    "The staff were friendly. The elevator was slow. The rooms were clean.",
    "The service was rude, but the location is great. The lift was awful.",
    "We had a great time. The staff were lovely, and the sauna was excellent.",
    "This hotel is great. The sauna was wonderful. The elevator is fine. Our room was nice.",
] * 5


def fitted(texts, **more):
    table = {"user": list(range(len(texts))), "item": ["x"] * len(texts), "text": texts}
    return recjax.Recommender.fit(table | more, "aspects")


def said(model, text):
    return [(each.aspect, each.tone) for each in model.opinions([text])[0].opinions]


@pytest.fixture(scope="module")
def hotels():
    return fitted(HOTELS)


@pytest.fixture(scope="module")
def products(shop):
    return recjax.Recommender.fit(shop, "aspects")


@pytest.mark.parametrize(
    ("text", "opinions"),
    [
        ("The service was excellent, but the lift was terrible.", [("staff", "praise"), ("elevator", "complaint")]),
        ("The staff were not friendly.", [("staff", "complaint")]),
        ("The sauna was dreadful.", [("sauna", "complaint")]),  # No list has it.
        ("The room was filthy.", [("cleanliness", "complaint")]),
        ("The kettle was broken.", [("upkeep", "complaint")]),
        ("We had a wonderful time.", [(None, "praise")]),
        ("This hotel is wonderful.", [(None, "praise")]),
        ("We arrived on Monday.", []),
        ("Is the location great?", []),
        ("I hope the staff are friendly.", []),
        ("The other hotel had a wonderful sauna.", []),
    ],
)
def test_opinions_of_a_place(hotels, text, opinions):
    assert said(hotels, text) == opinions


@pytest.mark.parametrize(
    ("text", "opinions"),
    [
        ("It stopped working after a week.", [("stopped working", "complaint")]),
        ("It didn't last long.", [("stopped working", "complaint")]),
        ("It never broke.", [("durability", "praise")]),
        ("It is sturdy, but it is overpriced.", [("build quality", "praise"), ("price", "complaint")]),
        ("The zips are too stiff.", [("zips", "complaint")]),
        ("My old one had a wonderful sound.", []),
    ],
)
def test_opinions_of_a_product(products, text, opinions):
    assert said(products, text) == opinions


@hypothesis.given(
    st.lists(st.text("aé ,.!?\n(-😀") | st.sampled_from([" great sound", " but", " not", " broke", " and"]))
)
def test_an_opinion_is_a_span_of_its_text_whatever_stands_beside_it(products, parts):
    text = "".join(parts)
    alone, _, beside = products.opinions([text]) + products.opinions(["The price is awful and", text])
    assert alone.opinions == beside.opinions
    assert all(each.text == alone.review[each.start : each.end] == each.text.strip() != "" for each in alone.opinions)


def test_ratings_teach_words_that_no_lexicon_has():
    texts = [f"The strap is {word}." for word in ("zorby", "klunt") for _ in range(60)]
    model = fitted(texts, rating=[5] * 60 + [1] * 60)
    assert [said(model, f"It is {word}.")[0][1] for word in ("zorby", "klunt")] == ["praise", "complaint"]


def test_the_encoder_has_no_part_in_it(model, shop, tiny):
    other = recjax.Recommender.fit(shop, ["aspects", "tfidf"], encoder=tiny)
    assert other.opinions(shop["text"][:100]) == model.opinions(shop["text"][:100])


def test_languages_are_told():
    texts = [
        "The room was very nice.",
        "Das Zimmer war sehr schön und ruhig.",
        "O produto é muito bom, não quebrou.",
        "OK",
    ]
    assert list(languages_of(texts)) == ["en", "de", "pt", ""]


def test_other_languages_share_the_tables_aspects(hotels, hub):
    hub(pretrained.MULTILINGUAL)
    for text in ("Das Bad war modern.", "Das Bad war modern"):
        assert {tone for _, tone in said(hotels, text)} == {"praise"}
    assert said(hotels, "Das Personal war sehr unfreundlich.") == [("staff", "complaint")]
    assert said(hotels, "La ubicación es excelente para visitar la ciudad.") == [("location", "praise")]


def test_a_language_that_cannot_be_judged_gets_no_tone(hotels):
    assert said(hotels, "Chumba kilikuwa kizuri sana na wafanyakazi walikuwa wakarimu, no problem.") == []

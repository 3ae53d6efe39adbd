import hypothesis
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

import recjax
from recjax import highlights
from recjax.highlights.attention import Attention
from recjax.highlights.textrank import TextRank, sentence_ranks
from recjax.highlights.tfidf import Tfidf
from recjax.text.segment import whole_words
from tests.support import rows_of


@hypothesis.given(st.integers(0, 10_000), st.sampled_from([1, 3, 12, 20]))
def test_the_msp_equals_a_plain_loop(seed, length):
    generator = np.random.default_rng(seed)
    weights = generator.integers(-5, 6, (8, 12)).astype(float)
    first, last = np.sort(generator.integers(0, 13, (2, 8)), axis=0)
    window = recjax.best_window(
        weights, length, where=(np.arange(12) >= first[:, None]) & (np.arange(12) < last[:, None])
    )
    for row in np.flatnonzero(last > first):
        size = min(length, last[row] - first[row])
        best = max(range(first[row], last[row] - size + 1), key=lambda start: sum(weights[row, start : start + size]))  # noqa: B023
        assert jnp.array_equal(jnp.array(window)[:, row], jnp.array([best, best + size]))
    assert jnp.array_equal(window.start[last == first], window.end[last == first])


def test_window_sums_under_vmap_and_grad():
    assert jax.vmap(lambda row: recjax.window_sums(row, 2))(jnp.array([[1.0, 2, 4]])).tolist() == [[3, 6]]
    assert jax.grad(lambda row: recjax.window_sums(row, 2).sum())(jnp.ones(3)).tolist() == [1, 2, 1]


@pytest.mark.parametrize(
    ("text", "span", "expected"),
    [
        ("It isn't unbelievable.", (7, 12), "isn't unbelievable"),
        ("a 'good' one", (3, 5), "good"),
        ("音质很好很清楚", (2, 4), "很好"),
    ],
)
def test_spans_widen_to_whole_words(text, span, expected):
    assert text[slice(*whole_words(text, *span))] == expected


@pytest.mark.parametrize("name", highlights.MODELS)
def test_contract(name, tiny, shop_rows):
    fit = highlights.MODELS[name](encoder=tiny).fit(shop_rows, None, 0)
    texts = ["", "  ", "Superb sound", "😀 Naïve café —\nunpronounceable " * 90, *shop_rows.texts[:30]]
    marks = fit.model.mark(fit.arrays, texts, 6)
    assert marks[0].spans == marks[1].spans == []
    assert " ".join(texts[2][start:end] for start, end in marks[2].spans) == "Superb sound"
    for text, (spans, _) in zip(texts[3:], marks[3:], strict=True):
        assert spans == sorted(spans) and 0 < sum(len(text[start:end].split()) for start, end in spans) <= 6
        for edge in (edge for span in spans for edge in span if 0 < edge < len(text)):
            assert not text[edge - 1 : edge + 1].isalnum()


@pytest.mark.parametrize("name", highlights.MODELS)
def test_a_highlighter_survives_saving(name, tiny, shop, tmp_path):
    model, texts = recjax.Recommender.fit(shop, name, encoder=tiny), [" ".join(shop["text"][:2])]
    model.save(tmp_path)
    assert recjax.Recommender.load(tmp_path).highlight(texts, length=5) == model.highlight(texts, length=5)


def test_verdicts_are_learned_from_ratings_and_marked_at_whole_clauses(tiny):
    # No lexicon knows that a rulebook is bad news in this shop.
    said = {5: "The pockets.", 1: "The rulebook."}
    table = [
        {"user": n, "item": n, "rating": stars, "text": f"It arrived. {said[stars]}"}
        for n, stars in enumerate([5, 5, 1] * 20)
    ]
    model = recjax.Recommender.fit(table, "verdict", encoder=tiny)
    texts = [f"We have had ours for months. {clause} It arrived in days." for clause in said.values()]
    assert [(mark.text, mark.tone) for mark in model.highlight(texts, length=3)] == [
        (said[5], "praise"),
        (said[1], "complaint"),
    ]


def test_without_ratings_the_lexicon_gives_the_verdict(tiny):
    model = recjax.Recommender.fit({"user": ["a"], "item": ["x"], "text": ["Fine."]}, "verdict", encoder=tiny)
    assert [mark.tone for mark in model.highlight(["It is great.", "It is not great."])] == ["praise", "complaint"]


def test_attention_marks_the_window_that_cls_attends_to(tiny, shop):
    text, (module, variables) = " ".join(shop["text"][:3]), recjax.load_pretrained(tiny)
    model = Attention(encoder=tiny, precision="float32")
    (encoding,) = model.text_encoder().tokenize([text])
    weights = np.asarray(module.apply(variables, jnp.array([encoding.ids])).attentions[-1])[0, :, 0].sum(0)
    start = max(range(1, len(weights) - 5), key=lambda start: weights[start : start + 5].sum())
    assert model.mark({}, [text], 5)[0].spans == [(encoding.offsets[start][0], encoding.offsets[start + 4][1])]


def test_tfidf_agrees_with_scikit_learn():
    texts = ["the red red cable hums a lot", "the cable is a cable", "the lot is fine", "the a"]
    vectorizer = TfidfVectorizer(token_pattern=r"\w+")
    scores = vectorizer.fit_transform(texts).toarray()[0]
    fit = Tfidf().fit(rows_of(user="abcd", item="abcd", text=texts), None, 0)
    marked = {texts[0][start:end] for start, end in fit.model.mark(fit.arrays, texts, 4)[0].spans}
    assert marked == set(vectorizer.get_feature_names_out()[np.argsort(-scores)[:4]])


def test_textrank(tiny):
    # A hub h with two leaves: h = 0.15 + 0.85 * 2 * leaf, and leaf = 0.15 + 0.85 * h / 2.
    hub = (0.15 + 0.85 * 0.3) / (1 - 0.85**2)
    assert sentence_ranks(["a b", "a c d e", "e f"]) == pytest.approx([0.15 + 0.425 * hub, hub, 0.15 + 0.425 * hub])
    text = "The sound is superb. Sound and price are great for me. A fair price."
    marked = [text[slice(*TextRank(encoder=tiny).mark({}, [text], length)[0].spans[0])] for length in (10, 4, 3)]
    assert marked == ["Sound and price are great for me.", "A fair price.", "Sound and price"]


@pytest.mark.parametrize(("count", "kept"), [(50, False), (150, True)])
def test_a_refit_keeps_the_scores_unless_rows_have_gone(tiny, shop_rows, count, kept):
    model = highlights.MODELS["verdict"](encoder=tiny)
    first, rows = model.fit(shop_rows.take(np.arange(100)), None, 0), shop_rows.take(np.arange(count))
    expected = first if kept else model.fit(rows, None, 0)
    assert np.array_equal(model.refit(first, rows, 0).arrays["weights"], expected.arrays["weights"])

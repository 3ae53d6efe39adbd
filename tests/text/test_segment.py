import collections

import hypothesis
import pytest
from hypothesis import strategies as st

from recjax.text import segment
from recjax.text.terms import count_words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It isn’t 'well-made', OK?", ["it", "isn't", "well-made", "ok"]),
        ("किताब और कुतुब", ["किताब", "और", "कुतुब"]),
        ("音质很好 USB线", ["音", "质", "很", "好", "usb", "线"]),
        ("Très bon. Очень хорошо", ["très", "bon", "очень", "хорошо"]),
    ],
)
def test_words_in_any_script(text, words):
    assert segment.words(text) == words


@pytest.mark.parametrize(
    "sentences",
    [
        ["It weighs 2.5 kg.", "Really?!", "Yes"],
        ["音质很好。", "太贵了！"],
        ["यह अच्छी है।", "महंगी है।"],
        ["هل هو جيد؟", "نعم."],
    ],
)
def test_sentences_in_any_script(sentences):
    text = " ".join(sentences)
    assert [text[start:end] for start, end in segment.sentences(text)] == sentences


@hypothesis.given(st.lists(st.text("aB é'’-.\n好किु", max_size=15), max_size=6))
def test_counting_in_bulk_equals_counting_each_text(texts):
    counts, words = count_words(texts)
    found = [{word: count for word, count in zip(words, row, strict=True) if count} for row in counts.toarray()]
    assert found == [collections.Counter(segment.words(text)) for text in texts]


@hypothesis.given(st.text("aB1_ \n\xa0'’-.,éΣ中́") | st.text())
def test_distinct_words_are_the_set_of_the_words(text):
    assert segment.distinct_words(text) == set(segment.words(text))

import numpy as np
import pytest

import recjax
from recjax.encoders import pretrained
from recjax.rationales.extraction import clauses
from recjax.rationales.extraction.extractor import Extractor
from recjax.rationales.extraction.tone import describe
from tests.support import rows_of


def table(texts):
    return recjax.read_reviews({"user": range(len(texts)), "item": ["x"] * len(texts), "text": texts})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Great location, but the room was small.", ["Great location", "the room was small"]),
        (
            "The bed was comfortable and the staff were friendly and helpful!",
            ["The bed was comfortable", "the staff were friendly and helpful"],
        ),
        ("I liked the big pool. We left the next day. The first night.", []),
        ("If only it had a bigger desk, a comfortable bed. Is the food good?", []),
        ("It is not a large, beautiful room.", []),
    ],
)
def test_clauses_that_stand_on_their_own(text, expected):
    assert [text[start:end] for _, start, end in clauses.opinion_clauses(text)] == expected


@pytest.mark.parametrize(
    "opposites",
    [
        ("the room was very clean", "the room was not very clean"),
        ("the room was clean", "the room wasn't clean"),
        ("large bathroom", "small bathroom"),
        ("the water was hot", "the water was cold"),
        ("a big plus", "a big minus"),
        ("a huge success", "a huge disappointment"),
        ("the bed was soft", "the bed was too soft"),
        ("large room with small bath", "small room with large bath"),
        ("clean and not noisy room", "noisy and not clean room"),
        ("the food is good", "the food could be good"),
    ],
)
def test_opposites_can_never_share_a_group(opposites):
    first, second = (clauses.meaning_of(clauses.words_of(text)).opinion for text in opposites)
    assert first != second


def test_paraphrases_share_a_group_and_keep_their_spans(hub):
    hub(pretrained.MINILM)
    said = [
        "The room was very clean",
        "Clean rooms",
        "spotless room",
        "The room was not very clean",
        "The room is not clean",
    ]
    texts = [f"We came in May. {clause}." for clause in said] + ["Nothing to say."]
    rows = recjax.extract(table(texts))
    assert [row.rationales for row in rows] == [["spotless room"]] * 3 + [["the room is not clean"]] * 2 + [[]]
    assert [text[m.start : m.end] for text, row in zip(texts, rows, strict=True) for m in row.mentions] == said


def test_extras_recipe():
    texts = ["Great movie! I love this great film."] * 6 + ["Terrible acting. Highly recommended."] * 5
    assert [row.rationales for row in recjax.extract(table(texts), extraction="extra")] == [["great movie"]] * 6 + [
        []
    ] * 5


@pytest.mark.parametrize("extraction", ["meaning", "extra"])
def test_held_out_rows_join_groups_and_form_none(extraction, tiny):
    reviews = table(["Great sound."] * 3 + ["Terrible strap."] * 9)
    mentions = Extractor(extraction, 2, topic_encoder=tiny).mentions(reviews, np.array([0, 1, 3]))
    assert (mentions["row"].to_pylist(), set(mentions["rationale"].to_pylist())) == ([0, 1, 2], {"great sound"})


def test_reviews_without_a_rationale(tiny):
    reviews = table(["It came on Monday."] * 20)
    with pytest.raises(recjax.InputError, match="yield no rationale"):
        recjax.Recommender.fit(reviews, "counts", encoder=tiny)
    assert "rationales" not in recjax.Recommender.fit(reviews, encoder=tiny).summary.models


def test_tones():
    tones = {"great sound": 1, "no problems at all": 1, "blue cable": 0, "should be fine": 0}
    tones |= {"not a good fit": -1, "the room was small": -1, "too soft": -1, "could be better": -1}
    assert describe(rows_of(user=tones, item=tones, rationales=tones))["tone"].to_pylist() == list(tones.values())

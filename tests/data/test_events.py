import hypothesis
from hypothesis import strategies as st

from recjax import read_reviews

rows = st.fixed_dictionaries(
    {
        "user": st.sampled_from("ab"),
        "item": st.sampled_from("xy"),
        "rating": st.sampled_from([None, 1, 5]),
        "text": st.sampled_from(["", "Good.", "Bad."]),
        "position": st.sampled_from([None, 1, 2, 3]),
    }
)


def by_hand(table):
    """The rules, one row at a time."""
    pairs = {}
    for row in table:
        events, time = pairs.setdefault((row["user"], row["item"]), {}), row["position"]
        if time is None:
            time = max(events, default=0)
        elif 0 in events:
            events[time] = events.pop(0)
        review = row["rating"], row["text"]
        events[time] = review if any(review) else events.get(time, review)
    found = set()
    for pair, events in pairs.items():
        latest = max((time for time, review in events.items() if any(review)), default=None)
        found |= {(*pair, *(review if time == latest else (None, "")), time or None) for time, review in events.items()}
    return found


def events_of(reviews):
    blank = {"rating": None, "text": "", "time": None}
    found = [tuple((blank | row)[role] for role in ("user", "item", *blank)) for row in reviews.table.to_pylist()]
    assert len(set(found)) == len(found)
    return set(found)


@hypothesis.settings(max_examples=200)
@hypothesis.given(st.lists(rows, min_size=1, max_size=10))
def test_the_rules_equal_a_plain_loop(table):
    reviews = read_reviews(table, rating_scale=(1, 5))
    assert events_of(reviews) == by_hand(table) and reviews.overview().rows == len(table)


def test_a_file_of_ratings_alone_keeps_the_texts_that_it_agrees_with():
    stored = read_reviews({"user": "ab", "item": "xx", "rating": [5, 5], "text": ["Good.", "Great."]})
    merged = stored.extended(read_reviews({"user": "ab", "item": "xx", "rating": [5, 1]}))
    assert (merged["rating"], merged["text"]) == ([5, 1], ["Good.", ""])


def test_a_rationale_table_may_give_each_phrase_a_row():
    reviews = read_reviews({"user": "aab", "item": "xxx", "rationales": ["warm", "soft", "thin"]})
    assert reviews["rationales"] == [["warm", "soft"], ["thin"]]

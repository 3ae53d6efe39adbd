import pytest
from hypothesis import given
from hypothesis import strategies as st

import recjax
from recjax.io import reader
from recjax.io.posted import history_of

LIKE = recjax.read_reviews({"user": ["a", "b"], "item": ["x", "y"], "rating": [1, 5], "time": ["13/01/2024"] * 2})
TIMES = [["01/02/2024", "03/02/2024"], ["2024-03-01", "2024-03-01T10:00:00Z"], [1.7e9, 1.6e9], [1.7e12], [1, 2.5]]


def events(times):
    fields = {
        "item": st.sampled_from(["x", "007", "new"]),
        "rating": st.sampled_from([None, 0, -1, 1, 3.5, 5]),
        "text": st.sampled_from([None, " ", "R&amp;B<br />is\r\ngood"]),
        "time": st.sampled_from([None, *times]),
    }
    return st.lists(st.fixed_dictionaries(fields), min_size=1, max_size=4)


@given(st.sampled_from(TIMES).flatmap(events))
def test_posted_events_are_read_as_a_table_of_them_is(rows):
    posted = history_of(rows, LIKE).without_empty_columns()
    read = recjax.read_reviews(rows, need=("item",), like=LIKE).without_empty_columns()
    assert posted.table.to_pylist() == read.table.to_pylist() and posted.scale == read.scale


@pytest.mark.parametrize("field", [{"rating": 5.5}, {"rating": -2}, {"time": "tomorrow"}])
def test_a_value_that_cannot_be_read_is_named(field):
    with pytest.raises(recjax.InputError, match=rf"history\[1\]\.{next(iter(field))}"):
        history_of([{"item": "x"}, {"item": "y"} | field], LIKE)


@given(st.lists(st.text(' \t\xa0a1.0="', max_size=5) | st.sampled_from(["1.0", '="07"', "1"]), min_size=1, max_size=3))
def test_a_list_of_ids_is_read_as_a_column_of_them_is(ids):
    assert reader.read_ids(ids, "item") == reader.read_ids({"item": ids}, "item")
    assert reader.read_pairs(zip(ids, ids, strict=True)) == reader.read_pairs({"user": ids, "item": ids})

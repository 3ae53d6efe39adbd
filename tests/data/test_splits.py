import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st

from recjax.data import splits
from tests.support import rows_of

tables = st.lists(
    st.tuples(*(st.sampled_from(ids) for ids in ("abcdefg", "tuvwxyz", "12345"))), min_size=1, max_size=80
)


@hypothesis.given(tables, st.integers(0, 99))
def test_splits_part_the_rows_and_keep_pairs_together(table, seed):
    users, items, phrases = zip(*table, strict=True)
    times = np.random.default_rng(seed).random(len(table))
    rows = rows_of(user=users, item=items, rationales=phrases, time=times)
    covering = splits.covering_split(rows, seed)
    for split in (splits.random_split(rows, seed), splits.time_split(rows), covering):
        assert sorted(np.concatenate(split)) == list(range(len(table)))
        assert sum(len({table[row][:2] for row in part}) for part in split) == len({row[:2] for row in table})
    for column in (users, items, phrases):
        assert {column[row] for row in covering.train} == set(column)


def test_shares_and_seeds(shop_rows):
    count = len(shop_rows)
    assert [len(part) / count for part in splits.random_split(shop_rows, 0)] == pytest.approx([0.8, 0.1, 0.1], abs=0.01)
    assert [len(part) / count for part in splits.covering_split(shop_rows, 0)] == pytest.approx(
        [0.63, 0.07, 0.3], abs=0.01
    )
    first, again, other = (splits.random_split(shop_rows, seed).test.tolist() for seed in (0, 0, 1))
    assert first == again != other


def test_time_split_holds_out_the_latest():
    split = splits.time_split(rows_of(user=range(10), item=range(10), time=[5, 9, 1, 2, 8, 3, 4, 0, 6, 7]))
    assert (split.validation.tolist(), split.test.tolist()) == ([4], [1])


def test_a_split_by_last_rows_keeps_the_tables_order_of_ties_and_each_users_first_pair():
    rows = rows_of(user="aaaaabbc", item="vwxyvvwv", position=[1, 2, 4, 4, 3, 2, 1, 1])
    assert [part.tolist() for part in splits.last_split(rows)] == [[0, 1, 4, 6, 7], [2], [3, 5]]

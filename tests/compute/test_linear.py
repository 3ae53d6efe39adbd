import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

from recjax.compute import linear

tables = arrays(np.float32, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.integers(0, 4))


def by_sorting(table, most):
    kept = np.argsort(np.argsort(-table, kind="stable")) < most
    return table * kept


@given(tables, st.integers(1, 6))
def test_strongest_keeps_what_a_stable_sort_puts_first(table, most):
    assert np.array_equal(linear.strongest(sparse.csr_array(table), most).toarray(), by_sorting(table, most))


def test_a_product_in_blocks_keeps_the_same_entries(monkeypatch):
    monkeypatch.setattr(linear, "_PRODUCTS_PER_BLOCK", 30)
    left, right = (sparse.random_array((20, 20), density=0.3, rng=seed, format="csr") for seed in range(2))
    assert np.allclose(linear.strongest_products(left, right, 3).toarray(), by_sorting((left @ right).toarray(), 3))

import numpy as np
import pytest
from scipy import sparse

from recjax.compute.blocks import request_blocks
from recjax.compute.entries import CALLS_BEFORE_KEEPING, Product, values_at


@pytest.mark.parametrize("density", [0, 0.02, 0.9])
def test_rows_of_a_product_are_the_dense_products(density):
    left, right = (sparse.random_array((60, 60), density=density, format="csr", dtype="f", rng=n) for n in (0, 1))
    rows, product = np.array([7, 0, 59, 7, 31, 2, 40]), Product(left, right)
    expected = left.toarray()[rows] @ right.toarray()
    first, *later = (product.rows(rows).at(*np.indices(expected.shape)) for _ in range(CALLS_BEFORE_KEEPING + 1))
    assert first == pytest.approx(expected, rel=1e-5) and all((each == first).all() for each in later)


@pytest.mark.parametrize("count", [1, 16, 17, 1000])
def test_any_request_has_blocks_of_one_length(count):
    found = np.stack(list(request_blocks(count, 8192)))
    assert found.shape[1] == 16 and found.ravel()[:count].tolist() == list(range(count))


@pytest.mark.parametrize("count", [0, 5, 2000])
def test_values_at_places_are_the_dense_ones(count):
    matrix = sparse.random_array((30, 40), density=0.5, format="csr", rng=0)
    rows, columns = np.random.default_rng(0).integers(30, size=(2, count))
    assert values_at(matrix, rows, columns).tolist() == matrix.toarray()[rows, columns].tolist()

import hypothesis
import numpy as np
from hypothesis import strategies as st
from scipy import sparse

from recjax.compute import top_k
from recjax.compute.devices import Resident


def test_top_k_in_blocks_is_exact(monkeypatch):
    monkeypatch.setattr(top_k, "_MOST_SCORES_PER_BLOCK", 200)
    scores = np.random.default_rng(0).random((23, 50), np.float32)
    assert np.array_equal(top_k.best_of(scores.__getitem__, 23, np.ones(50, bool), 5)[1], np.argsort(-scores)[:, :5])


@hypothesis.settings(max_examples=12)
@hypothesis.given(st.integers(0, 999), st.sampled_from([(5, 7, 10), (70, 3000, 10), (3, 3000, 1)]))
def test_best_of_equals_a_stable_sort(seed, sizes):
    (lists, candidates, k), generator = sizes, np.random.default_rng(seed)
    left, right = (np.float32(generator.integers(-3, 4, shape)) for shape in ((lists, 2), (2, candidates)))
    extra = sparse.csr_array(np.float32(generator.integers(9, size=(lists, candidates)) == 0) * 2)
    allowed = generator.random(candidates) < 0.8

    def scores(block):
        return top_k.Scores(top_k.dot_products, Resident(right), left[block], [extra[block]])

    expected = np.where(allowed, left @ right + extra, -np.inf)
    values, indices = top_k.best_of(scores, lists, allowed, k)
    assert np.array_equal(indices, np.argsort(-expected, kind="stable")[:, :k])
    assert np.array_equal(values, np.take_along_axis(expected, indices, axis=1))

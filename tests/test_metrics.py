import hypothesis
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import pytrec_eval
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

import recjax


def test_errors_by_hand():
    predictions, ratings, where = jnp.array([1.0, 5, 9]), jnp.array([4.0, 1, 0]), jnp.array([True, True, False])
    assert jnp.allclose(recjax.rmse(predictions, ratings, where=where), 12.5**0.5)
    assert jnp.allclose(recjax.mae(predictions, ratings, where=where), 3.5)
    assert jnp.allclose(jax.grad(recjax.mse)(predictions, ratings, where=where), jnp.array([-3.0, 4, 0]))


@hypothesis.given(st.permutations(range(12)), st.sets(st.integers(0, 11), min_size=1), st.sampled_from([1, 5, 10, 15]))
def test_ranking_metrics_agree_with_trec_eval(scores, relevant, k):
    evaluator = pytrec_eval.RelevanceEvaluator(
        {"q": {str(n): 1 for n in relevant}}, {f"ndcg_cut.{k}", f"P.{k}", f"recall.{k}"}
    )
    trec = evaluator.evaluate({"q": {str(n): float(score) for n, score in enumerate(scores)}})["q"]
    ndcg, precision, recall = trec[f"ndcg_cut_{k}"], trec[f"P_{k}"], trec[f"recall_{k}"]
    ours = recjax.ranking_metrics(jnp.array(scores, float), jnp.array([n in relevant for n in range(12)]), topn=k)
    f1 = 2 * precision * recall / (precision + recall or 1)
    assert jnp.allclose(jnp.array(ours[:4]), jnp.array([ndcg, precision, recall, f1]), atol=1e-6)


def test_extras_ndcg_divides_by_every_discount():
    metrics = recjax.list_metrics(jnp.array([1.0, 0, 0]), 1)
    assert jnp.allclose(jnp.array([metrics.ndcg, metrics.extra_ndcg]), jnp.array([1, 1 / (1 + 1 / np.log2(3) + 0.5)]))


def test_masked_candidates_do_not_count():
    metrics = recjax.ranking_metrics(
        jnp.array([3.0, 2, 1]), jnp.array([1, 0, 1]), where=jnp.array([False, False, True]), topn=1
    )
    assert (metrics.ndcg, metrics.recall) == (1, 1)


@hypothesis.given(st.lists(st.tuples(st.integers(1, 5), st.integers(1, 5)), min_size=8, max_size=8))
def test_kappa_agrees_with_scikit_learn(scores):
    a, b = np.array(scores).T
    hypothesis.assume(np.ptp(scores))
    expected = cohen_kappa_score(a, b, labels=[1, 2, 3, 4, 5], weights="quadratic")
    assert float(recjax.quadratic_weighted_kappa(a, b)) == pytest.approx(expected, abs=1e-5)

import jax
import numpy as np
import pytest

from recjax.ratings.stacked import OrdinalEnsemble, ensemble_probabilities


def test_the_networks_answer_in_numpy_as_they_were_trained():
    generator, module = np.random.default_rng(0), OrdinalEnsemble(members=3, width=4)
    features, levels = generator.normal(0, 4, (7, 6)).astype(np.float32), np.float32([-2, -1, 0, 0.5, 1])
    shapes = jax.eval_shape(module.init, jax.random.key(0), features, levels)["params"]
    params = jax.tree.map(lambda leaf: generator.normal(size=leaf.shape).astype(np.float32), shapes)
    expected = np.exp(jax.jit(module.apply)({"params": params}, features, levels)).mean(1)
    assert ensemble_probabilities(params, features, levels) == pytest.approx(expected, abs=1e-5)

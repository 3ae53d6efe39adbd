import hypothesis
import jax
import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from recjax.compute.ragged import Ragged
from recjax.training import sampling


@hypothesis.settings(max_examples=10)
@hypothesis.given(arrays(bool, (4, 7), fill=st.nothing()))
def test_draws_are_uniform_over_what_lies_outside_each_set(members):
    members = np.vstack([members, np.ones(7, bool), np.zeros(7, bool)])
    sets, owners = Ragged.of_columns(sparse.csr_array(members)), np.arange(6)
    ids, real = jax.jit(sampling.draw_outside, static_argnums=(3, 4))(jax.random.PRNGKey(0), sets, owners, 7, 4000)
    assert np.array_equal(np.asarray(real).all(1), ~members.all(1))
    for own, drawn in zip(members, np.asarray(ids), strict=True):
        if not own.all():
            assert not own[drawn].any()
            assert np.allclose(np.bincount(drawn, minlength=7) / 4000, ~own / (~own).sum(), atol=0.03)
    assert np.array_equal(jax.jit(sampling.contains)(sets, owners, np.tile(np.arange(7), (6, 1))), members)

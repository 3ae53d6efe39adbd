"""The leading eigenvectors of a sparse matrix's Gram matrix, without forming that matrix."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy import sparse

_POWER_STEPS = 3


@jax.jit
def _orthonormal(vectors: Float[Array, "items rank"]) -> Float[Array, "items rank"]:
    return jnp.linalg.qr(vectors)[0]


def leading_eigenvectors(
    matrix: sparse.csr_array, rank: int, seed: int
) -> tuple[Float[np.ndarray, " rank"], Float[np.ndarray, "columns rank"]]:
    """The largest eigenvalues of XᵀX, rising, and their vectors, by subspace iteration (Halko et al. 2011)."""
    columns = matrix.shape[1]
    basis = np.random.default_rng(seed).standard_normal((columns, min(rank, columns)), np.float32)
    for _ in range(_POWER_STEPS):
        basis = np.asarray(_orthonormal(matrix.T @ (matrix @ basis)))
    values, rotation = jnp.linalg.eigh(jnp.dot(basis.T, matrix.T @ (matrix @ basis), precision="highest"))
    return np.maximum(np.asarray(values), 0), np.asarray(jnp.dot(basis, rotation, precision="highest"))

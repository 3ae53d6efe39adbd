"""Linear algebra on a sparse matrix X that never forms XᵀX."""

import itertools

import numpy as np
from jaxtyping import Float
from scipy import sparse

_POWER_STEPS = 3
_RIDGE_STEPS = 25
_PRODUCTS_PER_BLOCK, _ENTRIES_PER_BLOCK = 10_000_000, 100_000


def leading_eigenvectors(
    matrix: sparse.csr_array, rank: int, seed: int
) -> tuple[Float[np.ndarray, " rank"], Float[np.ndarray, "columns rank"]]:
    """The largest eigenvalues of XᵀX, rising, and their vectors, by randomized SVD (Halko et al. 2011)."""
    from sklearn.utils.extmath import randomized_svd

    _, values, vectors = randomized_svd(matrix, min(rank, *matrix.shape), n_iter=_POWER_STEPS, random_state=seed)
    return values[::-1] ** 2, np.ascontiguousarray(vectors[::-1].T)


def ridge(matrix: sparse.csr_array, targets: Float[np.ndarray, " rows"], l2: float) -> Float[np.ndarray, " columns"]:
    """The w that minimises |X w - targets|² + l2 |w|², as far as a fixed number of LSQR steps gets."""
    from scipy.sparse import linalg

    operator = linalg.LinearOperator(
        matrix.shape, lambda w: matrix @ np.float32(w), lambda r: np.float32(r) @ matrix, dtype=np.float32
    )
    return np.asarray(
        linalg.lsqr(operator, targets, damp=l2**0.5, atol=1e-4, btol=1e-4, iter_lim=_RIDGE_STEPS)[0], np.float32
    )


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    """`matrix` with each row scaled to length 1."""
    return scaled(matrix, rows=1 / np.sqrt(np.maximum((matrix * matrix).sum(1), 1e-12)))


def unit_vectors(vectors: Float[np.ndarray, "rows width"], damping: float = 0.0) -> Float[np.ndarray, "rows width"]:
    """Each row over its length plus `damping`, which keeps a row that is all rounding error short."""
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True) + damping, 1e-12))


def scaled(
    matrix: sparse.csr_array, rows: np.ndarray | None = None, columns: np.ndarray | None = None
) -> sparse.csr_array:
    """`matrix` with each row, and each column, multiplied by its factor."""
    values = matrix.data if rows is None else matrix.data * np.repeat(rows, np.diff(matrix.indptr))
    values = values if columns is None else values * columns[matrix.indices]
    return sparse.csr_array((np.float32(values), matrix.indices, matrix.indptr), shape=matrix.shape)


def strongest(matrix: sparse.csr_array, most: int) -> sparse.csr_array:
    """`matrix` with only the `most` largest entries of each row. Of equal ones, the first are kept."""
    lengths, kept = np.diff(matrix.indptr), np.ones(matrix.nnz, bool)
    long = np.flatnonzero(lengths > most)
    data, classes = np.pad(matrix.data, (0, lengths.max(initial=0))), (4 * np.log2(lengths[long])).astype(int)
    # Rows of about one length go side by side into a dense block.
    for alike in (long[classes == each] for each in np.unique(classes)):
        width = int(lengths[alike].max())
        for rows in np.array_split(alike, -(-len(alike) // max(_ENTRIES_PER_BLOCK // width, 1))):
            starts, real = matrix.indptr[rows], np.arange(width) < lengths[rows, None]
            values = np.where(real, np.lib.stride_tricks.sliding_window_view(data, width)[starts], -np.inf)
            least = np.partition(values, -most)[:, -most, None]
            above, tied = values > least, values == least
            above |= tied & (tied.cumsum(1, np.int32) <= most - above.sum(1, keepdims=True, dtype=np.int32))
            kept[(starts[:, None] + np.arange(width, dtype=starts.dtype))[real]] = above[real]
    offsets = np.append([0], np.cumsum(np.minimum(lengths, most))).astype(matrix.indptr.dtype)
    return sparse.csr_array((matrix.data[kept], matrix.indices[kept], offsets), shape=matrix.shape).sorted_indices()


def strongest_products(left: sparse.csr_array, right: sparse.csr_array, most: int) -> sparse.csr_array:
    """`strongest` of a product, which is never whole in memory."""
    work = np.cumsum(np.append([0], np.diff(right.indptr)[left.indices]))[left.indptr[1:]]
    starts = np.unique(work // _PRODUCTS_PER_BLOCK, return_index=True)[1]
    return sparse.vstack([strongest(left[a:b] @ right, most) for a, b in itertools.pairwise([*starts, None])], "csr")

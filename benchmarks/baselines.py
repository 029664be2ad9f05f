"""The measures in plain NumPy and SciPy, each as quick as those libraries allow."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import svds

from recdq.machine import in_threads
from recdq.measures.perturbation import Perturbed, Perturber
from recdq.measures.structure import draw_folds

COLUMNS_AT_ONCE = 64


def coherence_by_sparse_gram(matrix: sparse.csr_array) -> np.ndarray:
    """XᵀX as a sparse product, then each user's submatrix of its logarithm."""
    together = (matrix.T @ matrix).toarray(order="C")
    logs = np.log(np.maximum(together, 1, out=together), out=together).ravel()
    width = np.int64(matrix.shape[1])
    profiles = np.split(matrix.indices, matrix.indptr[1:-1])
    sums = [logs.take(u[:, None] * width + u).sum(dtype=float) for u in profiles]
    return _coherence(matrix, np.array(sums))


def coherence_by_dense_blocks(matrix: sparse.csr_array) -> np.ndarray:
    """Half of XᵀX, as sparse-by-dense products on a block of columns at a time, in threads.

    With the popular items last, a block only meets the rarer items before it, and only the users
    who have one of its items.
    """
    matrix = matrix[:, np.argsort(matrix.sum(0), kind="stable")]
    by_item = matrix.tocsc()

    def block(start: int) -> tuple[np.ndarray, np.ndarray]:
        stop = start + COLUMNS_AT_ONCE
        users = np.unique(by_item[:, start:stop].indices)
        earlier = matrix[users][:, :stop]
        own = earlier[:, start:].toarray()
        logs = np.log(np.maximum(earlier.T @ own, 1))
        logs[:start] *= 2  # for the pairs in the other order
        return users, ((earlier @ logs) * own).sum(1, dtype=float)

    sums = np.zeros(matrix.shape[0])
    for users, part in in_threads(block, range(0, matrix.shape[1], COLUMNS_AT_ONCE)):
        sums[users] += part
    return _coherence(matrix, sums)


def _coherence(matrix: sparse.csr_array, log_pair_sums: np.ndarray) -> np.ndarray:
    length = np.diff(matrix.indptr).astype(float)
    mean_log_count = matrix @ np.log(matrix.sum(0).astype(float)) / length
    surprise = np.log(matrix.shape[0]) - mean_log_count
    return np.stack((surprise, mean_log_count - log_pair_sums / length**2))


def perturbed_folds(matrix: sparse.csr_array) -> list[tuple[np.ndarray, Perturbed]]:
    """The folds and perturbations that recdq draws with seed 0."""
    perturber = Perturber(matrix)
    folds = draw_folds(matrix.nnz, seed=0, repeat=0)
    return [(members, perturber.fold(members, rng)) for members, rng in folds]


def errors_by_svds(
    matrix: sparse.csr_array, members: np.ndarray, perturbed: Perturbed, factors: tuple
) -> np.ndarray:
    left, _, right = factors
    left = left * np.linalg.norm(matrix @ right.T, axis=0)
    rows, columns = perturbed.rows[: len(members)], perturbed.columns[: len(members)]
    return np.abs(matrix.data[members] - np.einsum("ij,ij->i", left[rows], right.T[columns]))


def decompose(matrix: sparse.csr_array) -> tuple:
    return svds(matrix, min(50, min(matrix.shape) // 4), rng=0)

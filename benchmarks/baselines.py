"""The measures in plain NumPy and SciPy, each as quick as those libraries allow."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import svds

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
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for users, part in pool.map(block, range(0, matrix.shape[1], COLUMNS_AT_ONCE)):
            sums[users] += part
    return _coherence(matrix, sums)


def coherence_by_sorted_pairs(matrix: sparse.csr_array) -> np.ndarray:
    """For a catalogue too wide for XᵀX: list every user's pairs, and count them by sorting."""
    lengths, user_bits = np.diff(matrix.indptr), matrix.shape[0].bit_length()
    keys = []
    for length in np.unique(lengths[lengths > 1]):
        users = np.flatnonzero(lengths == length)
        items = matrix.indices[matrix.indptr[users, None] + np.arange(length)].astype(np.int64)
        first, second = np.triu_indices(length, 1)
        pairs = items[:, first] * matrix.shape[1] + items[:, second]
        keys.append((pairs << user_bits | users[:, None]).ravel())
    keys = np.concatenate(keys)
    keys.sort()
    counts = np.diff(np.flatnonzero(np.diff(keys >> user_bits, prepend=-1, append=-1)))
    keys &= (1 << user_bits) - 1
    sums = 2 * np.bincount(keys, np.log(counts).repeat(counts), len(lengths))
    return _coherence(matrix, sums + matrix @ np.log(matrix.sum(0).astype(float)))


def _coherence(matrix: sparse.csr_array, log_pair_sums: np.ndarray) -> np.ndarray:
    length = np.diff(matrix.indptr).astype(float)
    mean_log_count = matrix @ np.log(matrix.sum(0).astype(float)) / length
    surprise = np.log(matrix.shape[0]) - mean_log_count
    return np.stack((surprise, mean_log_count - log_pair_sums / length**2))


def rebuilt_cells(
    matrix: sparse.csr_array, factors: tuple, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Cells of M̃, from the factors of a perturbed matrix; from its own, of its plain SVD."""
    left, _, right = factors
    left = left * np.linalg.norm(matrix @ right.T, axis=0)
    return np.einsum("ij,ij->i", left[rows], right.T[columns])


def decompose(matrix: sparse.csr_array) -> tuple:
    return svds(matrix, min(50, min(matrix.shape) // 4), rng=0)

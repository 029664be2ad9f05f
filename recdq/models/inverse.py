"""The inverse of a penalised Gram matrix, by whichever method suits the matrix and the device."""

import numpy as np
import torch
from scipy import sparse
from scipy.linalg import lapack

from recdq.errors import InputError
from recdq.kernels.products import sparse_times_sparse
from recdq.kernels.tensors import SparseMatrix, to_dense
from recdq.models.kernels.sparse_inverse import inverse_by_iteration
from recdq.runtime.machine import cores

MIRRORED_AT_ONCE = 128
DENSE_CELLS_AT_ONCE = 64_000_000  # of X, while a GPU counts the Gram matrix
# Iteration is tried where it may take the fewer of these steps, and given up after the more.
FEWEST_STEPS, MOST_STEPS = 12, 100
STEPS_OF_THE_BUSIEST = 2  # those columns, which go first, take at least so many times the mean


def inverse_gram(
    x: sparse.csr_array, penalty: float, device: str, rows: int | None = None
) -> torch.Tensor:
    """(XᵀX + penalty · I)⁻¹, or its first `rows`."""
    x, rows = x[np.diff(x.indptr) > 0], rows or x.shape[1]
    inverse = _on_cpu(x, penalty, rows) if device == "cpu" else _on_gpu(x, penalty, device)
    if inverse is None:
        raise InputError(f"EASE's regularisation of {penalty:g} is too small to solve; raise it.")
    return inverse[:rows]


def inverse_memory(side: int, rows: int, device: str) -> int:
    if device == "cpu":
        return int(4.4 * side**2) + 1300 * side * cores()  # each core iterates on five panels
    return 12 * side**2 + 4 * min(rows * side, DENSE_CELLS_AT_ONCE)  # it does not invert in place


def steps_worth_taking(side: int, entries: int, rows: int) -> int:
    """After about so many steps, iteration has cost as much as a factorisation would."""
    return side**3 // (rows * (5 * entries + 200 * side))


def _on_cpu(x: sparse.csr_array, penalty: float, rows: int) -> torch.Tensor | None:
    steps, inverse = steps_worth_taking(x.shape[1], x.nnz, rows), None
    if steps >= FEWEST_STEPS:
        most = min(STEPS_OF_THE_BUSIEST * steps, MOST_STEPS)
        inverse = inverse_by_iteration(x, penalty, rows, most)
    if inverse is None:
        inverse = _by_cholesky(x, penalty)
    return None if inverse is None else torch.from_numpy(inverse)


def _by_cholesky(x: sparse.csr_array, penalty: float) -> np.ndarray | None:
    """SciPy's LAPACK takes half the time of PyTorch's, or less, on AMD's processors."""
    gram = sparse_times_sparse(x.T.tocsr(), x.sorted_indices(), lower=True)
    gram[np.diag_indices_from(gram)] += np.float32(penalty)
    upper = gram.T  # LAPACK works in place only on this order
    if lapack.spotrf(upper, clean=False, overwrite_a=True)[1]:
        return None
    lapack.spotri(upper, overwrite_c=True)
    for start in range(0, len(upper), MIRRORED_AT_ONCE):
        stop = start + MIRRORED_AT_ONCE
        corner = upper[start:stop, start:stop]
        corner += np.triu(corner, 1).T
        upper[stop:, start:stop] = upper[start:stop, stop:].T
    return gram


def _on_gpu(x: sparse.csr_array, penalty: float, device: str) -> torch.Tensor | None:
    side = x.shape[1]
    gram, at_once = torch.zeros(side, side, device=device), max(1, DENSE_CELLS_AT_ONCE // side)
    for start in range(0, x.shape[0], at_once):
        rows = x[start : start + at_once]
        gram += SparseMatrix(rows, device).transposed().times(to_dense(rows, device))
    gram.diagonal().add_(penalty)
    upper, failure = gram.T, torch.empty((), dtype=torch.int32, device=device)
    torch.linalg.cholesky_ex(upper, upper=True, out=(upper, failure))
    if failure.item():
        return None
    torch.cholesky_inverse(upper, upper=True, out=upper)
    return gram

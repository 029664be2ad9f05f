"""Sparse matrices for PyTorch. The other kernels do without it, as it takes a second to load."""

import warnings

import numpy as np
import torch
from scipy import sparse

from recdq.kernels.products import sparse_times_dense


class SparseMatrix:
    """A sparse matrix, ready to multiply tensors on one device. Products have no gradient."""

    def __init__(self, matrix: sparse.csr_array, device: str) -> None:
        self.csr = matrix
        self.device = device
        self._tensor = None
        if device != "cpu":
            self._tensor = torch_csr(matrix.astype(np.float32).sorted_indices(), device)

    def times(self, dense: torch.Tensor) -> torch.Tensor:
        if self._tensor is not None:
            return self._tensor @ dense.detach()
        return torch.from_numpy(sparse_times_dense(self.csr, dense.detach().numpy()))


def torch_csr(matrix: sparse.csr_array, device: str) -> torch.Tensor:
    """The matrix as a sparse CSR tensor on the device."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # "CSR is in beta"
        arrays = (torch.tensor(a) for a in (matrix.indptr, matrix.indices, matrix.data))
        crow, columns, values = arrays
        return torch.sparse_csr_tensor(crow, columns, values, matrix.shape, device=device)

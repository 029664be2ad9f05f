"""Sparse matrices for PyTorch. The other kernels do without it, as it takes a second to load."""

import copy
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from scipy import sparse

from recdq.kernels.layout import flat_cells
from recdq.kernels.products import sparse_times_dense

Device = str | torch.device
Index = np.ndarray | torch.Tensor  # positions: an array on the CPU, and either on a GPU
GATHERED_AT_ONCE = 32_000_000  # numbers of the rows that a GPU copies out of a table


def upload(array: np.ndarray, device: Device, dtype: type | None = None) -> torch.Tensor:
    """It does not wait for a GPU's earlier work. On the CPU, it shares the array's memory."""
    return torch.from_numpy(np.require(array, dtype, ["C", "W"])).to(device, non_blocking=True)


def to_dense(matrix: sparse.csr_array, device: Device) -> torch.Tensor:
    """Only the entries travel to a GPU."""
    if str(device) == "cpu":  # NumPy's zeros take no memory until they are written
        return upload(matrix.toarray(), device, np.float32)
    dense = torch.zeros(matrix.shape, device=device)
    dense.view(-1)[upload(flat_cells(matrix), device)] = upload(matrix.data, device, np.float32)
    return dense


@dataclass(frozen=True)
class Pattern:
    """Where the entries of a CSR matrix lie."""

    starts: torch.Tensor
    columns: torch.Tensor
    shape: tuple[int, int]

    def rows(self) -> torch.Tensor:
        return torch.repeat_interleave(self.starts.diff(), output_size=len(self.columns))

    def in_scipy(self, values: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((values, self.columns.numpy(), self.starts.numpy()), self.shape)

    @cached_property
    def transposed(self) -> tuple["Pattern", torch.Tensor]:
        """The transpose's pattern, and for each of its entries the same one's position here."""
        shape, device = (self.shape[1], self.shape[0]), self.columns.device
        if self.columns.is_cpu:  # SciPy counts, which is quicker there than sorting
            turned = self.in_scipy(np.arange(len(self.columns), dtype=np.int32)).T.tocsr()
            starts, rows, order = map(
                torch.from_numpy, (turned.indptr, turned.indices, turned.data)
            )
            return Pattern(starts, rows, shape), order
        columns, order = self.columns.sort(stable=True)
        every = torch.arange(shape[0] + 1, dtype=torch.int32, device=device)
        starts, order = torch.searchsorted(columns, every, out_int32=True), order.int()
        return Pattern(starts, self.rows().index_select(0, order), shape), order


class SparseMatrix:
    """A sparse matrix, ready to multiply tensors on one device. Products have no gradient."""

    def __init__(self, matrix: sparse.csr_array, device: Device) -> None:
        if str(device) != "cpu" and not matrix.has_sorted_indices:  # as CUDA needs them
            matrix = matrix.sorted_indices()
        starts, columns = (upload(a, device, np.int32) for a in (matrix.indptr, matrix.indices))
        self.pattern = Pattern(starts, columns, matrix.shape)
        self.values = upload(matrix.data, device, np.float32)

    def with_values(self, values: torch.Tensor, pattern: Pattern | None = None) -> Self:
        other = copy.copy(self)
        other.pattern, other.values = pattern or self.pattern, values
        return other

    def transposed(self) -> Self:
        pattern, order = self.pattern.transposed
        return self.with_values(self.values.index_select(0, order), pattern)

    def times(self, dense: torch.Tensor) -> torch.Tensor:
        pattern, values = self.pattern, self.values
        if values.is_cpu:
            matrix = pattern.in_scipy(values.numpy())
            return torch.from_numpy(sparse_times_dense(matrix, dense.detach().numpy()))
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # "CSR is in beta"
            arrays = pattern.starts, pattern.columns, values
            tensor = torch.sparse_csr_tensor(*arrays, pattern.shape, device=values.device)
        return tensor @ dense.detach()


def in_pieces(width: int, *pairs: torch.Tensor) -> Iterator[tuple[torch.Tensor, ...]]:
    """Matching rows of the tensors, few enough to gather `width` numbers for each."""
    at_once = max(1, GATHERED_AT_ONCE // width)
    return zip(*(tensor.split(at_once) for tensor in pairs), strict=True)


def gathered_dots(
    left: torch.Tensor, right: torch.Tensor, rows: torch.Tensor, columns: torch.Tensor
) -> torch.Tensor:
    """left[rows[n]] · right[columns[n, m]] for every n and m."""
    pieces = in_pieces(left.shape[1] * columns.shape[1], rows, columns)
    return torch.cat([right[j].mul_(left[i][:, None]).sum(2) for i, j in pieces])

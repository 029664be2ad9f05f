"""Products of a sparse matrix with blocks of dense columns, on the CPU or in PyTorch."""

import warnings
from itertools import pairwise
from typing import Any, Protocol

import numba
import numpy as np
from scipy import sparse

from recdq.kernels.intrinsics import (
    LANES,
    add_scaled,
    load_row,
    store_row,
    zero_row,
)
from recdq.kernels.layout import aligned_zeros
from recdq.runtime.machine import in_threads

Dense = Any  # a float32 NumPy array or PyTorch tensor, whichever the operator's `xp` makes
ENTRIES_WORTH_THREADS = 500_000


class Operator(Protocol):
    """A matrix M."""

    xp: Any

    def put(self, array: np.ndarray) -> Dense: ...
    def get(self, array: Dense) -> np.ndarray: ...

    def times(self, block: Dense) -> Dense:
        """M @ block"""

    def gram(self, block: Dense) -> Dense:
        """Mᵀ @ M @ block"""

    def dots(self, left: Dense, right: Dense, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The cells (rows, columns) of left @ rightᵀ."""


def operator(matrix: sparse.csr_array, device: str, threads: int) -> Operator:
    return NumbaOperator(matrix, threads) if device == "cpu" else TorchOperator(matrix, device)


class NumbaOperator:
    xp: Any = np

    def __init__(self, matrix: sparse.csr_array, threads: int) -> None:
        self._shape = matrix.shape
        indptr, indices = (a.astype(np.int32, copy=False) for a in (matrix.indptr, matrix.indices))
        self._csr = (indptr.view(np.uint32), indices.view(np.uint32), matrix.data)
        threads = threads if matrix.nnz > ENTRIES_WORTH_THREADS else 1
        inner = np.searchsorted(indptr, np.arange(1, threads) * matrix.nnz // threads)
        self._row_ranges = list(pairwise([0, *inner.tolist(), matrix.shape[0]]))

    def put(self, array: np.ndarray) -> Dense:
        return array

    def get(self, array: Dense) -> np.ndarray:
        return array

    def times(self, block: Dense) -> Dense:
        def product(panel: np.ndarray) -> np.ndarray:
            out = _zero_panel(self._shape[0])
            in_threads(lambda rows: _times(*rows, *self._csr, panel, out), self._row_ranges)
            return out

        return _by_panel(product, block)

    def gram(self, block: Dense) -> Dense:
        def product(panel: np.ndarray) -> np.ndarray:
            out, *others = in_threads(
                lambda rows: _gram(*rows, *self._csr, panel, _zero_panel(len(panel))),
                self._row_ranges,
            )
            return sum(others, out)

        return _by_panel(product, block)

    def dots(self, left: Dense, right: Dense, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        left, right = np.ascontiguousarray(left), np.ascontiguousarray(right)
        return _dots(left, right, rows.astype(np.int32), columns.astype(np.int32))


def _zero_panel(rows: int) -> np.ndarray:
    return aligned_zeros(rows, LANES)


def _by_panel(product: Any, block: np.ndarray) -> np.ndarray:
    results = []
    for start in range(0, block.shape[1], LANES):
        columns = block[:, start : start + LANES]
        panel = _zero_panel(len(block))
        panel[:, : columns.shape[1]] = columns
        results.append(product(panel)[:, : columns.shape[1]])
    return results[0] if len(results) == 1 else np.hstack(results)


@numba.njit(inline="always")
def _row_times(
    row: int, indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, panel: np.ndarray
) -> Any:
    total = zero_row()
    for entry in range(indptr[row], indptr[row + 1]):
        total = add_scaled(total, data[entry], load_row(panel, indices[entry]))
    return total


@numba.njit(nogil=True, cache=True)
def _times(
    start: int,
    stop: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    panel: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(start, stop):
        store_row(out, row, _row_times(row, indptr, indices, data, panel))


@numba.njit(nogil=True, cache=True)
def _gram(
    start: int,
    stop: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    panel: np.ndarray,
    out: np.ndarray,
) -> np.ndarray:
    """Each row's product goes straight back to its items, so M @ panel is never stored."""
    for row in range(start, stop):
        total = _row_times(row, indptr, indices, data, panel)
        for entry in range(indptr[row], indptr[row + 1]):
            item = indices[entry]
            store_row(out, item, add_scaled(load_row(out, item), data[entry], total))
    return out


@numba.njit(nogil=True, cache=True, fastmath=True)
def _dots(left: np.ndarray, right: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    out = np.empty(len(rows), np.float32)
    for cell in range(len(rows)):
        total = np.float32(0)
        for k in range(left.shape[1]):
            total += left[rows[cell], k] * right[columns[cell], k]
        out[cell] = total
    return out


class TorchOperator:
    CELLS_AT_ONCE = 2_000_000

    def __init__(self, matrix: sparse.csr_array, device: str) -> None:
        import torch

        from recdq.kernels.tensors import torch_csr

        self.xp: Any = torch
        self._device = device
        self._matrix = torch_csr(matrix, device)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            self._transposed = self._matrix.t().to_sparse_csr()

    def put(self, array: np.ndarray) -> Dense:
        return self.xp.as_tensor(array, device=self._device)

    def get(self, array: Dense) -> np.ndarray:
        return array.cpu().numpy()

    def times(self, block: Dense) -> Dense:
        return self._matrix @ block

    def gram(self, block: Dense) -> Dense:
        return self._transposed @ (self._matrix @ block)

    def dots(self, left: Dense, right: Dense, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        cells = (self.put(index).split(self.CELLS_AT_ONCE) for index in (rows, columns))
        parts = [(left[i] * right[j]).sum(1) for i, j in zip(*cells, strict=True)]
        return self.get(self.xp.cat(parts))

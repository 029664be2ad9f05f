"""Sparse operations that autograd can pass through, with a fixed order of summation on the CPU."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
import torch
from scipy import sparse

from recdq.kernels.intrinsics import add_scaled, load_row, store_row
from recdq.kernels.layout import (
    aligned,
    from_lanes,
    in_lanes,
    over_ranges,
    panel_count,
    unsigned,
)
from recdq.kernels.simd import dot_rows
from recdq.kernels.tensors import Index, SparseMatrix, gathered_dots, in_pieces


def sparse_product(
    matrix: SparseMatrix, dense: torch.Tensor, transposed: SparseMatrix | None = None
) -> torch.Tensor:
    """matrix @ dense. Give `transposed` where the matrix is used more than once."""
    return _SparseProduct.apply(matrix, dense, transposed)


def fixed_product(matrix: sparse.csr_array, device: str) -> Callable[[torch.Tensor], torch.Tensor]:
    """dense → matrix @ dense, for a matrix that every step uses."""
    forward = SparseMatrix(matrix, device)
    return partial(sparse_product, forward, transposed=forward.transposed())


def paired_dots(
    left: torch.Tensor, right: torch.Tensor, rows: Index, columns: Index
) -> torch.Tensor:
    """left[rows[n]] · right[columns[n, m]] for every n and m, with no copy of all those rows."""
    if left.is_cpu:
        return _PairedDots.apply(left, right, *(unsigned(np.asarray(i)) for i in (rows, columns)))
    pairs = (torch.as_tensor(index, device=left.device) for index in (rows, columns))
    return _GatheredDots.apply(left, right, *pairs)


def take_rows(table: torch.Tensor, rows: Index) -> torch.Tensor:
    """table[rows], whose gradient, unlike that of indexing, is the same in every run."""
    index = torch.as_tensor(rows, dtype=torch.int64, device=table.device)
    if table.is_cpu:
        return table.index_select(0, index.reshape(-1)).view(*rows.shape, -1)
    return torch.nn.functional.embedding(index, table)


class _SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, matrix: SparseMatrix, dense: torch.Tensor, transposed: SparseMatrix | None
    ) -> torch.Tensor:
        ctx.matrix, ctx.transposed = matrix, transposed
        return matrix.times(dense)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        transposed = ctx.transposed or ctx.matrix.transposed()
        return None, transposed.times(gradients[0]), None


class _GatheredDots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *tables_and_pairs: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(*tables_and_pairs)
        return gathered_dots(*tables_and_pairs)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        left, right, rows, columns = ctx.saved_tensors
        left_sums, right_sums = torch.zeros_like(left), torch.zeros_like(right)
        width = left.shape[1] * columns.shape[1]
        for i, j, slopes in in_pieces(width, rows, columns, gradients[0][:, :, None]):
            left_sums.index_add_(0, i, right[j].mul_(slopes).sum(1))
            right_sums.index_add_(0, j.flatten(), (slopes * left[i][:, None]).flatten(0, 1))
        return left_sums, right_sums, None, None


class _PairedDots(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, left: torch.Tensor, right: torch.Tensor, rows: np.ndarray, columns: np.ndarray
    ) -> torch.Tensor:
        ctx.width, panels = left.shape[1], panel_count(left.shape[1])
        ctx.tables = tuple(in_lanes(table.detach().numpy()) for table in (left, right))
        ctx.pairs = (rows, columns, panels)
        out = np.zeros(columns.shape, np.float32)
        arrays = (*ctx.tables, *ctx.pairs, out)
        over_ranges(lambda start, stop: _dots(start, stop, *arrays), len(rows), out.size * panels)
        return torch.from_numpy(out)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        sums = [aligned(*table.shape) for table in ctx.tables]
        for total in sums:
            total.fill(0)
        _spread(*ctx.tables, *ctx.pairs, gradients[0].contiguous().numpy(), *sums)
        return *(torch.from_numpy(from_lanes(total, ctx.width)) for total in sums), None, None


@numba.njit(nogil=True, cache=True)
def _dots(
    start: int,
    stop: int,
    left: np.ndarray,
    right: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    panels: int,
    out: np.ndarray,
) -> None:
    for panel in range(panels):
        for n in range(np.uint32(start), np.uint32(stop)):
            piece = load_row(left, rows[n] * panels + panel)
            for m in range(columns.shape[1]):
                out[n, m] += dot_rows(piece, load_row(right, columns[n, m] * panels + panel))


@numba.njit(nogil=True, cache=True)
def _spread(
    left: np.ndarray,
    right: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    panels: int,
    gradient: np.ndarray,
    left_sums: np.ndarray,
    right_sums: np.ndarray,
) -> None:
    for panel in range(panels):
        for n in range(len(rows)):
            row = rows[n] * panels + panel
            piece, total = load_row(left, row), load_row(left_sums, row)
            for m in range(columns.shape[1]):
                column, slope = columns[n, m] * panels + panel, gradient[n, m]
                total = add_scaled(total, slope, load_row(right, column))
                store_row(
                    right_sums, column, add_scaled(load_row(right_sums, column), slope, piece)
                )
            store_row(left_sums, row, total)

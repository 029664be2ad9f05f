"""Nearest neighbours by cosine, and sparse matrices as saved state."""

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from scipy import sparse

from recdq.kernels.products import sparse_times_sparse
from recdq.models.base import Model, ParamsT
from recdq.models.kernels.selection import largest, largest_of_product

if TYPE_CHECKING:
    from optuna import Trial

CELLS_AT_ONCE = 6_000_000
CELLS_A_TERM_WHEN_SPARSE = 4  # with more, most of a product's cells are zero and are not visited


class NeighbourModel(Model[ParamsT]):
    """A model whose state is one sparse matrix, and whose parameter is `neighbours`."""

    reads_history = True
    stochastic = False
    uses_gpu = False  # sending it a block of scores would take longer than ranking the block
    memory_remedy = "lower its `neighbours`"
    matrix: sparse.csr_array

    def state(self) -> dict[str, torch.Tensor]:
        return sparse_state(self.matrix)

    def restore(self, state: dict[str, torch.Tensor]) -> None:
        self.matrix = sparse_from_state(state)

    def memory(self, users: int, items: int, entries: int) -> int:
        return 40 * entries + 32 * (users + items) + 12 * CELLS_AT_ONCE

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        return {"neighbours": trial.suggest_int("neighbours", 5, 1000, log=True)}


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    """Every row scaled to a length of one. Empty rows stay empty."""
    squares = sparse.csr_array((matrix.data**2, matrix.indices, matrix.indptr), shape=matrix.shape)
    lengths = np.maximum(np.sqrt(squares.sum(axis=1)), 1e-30).astype(np.float32)
    values = matrix.data.astype(np.float32, copy=False) / lengths.repeat(np.diff(matrix.indptr))
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def nearest(
    rows: sparse.csr_array, columns: sparse.csr_array, k: int, skip_diagonal: bool = False
) -> sparse.csr_array:
    """The k largest positive cells in each row of rows @ columns, a block of rows at a time."""
    terms, width = int(np.diff(columns.indptr)[rows.indices].sum()), columns.shape[1]
    if CELLS_A_TERM_WHEN_SPARSE * terms < rows.shape[0] * width:
        return _as_rows(*largest_of_product(rows, columns, min(k, width), skip_diagonal), width)
    rows_at_once = max(1, CELLS_AT_ONCE // width)
    parts = []
    for start in range(0, max(1, rows.shape[0]), rows_at_once):
        block = sparse_times_sparse(rows[start : start + rows_at_once], columns)
        if skip_diagonal:
            np.fill_diagonal(block[:, start:], 0)
        parts.append(keep_largest(torch.from_numpy(block), k))
    return sparse.vstack(parts, format="csr")


def keep_largest(block: torch.Tensor, k: int) -> sparse.csr_array:
    """The k largest positive cells of each row. A row's ties fall alike in any batch."""
    k = min(k, block.shape[1])
    columns, values = largest(block, k, np.zeros(len(block), np.int64), positive=True)
    return _as_rows(columns, values, block.shape[1])


def _as_rows(columns: np.ndarray, values: np.ndarray, width: int) -> sparse.csr_array:
    kept = columns >= 0
    indptr = np.concatenate(([0], kept.sum(axis=1).cumsum())).astype(np.int32)
    return sparse.csr_array((values[kept], columns[kept], indptr), shape=(len(columns), width))


def item_neighbours(train: sparse.csr_array, k: int, alpha: float = 0.5) -> sparse.csr_array:
    """Row i holds x_i · x_j / (‖x_i‖^2α ‖x_j‖^(2 − 2α)) for the k other items j where that is
    largest. By default it is their cosine."""
    squares = train.power(2).sum(0)

    def scaled(power: float) -> sparse.csr_array:
        values = (train.data / (squares**power)[train.indices]).astype(np.float32)
        return sparse.csr_array((values, train.indices, train.indptr), shape=train.shape)

    return nearest(scaled(alpha).T.tocsr(), scaled(1 - alpha), k, skip_diagonal=True)


def sparse_state(matrix: sparse.csr_array) -> dict[str, torch.Tensor]:
    parts = ("data", "indices", "indptr", "shape")
    return {part: torch.tensor(getattr(matrix, part)) for part in parts}


def sparse_from_state(state: dict[str, torch.Tensor]) -> sparse.csr_array:
    arrays = tuple(state[part].cpu().numpy() for part in ("data", "indices", "indptr"))
    matrix = sparse.csr_array(arrays, shape=tuple(state["shape"].tolist()))
    matrix.check_format()  # the kernels trust their indices
    return matrix

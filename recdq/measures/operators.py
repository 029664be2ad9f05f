"""Products of a sharded matrix with blocks of dense columns, by its pool or in PyTorch."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, Self

import numpy as np
from scipy import sparse

from recdq.kernels.gram import ROWS_AT_ONCE, add_gram, add_squares, subtract_rebuilt
from recdq.kernels.intrinsics import LANES
from recdq.kernels.layout import Rows, aligned, aligned_zeros, from_lanes, in_lanes, panel_count
from recdq.matrix.sharded import Shard, ShardedMatrix
from recdq.measures.perturbation import Change
from recdq.runtime.cluster import Held, Pool, Threads

Dense = Any  # a float32 NumPy array or PyTorch tensor, whichever the operator's `xp` makes
# Makes what is wanted of one shard's errors, given the change whose cells they are in.
Summary = Callable[[np.ndarray, Change | None], Any]


class Operator(Protocol):
    """A matrix A, which is M or a perturbed M."""

    xp: Any
    matrix: ShardedMatrix

    def put(self, array: np.ndarray) -> Dense: ...
    def get(self, array: Dense) -> np.ndarray: ...

    def on(self, pool: Pool) -> Self:
        """The same for fewer threads."""

    def changed(self, changes: list[Held]) -> Self:
        """M plus a `Change` for each shard."""

    def gram(self, block: Dense) -> Dense:
        """Aᵀ @ A @ block"""

    def squares(self, block: Dense) -> np.ndarray:
        """|Mv|² for each column v."""

    def errors(
        self, vectors: Dense, weights: np.ndarray, cells: list[Held] | None, summary: Summary
    ) -> Iterator[tuple[int, Any]]:
        """Each shard's index and summary of M - A @ V @ diag(weights) @ Vᵀ, in the cells of its
        `Change`, or in its entries."""


def operator(matrix: sparse.csr_array, device: str, threads: int) -> Operator:
    """For a matrix that is in memory."""
    return sharded_operator(ShardedMatrix.of(matrix, Threads(threads)), 1, device)


def sharded_operator(matrix: ShardedMatrix, unit: float, device: str) -> Operator:
    """M is the matrix divided by `unit`."""
    return NumbaOperator(matrix, unit) if device == "cpu" else TorchOperator(matrix, unit, device)


@dataclass
class NumbaOperator:
    matrix: ShardedMatrix
    unit: float
    changes: list[Held] | None = None
    xp: Any = np

    def put(self, array: np.ndarray) -> Dense:
        return array

    def get(self, array: Dense) -> np.ndarray:
        return array

    def on(self, pool: Pool) -> Self:
        return replace(self, matrix=replace(self.matrix, pool=pool))

    def changed(self, changes: list[Held]) -> Self:
        return replace(self, changes=changes)

    def gram(self, block: Dense) -> Dense:
        work = partial(_add_gram, _Panels(block), self.unit)
        total = self.matrix.pool.total(work, self.matrix.shards, self._or_none(self.changes))
        return from_lanes(total, block.shape[1])

    def squares(self, block: Dense) -> np.ndarray:
        work = partial(_add_squares, _Panels(block), self.unit)
        return self.matrix.pool.total(work, self.matrix.shards)[: block.shape[1]]

    def errors(
        self, vectors: Dense, weights: np.ndarray, cells: list[Held] | None, summary: Summary
    ) -> Iterator[tuple[int, Any]]:
        weights = np.pad(weights.astype(np.float32), (0, -len(weights) % LANES))
        work = partial(_errors, _Panels(vectors), weights, self.unit, summary)
        columns = self.matrix.shards, self._or_none(self.changes), self._or_none(cells)
        return self.matrix.pool.map(work, *columns)

    def _or_none(self, changes: list[Held] | None) -> list:
        return changes or [None] * len(self.matrix.shards)


class _Panels:
    """A block as the kernels read it. It starts on a cache line in whichever process it is."""

    def __init__(self, block: np.ndarray) -> None:
        self.count, self.pieces = panel_count(block.shape[1]), in_lanes(block, realign=True)

    def __reduce__(self) -> tuple:
        return _Panels, (from_lanes(self.pieces, self.count * LANES),)


def _rows(change: Change | None, shard: Shard) -> Rows:
    nothing = np.zeros_like(shard.indptr), np.empty(0, np.uint32), np.empty(0, np.float32)
    return change.rows if change else nothing


def _add_gram(
    block: _Panels, unit: float, total: np.ndarray | None, shard: Shard, change: Change | None
) -> np.ndarray:
    total = aligned_zeros(*block.pieces.shape) if total is None else total
    products = aligned(min(len(shard.indptr), ROWS_AT_ONCE), LANES)
    add_gram(shard.rows(unit), _rows(change, shard), block.count, block.pieces, products, total)
    return total


def _add_squares(block: _Panels, unit: float, total: np.ndarray | None, shard: Shard) -> np.ndarray:
    total = np.zeros(block.count * LANES) if total is None else total
    add_squares(shard.rows(unit), block.count, block.pieces, total)
    return total


def _errors(
    vectors: _Panels,
    weights: np.ndarray,
    unit: float,
    summary: Summary,
    shard: Shard,
    change: Change | None,
    cells: Change | None,
) -> Any:
    rows = shard.rows(unit)
    indptr, indices, values = cells.cells if cells else rows
    out = indptr, indices, np.broadcast_to(values, indices.shape).copy()
    subtract_rebuilt(rows, _rows(change, shard), vectors.count, vectors.pieces, weights, out)
    return summary(out[2], cells)


class TorchOperator:
    """The whole matrix is on the device. Perturbations are still drawn by its pool."""

    def __init__(self, matrix: ShardedMatrix, unit: float, device: str) -> None:
        import torch

        self.xp: Any = torch
        self.matrix, self._unit, self._device = matrix, unit, device
        # For each shard, the terms whose sum is A, each with its transpose. The first is M.
        self._terms = [[self._upload(rows)] for rows in self._entries()]

    def put(self, array: np.ndarray) -> Dense:
        return self.xp.as_tensor(array, device=self._device)

    def get(self, array: Dense) -> np.ndarray:
        return array.cpu().numpy()

    def on(self, pool: Pool) -> Self:
        return self

    def changed(self, changes: list[Held]) -> Self:
        changed, pairs = copy(self), zip(self._terms, self._fetch(changes), strict=True)
        changed._terms = [[terms[0], self._upload(change.rows)] for terms, change in pairs]
        return changed

    def gram(self, block: Dense) -> Dense:
        total = self.xp.zeros_like(block)
        for terms in self._terms:
            product = sum(term.times(block) for term, _ in terms)
            for _, transposed in terms:
                total += transposed.times(product)
        return total

    def squares(self, block: Dense) -> np.ndarray:
        products = (terms[0][0].times(block) for terms in self._terms)
        return self.get(sum(product.square().sum(0).double() for product in products))

    def errors(
        self, vectors: Dense, weights: np.ndarray, cells: list[Held] | None, summary: Summary
    ) -> Iterator[tuple[int, Any]]:
        from recdq.kernels.tensors import gathered_dots

        right = vectors * self.put(weights.astype(np.float32))
        changed = ((change.cells, change) for change in self._fetch(cells or []))
        wanted = changed if cells else ((rows, None) for rows in self._entries())
        for index, ((indptr, indices, values), change) in enumerate(wanted):
            left: Dense = sum(term.times(vectors) for term, _ in self._terms[index])
            starts, columns = (self.put(array.view(np.int32)) for array in (indptr, indices))
            rows = self.xp.repeat_interleave(starts.diff(), output_size=len(columns))
            rebuilt = gathered_dots(left, right, rows, columns[:, None])
            yield index, summary(values - self.get(rebuilt[:, 0]), change)

    def _entries(self) -> Iterator[Rows]:
        return self.matrix.in_turn(partial(Shard.rows, unit=self._unit))

    def _fetch(self, changes: list[Held]) -> Iterator[Change]:
        return self.matrix.in_turn(_second, changes)

    def _upload(self, rows: Rows) -> tuple[Any, Any]:
        from recdq.kernels.tensors import SparseMatrix

        indptr, indices, values = rows
        arrays = (
            np.broadcast_to(values, indices.shape),
            indices.view(np.int32),
            indptr.view(np.int32),
        )
        shape = len(indptr) - 1, self.matrix.columns
        term = SparseMatrix(sparse.csr_array(arrays, shape), self._device)
        return term, term.transposed()


def _second(shard: Shard, change: Change) -> Change:
    return change

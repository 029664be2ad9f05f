"""The perturbations that recdq draws, as whole matrices that other code can decompose."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from recdq.matrix.sharded import ShardedMatrix
from recdq.measures import perturbation
from recdq.measures.draws import FOLDS
from recdq.runtime.cluster import Held, Threads


@dataclass(frozen=True)
class Perturbed:
    """Mᴾ, and the cells in which it may differ from M."""

    matrix: sparse.csr_array
    rows: np.ndarray
    columns: np.ndarray
    true_values: np.ndarray


def sampled(
    matrix: sparse.csr_array, p: float, alpha: float, seed: int, times: np.ndarray | None = None
) -> Perturbed:
    sharded = ShardedMatrix.of(matrix, Threads(1), times)
    ranges = perturbation.Ranges.of(sharded)
    return _applied(matrix, ranges.unit, perturbation.sample(sharded, ranges, p, alpha, seed, 0))


def folds(matrix: sparse.csr_array, seed: int) -> Iterator[tuple[np.ndarray, Perturbed]]:
    """Each fold's entries and perturbation."""
    sharded = ShardedMatrix.of(matrix, Threads(1))
    ranges, numbers = perturbation.Ranges.of(sharded), perturbation.folds_of(seed, 0, 0, matrix.nnz)
    for number in range(FOLDS):
        changes = perturbation.fold(sharded, ranges, seed, 0, number)
        yield np.flatnonzero(numbers == number), _applied(matrix, ranges.unit, changes)


def _applied(matrix: sparse.csr_array, unit: float, changes: list[Held]) -> Perturbed:
    [change] = (kept.load() for kept in changes)
    rows = np.arange(matrix.shape[0], dtype=np.int32).repeat(np.diff(change.indptr))
    cells = rows, change.indices.view(np.int32)
    difference = sparse.csr_array((change.differences * unit, cells), matrix.shape)
    return Perturbed(matrix + difference, *cells, change.true_values * unit)

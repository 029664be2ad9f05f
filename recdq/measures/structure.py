"""Structural complexity ("Measuring the Predictability of Recommender Systems", §3.4 and §4.4).

M is perturbed to Mᴾ ≈ UΣVᵀ at rank k, and rebuilt as M̃ = UΣ̃Vᵀ with σ̃_i = |Mv_i|, which is
what Eq. 13 reduces to. The error of M̃ in the perturbed cells is the measure.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from copy import deepcopy
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from recdq.errors import TooSmallError
from recdq.measures.operators import operator
from recdq.measures.perturbation import Perturbed, Perturber
from recdq.measures.spectrum import ROUNDING, leading_vectors
from recdq.runtime.cluster import workers
from recdq.runtime.machine import cores, free_memory
from recdq.runtime.progress import step
from recdq.runtime.sizing import perturbation_bytes

FOLDS = 10
SPARE_VECTORS = 14
MIN_SIDE = 8
MIN_ENTRIES = 100

Fold = tuple[np.ndarray, np.random.Generator]


@dataclass(frozen=True)
class StructuralComplexity:
    rmse: float  # Eq. 14
    rmse_sc: float  # Eq. 15: rmse over the plain rank-k SVD's in the same cells
    d_sc: float  # mean |σ̃ - σᴾ|
    d_spec: float  # mean |σ̃ - σᴾ| / σᴾ


class Structure:
    """A canonical CSR matrix, decomposed once for any number of perturbations."""

    def __init__(
        self, matrix: sparse.csr_array, rank: int, device: str = "cpu", cluster: str | None = None
    ) -> None:
        if min(matrix.shape) < MIN_SIDE or matrix.nnz < MIN_ENTRIES:
            raise TooSmallError(
                f"RMSE_SC needs at least {MIN_SIDE} users, {MIN_SIDE} items and {MIN_ENTRIES} "
                f"entries, and there are {matrix.shape[0]}, {matrix.shape[1]} and {matrix.nnz}."
            )
        # Values near 1 keep σ⁴, which residual norms reach, inside float32's range.
        self._unit = float(np.abs(matrix.data).max()) or 1.0
        values = (matrix.data / self._unit).astype(np.float32, copy=False)
        matrix = sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)
        self.rank = min(rank, min(matrix.shape) // 4)
        self._device, self._cluster = device, cluster
        self._perturber = Perturber(matrix)
        self._matrix = operator(matrix, device, cores())
        shape = (matrix.shape[1], min(self.rank + SPARE_VECTORS, min(matrix.shape)))
        start = self._matrix.put(np.random.default_rng(0).standard_normal(shape, np.float32))
        with threadpool_limits(1, "blas"):
            _, self._vectors = leading_vectors(self._matrix, start, self.rank)
        self._right = self._vectors[:, : self.rank]
        self._left = self._matrix.times(self._right)
        self._plain_rmse = self._plain_error(self._perturber.rows, matrix.indices, matrix.data)
        if self._plain_rmse < 1e-3 * _root_mean_square(matrix.data) or not matrix.data.any():
            raise TooSmallError(
                f"A rank-{self.rank} SVD fits the matrix exactly, so RMSE_SC, which divides by "
                "its error, is undefined; the log needs more varied users."
            )

    def dataset(
        self, seed: int, p: float, alpha: float, times: np.ndarray | None = None, repeats: int = 1
    ) -> list[StructuralComplexity]:
        """The dataset's measures under each of `repeats` perturbations."""
        if p * self._perturber.matrix.nnz < 2:
            raise TooSmallError(f"A share p = {p} of the entries is too few to perturb; raise p.")

        measure = partial(self._measure_dataset, seed, p, alpha, times)
        results = dict(self._each("Dataset RMSE_SC", measure, range(repeats)))
        return [results[repeat] for repeat in range(repeats)]

    def interactions(self, seed: int, repeats: int = 1) -> np.ndarray:
        """|M - M̃| for each entry when its fold is perturbed, over the plain SVD's RMSE."""
        entries = self._perturber.matrix.nnz
        errors = np.zeros(entries, np.float32)
        for repeat in range(repeats):
            folds = draw_folds(entries, seed, repeat)
            for fold, found in self._each("RMSE_SC by interaction", self._measure_fold, folds):
                errors[folds[fold][0]] += found
        return errors / np.float32(repeats * self._plain_rmse)

    def _each(self, description: str, measure: Callable, jobs: Sequence) -> Iterator[tuple]:
        """Whole perturbations run side by side, which needs no waiting between threads."""
        with threadpool_limits(1, "blas"), step(description, len(jobs)) as advance:
            threads = 1 if self._cluster else max(cores() // len(jobs), 1)
            with self._workers() as pool:
                for result in pool.map(partial(measure, threads), jobs):
                    advance()
                    yield result

    def _workers(self) -> AbstractContextManager:
        if self._device != "cpu":
            return workers(None, most_threads=1)
        matrix = self._perturber.matrix
        return workers(
            self._cluster, free_memory() // perturbation_bytes(matrix.nnz, *matrix.shape)
        )

    def _measure_dataset(
        self, seed: int, p: float, alpha: float, times: np.ndarray | None, threads: int, repeat: int
    ) -> StructuralComplexity:
        rng = np.random.default_rng([seed, repeat])
        perturbed = self._perturber.sample(p, alpha, times, rng)
        errors, sigma, corrected = self._rebuild(perturbed, threads)
        rmse = _root_mean_square(errors)
        plain = self._plain_error(perturbed.rows, perturbed.columns, perturbed.true_values)
        shift = np.abs(corrected - sigma)
        d_sc, d_spec = float(shift.mean()), float((shift / sigma).mean())
        return StructuralComplexity(rmse * self._unit, rmse / plain, d_sc * self._unit, d_spec)

    def _measure_fold(self, threads: int, fold: Fold) -> np.ndarray:
        members, rng = fold
        rng = deepcopy(rng)  # a cluster may run a fold twice
        errors, *_ = self._rebuild(self._perturber.fold(members, rng), threads)
        return np.abs(errors[: len(members)])

    def _rebuild(self, perturbed: Perturbed, threads: int) -> tuple[np.ndarray, ...]:
        """M - M̃ in the perturbed cells, σᴾ and σ̃."""
        matrix = operator(perturbed.matrix, self._device, threads)
        xp = matrix.xp
        squares, vectors = leading_vectors(matrix, self._vectors, self.rank)
        rank = int((squares[: self.rank] > ROUNDING * squares[0]).sum())
        sigma, vectors = xp.sqrt(squares[:rank]), vectors[:, :rank]
        original = self._matrix.times(vectors)
        corrected = xp.sqrt(xp.einsum("ij,ij->j", original, original))
        right = vectors * (corrected / sigma)
        rebuilt = matrix.dots(matrix.times(vectors), right, perturbed.rows, perturbed.columns)
        return perturbed.true_values - rebuilt, matrix.get(sigma), matrix.get(corrected)

    def _plain_error(self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> float:
        return _root_mean_square(values - self._matrix.dots(self._left, self._right, rows, columns))


def draw_folds(entries: int, seed: int, repeat: int) -> list[Fold]:
    """Ten disjoint sets of entries, each with the generator that perturbs it."""
    rng = np.random.default_rng([seed, repeat, FOLDS])
    fold = rng.permuted(np.tile(np.arange(FOLDS, dtype=np.int8), entries // FOLDS + 1)[:entries])
    return [(np.flatnonzero(fold == f), child) for f, child in enumerate(rng.spawn(FOLDS))]


def _root_mean_square(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values), dtype=np.float64)))

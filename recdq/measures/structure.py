"""Structural complexity ("Measuring the Predictability of Recommender Systems", §3.4 and §4.4).

M is perturbed to Mᴾ ≈ UΣVᵀ at rank k, and rebuilt as M̃ = UΣ̃Vᵀ with σ̃_i = |Mv_i|, which is
what Eq. 13 reduces to. The error of M̃ in the perturbed cells is the measure.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from recdq.errors import TooSmallError
from recdq.matrix.sharded import ShardedMatrix, firsts, in_order
from recdq.measures import perturbation
from recdq.measures.draws import FOLDS
from recdq.measures.operators import Dense, Operator, Summary, sharded_operator
from recdq.measures.perturbation import Change, Ranges
from recdq.measures.spectrum import ROUNDING, leading_vectors, one_blas_thread, vectors_held
from recdq.runtime.cluster import Held, Threads, workers
from recdq.runtime.devices import Placement, require_gpu_memory
from recdq.runtime.machine import cores, free_memory
from recdq.runtime.progress import step
from recdq.runtime.scratch import Kept, Scratch
from recdq.runtime.sizing import card_bytes, perturbation_bytes

SPARE_VECTORS = 14
MIN_SIDE = 8
MIN_ENTRIES = 100


@dataclass(frozen=True)
class StructuralComplexity:
    rmse: float  # Eq. 14
    rmse_sc: float  # Eq. 15: rmse over the plain rank-k SVD's in the same cells
    d_sc: float  # mean |σ̃ - σᴾ|
    d_spec: float  # mean |σ̃ - σᴾ| / σᴾ


class Structure:
    """A canonical CSR matrix or a sharded one, decomposed once for any number of perturbations."""

    def __init__(
        self,
        matrix: sparse.csr_array | ShardedMatrix,
        rank: int,
        device: str = "cpu",
        cluster: str | None = None,
    ) -> None:
        if min(matrix.shape) < MIN_SIDE or matrix.nnz < MIN_ENTRIES:
            raise TooSmallError(
                f"RMSE_SC needs at least {MIN_SIDE} users, {MIN_SIDE} items and {MIN_ENTRIES} "
                f"entries, and there are {matrix.shape[0]}, {matrix.shape[1]} and {matrix.nnz}."
            )
        self._source, (self.rank, self._width) = matrix, _rank_and_width(matrix.shape, rank)
        self.entries = matrix.nnz
        self.placement, self._cluster = Placement(device, "RMSE_SC"), cluster
        squares = self.placement.run(self._decompose)
        if self._plain_rmse**2 <= 1e-6 * squares / matrix.nnz:
            raise TooSmallError(
                f"A rank-{self.rank} SVD fits the matrix exactly, so RMSE_SC, which divides by "
                "its error, is undefined; the log needs more varied users."
            )

    def _decompose(self, device: str) -> float:
        """Returns the sum of the leading σ²."""
        shape, entries = self._source.shape, self._source.nnz
        if device == "cuda":
            held = vectors_held(entries, shape[1], self._width)
            require_gpu_memory(card_bytes(entries, shape, self._width, held), "RMSE_SC")
        with self._sharded() as sharded:
            self._ranges = Ranges.of(sharded)
            original = sharded_operator(sharded, self._ranges.unit, device)
            start = np.random.default_rng(0).random((shape[1], self._width), np.float32)
            start -= np.float32(0.5)
            squares, vectors = leading_vectors(original, original.put(start), self.rank)
            self._vectors = original.get(vectors)  # on the host, they outlive a GPU that fails
            self._plain_rmse = self._plain_error(original, None)
        return float(squares.sum())

    def dataset(
        self, seed: int, p: float, alpha: float, times: np.ndarray | None = None, repeats: int = 1
    ) -> list[StructuralComplexity]:
        """The dataset's measures under each of `repeats` perturbations. A sharded matrix has its
        own `times`."""
        if p * self._source.nnz < 2:
            raise TooSmallError(f"A share p = {p} of the entries is too few to perturb; raise p.")
        with self._sharded(times) as matrix:
            ranges = self._ranges if times is None else Ranges.of(matrix)
            measure = partial(self._measure_dataset, ranges, seed, p, alpha)
            return self._each("Dataset RMSE_SC", matrix, measure, range(repeats))

    def interactions(self, seed: int, repeats: int = 1) -> np.ndarray:
        """|M - M̃| for each entry when its fold is perturbed, over the plain SVD's RMSE."""
        return np.concatenate([part.load() for part in self.interactions_by_shard(seed, repeats)])

    def interactions_by_shard(self, seed: int, repeats: int = 1) -> list[Kept[np.ndarray]]:
        scores: list[Kept[np.ndarray]] = []
        with self._sharded() as matrix:
            here = Threads(cores(), matrix.pool.folder)
            for repeat in range(repeats):
                measure = partial(self._measure_fold, Scratch(here.folder), seed, repeat)
                folds = self._each("RMSE_SC by interaction", matrix, measure, range(FOLDS))
                scale = np.float32(repeats * self._plain_rmse)
                add = partial(_add_folds, seed, repeat, scale)
                by_shard = [list(errors) for errors in zip(*folds, strict=True)]
                earlier: Sequence = scores if repeat else [None] * len(by_shard)
                scores = here.keep(add, firsts(matrix.entries), by_shard, earlier)
        return scores

    @contextmanager
    def _sharded(self, times: np.ndarray | None = None) -> Iterator[ShardedMatrix]:
        with one_blas_thread():
            if isinstance(self._source, ShardedMatrix):
                yield self._source
                return
            with workers(self._cluster if self.placement.device == "cpu" else None) as pool:
                yield ShardedMatrix.of(self._source, pool, times)

    def _each(
        self, description: str, matrix: ShardedMatrix, measure: Callable, jobs: Sequence
    ) -> list:
        return self.placement.run(partial(self._each_on, description, matrix, measure, jobs))

    def _each_on(
        self,
        description: str,
        matrix: ShardedMatrix,
        measure: Callable,
        jobs: Sequence,
        device: str,
    ) -> list:
        """Threads take whole perturbations while they fit, which needs no waiting between them."""
        original, at_once = sharded_operator(matrix, self._ranges.unit, device), 1
        if len(jobs) > 1 and device == "cpu" and isinstance(matrix.pool, Threads):
            each = structure_bytes(matrix, self.rank)
            at_once = max(min(matrix.pool.threads, len(jobs), free_memory() // each), 1)
            original = original.on(Threads(matrix.pool.threads // at_once, matrix.pool.folder))
        results = []
        with step(description, len(jobs)) as advance:
            for _, result in Threads(at_once).map(partial(measure, original), jobs):
                results.append(result)
                advance()
        return results

    def _measure_dataset(
        self, ranges: Ranges, seed: int, p: float, alpha: float, original: Operator, repeat: int
    ) -> StructuralComplexity:
        changes = perturbation.sample(original.matrix, ranges, p, alpha, seed, repeat)
        errors, sigma, corrected = self._rebuild(original, changes, _sum_squares)
        rmse, shift = _root_mean(errors), np.abs(corrected - sigma)
        rmse_sc = rmse / self._plain_error(original, changes)
        d_sc, d_spec = float(shift.mean()), float((shift / sigma).mean())
        return StructuralComplexity(rmse * ranges.unit, rmse_sc, d_sc * ranges.unit, d_spec)

    def _measure_fold(
        self,
        scratch: Scratch,
        seed: int,
        repeat: int,
        original: Operator,
        fold: int,
    ) -> list[Kept[np.ndarray]]:
        changes = perturbation.fold(original.matrix, self._ranges, seed, repeat, fold)
        errors, *_ = self._rebuild(original, changes, _of_entries)
        return in_order((shard, scratch.keep(found)) for shard, found in errors)

    def _rebuild(
        self, original: Operator, changes: list[Held], summary: Summary
    ) -> tuple[Iterator, np.ndarray, np.ndarray]:
        """Each shard's summary of M - M̃ in the perturbed cells, σᴾ and σ̃."""
        perturbed, start = original.changed(changes), original.put(self._vectors)
        squares, vectors = leading_vectors(perturbed, start, self.rank, warm=True)
        squares = perturbed.get(squares)
        rank = int((squares[: self.rank] > ROUNDING * squares[0]).sum())
        sigma, corrected = np.sqrt(squares[:rank]), np.sqrt(original.squares(vectors)[:rank])
        return (
            self._errors(perturbed, vectors, corrected / sigma, changes, summary),
            sigma,
            corrected,
        )

    def _plain_error(self, original: Operator, cells: list[Held] | None) -> float:
        vectors, weights = original.put(self._vectors), np.ones(self.rank)
        return _root_mean(self._errors(original, vectors, weights, cells, _sum_squares))

    def _errors(
        self, matrix: Operator, vectors: Dense, weights: np.ndarray, *rest: Any
    ) -> Iterator:
        """The spare vectors count for nothing."""
        return matrix.errors(vectors, np.pad(weights, (0, vectors.shape[1] - len(weights))), *rest)


def structure_bytes(matrix: ShardedMatrix, rank: int) -> int:
    """The memory that one perturbation at a time needs."""
    vectors = vectors_held(matrix.nnz, matrix.columns, _rank_and_width(matrix.shape, rank)[1])
    return perturbation_bytes(int(matrix.entries.max()), matrix.columns, vectors)


def _rank_and_width(shape: tuple[int, int], rank: int) -> tuple[int, int]:
    rank = min(rank, min(shape) // 4)
    return rank, min(rank + SPARE_VECTORS, *shape)


def _add_folds(
    seed: int,
    repeat: int,
    scale: np.float32,
    first: int,
    folds: list[Kept[np.ndarray]],
    earlier: np.ndarray | None,
) -> np.ndarray:
    """Put the errors of a shard's folds back in the order of its entries."""
    errors = np.concatenate([fold.load() for fold in folds])
    scores = np.empty_like(errors)
    order = np.argsort(perturbation.folds_of(seed, repeat, first, len(errors)), kind="stable")
    scores[order] = errors / scale
    return scores if earlier is None else scores + earlier


def _of_entries(errors: np.ndarray, change: Change | None) -> np.ndarray:
    return np.abs(errors[change.stored] if change else errors)


def _sum_squares(errors: np.ndarray, change: Change | None) -> tuple[float, int]:
    return float(np.einsum("i,i", errors, errors, dtype=float)), len(errors)


def _root_mean(sums: Iterator[tuple[int, tuple[float, int]]]) -> float:
    total, count = np.sum(in_order(sums), 0)
    return float(np.sqrt(total / count))

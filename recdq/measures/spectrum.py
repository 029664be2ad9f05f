"""The leading right singular vectors of a sparse matrix M, from products of MᵀM with a block.

A block Krylov method needs the fewest products, and much dense algebra between them. Where columns
have few entries, that algebra costs more than the products, so a Chebyshev filter goes first.
"""

import functools
from contextlib import AbstractContextManager, suppress
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from recdq.errors import RecdqError
from recdq.measures.operators import Dense, Operator

# A vector v with Ritz value θ = σ² has converged when |MᵀMv - θv| <= TOLERANCE * θ.
TOLERANCE = 1e-2
# Below this share of the largest θ, float32 cannot tell θ or a residual from zero.
ROUNDING = 1e-6
BLOCKS_BEFORE_RESTART = 4
MAX_STEPS = 300

MOST_ENTRIES_A_COLUMN_TO_FILTER = 150
COLD_START_FACTOR = 3  # as a cold start takes Krylov more steps, on a wider basis
POWER_STEPS = 3  # before which Ritz values would say little
MAX_FILTERS = 10
MAX_DEGREE = 7
WIDEST_SPREAD = 2_000  # of the Ritz values in a block that is filtered
MOST_GROWTH = 1e6  # of one direction over another, before the columns are made orthogonal again


def one_blas_thread() -> AbstractContextManager:
    """BLAS's idle threads spin, which would starve the sparse products between its calls."""
    return _libraries().limit(limits=1, user_api="blas")


_libraries = functools.cache(ThreadpoolController)  # finding them takes milliseconds


def vectors_held(entries: int, columns: int, width: int) -> int:
    """About the most that `leading_vectors` holds at once, from a start of `width` vectors."""
    filtered = _filters_first(entries, columns, warm=True)
    return width * (8 if filtered else 4 * BLOCKS_BEFORE_RESTART)


def _filters_first(entries: int, columns: int, warm: bool) -> bool:
    return entries <= MOST_ENTRIES_A_COLUMN_TO_FILTER * (1 if warm else COLD_START_FACTOR) * columns


def leading_vectors(
    matrix: Operator, start: Dense, rank: int, warm: bool = False
) -> tuple[Dense, Dense]:
    """Refine the columns of `start` until the first `rank` converge.

    Returns σ² and V for as many vectors as `start` has, largest first. The spare ones speed
    convergence, and all make a `warm` start for a similar matrix.
    """
    if _filters_first(matrix.matrix.nnz, len(start), warm):
        with suppress(np.linalg.LinAlgError):
            return _by_filtering(matrix, start, rank, warm)
    return _by_krylov(matrix, start, rank, warm)


def _ritz_pairs(
    xp: Any, basis: Dense, image: Dense, rotation: Dense, values: Dense
) -> tuple[Dense, Dense, Dense]:
    """The vectors, their residuals, and the lengths of those."""
    vectors, residual = basis @ rotation, image @ rotation
    residual -= vectors * values
    return vectors, residual, xp.sqrt(xp.einsum("ij,ij->j", residual, residual))


def _allowed(values: Dense) -> Dense:
    return TOLERANCE * values + 10 * ROUNDING * values[0]


def _by_krylov(matrix: Operator, start: Dense, rank: int, warm: bool) -> tuple[Dense, Dense]:
    xp, width = matrix.xp, start.shape[1]
    basis = start if warm else _orthonormal(xp, _orthonormal(xp, start))
    image = matrix.gram(basis)
    projected = basis.T @ image
    for _ in range(MAX_STEPS):
        values, rotation = _eigenpairs(xp, projected)
        vectors, block, error = _ritz_pairs(xp, basis, image, rotation[:, :width], values[:width])
        if (error <= _allowed(values[:width]))[:rank].all():
            return values[:width], vectors
        del vectors
        if basis.shape[1] >= BLOCKS_BEFORE_RESTART * width:
            kept = rotation[:, : 2 * width]
            basis = basis @ kept
            image, projected = image @ kept, xp.diag(values[: 2 * width])
        useful = error > ROUNDING * values[0]
        block = block if useful.all() else block[:, useful]
        block /= error[useful]
        for _ in range(2):  # once leaves float32 errors that the next products would amplify
            block -= basis @ (basis.T @ block)
            block = _orthonormal(xp, block)
        basis = xp.hstack((basis, block))
        block = matrix.gram(block)
        image = xp.hstack((image, block))
        border = basis.T @ block
        projected = xp.hstack((xp.vstack((projected, border[: len(projected)].T)), border))
        del block
    raise RecdqError(f"The rank-{rank} decomposition did not converge in {MAX_STEPS} steps.")


def _by_filtering(matrix: Operator, block: Dense, rank: int, warm: bool) -> tuple[Dense, Dense]:
    """Subspace iteration with polynomials that are small below the block's last Ritz value.

    Raises LinAlgError on a spectrum for which float32 is too coarse.
    """
    xp = matrix.xp
    for _ in range(0 if warm else POWER_STEPS):
        block = _orthonormal_in_order(matrix, matrix.gram(block))
    for _ in range(MAX_FILTERS):
        image = matrix.gram(block)
        values, rotation = _eigenpairs(xp, block.T @ image)
        if not values[0] < WIDEST_SPREAD * values[-1]:
            break
        vectors, block, error = _ritz_pairs(xp, block, image, rotation, values)
        excess = matrix.get(error / _allowed(values))[:rank]
        if excess.max() <= 1:
            return values, vectors
        (first, *others), steps = _plan_filter(matrix.get(values).astype(float), excess)
        vectors *= values - first
        block += vectors
        del image, vectors
        for step, root in enumerate(others, 1):
            block = block if step % steps else _orthonormal_in_order(matrix, block)
            block /= values
            block, earlier = matrix.gram(block), block
            earlier *= root
            block -= earlier
            del earlier
        block = _orthonormal_in_order(matrix, block)
    raise np.linalg.LinAlgError


def _plan_filter(values: np.ndarray, excess: np.ndarray) -> tuple[list[float], int]:
    """The roots of a Chebyshev polynomial that would bring each residual well within what is
    allowed, and how many of its factors can be applied in a row."""
    rate = np.arccosh(np.maximum(2 * values[: len(excess)] / values[-1] - 1, 1.001))
    degree = min(int(np.ceil(np.max(np.arccosh(np.maximum(4 * excess, 1)) / rate))), MAX_DEGREE)
    steps = int(np.log(MOST_GROWTH) / np.log(2 * values[0] / values[-1]))
    angles = np.pi * (np.arange(degree) + 0.5) / degree
    return (values[-1] * (1 - np.cos(angles)) / 2).tolist(), steps


def _eigenpairs(xp: Any, symmetric: Dense) -> tuple[Dense, Dense]:
    """Largest first."""
    values, vectors = xp.linalg.eigh(-xp.asarray(symmetric, dtype=xp.float64))
    return xp.asarray(-values, dtype=xp.float32), xp.asarray(vectors, dtype=xp.float32)


def _orthonormal(xp: Any, block: Dense) -> Dense:
    """A basis of the columns, less the directions that are only rounding error."""
    values, rotation = _eigenpairs(xp, block.T @ block)
    kept = values > 10 * ROUNDING * values[0]
    return block @ (rotation[:, kept] / xp.sqrt(values[kept]))


def _orthonormal_in_order(matrix: Operator, block: Dense) -> Dense:
    """Gram-Schmidt by way of Cholesky, so that each column stays near its own vector."""
    factor = np.linalg.cholesky(matrix.get(block.T @ block).astype(float))
    return block @ matrix.put(np.linalg.inv(factor).T.astype(np.float32))

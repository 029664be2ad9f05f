"""The leading right singular vectors of a sparse matrix, by a restarted block Krylov method."""

from typing import Any

from recdq.errors import RecdqError
from recdq.measures.operators import Dense, Operator

# A vector v with Ritz value θ = σ² has converged when |MᵀMv - θv| <= TOLERANCE * θ.
TOLERANCE = 1e-2
# Below this share of the largest θ, float32 cannot tell θ or a residual from zero.
ROUNDING = 1e-6
BLOCKS_BEFORE_RESTART = 4
MAX_STEPS = 300


def leading_vectors(matrix: Operator, start: Dense, rank: int) -> tuple[Dense, Dense]:
    """Refine the columns of `start` until the first `rank` converge.

    Returns σ² and V for as many vectors as `start` has, largest first. The spare ones speed
    convergence and make a good start for a similar matrix.
    """
    xp, width = matrix.xp, start.shape[1]
    basis = _orthonormal(xp, _orthonormal(xp, start))
    image = matrix.gram(basis)
    projected = basis.T @ image
    for _ in range(MAX_STEPS):
        values, rotation = _eigenpairs(xp, projected)
        vectors = basis @ rotation[:, :width]
        residual = image @ rotation[:, :width] - vectors * values[:width]
        error = xp.sqrt(xp.einsum("ij,ij->j", residual, residual))
        allowed = TOLERANCE * values[:width] + 10 * ROUNDING * values[0]
        if (error <= allowed)[:rank].all():
            return values[:width], vectors
        if basis.shape[1] >= BLOCKS_BEFORE_RESTART * width:
            kept = rotation[:, : 2 * width]
            basis, image, projected = basis @ kept, image @ kept, xp.diag(values[: 2 * width])
        useful = error > ROUNDING * values[0]
        block = residual[:, useful] / error[useful]
        for _ in range(2):  # once leaves float32 errors that the next products would amplify
            block = _orthonormal(xp, block - basis @ (basis.T @ block))
        basis = xp.hstack((basis, block))
        block_image = matrix.gram(block)
        image = xp.hstack((image, block_image))
        border = basis.T @ block_image
        projected = xp.hstack((xp.vstack((projected, border[: len(projected)].T)), border))
    raise RecdqError(f"The rank-{rank} decomposition did not converge in {MAX_STEPS} steps.")


def _eigenpairs(xp: Any, symmetric: Dense) -> tuple[Dense, Dense]:
    """Largest first."""
    values, vectors = xp.linalg.eigh(-xp.asarray(symmetric, dtype=xp.float64))
    return xp.asarray(-values, dtype=xp.float32), xp.asarray(vectors, dtype=xp.float32)


def _orthonormal(xp: Any, block: Dense) -> Dense:
    """A basis of the columns, less the directions that are only rounding error."""
    values, rotation = _eigenpairs(xp, block.T @ block)
    kept = values > 10 * ROUNDING * values[0]
    return block @ (rotation[:, kept] / xp.sqrt(values[kept]))

"""One half of an epoch of weighted alternating least squares, by conjugate gradients."""

import numba
import numpy as np
from scipy import sparse

from recdq.kernels.intrinsics import LANES, add_scaled, load_row, prefetch, store_row, zero_row
from recdq.kernels.layout import csr_arrays, in_lanes, over_ranges
from recdq.kernels.products import as_panels, dense_times_panels
from recdq.kernels.simd import dot_rows

SOLVED = 1e-12  # a squared residual below which a step would divide by rounding error
ENTRIES_AHEAD = 8
ROWS_AT_ONCE = 1024


def improve_vectors(
    matrix: sparse.csr_array,
    vectors: np.ndarray,
    fixed: np.ndarray,
    alpha: float,
    penalty: float,
    steps: int,
) -> None:
    """Move each row x towards the solution of (FᵀF + λI + α Σ ffᵀ) x = (1 + α) Σ f.

    The sums are over the rows f of `fixed` that the row of `matrix` has. Widths are whole LANES.
    """
    gram = _gram(fixed) + np.float32(penalty) * np.eye(fixed.shape[1], dtype=np.float32)
    indptr, indices, _ = csr_arrays(matrix)
    # A tuple's length is part of its type, so the kernel is compiled for each number of panels.
    panels = (0,) * (fixed.shape[1] // LANES)
    tables = (in_lanes(vectors), in_lanes(fixed), in_lanes(gram))
    arrays = (indptr, indices, *tables, panels, np.float32(alpha), steps)
    work = (matrix.nnz + vectors.size) * len(panels) * (steps + 1) * 2
    over_ranges(lambda start, stop: _solve(start, stop, *arrays), len(vectors), work)


def _gram(vectors: np.ndarray) -> np.ndarray:
    """vectorsᵀ @ vectors, without BLAS, whose threads would spin while the solver runs."""
    blocks = np.array_split(vectors, -(-len(vectors) // ROWS_AT_ONCE))
    return np.sum([dense_times_panels(b.T, as_panels(b.T), b.shape[1]) for b in blocks], axis=0)


@numba.njit(inline="always")
def _dot(left: np.ndarray, row: int, right: np.ndarray, panels: tuple[int, ...]) -> np.float32:
    total = dot_rows(load_row(left, row * len(panels)), load_row(right, 0))
    for panel in range(1, len(panels)):
        total += dot_rows(load_row(left, row * len(panels) + panel), load_row(right, panel))
    return total


@numba.njit(nogil=True, cache=True)
def _apply(
    vector: np.ndarray,
    owned: np.ndarray,
    fixed: np.ndarray,
    gram: np.ndarray,
    panels: tuple[int, ...],
    alpha: np.float32,
    target: np.float32,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """out = gram @ vector + Σ (α f · vector − target) f"""
    count = len(panels)
    for panel in range(count):
        total = zero_row()
        for k in range(count * LANES):
            total = add_scaled(total, vector[k], load_row(gram, k * count + panel))
        for entry in range(len(owned)):
            if panel == 0:
                ahead = owned[np.uint32(min(entry + ENTRIES_AHEAD, len(owned) - 1))]
                for line in range(4 * count):
                    prefetch(fixed, ahead * count * LANES + 16 * line)
                weights[entry] = alpha * _dot(fixed, owned[entry], vector, panels) - target
            total = add_scaled(total, weights[entry], load_row(fixed, owned[entry] * count + panel))
        store_row(out, panel, total)


@numba.njit(nogil=True, cache=True)
def _solve(
    start: int,
    stop: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    vectors: np.ndarray,
    fixed: np.ndarray,
    gram: np.ndarray,
    panels: tuple[int, ...],
    alpha: np.float32,
    steps: int,
) -> None:
    """`excess` is A x − b, so a step goes against `direction`."""
    count, zero, one = len(panels), np.float32(0), np.float32(1)
    excess = np.empty(count * LANES, np.float32)
    direction, image = np.empty_like(excess), np.empty_like(excess)
    weights = np.empty(len(fixed), np.float32)
    for row in range(start, stop):
        owned = indices[indptr[row] : indptr[row + 1]]
        for panel in range(count):
            store_row(direction, panel, load_row(vectors, row * count + panel))
        _apply(direction, owned, fixed, gram, panels, alpha, one + alpha, weights, excess)
        size, carry = _dot(excess, 0, excess, panels), zero
        for _ in range(steps):
            if size < SOLVED:
                break
            for panel in range(count):
                turned = add_scaled(load_row(excess, panel), carry, load_row(direction, panel))
                store_row(direction, panel, turned)
            _apply(direction, owned, fixed, gram, panels, alpha, zero, weights, image)
            length = -size / _dot(direction, 0, image, panels)
            for panel in range(count):
                at = row * count + panel
                moved = add_scaled(load_row(vectors, at), length, load_row(direction, panel))
                store_row(vectors, at, moved)
                left = add_scaled(load_row(excess, panel), length, load_row(image, panel))
                store_row(excess, panel, left)
            previous, size = size, _dot(excess, 0, excess, panels)
            carry = size / previous

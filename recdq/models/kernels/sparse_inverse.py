"""The inverse P of G = XᵀX + λI for a very sparse X, by conjugate gradients on LANES columns.

The busiest columns go first. P is symmetric, so a later column already has its values in their
rows, and what is left to solve has fewer entries and converges in fewer steps.
"""

from collections.abc import Callable
from functools import partial

import numba
import numpy as np
from scipy import sparse

from recdq.kernels.gram import add_gram
from recdq.kernels.intrinsics import LANES, add_scaled, load_row, store_row, zero_row
from recdq.kernels.layout import Rows, aligned, aligned_zeros, csr_arrays
from recdq.kernels.products import piece_and_value
from recdq.kernels.simd import multiply_rows
from recdq.runtime.machine import in_threads

# Of a column's residual, scaled by G's diagonal. A factorisation in float32 is about as close.
TOLERANCE = 1e-6
# Columns that are solved before the matrix is narrowed again.
FIRST_STAGE, LONGEST_STAGE = 8 * LANES, 32 * LANES
# Where users have so few items, a product with XᵀX itself is quicker than two with X.
MOST_PAIRS_AN_ENTRY = 6

Product = Callable[[np.ndarray, np.ndarray], None]  # adds XᵀX times a panel to another panel


def inverse_by_iteration(
    x: sparse.csr_array, penalty: float, rows: int, most_steps: int
) -> np.ndarray | None:
    """The first `rows` of P, or None if a column has not converged in `most_steps`."""
    side = x.shape[1]
    order = np.lexsort((-np.bincount(x.indices, minlength=side), np.arange(side) >= rows))
    x = x[:, order]
    scales = (1 / (x.power(2).sum(0) + penalty)).astype(np.float32)
    product_from = _products(x)
    whole, inverse = product_from(0), aligned(rows, side)  # only its columns are in `order`

    def solve(known: int, rest: Product, first: int) -> bool:
        count = min(LANES, rows - first)
        panel = slice(first, first + count)
        solution, residual = aligned_zeros(side, LANES), aligned_zeros(side, LANES)
        solution[:known, :count] = -inverse[order[:known], panel]
        whole(solution, residual)
        residual[panel, :count] += np.eye(count, dtype=np.float32)
        solution[:known] *= -1
        enough = np.pad(scales[panel], (0, LANES - count)) * np.float32(TOLERANCE**2)
        unknown = scales[known:], residual[known:], solution[known:]
        converged = _descend(rest, penalty, *unknown, enough, most_steps)
        _store_rows(solution, order[panel], inverse)
        return converged

    known = 0
    while known < rows:
        stop = min(rows, known + min(max(known, FIRST_STAGE), LONGEST_STAGE))
        rest = product_from(known) if known else whole
        if not all(in_threads(partial(solve, known, rest), range(known, stop, LANES))):
            return None
        known = stop
    places = np.argsort(order)
    for row in inverse:
        row[:] = row.take(places)
    return inverse


def _products(x: sparse.csr_array) -> Callable[[int], Product]:
    """Makes the product for the columns of X from a given one on."""
    if np.square(np.diff(x.indptr), dtype=float).sum() <= MOST_PAIRS_AN_ENTRY * x.nnz:
        (product := x.T.tocsr() @ x).sort_indices()
        gram = csr_arrays(product)  # it is several times X's size, so no corner of it is copied
        return lambda first: partial(_add_corner_times, gram, first, _starts(gram, first))

    def product_from(first: int) -> Product:
        rest = x[:, first:]
        rest = rest[np.diff(rest.indptr) > 0]
        no_change = sparse.csr_array(rest.shape, dtype=np.float32)
        return partial(_add_gram_times, csr_arrays(rest), csr_arrays(no_change))

    return product_from


@numba.njit(nogil=True, cache=True)
def _starts(gram: Rows, first: int) -> np.ndarray:
    """Where each row's entries from the column `first` on begin."""
    indptr, indices, _ = gram
    starts = indptr[:-1].astype(np.int64)
    for row in range(first, len(starts)):
        starts[row] += np.searchsorted(indices[indptr[row] : indptr[row + 1]], first)
    return starts


@numba.njit(nogil=True, cache=True)
def _add_corner_times(
    gram: Rows, first: int, starts: np.ndarray, block: np.ndarray, out: np.ndarray
) -> None:
    """out += gram[first:, first:] @ block"""
    for row in range(len(out)):
        total = load_row(out, row)
        for entry in range(starts[first + row], np.int64(gram[0][first + row + 1])):
            piece, value = piece_and_value(gram, entry, block, 1, -first)
            total = add_scaled(total, value, load_row(block, piece))
        store_row(out, row, total)


@numba.njit(nogil=True, cache=True)
def _add_gram_times(x: Rows, no_change: Rows, block: np.ndarray, out: np.ndarray) -> None:
    add_gram(x, no_change, 1, block, np.empty((LANES, LANES), np.float32), out)


@numba.njit(nogil=True, cache=True)
def _store_rows(solution: np.ndarray, rows: np.ndarray, inverse: np.ndarray) -> None:
    for start in range(0, len(solution), LANES):
        for lane, row in enumerate(rows):
            for column in range(start, min(start + LANES, len(solution))):
                inverse[row, column] = solution[column, lane]


def _descend(
    add_product: Product,
    penalty: float,
    scales: np.ndarray,
    residual: np.ndarray,
    solution: np.ndarray,
    enough: np.ndarray,
    most_steps: int,
) -> bool:
    """Each lane takes its own steps, until its squared residual is small `enough`."""
    direction, image = aligned_zeros(*residual.shape), aligned_zeros(*residual.shape)
    arrays, shares = (scales, residual, direction, image), np.zeros(LANES, np.float32)
    sizes = _advance(*arrays, solution, shares)
    for _ in range(most_steps):
        if not (moving := ~(sizes <= enough)).any():
            return True
        _turn(*arrays, shares, np.float32(penalty))
        add_product(direction, image)
        curvatures = np.einsum("ij,ij->j", direction, image)
        earlier, sizes = sizes, _advance(*arrays, solution, _ratios(sizes, curvatures, moving))
        shares = _ratios(sizes, earlier, moving)
    return False


def _ratios(above: np.ndarray, below: np.ndarray, moving: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros_like(above), where=moving & (below > 0))


@numba.njit(nogil=True, cache=True)
def _turn(
    scales: np.ndarray,
    residual: np.ndarray,
    direction: np.ndarray,
    image: np.ndarray,
    shares: np.ndarray,
    penalty: float,
) -> None:
    """A new direction, which keeps `shares` of the old, and the penalty's part of its image."""
    for row in range(len(scales)):
        kept = multiply_rows(load_row(shares, 0), load_row(direction, row))
        new = add_scaled(kept, scales[row], load_row(residual, row))
        store_row(direction, row, new)
        store_row(image, row, add_scaled(zero_row(), penalty, new))


@numba.njit(nogil=True, cache=True)
def _advance(
    scales: np.ndarray,
    residual: np.ndarray,
    direction: np.ndarray,
    image: np.ndarray,
    solution: np.ndarray,
    lengths: np.ndarray,
) -> np.ndarray:
    """Step along the direction, and return the squared sizes of the new residuals."""
    step, total, sizes = load_row(lengths, 0), zero_row(), np.empty(LANES, np.float32)
    for row in range(len(scales)):
        forward = multiply_rows(step, load_row(direction, row))
        store_row(solution, row, add_scaled(load_row(solution, row), 1, forward))
        left = add_scaled(load_row(residual, row), -1, multiply_rows(step, load_row(image, row)))
        store_row(residual, row, left)
        total = add_scaled(total, scales[row], multiply_rows(left, left))
    store_row(sizes, 0, total)
    return sizes

"""What a decomposition needs of M @ V, computed a few rows at a time, as all would not fit.

M is the sum of two sparse matrices, `rows` and `change`. V is laid out by `in_lanes`.
"""

import numba
import numpy as np

from recdq.kernels.intrinsics import LANES, add_scaled, load_row, store_row, zero_row
from recdq.kernels.layout import Rows
from recdq.kernels.products import add_row_times, piece_and_value
from recdq.kernels.simd import dot_rows

# With many rows at a time, V and the result take turns in the cache, and need not share it.
ROWS_AT_ONCE = 100_000


@numba.njit(nogil=True, cache=True)
def add_gram(
    rows: Rows, change: Rows, panels: int, pieces: np.ndarray, products: np.ndarray, out: np.ndarray
) -> None:
    """out += Mᵀ @ M @ V. `products` is room for one panel of some rows of M @ V."""
    for panel in range(panels):
        for start in range(0, len(rows[0]) - 1, len(products)):
            stop = min(start + len(products), len(rows[0]) - 1)
            for row in range(start, stop):
                total = add_row_times(zero_row(), rows, row, pieces, panels, panel)
                total = add_row_times(total, change, row, pieces, panels, panel)
                store_row(products, row - start, total)
            for row in range(start, stop):
                total = load_row(products, row - start)
                _spread(total, rows, row, out, panels, panel)
                _spread(total, change, row, out, panels, panel)


@numba.njit(inline="always")
def _spread(total: object, rows: Rows, row: int, out: np.ndarray, panels: int, panel: int) -> None:
    for entry in range(rows[0][row], rows[0][row + 1]):
        piece, value = piece_and_value(rows, entry, out, panels, panel)
        store_row(out, piece, add_scaled(load_row(out, piece), value, total))


@numba.njit(nogil=True, cache=True)
def add_squares(rows: Rows, panels: int, pieces: np.ndarray, out: np.ndarray) -> None:
    """out += the sum of the squares of each column of M @ V, for an M with no change."""
    product = np.empty(LANES, np.float32)
    for panel in range(panels):
        sums = out[panel * LANES :]
        for row in range(len(rows[0]) - 1):
            store_row(product, 0, add_row_times(zero_row(), rows, row, pieces, panels, panel))
            for lane in range(LANES):
                sums[lane] += product[lane] * product[lane]


@numba.njit(nogil=True, cache=True)
def subtract_rebuilt(
    rows: Rows, change: Rows, panels: int, pieces: np.ndarray, weights: np.ndarray, cells: Rows
) -> None:
    """Subtract M @ V @ diag(weights) @ Vᵀ from the values of `cells`."""
    indptr, indices, values = cells
    product = np.empty(LANES, np.float32)
    for panel in range(panels):
        scales = weights[panel * LANES :]
        for row in range(len(indptr) - 1):
            if indptr[row] == indptr[row + 1]:
                continue
            total = add_row_times(zero_row(), rows, row, pieces, panels, panel)
            store_row(product, 0, add_row_times(total, change, row, pieces, panels, panel))
            for lane in range(LANES):
                product[lane] *= scales[lane]
            total = load_row(product, 0)
            for cell in range(indptr[row], indptr[row + 1]):
                values[cell] -= dot_rows(total, load_row(pieces, indices[cell] * panels + panel))

"""Matrix products with a dense result, for sparse and for thin factors."""

import numba
import numpy as np
from scipy import sparse

from recdq.kernels.intrinsics import LANES, add_scaled, load_row, prefetch_row, store_row, zero_row
from recdq.kernels.layout import (
    Rows,
    aligned,
    csr_arrays,
    in_lanes,
    over_ranges,
    panel_count,
)
from recdq.kernels.simd import load_panel, store_panel

# Wider factors are read one copied panel at a time, so that the panel stays in the cache.
WIDEST_READ_IN_PLACE = 1024
AHEAD = 16


def sparse_times_dense(left: sparse.csr_array, right: np.ndarray) -> np.ndarray:
    _check_shapes(left.shape, right.shape)
    rows, width, panels = csr_arrays(left), right.shape[1], panel_count(right.shape[1])
    out, work = aligned(left.shape[0], width), left.nnz * panels
    if width % LANES == 0 and width <= WIDEST_READ_IN_PLACE:
        arrays = (rows, panels, in_lanes(right), in_lanes(out))
        over_ranges(lambda start, stop: _times_in_place(start, stop, *arrays), len(out), work)
    else:
        right = np.ascontiguousarray(right, np.float32)
        over_ranges(
            lambda start, stop: _times_by_panel(
                start, stop, rows, right, aligned(len(right), LANES), out
            ),
            panels,
            work + right.size / 16,
        )
    return out


def sparse_times_sparse(
    left: sparse.csr_array, right: sparse.csr_array, lower: bool = False
) -> np.ndarray:
    """If `lower`, cells above the diagonal are left at zero; `right` then needs sorted indices."""
    _check_shapes(left.shape, right.shape)
    out = aligned(left.shape[0], right.shape[1])
    arrays = (csr_arrays(left), csr_arrays(right), lower, out)
    work = left.nnz * right.nnz / max(1, right.shape[0]) + out.size / 16
    over_ranges(lambda start, stop: _scatter_rows(start, stop, *arrays), len(out), work)
    return out


def as_panels(vectors: np.ndarray) -> np.ndarray:
    """The transpose of `vectors`, in the form that `dense_times_panels` reads."""
    panels = in_lanes(vectors.T).reshape(vectors.shape[1], -1, LANES).transpose(1, 0, 2)
    out = aligned(len(panels) * vectors.shape[1], LANES)
    out.reshape(panels.shape)[:] = panels
    return out


def dense_times_panels(left: np.ndarray, panels: np.ndarray, width: int) -> np.ndarray:
    """left @ vectorsᵀ. BLAS would leave threads spinning while the result is ranked."""
    out = aligned(len(left), width)
    arrays = (np.ascontiguousarray(left, np.float32), panels, out)
    work = len(left) * len(panels) / 2
    over_ranges(lambda start, stop: _times_panels(start, stop, *arrays), len(left), work)
    return out


def _check_shapes(left: tuple[int, ...], right: tuple[int, ...]) -> None:
    if left[1] != right[0]:
        raise ValueError(f"matrices of shapes {left} and {right} cannot be multiplied")


@numba.njit(inline="always")
def piece_and_value(
    rows: Rows, entry: int, pieces: np.ndarray, panels: int, panel: int
) -> tuple[int, float]:
    """Which of `pieces` an entry's column names, and its value. Starts loading a later entry's."""
    _, indices, data = rows
    later = indices[min(np.uint32(entry + AHEAD), np.uint32(len(indices) - 1))]
    prefetch_row(pieces, later * panels + panel)
    return indices[entry] * panels + panel, data[min(np.uint32(entry), np.uint32(len(data) - 1))]


@numba.njit(inline="always")
def add_row_times(
    total: object, rows: Rows, row: int, pieces: np.ndarray, panels: int, panel: int
) -> object:
    """`total` plus a sparse row times one panel of a dense matrix, as `in_lanes` lays it out."""
    for entry in range(rows[0][row], rows[0][row + 1]):
        piece, value = piece_and_value(rows, entry, pieces, panels, panel)
        total = add_scaled(total, value, load_row(pieces, piece))
    return total


@numba.njit(nogil=True, cache=True)
def _times_in_place(
    start: int, stop: int, rows: Rows, panels: int, right: np.ndarray, out: np.ndarray
) -> None:
    for row in range(start, stop):
        for panel in range(panels):
            store_row(
                out,
                row * panels + panel,
                add_row_times(zero_row(), rows, row, right, panels, panel),
            )


@numba.njit(nogil=True, cache=True)
def _times_by_panel(
    start: int, stop: int, rows: Rows, right: np.ndarray, copy: np.ndarray, out: np.ndarray
) -> None:
    for panel in range(start, stop):
        for row in range(len(right)):
            store_row(copy, row, load_panel(right, row, panel))
        for row in range(len(out)):
            store_panel(out, row, panel, add_row_times(zero_row(), rows, row, copy, 1, 0))


@numba.njit(nogil=True, cache=True)
def _times_panels(
    start: int, stop: int, left: np.ndarray, panels: np.ndarray, out: np.ndarray
) -> None:
    """Four rows at a time share each load of a panel. The last row stands in for missing ones."""
    depth = left.shape[1]
    for panel in range(len(panels) // depth):
        for a in range(start, stop, 4):
            b, c, d = min(a + 1, stop - 1), min(a + 2, stop - 1), min(a + 3, stop - 1)
            sum_a = sum_b = sum_c = sum_d = zero_row()
            for k in range(depth):
                piece = load_row(panels, panel * depth + k)
                sum_a = add_scaled(sum_a, left[a, k], piece)
                sum_b = add_scaled(sum_b, left[b, k], piece)
                sum_c = add_scaled(sum_c, left[c, k], piece)
                sum_d = add_scaled(sum_d, left[d, k], piece)
            store_panel(out, a, panel, sum_a)
            store_panel(out, b, panel, sum_b)
            store_panel(out, c, panel, sum_c)
            store_panel(out, d, panel, sum_d)


@numba.njit(nogil=True, cache=True)
def _scatter_rows(
    start: int, stop: int, left: Rows, right: Rows, lower: bool, out: np.ndarray
) -> None:
    (indptr, indices, data), (right_indptr, right_indices, right_data) = left, right
    for row in range(start, stop):
        total = out[row]
        total[:] = 0
        last = row if lower else len(total)
        for entry in range(indptr[row], indptr[row + 1]):
            middle, weight = indices[entry], data[entry]
            for other in range(right_indptr[middle], right_indptr[middle + 1]):
                column = right_indices[other]
                if column > last:
                    break
                total[column] += weight * right_data[other]

"""How arrays and work are laid out for the Numba kernels."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy import sparse

from recdq.kernels.intrinsics import LANES
from recdq.runtime.machine import cores, in_threads

# In steps of a nanosecond or two. Below this, starting threads costs more than it saves.
WORK_WORTH_THREADS = 1_000_000

# A CSR matrix. For `add_row_times` and the Gram kernels, a single value can stand for all.
Rows = tuple[np.ndarray, np.ndarray, np.ndarray]


def csr_arrays(matrix: sparse.csr_array) -> Rows:
    """Row starts, columns and values. Unsigned indices spare Numba a check for negative ones."""
    indptr, indices = (unsigned(index) for index in (matrix.indptr, matrix.indices))
    return indptr, indices, np.require(matrix.data, np.float32, ["C", "W"])


def flat_cells(matrix: sparse.csr_array) -> np.ndarray:
    """Where each stored entry lies in the flattened dense matrix."""
    row_starts = np.arange(matrix.shape[0], dtype=np.int64) * matrix.shape[1]
    return row_starts.repeat(np.diff(matrix.indptr)) + matrix.indices


def unsigned(index: np.ndarray) -> np.ndarray:
    return np.require(index, np.int32, ["C", "W"]).view(np.uint32)


def aligned(
    *shape: int, dtype: type = np.float32, allocate: Callable[..., np.ndarray] = np.empty
) -> np.ndarray:
    """An array that starts on a cache line. A vector that straddles two loads half as fast."""
    size = math.prod(shape)
    memory = allocate(size + 64, dtype)
    skip = -memory.ctypes.data % 64 // memory.itemsize
    return memory[skip : skip + size].reshape(shape)


def aligned_zeros(*shape: int, dtype: type = np.float32) -> np.ndarray:
    return aligned(*shape, dtype=dtype, allocate=np.zeros)


def panel_count(columns: int) -> int:
    return -(-columns // LANES)


def in_lanes(array: np.ndarray, realign: bool = False) -> np.ndarray:
    """Rows padded with zeros and cut into pieces of LANES. It is a view where no padding is needed,
    unless `realign` is set and the array does not start on a cache line."""
    ready = array.flags.c_contiguous and array.dtype == np.float32 and not array.shape[1] % LANES
    if not ready or (realign and array.ctypes.data % 64):
        padded = aligned(len(array), panel_count(array.shape[1]) * LANES)
        padded[:, : array.shape[1]], padded[:, array.shape[1] :] = array, 0
        array = padded
    return array.reshape(-1, LANES)


def from_lanes(pieces: np.ndarray, columns: int) -> np.ndarray:
    """A view that undoes `in_lanes`."""
    return pieces.reshape(-1, panel_count(columns) * LANES)[:, :columns]


def over_ranges(kernel: Callable[[int, int], object], count: int, work: float) -> None:
    """Call `kernel(start, stop)` on ranges that cover `count`, on all cores if `work` is large."""
    parts = min(count, 4 * cores()) if work > WORK_WORTH_THREADS and count else 1
    edges = [count * part // parts for part in range(parts + 1)]
    in_threads(lambda span: kernel(*span), pairwise(edges))

"""The k largest cells of each row of a block, with ties ordered by a hash.

A cell's key is its float's bits, mapped to an integer of the same order, above 32 bits of hash.
Both devices rank the same keys, so equal scores give equal lists. NaN ranks first.
"""

from functools import partial
from typing import Any

import numba
import numpy as np
import torch
from scipy import sparse

from recdq.kernels.intrinsics import LANES
from recdq.kernels.layout import Rows, csr_arrays, over_ranges
from recdq.kernels.simd import lanes_at_least, lowest_bit

LOW_32 = 0xFFFFFFFF
MAGNITUDE = 0x7FFFFFFF
INFINITY = 0x7F800000
NO_KEY = -(2**63)


def scramble(value: Any) -> Any:
    """A bijection on 32 bits, for int64 scalars, arrays and tensors alike."""
    value = ((value ^ (value >> 16)) * 0x21F0AAAD) & LOW_32
    value = ((value ^ (value >> 15)) * 0x735A2D97) & LOW_32
    return value ^ (value >> 15)


_scramble = numba.njit(inline="always")(scramble)


def tie_salts(users: np.ndarray, seed: int) -> np.ndarray:
    return scramble((users.astype(np.int64) + scramble((int(seed) + 1) & LOW_32)) & LOW_32)


def largest(
    block: torch.Tensor, k: int, salts: np.ndarray, positive: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Columns and values, largest first, padded with -1 and -inf.

    Cells of -inf are never chosen, nor, if `positive`, are cells of zero or less.
    """
    least = 1 if positive else 1 - INFINITY
    columns = np.full((len(block), k), -1, np.int32)
    values = np.full((len(block), k), -np.inf, np.float32)
    choose = choose_with_numba if block.is_cpu else choose_with_torch
    choose(block, salts, least, columns, values)
    return columns, values


def largest_of_product(
    left: sparse.csr_array, right: sparse.csr_array, k: int, skip_diagonal: bool
) -> tuple[np.ndarray, np.ndarray]:
    """`largest` of the positive cells of left @ right, visiting only those that have a term."""
    columns = np.full((left.shape[0], k), -1, np.int32)
    values = np.full((left.shape[0], k), -np.inf, np.float32)
    factors = csr_arrays(left), csr_arrays(right), right.shape[1], skip_diagonal
    work = partial(_choose_of_product, *factors, columns, values.view(np.int32))
    over_ranges(work, len(columns), 100 * columns.size)
    return columns, values


def choose_with_torch(
    block: torch.Tensor, salts: np.ndarray, least: int, columns: np.ndarray, values: np.ndarray
) -> None:
    magnitude = block.view(torch.int32) & MAGNITUDE
    order = torch.where(block < 0, -magnitude, magnitude).long()
    every_column = torch.arange(block.shape[1], device=block.device)
    ties = scramble(torch.as_tensor(salts, device=block.device)[:, None] ^ every_column)
    k = min(columns.shape[1], block.shape[1])
    chosen = (order * 2**32 + ties).topk(k).indices
    allowed = order.gather(1, chosen) >= least
    columns[:, :k] = torch.where(allowed, chosen, -1).cpu().numpy()
    values[:, :k] = torch.where(allowed, block.gather(1, chosen), -np.inf).cpu().numpy()


def choose_with_numba(
    block: torch.Tensor, salts: np.ndarray, least: int, columns: np.ndarray, values: np.ndarray
) -> None:
    arrays = (block.numpy().view(np.int32), salts, least, columns, values.view(np.int32))
    work = block.numel() / 8 + 100 * columns.size
    over_ranges(lambda start, stop: _choose(start, stop, *arrays), len(block), work)


@numba.njit(inline="always")
def _order(bits: Any) -> Any:
    magnitude = np.int32(bits & MAGNITUDE)
    return np.int32(-magnitude) if (bits < 0) & (magnitude <= INFINITY) else magnitude


@numba.njit(inline="always")
def _replace_least(keys: np.ndarray, held: np.ndarray, size: int, key: int, column: int) -> None:
    """Put a key in place of the root of a min-heap."""
    node, child = 0, 1
    while child < size:
        child += keys[min(child + 1, size - 1)] < keys[child]
        if keys[child] >= key:
            break
        keys[node], held[node] = keys[child], held[child]
        node, child = child, 2 * child + 1
    keys[node], held[node] = key, column


@numba.njit(nogil=True, cache=True)
def _choose(
    start: int,
    stop: int,
    bits: np.ndarray,
    salts: np.ndarray,
    least: int,
    columns: np.ndarray,
    value_bits: np.ndarray,
) -> None:
    """The kth largest of some groups' maxima is a floor that few cells beyond the best k reach."""
    width = bits.shape[1]
    k = min(columns.shape[1], width)
    keys, held = np.empty(k, np.int64), np.empty(k, np.int32)
    maxima = np.empty(-(-2 * k // LANES) * LANES, np.int32)
    order = np.full(-(-width // len(maxima)) * len(maxima), -INFINITY, np.int32)
    groups = order.reshape(-1, len(maxima))
    for row in range(start, stop):
        for column in range(width):
            order[column] = _order(bits[row, column])
        maxima[:] = least
        for group in range(len(groups)):
            for lane in range(len(maxima)):
                maxima[lane] = max(maxima[lane], groups[group, lane])
        keys[:] = least
        for maximum in maxima:
            if maximum > keys[0]:
                _replace_least(keys, held, k, maximum, 0)
        floor = np.int32(keys[0])

        keys[:] = NO_KEY
        for first in range(0, len(order), LANES):
            candidates = lanes_at_least(order, first, floor)
            while candidates:
                column = first + lowest_bit(candidates)
                candidates &= candidates - 1
                key = (np.int64(order[column]) << 32) + _scramble(salts[row] ^ column)
                if key > keys[0]:
                    _replace_least(keys, held, k, key, column)
        _empty_heap(keys, held, bits[row], columns[row], value_bits[row])


@numba.njit(nogil=True, cache=True)
def _choose_of_product(
    left: Rows,
    right: Rows,
    width: int,
    skip_diagonal: bool,
    columns: np.ndarray,
    value_bits: np.ndarray,
    start: int,
    stop: int,
) -> None:
    (indptr, indices, data), (right_indptr, right_indices, right_data) = left, right
    keys, held = np.empty(columns.shape[1], np.int64), np.empty(columns.shape[1], np.int32)
    total, last_row = np.zeros(width, np.float32), np.full(width, -1, np.int32)
    bits, touched = total.view(np.int32), np.empty(width + 1, np.int64)
    for row in range(start, stop):
        count, keys[:] = 0, NO_KEY
        for entry in range(indptr[row], indptr[row + 1]):
            for other in range(right_indptr[indices[entry]], right_indptr[indices[entry] + 1]):
                touched[count] = cell = right_indices[other]
                count += last_row[cell] != row
                last_row[cell] = row
                total[cell] += data[entry] * right_data[other]
        for column in touched[:count]:
            key = (np.int64(bits[column]) << 32) + _scramble(column)
            if bits[column] > 0 and key > keys[0] and not (skip_diagonal and column == row):
                _replace_least(keys, held, len(keys), key, column)
        _empty_heap(keys, held, bits, columns[row], value_bits[row])
        for column in touched[:count]:
            total[column] = 0


@numba.njit(inline="always")
def _empty_heap(
    keys: np.ndarray, held: np.ndarray, bits: np.ndarray, columns: np.ndarray, values: np.ndarray
) -> None:
    for place in range(len(keys) - 1, -1, -1):
        if keys[0] != NO_KEY:
            columns[place], values[place] = held[0], bits[held[0]]
        _replace_least(keys, held, place, keys[place], held[place])

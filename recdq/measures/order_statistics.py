"""Exact quantiles of float32 values that are kept in many arrays, from two passes over them.

The first pass counts the values by the upper half of their bits. The second counts, by the lower
half, those whose upper half is that of a value that is sought.
"""

from collections.abc import Sequence
from functools import partial

import numba
import numpy as np

from recdq.runtime.cluster import Held, Pool

_HALVES = 2**16
_SIGN = np.uint32(2**31)


def nth_smallest(pool: Pool, arrays: Sequence[Held], ranks: np.ndarray) -> np.ndarray:
    """The values that would stand at `ranks` if all were sorted."""
    upper = pool.total(_add_upper_halves, arrays)
    ends = np.cumsum(upper)
    high = np.searchsorted(ends, ranks, "right")
    sought, row = np.unique(high, return_inverse=True)
    lower = pool.total(partial(_add_lower_halves, sought), arrays).cumsum(1)
    within = ranks - (ends - upper)[high]
    low = [np.searchsorted(lower[r], rank, "right") for r, rank in zip(row, within, strict=True)]
    bits = (high * _HALVES + low).astype(np.uint32)
    return np.where(bits & _SIGN, bits ^ _SIGN, ~bits).view(np.float32)


def quantiles(
    pool: Pool, arrays: Sequence[Held], count: int, shares: Sequence[float]
) -> np.ndarray:
    """Of `count` values in all, interpolated as `np.quantile` does."""
    places = np.multiply(shares, count - 1)
    ranks = np.concatenate((np.floor(places), np.ceil(places))).astype(np.int64)
    below, above = nth_smallest(pool, arrays, ranks).astype(float).reshape(2, -1)
    return below + (above - below) * (places % 1)


def _add_upper_halves(total: np.ndarray | None, values: np.ndarray) -> np.ndarray:
    total = np.zeros(_HALVES, np.int64) if total is None else total
    _count(values.view(np.uint32), np.zeros(_HALVES, np.int8), 16, total.reshape(1, -1))
    return total


def _add_lower_halves(
    sought: np.ndarray, total: np.ndarray | None, values: np.ndarray
) -> np.ndarray:
    total = np.zeros((len(sought), _HALVES), np.int64) if total is None else total
    rows = np.full(_HALVES, -1, np.int8)
    rows[sought] = np.arange(len(sought))
    _count(values.view(np.uint32), rows, 0, total)
    return total


@numba.njit(nogil=True, cache=True)
def _count(values: np.ndarray, rows: np.ndarray, shift: int, counts: np.ndarray) -> None:
    for value in values:
        bits = np.int64(value ^ (0xFFFFFFFF if value & _SIGN else _SIGN))  # sorts as the floats do
        row = rows[bits >> 16]
        if row >= 0:
            counts[row, (bits >> shift) & (_HALVES - 1)] += 1

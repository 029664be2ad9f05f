"""Random draws that are functions of a seed and an entry's number among all entries.

Any shard can make its own part of a draw, and the parts are the same however the matrix is cut.
"""

import numba
import numpy as np

from recdq.events.keys import mix

FOLDS = 10
# Empty cells are drawn this many at a time, each lot from its own equal stretch of them.
CELLS_IN_A_LOT = 2**14
_STEP = np.uint64(0x9E3779B97F4A7C15)  # with `mix`, this makes SplitMix64


def seeds(*numbers: int) -> np.ndarray:
    """A seed for each of the four things that a perturbation draws."""
    return np.random.SeedSequence(numbers).generate_state(4, np.uint64)


@numba.njit(inline="always")
def _bits(seed: np.uint64, number: int) -> np.uint64:
    return mix(np.uint64(seed) + np.uint64(number) * _STEP)


@numba.njit(nogil=True, cache=True)
def fold_numbers(seed: np.uint64, first: int, count: int) -> np.ndarray:
    """The fold of each of `count` entries from `first` on."""
    folds, half = np.empty(count, np.uint8), np.uint64(32)
    for at in range(count):
        folds[at] = (_bits(seed, first + at) >> half) * np.uint64(FOLDS) >> half
    return folds


@numba.njit(nogil=True, cache=True)
def finishing_times(
    seed: np.uint64, first: int, count: int, times: np.ndarray, earliest: float, span: float
) -> np.ndarray:
    """Of a race among `count` entries from `first` on. With `times`, it is an exponential one at
    rate t - t_min, whose winners are Eq. 4's sample without replacement."""
    finish = np.empty(count, np.float32)
    for at in range(count):
        draw = (np.int64(_bits(seed, first + at) >> np.uint64(12)) + 0.5) / 2.0**52
        if len(times):
            draw = -np.log(draw) * span / max(times[at] - earliest, 1e-18 * span)
        finish[at] = draw
    return finish


@numba.njit(nogil=True, cache=True)
def permuted(seed: np.uint64, size: int, first: int, count: int) -> np.ndarray:
    """`count` elements, from `first` on, of a permutation of range(size).

    It is a Feistel network on the numbers below a power of two, applied until one is in range.
    """
    if first + count > size:
        raise ValueError("a permutation has no elements past its size")
    width = 2
    while 1 << width < size:
        width += 1
    shift = np.uint64(width // 2)
    low_bits, high_bits = np.uint64(2 ** (width // 2) - 1), np.uint64(2 ** (width - width // 2) - 1)
    a, b, c, d = _bits(seed, 0), _bits(seed, 1), _bits(seed, 2), _bits(seed, 3)
    places, waiting = np.arange(first, first + count), np.arange(count)
    while count:  # in sweeps, which the processor overlaps as they have no branch
        sweep, count = count, 0
        for at in waiting[:sweep]:
            high, low = np.uint64(places[at]) >> shift, np.uint64(places[at]) & low_bits
            high ^= mix(a + low) & high_bits
            low ^= mix(b + high) & low_bits
            high ^= mix(c + low) & high_bits
            low ^= mix(d + high) & low_bits
            places[at], waiting[count] = high << shift | low, at
            count += places[at] >= size
    return places


def distinct(
    seed: np.uint64, size: int, count: int, start: int, stop: int
) -> tuple[int, np.ndarray]:
    """Of `count` distinct numbers below `size`, each as likely as any other: how many are below
    `start`, and those from there to `stop`, rising."""
    if not count or start == stop:
        return 0, np.empty(0, np.int64)
    before, lots = start * count // size // CELLS_IN_A_LOT * CELLS_IN_A_LOT, []
    for first in range(before, count, CELLS_IN_A_LOT):
        last = min(first + CELLS_IN_A_LOT, count)
        low, high = first * size // count, last * size // count
        if low >= stop:
            break
        rng = np.random.default_rng([int(seed), first])
        lots.append(low + np.sort(rng.choice(high - low, last - first, False, shuffle=False)))
    numbers = np.concatenate(lots)
    skipped, end = np.searchsorted(numbers, [start, stop]).tolist()
    return before + skipped, numbers[skipped:end]

"""The random changes whose effect structural complexity measures (§3.4 of the paper)."""

from dataclasses import dataclass

import numba
import numpy as np
from scipy import sparse

_BLOCK = 2**16


@dataclass(frozen=True)
class Perturbed:
    """Mᴾ, and the cells Ω_pert in which it may differ from M."""

    matrix: sparse.csr_array
    rows: np.ndarray
    columns: np.ndarray
    true_values: np.ndarray


class Perturber:
    """Draws perturbations of one matrix. Entries are named by their index in `matrix.data`."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        self.matrix = matrix
        self.rows = np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))
        self.rated = bool((matrix.data != matrix.data[0]).any())
        self._empty_cells = matrix.shape[0] * matrix.shape[1] - matrix.nnz

    def sample(
        self, p: float, alpha: float, times: np.ndarray | None, rng: np.random.Generator
    ) -> Perturbed:
        """Shuffle the values of a share αp of the entries and move (1-α)p, recent ones first."""
        alpha = alpha if self.rated else 0.0  # shuffling equal values would change nothing
        entries = self.matrix.nnz
        shuffled, moved = (int(round(share * p * entries, 6)) for share in (alpha, 1 - alpha))
        if times is None or times.min() == times.max():
            chosen = rng.choice(entries, shuffled + moved, replace=False)
        else:
            chosen = rng.permutation(_first_to_finish(shuffled + moved, times, rng))
        return self.apply(chosen[:shuffled], chosen[shuffled:], rng)

    def fold(self, entries: np.ndarray, rng: np.random.Generator) -> Perturbed:
        """Treat all of `entries` alike, or the draw of a treatment would decide their ranks."""
        treatments = (entries, entries[:0]) if self.rated else (entries[:0], entries)
        return self.apply(*treatments, rng)

    def apply(self, shuffled: np.ndarray, moved: np.ndarray, rng: np.random.Generator) -> Perturbed:
        """The cells come in the order: shuffled, moved from, moved to."""
        original = self.matrix
        data = original.data.copy()
        data[shuffled] = rng.permutation(data[shuffled])
        data[moved] = 0
        matrix = sparse.csr_array((data, original.indices, original.indptr), original.shape)
        touched = np.concatenate((shuffled, moved))
        rows, columns, values = (
            self.rows[touched],
            original.indices[touched],
            original.data[touched],
        )
        if arrivals := min(len(moved), self._empty_cells):
            to = self._random_empty_cells(arrivals, rng)
            arriving = rng.permutation(original.data[moved])[:arrivals]
            matrix = matrix + sparse.csr_array((arriving, to), original.shape)
            rows, columns = np.concatenate((rows, to[0])), np.concatenate((columns, to[1]))
            values = np.concatenate((values, np.zeros_like(arriving)))
        return Perturbed(matrix, rows, columns, values)

    def _random_empty_cells(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        nth_empty = np.sort(rng.choice(self._empty_cells, count, replace=False, shuffle=False))
        return _empty_cells(nth_empty, self.rows, self.matrix.indices, self.matrix.shape[1])


def _first_to_finish(count: int, times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Eq. 4 without replacement: the winners of an exponential race at rate t - t_min, sorted."""
    finish, earliest = np.empty(len(times)), times.min()
    for start in range(0, len(times), _BLOCK):
        rates = np.maximum(times[start : start + _BLOCK] - earliest, 1e-9)
        finish[start : start + _BLOCK] = rng.standard_exponential(len(rates)) / rates
    return np.flatnonzero(finish <= np.partition(finish, count - 1)[count - 1])[:count]


@numba.njit(nogil=True, cache=True)
def _empty_cells(
    nth_empty: np.ndarray, rows: np.ndarray, columns: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of empty cells, from their rising places among all the empty ones."""
    found, filled = np.empty((2, len(nth_empty)), np.int32), 0
    for at, nth in enumerate(nth_empty):
        while filled < len(rows) and rows[filled] * width + columns[filled] <= nth + filled:
            filled += 1
        found[0, at], found[1, at] = divmod(nth + filled, width)
    return found[0], found[1]

"""Surprise and Conditional Surprise ("Quantifying User Coherence", Eq. 3-6 and 13).

With n users, c_i users of item i and c_ij users of both i and j:

    S(u)  = mean over i in u of -log(c_i / n)
    CS(u) = mean over all |u|² ordered pairs (i, j) in u of -log(c_ij / c_j)
"""

from collections.abc import Iterator
from functools import partial

import numba
import numpy as np
from scipy import sparse

from recdq.errors import TooSmallError
from recdq.matrix.sharded import Shard, ShardedMatrix, firsts
from recdq.measures.pairs import sum_pairs
from recdq.runtime.cluster import workers


def user_coherence(matrix: sparse.csr_array, cluster: str | None = None) -> dict[str, np.ndarray]:
    """Every measure for every row of a canonical CSR matrix whose stored entries all count as 1.

    An empty row has no measures (NaN) and is not one of the n users.
    """
    with workers(cluster) as pool:
        parts = list(coherence_by_shard(ShardedMatrix.of(matrix, pool)))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def coherence_by_shard(matrix: ShardedMatrix) -> Iterator[dict[str, np.ndarray]]:
    """The same for the rows of one shard after another."""
    lengths = np.concatenate(matrix.each(_lengths))
    users = np.count_nonzero(lengths)
    if users < 2:
        raise TooSmallError("Surprise compares users with each other, so it needs at least two.")
    counts = matrix.pool.total(partial(_add_counts, matrix.columns), matrix.shards)
    sums, per_unit = sum_pairs(matrix, counts, lengths)
    by_shard = matrix.in_turn(partial(_log_sums, np.log(counts.clip(1))))
    for first, (log_c, log_c_squared) in zip(firsts(matrix.rows), by_shard, strict=True):
        own = slice(first, first + len(log_c))
        length = np.where(lengths[own] > 0, lengths[own], np.nan)
        terms, both_ways_squared = sums[own].T / per_unit[own]
        # The two terms of a pair differ by log c_i - log c_j, and a² + b² = ((a+b)² + (a-b)²) / 2.
        terms_squared = (both_ways_squared + (length * log_c_squared - log_c**2)) / 2
        mean_log_c = log_c / length
        surprise = np.log(users) - mean_log_c
        conditional = terms / length**2
        share_of_catalogue = length / matrix.columns
        yield {
            "n_items": lengths[own],
            "surprise": surprise,
            "conditional_surprise": conditional,
            "pair_surprise": surprise + conditional,
            "surprise_std": _deviation(log_c_squared / length, mean_log_c),
            "conditional_surprise_std": _deviation(terms_squared / length**2, conditional),
            "surprise_unnormalised": surprise * share_of_catalogue,
            "conditional_surprise_unnormalised": conditional * share_of_catalogue**2,
        }


def _deviation(mean_of_squares: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(mean_of_squares - mean**2, 0))


def _lengths(shard: Shard) -> np.ndarray:
    return shard.lengths


def _add_counts(columns: int, total: np.ndarray | None, shard: Shard) -> np.ndarray:
    return _count(shard.indices, np.zeros(columns, np.int64) if total is None else total)


def _log_sums(log_count: np.ndarray, shard: Shard) -> np.ndarray:
    """Each user's sums of log c_i and of its square."""
    return _sum_rows(shard.indptr, shard.indices, log_count, np.empty((2, len(shard.indptr) - 1)))


@numba.njit(nogil=True, cache=True)
def _count(indices: np.ndarray, counts: np.ndarray) -> np.ndarray:
    for column in indices:
        counts[column] += 1
    return counts


@numba.njit(nogil=True, cache=True)
def _sum_rows(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, sums: np.ndarray
) -> np.ndarray:
    for row in range(len(indptr) - 1):
        total = squares = 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            total += values[indices[entry]]
            squares += values[indices[entry]] ** 2
        sums[0, row], sums[1, row] = total, squares
    return sums

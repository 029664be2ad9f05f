"""The kernel behind CS: exact sums over each user's pairs of items, with no item-by-item matrix.

It takes one item i at a time, counts c_ij for the more popular items j in a scratch vector, and
gives each user of i their share. Time is the sum of |u|², and memory is linear in the entries.
"""

import numba
import numpy as np
from scipy import sparse

from recdq.machine import cores, in_threads
from recdq.measures.intrinsics import prefetch

# Rows are padded to whole groups. A loop with no remainder mispredicts one branch, not three.
GROUP = 8
ROWS_AHEAD = 6
PAIRS_WORTH_THREADS = 5_000_000


def sum_terms(matrix: sparse.csr_array) -> np.ndarray:
    """For each user, the sums of log c_i, of its square, of the CS terms and of their squares."""
    users, items = matrix.shape
    counts = np.bincount(matrix.indices, minlength=items)
    # Popular items first: most of the scratch that an item touches then stays in the L1 cache.
    by_popularity = np.argsort(-counts, kind="stable")
    rank = np.empty(items, np.uint16 if items + GROUP <= 2**16 else np.uint32)
    rank[by_popularity] = np.arange(items)
    counts = counts[by_popularity]
    lengths = np.diff(matrix.indptr)
    row_start = np.concatenate(([0], np.cumsum(-(-lengths // GROUP)))).astype(np.uint32)
    column_start = np.concatenate(([0], np.cumsum(counts))).astype(np.uint32)
    groups = np.empty((row_start[-1], GROUP), rank.dtype)
    groups[:] = items + np.arange(GROUP)  # padding: items that nobody has
    spans = np.empty((matrix.nnz, 2), np.uint32)
    column_users = np.empty(matrix.nnz, np.uint32)
    _transpose(matrix.indptr, matrix.indices, rank, column_start, column_users)
    _fill_rows(row_start, column_start, column_users, groups.reshape(-1), spans)

    log = np.log(np.maximum(np.arange(counts[0] + 1), 1))
    log_count = log[counts]
    # Sums are kept for each entry, not each thread, so the thread count cannot change a result.
    shares = np.empty(matrix.nnz, np.complex128)
    threads = cores() if np.square(lengths, dtype=np.int64).sum() > PAIRS_WORTH_THREADS else 1
    index = (column_start, spans, groups, log, log_count)
    in_threads(lambda first: _share_out(first, threads, *index, shares), range(threads))
    sums = np.zeros((users, 4))
    _add_up(column_start, column_users, log_count, shares, sums)
    return sums.T


@numba.njit(nogil=True, cache=True)
def _transpose(
    indptr: np.ndarray,
    indices: np.ndarray,
    rank: np.ndarray,
    column_start: np.ndarray,
    column_users: np.ndarray,
) -> None:
    column_end = column_start.copy()
    for user in range(len(indptr) - 1):
        for entry in range(indptr[user], indptr[user + 1]):
            item = rank[indices[entry]]
            column_users[column_end[item]] = user
            column_end[item] += 1


@numba.njit(nogil=True, cache=True)
def _fill_rows(
    row_start: np.ndarray,
    column_start: np.ndarray,
    column_users: np.ndarray,
    rows: np.ndarray,
    spans: np.ndarray,
) -> None:
    """Write each row in rank order, and give each entry the groups that hold what precedes it."""
    row_end = row_start * np.uint32(GROUP)
    for item in range(len(column_start) - 1):
        for entry in range(column_start[item], column_start[item + 1]):
            user = column_users[entry]
            spans[entry, 0] = row_start[user]
            spans[entry, 1] = (row_end[user] + GROUP - 1) // GROUP
            rows[row_end[user]] = item
            row_end[user] += 1


@numba.njit(nogil=True, cache=True)
def _share_out(
    first: int,
    stride: int,
    column_start: np.ndarray,
    spans: np.ndarray,
    groups: np.ndarray,
    log: np.ndarray,
    log_count: np.ndarray,
    shares: np.ndarray,
) -> None:
    """For each entry (u, i), sum the terms of (i, j) and (j, i) over u's more popular items j.

    A term is the real part and its square the imaginary part, so that one load fetches both.
    A span's last group may run on to i and beyond. Those terms are still zero, as i only rises.
    """
    together = np.zeros(len(log_count) + GROUP, np.uint32)
    terms = np.zeros(len(log_count) + GROUP, np.complex128)
    for item in range(first, len(log_count), stride):
        column = range(column_start[item], column_start[item + 1])
        touched = 0
        for entry in column:
            ahead = spans[min(entry + ROWS_AHEAD, len(spans) - 1), 0] * GROUP
            for line in range(3):
                prefetch(groups, ahead + 32 * line)
            touched += spans[entry, 1] - spans[entry, 0]
            for group in range(spans[entry, 0], spans[entry, 1]):
                for lane in range(GROUP):
                    together[groups[group, lane]] += 1
        if touched * GROUP > len(together) // 2:
            for j in range(np.uint32(item)):
                terms[j] = _terms(log_count[item], log_count[j], log[together[j]])
            together[:] = 0
        else:  # a rare item in a wide catalogue: visit only what it touched
            for entry in column:
                for group in range(spans[entry, 0], spans[entry, 1]):
                    for lane in range(GROUP):
                        j = groups[group, lane]
                        if j < item and together[j]:
                            terms[j] = _terms(log_count[item], log_count[j], log[together[j]])
                        together[j] = 0
        for entry in column:
            total = 0j
            for g in range(spans[entry, 0], spans[entry, 1]):
                a = terms[groups[g, 0]] + terms[groups[g, 1]]
                b = terms[groups[g, 2]] + terms[groups[g, 3]]
                c = terms[groups[g, 4]] + terms[groups[g, 5]]
                d = terms[groups[g, 6]] + terms[groups[g, 7]]
                total += (a + b) + (c + d)
            shares[entry] = total


@numba.njit(inline="always")
def _terms(log_i: float, log_j: float, log_ij: float) -> complex:
    given_i, given_j = log_i - log_ij, log_j - log_ij
    return complex(given_i + given_j, given_i * given_i + given_j * given_j)


@numba.njit(nogil=True, cache=True)
def _add_up(
    column_start: np.ndarray,
    column_users: np.ndarray,
    log_count: np.ndarray,
    shares: np.ndarray,
    sums: np.ndarray,
) -> None:
    for item in range(len(log_count)):
        for entry in range(column_start[item], column_start[item + 1]):
            user = column_users[entry]
            sums[user, 0] += log_count[item]
            sums[user, 1] += log_count[item] ** 2
            sums[user, 2] += shares[entry].real
            sums[user, 3] += shares[entry].imag

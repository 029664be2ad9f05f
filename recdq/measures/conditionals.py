"""Sums of log c_ij between two sets of items for each user, with no item-by-item matrix."""

import numba
import numpy as np
from scipy import sparse

from recdq.runtime.machine import cores, in_threads


def log_count_sums(
    matrix: sparse.csr_array, targets: sparse.csr_array, givens: sparse.csr_array, prior: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each entry (u, i) of `targets`, over the items j in row u of `givens`: the sum of
    log(c_ij + prior_i), and how many c_ij are 0. The counts are those of `matrix`."""
    by_item = matrix.tocsc()
    entries = sparse.csr_array(
        (np.arange(targets.nnz), targets.indices, targets.indptr), targets.shape
    ).tocsc()
    arrays = (matrix, by_item, givens, entries)
    indexes = [a.astype(np.uint32) for m in arrays for a in (m.indptr, m.indices)]
    items, threads = np.flatnonzero(np.diff(entries.indptr)), cores()
    sums, unseen = np.zeros(targets.nnz), np.zeros(targets.nnz, np.int64)

    def part(first: int) -> None:
        _sum_logs(items[first::threads].copy(), prior, *indexes, entries.data, sums, unseen)

    in_threads(part, range(threads))
    return sums, unseen


@numba.njit(nogil=True, cache=True)
def _sum_logs(
    items: np.ndarray,
    prior: np.ndarray,
    row_start: np.ndarray,
    row_items: np.ndarray,
    column_start: np.ndarray,
    column_users: np.ndarray,
    given_start: np.ndarray,
    given_items: np.ndarray,
    target_start: np.ndarray,
    target_rows: np.ndarray,
    target_entries: np.ndarray,
    sums: np.ndarray,
    unseen: np.ndarray,
) -> None:
    together = np.zeros(len(prior), np.uint32)
    for i in items:
        users = column_users[column_start[i] : column_start[i + 1]]
        touched = 0
        for user in users:
            touched += row_start[user + 1] - row_start[user]
            for entry in range(row_start[user], row_start[user + 1]):
                together[row_items[entry]] += 1
        table = np.log(np.arange(len(users) + 1) + prior[i])
        for at in range(target_start[i], target_start[i + 1]):
            total, never = 0.0, 0
            for entry in range(given_start[target_rows[at]], given_start[target_rows[at] + 1]):
                count = together[given_items[entry]]
                total += table[count]
                never += count == 0
            sums[target_entries[at]], unseen[target_entries[at]] = total, never
        if 16 * touched > len(together):
            together[:] = 0
        else:  # a rare item in a wide catalogue: clear only what it touched
            for user in users:
                for entry in range(row_start[user], row_start[user + 1]):
                    together[row_items[entry]] = 0

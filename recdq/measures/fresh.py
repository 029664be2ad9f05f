"""Tonight's entries scored against the window before tonight.

Out of sample a pair may never have occurred, so probabilities are smoothed:
p_i = (c_i + ½)/(n + 1) and p(i|j) = (c_ij + p_i)/(c_j + 1). The affinity B(u, v) is the mean of
log(p(i|j)/p_i) over u's items i of tonight and v's history j.
"""

from dataclasses import dataclass

import numba
import numpy as np
from scipy import sparse

from recdq.runtime.machine import cores, in_threads

WORK_WORTH_THREADS = 5_000_000


@dataclass(frozen=True)
class FreshScores:
    """For each of the users that were scored."""

    match: np.ndarray  # the percentile of a user's own history among all; 0.5 is chance
    affinity: np.ndarray  # B(u, u)
    conditional_surprise: np.ndarray
    unseen_pair_share: np.ndarray
    affinities: np.ndarray  # B(u, v), with a row for each night and a column for each history


class History:
    """A binary matrix with a row for each user code and a column for each item code."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        self.matrix = matrix
        self.lengths = np.diff(matrix.indptr)
        self.counts = np.bincount(matrix.indices, minlength=matrix.shape[1])
        self.probability = (self.counts + 0.5) / (np.count_nonzero(self.lengths) + 1)
        self._by_item = matrix.tocsc()

    def score(self, users: np.ndarray, tonight: sparse.csr_array) -> FreshScores:
        """Score some of the matrix's users against their own rows."""
        return self.score_against(self.matrix[users], tonight)

    def score_against(self, own: sparse.csr_array, tonight: sparse.csr_array) -> FreshScores:
        """Needs two or more users, each with a history and with a known item in `tonight`'s row.

        Items that are new tonight count in CS and in unseen pairs. They say nothing of whose
        history fits best, so they are left out of affinity and match.
        """
        users, lengths = own.shape[0], np.diff(own.indptr)
        # Only the items of these histories need be counted beside tonight's.
        needed = np.flatnonzero(np.bincount(own.indices))
        profiles, short = self.matrix[:, needed], own[:, needed]
        entry_user = np.repeat(np.arange(users), np.diff(tonight.indptr))
        entries = sparse.csr_array((np.arange(tonight.nnz), tonight.indices, tonight.indptr))
        entries = entries.tocsc()
        known = np.flatnonzero(np.diff(entries.indptr) * self.counts[: entries.shape[1]])
        entry_lift, entry_seen = np.zeros(tonight.nnz), np.zeros(tonight.nnz)
        threads = cores() if len(known) * own.nnz > WORK_WORTH_THREADS else 1

        def lifts(first: int) -> np.ndarray:
            arrays = (profiles, self._by_item, short, entries)
            indexes = [a.astype(np.uint32) for m in arrays for a in (m.indptr, m.indices)]
            items = np.ascontiguousarray(known[first::threads])
            outputs = (entries.data, entry_lift, entry_seen)
            return _sum_lifts(items, self.probability, len(needed), *indexes, *outputs)

        def per_user(values: np.ndarray) -> np.ndarray:
            return np.bincount(entry_user, values, users)

        # log(p(i|j)/p_i) = log(1 + c_ij/p_i) - log(c_j + 1), and the first term is sparse.
        cost = own @ np.log1p(self.counts) / lengths
        known_items = per_user(self.counts[tonight.indices] > 0)
        affinity = sum(in_threads(lifts, range(threads))) / np.outer(known_items, lengths) - cost
        entry_affinity = entry_lift / lengths[entry_user] - cost[entry_user]
        items = np.diff(tonight.indptr)
        surprises = -np.log(self.probability[tonight.indices]) - entry_affinity
        return FreshScores(
            match=_own_percentile(affinity),
            affinity=affinity.diagonal().copy(),
            conditional_surprise=per_user(surprises) / items,
            unseen_pair_share=1 - per_user(entry_seen) / (items * lengths),
            affinities=affinity,
        )


def _own_percentile(affinity: np.ndarray) -> np.ndarray:
    # Some histories suit everybody, so each is judged against what it gives all the nights.
    scores = (affinity - affinity.mean(0)) / np.maximum(affinity.std(0), 1e-6)
    margin = scores.diagonal()[:, None] - scores
    beaten = (margin > 1e-6).sum(1) + 0.5 * ((np.abs(margin) <= 1e-6).sum(1) - 1)
    return beaten / (len(scores) - 1)


@numba.njit(nogil=True, cache=True)
def _sum_lifts(
    items: np.ndarray,
    probability: np.ndarray,
    width: int,
    row_start: np.ndarray,
    row_items: np.ndarray,
    column_start: np.ndarray,
    column_users: np.ndarray,
    own_start: np.ndarray,
    own_items: np.ndarray,
    night_start: np.ndarray,
    night_users: np.ndarray,
    night_entries: np.ndarray,
    entry_lift: np.ndarray,
    entry_seen: np.ndarray,
) -> np.ndarray:
    """Sum log(1 + c_ij/p_i) over u's items i among `items` and v's history j, for every u and v."""
    users = len(own_start) - 1
    sums = np.zeros((users, users))
    together, lift = np.zeros(width, np.uint32), np.zeros(width)
    by_history = np.empty(users)
    for i in items:
        together[:] = 0
        for at in range(column_start[i], column_start[i + 1]):
            for entry in range(row_start[column_users[at]], row_start[column_users[at] + 1]):
                together[row_items[entry]] += 1
        most = column_start[i + 1] - column_start[i]
        table = np.log1p(np.arange(most + 1) / probability[i])
        for j in range(width):
            lift[j] = table[together[j]]
        for v in range(users):
            total = 0.0
            for entry in range(own_start[v], own_start[v + 1]):
                total += lift[own_items[entry]]
            by_history[v] = total
        for at in range(night_start[i], night_start[i + 1]):
            u = night_users[at]
            for v in range(users):
                sums[u, v] += by_history[v]
            entry_lift[night_entries[at]] = by_history[u]
            for entry in range(own_start[u], own_start[u + 1]):
                entry_seen[night_entries[at]] += together[own_items[entry]] > 0
    return sums

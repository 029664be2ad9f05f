"""The kernel behind CS: exact sums over each user's pairs of items, with no item-by-item matrix.

It takes one item i at a time, counts c_ij for the more popular items j in a scratch vector, and
gives each user of i their share. Time is the sum of |u|², and memory is linear in the entries.
"""

from functools import partial

import numba
import numpy as np
from scipy import sparse

from recdq.errors import InputError
from recdq.kernels.bitsets import WORD, count_members, sum_members
from recdq.kernels.intrinsics import prefetch
from recdq.kernels.layout import aligned_zeros
from recdq.measures.profiles import GROUP, Profiles, lay_out
from recdq.runtime.cluster import workers
from recdq.runtime.machine import cores

AHEAD = 8
PAIRS_WORTH_THREADS = 5_000_000
MAX_PAIRS = 1e13  # hours on one machine; a billion interactions have about a tenth of this


def sum_terms(matrix: sparse.csr_array, cluster: str | None) -> tuple[np.ndarray, ...]:
    """For each user, the sums of log c_i, of its square, of the CS terms and of their squares."""
    lengths = np.diff(matrix.indptr).astype(float)
    pairs = np.square(lengths).sum()
    if pairs > MAX_PAIRS:
        raise InputError(
            f"Conditional Surprise would visit {pairs:.1e} pairs of items, and the limit is "
            f"{MAX_PAIRS:.0e}; the longest profile has {lengths.max():,.0f} items, so filter out "
            "crawlers and shared accounts, or shorten --window-days."
        )
    threads = cores() if pairs > PAIRS_WORTH_THREADS else 1
    profiles, (log_c, log_c_squared) = lay_out(matrix, threads)
    # Sums are whole numbers of a unit, so the order in which they are added cannot change them.
    largest = np.maximum(lengths, 1) * 2 * (1 + profiles.log_count[0])
    per_unit = np.exp2(np.floor(62 - 2 * np.log2(largest))).astype(np.float32)
    with workers(cluster) as pool:
        blocks = pool.threads if cluster else threads
        sums = np.zeros((len(lengths), 2), np.int64)
        for _, share in pool.map(partial(_block, profiles, per_unit, blocks), range(blocks)):
            sums += share
    both_ways, both_ways_squared = sums.T / per_unit
    # The two terms of a pair differ by log c_i - log c_j, and a² + b² = ((a+b)² + (a-b)²) / 2.
    differences = lengths * log_c_squared - log_c**2
    return log_c, log_c_squared, both_ways, (both_ways_squared + differences) / 2


def _block(profiles: Profiles, per_unit: np.ndarray, blocks: int, index: int) -> np.ndarray:
    """A plain function travels to a worker by name, and so finds the worker's compiled kernel."""
    size = len(profiles.log_count) + WORD
    together, terms = (aligned_zeros(size, dtype=kind) for kind in (np.uint32, np.float64))
    return _share_out(index, blocks, per_unit, profiles, together, terms)


@numba.njit(nogil=True, cache=True, fastmath={"contract"})
def _share_out(
    first: int,
    stride: int,
    per_unit: np.ndarray,
    profiles: Profiles,
    together: np.ndarray,
    terms: np.ndarray,
) -> np.ndarray:
    """Over every `stride`th item i and its users' more popular items j, each user's sums of
    -log p(i|j) - log p(j|i) and of its square.

    A last word or group may run on to i and beyond. Those terms are still zero, as i only rises.
    """
    log_count, column_start, column_users, heads, tails, spans = profiles
    head_words, in_head = heads.shape[1], np.uint32(len(column_users) - len(spans))
    last = np.uint32(len(column_users) - 1)
    twice_log = 2 * np.log(np.maximum(np.arange(column_start[1] + 1), 1))
    sums = np.zeros((len(heads), 2), np.int64)
    for item in range(first, len(log_count), stride):
        column = range(column_start[item], column_start[item + 1])
        words, has_tail = min(head_words, (item + WORD - 1) // WORD), item >= head_words * WORD
        touched = 0
        for entry in column:
            soon = min(entry + np.uint32(AHEAD), last)
            for word in range(0, words + 15, 16):
                prefetch(heads, column_users[soon] * head_words + word)
            prefetch(sums, column_users[soon] * 2)
            prefetch(per_unit, column_users[soon])
            count_members(together, heads, column_users[entry] * head_words, words)
            if has_tail:
                for line in range(2):
                    prefetch(tails, spans[soon - in_head, 0] * GROUP + 32 * line)
                touched += spans[entry - in_head, 1] - spans[entry - in_head, 0]
                for group in range(spans[entry - in_head, 0], spans[entry - in_head, 1]):
                    for lane in range(GROUP):
                        together[tails[group, lane]] += 1

        # For a rare item in a wide catalogue, it is quicker to visit only what it touched.
        few = has_tail and touched * GROUP < item // 3
        swept = words * WORD if few else item
        for j in range(np.uint32(swept)):
            terms[j] = log_count[item] + log_count[j] - twice_log[together[j]]
        together[: swept if few else len(together) if has_tail else item + WORD] = 0
        if few:
            for entry in column:
                for group in range(spans[entry - in_head, 0], spans[entry - in_head, 1]):
                    for lane in range(GROUP):
                        j = tails[group, lane]
                        if j < item and together[j]:
                            terms[j] = log_count[item] + log_count[j] - twice_log[together[j]]
                        together[j] = 0

        for entry in column:
            user = column_users[entry]
            total, squares = sum_members(terms, heads, user * head_words, words)
            if has_tail:
                for g in range(spans[entry - in_head, 0], spans[entry - in_head, 1]):
                    a, b = terms[tails[g, 0]], terms[tails[g, 1]]
                    c, d = terms[tails[g, 2]], terms[tails[g, 3]]
                    e, f = terms[tails[g, 4]], terms[tails[g, 5]]
                    h, k = terms[tails[g, 6]], terms[tails[g, 7]]
                    total += ((a + b) + (c + d)) + ((e + f) + (h + k))
                    squares += (a * a + b * b + c * c + d * d) + (e * e + f * f + h * h + k * k)
            sums[user, 0] += np.int64(total * per_unit[user])
            sums[user, 1] += np.int64(squares * per_unit[user])
    return sums

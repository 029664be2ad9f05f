"""The kernel behind CS: exact sums over each user's pairs of items, with no item-by-item matrix.

It takes one item i at a time, counts c_ij for the more popular items j in a scratch vector, and
gives each user of i their share. Time is the sum of |u|². Where the entries do not fit in memory,
the items are cut into groups, and a job takes the entries of two groups from every shard.
"""

import math
from functools import partial
from itertools import combinations_with_replacement, pairwise

import numba
import numpy as np

from recdq.errors import InputError
from recdq.kernels.bitsets import WORD, count_members, sum_members
from recdq.kernels.intrinsics import prefetch
from recdq.kernels.layout import aligned_zeros
from recdq.matrix.sharded import Shard, ShardedMatrix, firsts
from recdq.measures.profiles import ROW, Group, Profiles, lay_out
from recdq.runtime.cluster import Threads
from recdq.runtime.progress import step
from recdq.runtime.scratch import Kept
from recdq.runtime.sizing import plan_pairs

AHEAD = 8
TAIL_LINES_AHEAD = 4
USERS_THAT_STAY_CACHED = 2_000
PAIRS_WORTH_THREADS = 5_000_000
MAX_PAIRS = 1e13  # hours on one machine; a billion interactions have about a hundredth of this


def sum_pairs(
    matrix: ShardedMatrix, counts: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each user, over their unordered pairs, the sums of -log p(i|j) - log p(j|i) and of its
    square. They are whole numbers of a unit, so the order of adding cannot change them. Also
    returns how many of each user's unit make 1."""
    pairs = float(np.einsum("i,i", lengths, lengths, dtype=float))
    if pairs > MAX_PAIRS:
        raise InputError(
            f"Conditional Surprise would visit {pairs:.1e} pairs of items, and the limit is "
            f"{MAX_PAIRS:.0e}; the longest profile has {lengths.max():,.0f} items, so filter out "
            "crawlers and shared accounts, or shorten --window-days."
        )
    largest = np.arange(lengths.max() + 1).clip(1) * 2 * (1 + np.log(counts.max()))
    per_unit = np.exp2(np.floor(62 - 2 * np.log2(largest))).astype(np.float32)[lengths]

    # Threads share one job's layout. On a cluster, every thread needs a job of its own.
    pool, spread = matrix.pool, matrix.pool.threads if pairs > PAIRS_WORTH_THREADS else 1
    local = isinstance(pool, Threads)
    groups, threads = plan_pairs(matrix.nnz, len(lengths), spread if local else 1, pool.room())
    if not local:
        groups = max(groups, math.isqrt(2 * spread - 1) + (spread > 1))
    members = _cut_by_popularity(counts, groups)
    rank, held = np.zeros(len(counts), np.uint32), []
    for columns in members:
        rank[columns] = np.arange(len(columns))
        narrow = partial(_only, np.isin(np.arange(len(counts)), columns))
        held.append(pool.keep(narrow, matrix.shards) if len(members) > 1 else matrix.shards)

    starts, chance = [*firsts(matrix.rows), len(lengths)], pairs / matrix.nnz**2
    work = partial(_job, [counts[c] for c in members], rank, starts, chance, per_unit, threads)
    jobs = list(combinations_with_replacement(range(len(members)), 2))
    shards = ([held[job[side]] for job in jobs] for side in (0, 1))
    sums = np.zeros((len(lengths), 2), np.int64)
    with step("Conditional Surprise", len(jobs)) as advance:
        for _, part in (Threads(1) if local else pool).map(work, jobs, *shards):
            sums += part
            del part
            advance()
    return sums, per_unit


def _cut_by_popularity(counts: np.ndarray, groups: int) -> list[np.ndarray]:
    """Each group's columns, the most popular first. Groups have about as many entries each."""
    columns = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    cuts = np.searchsorted(np.cumsum(counts[columns]), np.arange(groups) * counts.sum() / groups)
    return [columns[a:b] for a, b in pairwise([*cuts, len(columns)]) if a < b]


def _only(columns: np.ndarray, shard: Shard) -> Shard:
    entries = np.flatnonzero(columns[shard.indices])
    return Shard(np.searchsorted(entries, shard.indptr).astype(np.uint32), shard.indices[entries])


def _job(
    counts: list[np.ndarray],
    rank: np.ndarray,
    first_users: list[int],
    chance: float,
    per_unit: np.ndarray,
    threads: int,
    groups: tuple[int, int],
    given_shards: list[Kept[Shard]],
    own_shards: list[Kept[Shard]],
) -> np.ndarray:
    given = Group(counts[groups[0]], given_shards)
    own = given if groups[0] == groups[1] else Group(counts[groups[1]], own_shards)
    profiles = lay_out(own, given, rank, first_users, chance, threads)

    def share(_: None, first: int) -> np.ndarray:
        size = len(profiles.log_given) + WORD
        scratch = (aligned_zeros(size, dtype=kind) for kind in (np.uint32, np.float64))
        sums = np.zeros((len(per_unit), 2), np.int64)
        return _share_out(first, threads, per_unit, profiles, *scratch, sums)

    return Threads(threads).total(share, range(threads))


@numba.njit(nogil=True, cache=True, fastmath={"contract"})
def _share_out(
    first: int,
    stride: int,
    per_unit: np.ndarray,
    profiles: Profiles,
    together: np.ndarray,
    terms: np.ndarray,
    sums: np.ndarray,
) -> np.ndarray:
    """Over every `stride`th item i and its users' more popular items j, each user's sums of
    -log p(i|j) - log p(j|i) and of its square.

    Within one group, a last word or row may run on to i and beyond. Those terms are still zero, as
    i only rises.
    """
    same, log_count, log_given, column_start, column_users, heads, tails, first_tailed, spans = (
        profiles
    )
    head_words, in_head = heads.shape[1], column_start[first_tailed]
    last, items_in_a_line = np.uint32(len(column_users) - 1), 64 // tails.itemsize
    twice_log = 2 * np.log(np.maximum(np.arange(column_start[1] + 1), 1))
    for item in range(first, len(log_count), stride):
        column = range(column_start[item], column_start[item + 1])
        before = item if same else len(log_given)
        words, has_tail = min(head_words, (before + WORD - 1) // WORD), item >= first_tailed
        rows = 0
        for entry in column:
            soon = min(entry + np.uint32(AHEAD), last)
            for word in range(0, words + 15, 16):
                prefetch(heads, column_users[soon] * head_words + word)
            count_members(together, heads, column_users[entry] * head_words, words)
            if has_tail:
                start, end = spans[soon - in_head, 0] * ROW, spans[soon - in_head, 1] * ROW
                for line in range(TAIL_LINES_AHEAD):
                    prefetch(tails, min(start + line * items_in_a_line, end))
                rows += spans[entry - in_head, 1] - spans[entry - in_head, 0]
                for row in range(spans[entry - in_head, 0], spans[entry - in_head, 1]):
                    for lane in range(ROW):
                        together[tails[row, lane]] += 1

        # For a rare item in a wide catalogue, it is quicker to visit only what it touched.
        few = has_tail and rows * ROW < before // 2
        own, swept = log_count[item], words * WORD if few else before
        for j in range(np.uint32(swept)):
            terms[j] = own + log_given[j] - twice_log[together[j]]
        together[: swept if few else len(together) if has_tail else before + WORD] = 0

        still_cached = len(column) < USERS_THAT_STAY_CACHED
        for entry in column:
            user, soon = column_users[entry], min(entry + np.uint32(AHEAD), last)
            prefetch(sums, column_users[soon] * 2)
            prefetch(per_unit, column_users[soon])
            if not still_cached:
                prefetch(heads, column_users[soon] * head_words)
                for line in range(2 * has_tail):
                    prefetch(tails, spans[soon - in_head, 0] * ROW + line * items_in_a_line)
            total, squares = sum_members(terms, heads, user * head_words, words)
            if few:
                for row in range(spans[entry - in_head, 0], spans[entry - in_head, 1]):
                    for lane in range(ROW):
                        at = min(np.uint32(tails[row, lane]), np.uint32(before - 1))
                        term = own + log_given[at] - twice_log[together[at]]
                        term *= tails[row, lane] < before
                        total, squares = total + term, squares + term * term
            elif has_tail:
                for g in range(spans[entry - in_head, 0], spans[entry - in_head, 1]):
                    a, b = terms[tails[g, 0]], terms[tails[g, 1]]
                    c, d = terms[tails[g, 2]], terms[tails[g, 3]]
                    e, f = terms[tails[g, 4]], terms[tails[g, 5]]
                    h, k = terms[tails[g, 6]], terms[tails[g, 7]]
                    total += ((a + b) + (c + d)) + ((e + f) + (h + k))
                    squares += (a * a + b * b + c * c + d * d) + (e * e + f * f + h * h + k * k)
            sums[user, 0] += np.int64(total * per_unit[user])
            sums[user, 1] += np.int64(squares * per_unit[user])
        if few:
            for entry in column:
                for row in range(spans[entry - in_head, 0], spans[entry - in_head, 1]):
                    for lane in range(ROW):
                        together[tails[row, lane]] = 0
    return sums

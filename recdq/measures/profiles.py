"""A matrix laid out for the walk over each user's pairs of items.

Items are renumbered by falling popularity. Most pairs involve one of the first few hundred, the
head, so each user's head is a set of bits that vector instructions take a word at a time. The
rest of a profile, its tail, is a sorted list.
"""

from itertools import pairwise
from typing import NamedTuple

import numba
import numpy as np
from scipy import sparse

from recdq.kernels.bitsets import WORD
from recdq.runtime.machine import in_threads

# Tails are padded to whole groups. A loop with no remainder mispredicts one branch, not three.
GROUP = 8
# A word of the head costs about as much as this many items of a tail.
ITEMS_WORTH_A_WORD = 1.0


class Profiles(NamedTuple):
    log_count: np.ndarray  # of each item
    column_start: np.ndarray  # an item's entries are column_start[item]:column_start[item + 1]
    column_users: np.ndarray
    heads: np.ndarray  # a row of words for each user
    tails: np.ndarray  # rows of GROUP items
    spans: np.ndarray  # for each entry outside the head, the rows of `tails` that precede it


def lay_out(matrix: sparse.csr_array, threads: int) -> tuple[Profiles, np.ndarray]:
    """Also returns each user's sums of log c_i and of its square."""
    users, items = matrix.shape
    cuts = np.searchsorted(matrix.indptr, np.arange(1, threads) * matrix.nnz // threads)
    parts = list(enumerate(pairwise([0, *cuts.tolist(), users])))
    indptr, indices = (a.view(f"u{a.itemsize}") for a in (matrix.indptr, matrix.indices))

    counts = np.zeros((threads, items), np.uint32)
    in_threads(lambda part: _count(*part[1], indptr, indices, counts[part[0]]), parts)
    by_popularity = np.argsort(-counts.sum(0, np.int64), kind="stable")
    rank = np.empty(items, np.uint32)
    rank[by_popularity] = np.arange(items)
    counts = counts[:, by_popularity]
    # Each thread fills its own stretch of every column.
    ends = np.ascontiguousarray(np.cumsum(counts.T, dtype=np.uint32).reshape(items, threads).T)
    starts, totals = ends - counts, counts.sum(0)
    words = _head_words(totals, np.diff(matrix.indptr))
    column_start = np.append(starts[0], np.uint32(matrix.nnz))
    log_count = np.log(np.maximum(totals, 1))
    column_users = np.empty(matrix.nnz, np.uint32)
    heads, tail_length = np.zeros((users, words), np.uint32), np.empty(users, np.uint32)
    sums = np.empty((2, users))
    outputs = (column_users, heads, tail_length, sums)
    in_threads(
        lambda p: _transpose(
            *p[1], indptr, indices, rank, log_count, starts[p[0]].copy(), *outputs
        ),
        parts,
    )

    tail_start = np.append(0, np.cumsum((tail_length + (GROUP - 1)) // GROUP)).astype(np.uint32)
    tails = np.empty((tail_start[-1], GROUP), np.uint16 if items + WORD <= 2**16 else np.uint32)
    spans = np.empty((matrix.nnz - column_start[min(words * WORD, items)], 2), np.uint32)
    profiles = Profiles(log_count, column_start, column_users, heads, tails, spans)
    in_threads(lambda p: _fill_tails(*p[1], starts[p[0]], ends[p[0]], tail_start, profiles), parts)
    return profiles, sums


def _head_words(counts: np.ndarray, lengths: np.ndarray) -> int:
    """As many words as would hold enough items of an entry's user to pay for themselves."""
    chance = np.square(lengths, dtype=float).sum() / float(lengths.sum()) ** 2
    expected = np.add.reduceat(counts, np.arange(0, len(counts), WORD)) * chance
    return int((expected > ITEMS_WORTH_A_WORD).sum())


@numba.njit(nogil=True, cache=True)
def _count(
    start: int, stop: int, indptr: np.ndarray, indices: np.ndarray, counts: np.ndarray
) -> None:
    for entry in range(indptr[start], indptr[stop]):
        counts[indices[entry]] += 1


@numba.njit(nogil=True, cache=True)
def _transpose(
    start: int,
    stop: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    rank: np.ndarray,
    log_count: np.ndarray,
    column_end: np.ndarray,
    column_users: np.ndarray,
    heads: np.ndarray,
    tail_length: np.ndarray,
    sums: np.ndarray,
) -> None:
    words = np.uint32(heads.shape[1])
    bits = np.zeros(len(rank) // WORD + 1, np.uint32)  # past the head, it is never read
    for user in range(start, stop):
        tail, total, squares = 0, 0.0, 0.0
        for entry in range(indptr[user], indptr[user + 1]):
            item = rank[indices[entry]]
            column_users[column_end[item]] = user
            column_end[item] += 1
            word = item // np.uint32(WORD)
            bits[word] |= 1 << (item % np.uint32(WORD))
            tail += word >= words
            total += log_count[item]
            squares += log_count[item] ** 2
        for word in range(words):
            heads[user, word], bits[word] = bits[word], 0
        tail_length[user], sums[0, user], sums[1, user] = tail, total, squares


@numba.njit(nogil=True, cache=True)
def _fill_tails(
    start: int,
    stop: int,
    first_entry: np.ndarray,
    last_entry: np.ndarray,
    tail_start: np.ndarray,
    profiles: Profiles,
) -> None:
    items, tails, spans = len(first_entry), profiles.tails, profiles.spans
    for row in range(tail_start[start], tail_start[stop]):
        for lane in range(GROUP):
            tails[row, lane] = items + lane  # padding: items that nobody has
    flat, tail_end = tails.reshape(-1), tail_start * np.uint32(GROUP)
    in_head = np.uint32(len(profiles.column_users) - len(spans))
    for item in range(profiles.heads.shape[1] * WORD, items):
        for entry in range(first_entry[item], last_entry[item]):
            user = profiles.column_users[entry]
            spans[entry - in_head, 0] = tail_start[user]
            spans[entry - in_head, 1] = (tail_end[user] + GROUP - 1) // GROUP
            flat[tail_end[user]] = item
            tail_end[user] += 1

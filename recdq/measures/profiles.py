"""Two groups of items laid out for the walk over each user's pairs of them.

Each group's items are numbered by falling popularity. Of the *own* group, the walk needs each
item's users. Of the *given* group, which is the same or a more popular one, it needs each user's
items. Most pairs involve one of the first few hundred, the head, so a user's head is a set of bits
that vector instructions take a word at a time. The rest, the tail, is a list.
"""

from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np

from recdq.kernels.bitsets import WORD
from recdq.matrix.sharded import Shard
from recdq.runtime.machine import in_threads
from recdq.runtime.scratch import Kept

# Tails are padded to whole rows. A loop with no remainder mispredicts one branch, not three.
ROW = 8
# A word of the head costs about as much as this many items of a tail.
ITEMS_WORTH_A_WORD = 1.0
HEAD_WORDS_ALWAYS_ALLOWED = 25_000_000  # of all users; beyond them, two for each entry


class Group(NamedTuple):
    counts: np.ndarray  # each item's users, falling
    shards: list[Kept[Shard]]  # only the group's entries


class Profiles(NamedTuple):
    same: bool  # whether the two groups are one; an item is then paired with those before it
    log_count: np.ndarray  # of each own item
    log_given: np.ndarray  # of each given item, padded to whole words
    column_start: np.ndarray  # an own item's entries are column_start[item]:column_start[item + 1]
    column_users: np.ndarray
    heads: np.ndarray  # a row of words for each user
    tails: np.ndarray  # rows of ROW items
    first_tailed: int  # own items from this one on have pairs in the tails
    spans: np.ndarray  # for each entry of those items, the rows of `tails` that hold its pairs


def lay_out(
    own: Group, given: Group, rank: np.ndarray, first_users: list[int], chance: float, threads: int
) -> Profiles:
    """`rank` is each column's number in its group. `first_users` ends with the number of users.
    An item with c users is in the profile of an entry's user with a probability of c × `chance`."""
    same, users, items = own is given, first_users[-1], len(own.counts)
    words = _head_words(given.counts, chance, users)
    runs = np.array_split(np.arange(len(own.shards)), min(threads, len(own.shards)))

    def over_shards(kernel: Callable, by_run: np.ndarray, *arrays: object) -> None:
        def run(number: int) -> None:
            for at in runs[number]:
                mine = own.shards[at].load()
                other = mine if same else given.shards[at].load()
                rows = (mine.indptr, mine.indices), (other.indptr, other.indices)
                kernel(*rows, first_users[at], rank, by_run[number], *arrays)

        in_threads(run, range(len(runs)))

    counts, tail_start = np.zeros((len(runs), items), np.uint32), np.zeros(users + 1, np.uint32)
    over_shards(_count, counts, words * WORD, tail_start[1:])
    np.cumsum(tail_start, out=tail_start)
    column_start = np.append(0, np.cumsum(own.counts)).astype(np.uint32)
    # Each thread fills its own stretch of every column.
    starts = column_start[:-1] + np.cumsum(counts, 0, dtype=np.uint32) - counts

    log_given = np.log(np.pad(given.counts, (0, -len(given.counts) % WORD), constant_values=1))
    first_tailed = items if words * WORD == len(log_given) else words * WORD * same
    profiles = Profiles(
        same,
        np.log(own.counts),
        log_given,
        column_start,
        np.empty(column_start[-1], np.uint32),
        np.zeros((users, words), np.uint32),
        np.empty((tail_start[-1], ROW), np.uint16 if len(log_given) + ROW <= 2**16 else np.uint32),
        first_tailed,
        np.empty((column_start[-1] - column_start[first_tailed], 2), np.uint32),
    )
    over_shards(_fill, starts, tail_start, profiles)
    return profiles


def _head_words(counts: np.ndarray, chance: float, users: int) -> int:
    """As many words as would hold enough items of an entry's user to pay for themselves."""
    expected = np.add.reduceat(counts, np.arange(0, len(counts), WORD)) * chance
    allowed = max(2 * int(counts.sum()), HEAD_WORDS_ALWAYS_ALLOWED) // users
    return min(int((expected > ITEMS_WORTH_A_WORD).sum()), allowed)


@numba.njit(nogil=True, cache=True)
def _count(
    own: tuple,
    given: tuple,
    first_user: int,
    rank: np.ndarray,
    counts: np.ndarray,
    head: int,
    tail_rows: np.ndarray,
) -> None:
    for column in own[1]:
        counts[rank[column]] += 1
    indptr, indices = given
    for row in range(len(indptr) - 1):
        length = 0
        for entry in range(indptr[row], indptr[row + 1]):
            length += rank[indices[entry]] >= head
        tail_rows[first_user + row] = (length + ROW - 1) // ROW


@numba.njit(nogil=True, cache=True)
def _fill(
    own: tuple,
    given: tuple,
    first_user: int,
    rank: np.ndarray,
    column_end: np.ndarray,
    tail_start: np.ndarray,
    profiles: Profiles,
) -> None:
    same, _, log_given, column_start, column_users, heads, tails, first_tailed, spans = profiles
    words, flat, in_head = np.uint32(heads.shape[1]), tails.reshape(-1), column_start[first_tailed]
    bits = np.zeros(len(log_given) // WORD, np.uint32)  # past the head, it is never read
    tail = np.empty(len(log_given) + 1, np.uint32)
    for row in range(len(own[0]) - 1):
        user, length = np.uint32(first_user + row), np.uint64(0)
        for entry in range(given[0][row], given[0][row + 1]):
            item = tail[length] = rank[given[1][entry]]
            word = item // np.uint32(WORD)
            bits[word] |= 1 << (item % np.uint32(WORD))
            length += np.uint64(word >= words)
        for word in range(words):
            heads[user, word], bits[word] = bits[word], 0

        start, end = tail_start[user], tail_start[user + 1]
        if length:
            for lane in range(ROW):
                tails[end - 1, lane] = len(log_given) + lane  # padding: items that nobody has
        for at in range(length):
            item, place = tail[at], np.uint32(at)
            if same:  # counting beats sorting a short list, and is little beside a long one's pairs
                place = np.uint32(0)
                for other in range(length):
                    place = np.uint32(place + (tail[other] < item))
                span = np.uint32(column_end[item] - in_head)
                spans[span, 0], spans[span, 1] = start, start + (place + ROW - 1) // ROW
            flat[np.uint64(start) * np.uint64(ROW) + place] = item

        for entry in range(own[0][row], own[0][row + 1]):
            item = rank[own[1][entry]]
            column_users[column_end[item]] = user
            if not same and item >= first_tailed:
                spans[column_end[item], 0], spans[column_end[item], 1] = start, end
            column_end[item] += 1

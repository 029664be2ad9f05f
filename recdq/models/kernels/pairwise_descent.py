"""Stochastic gradient descent on BPR's loss, on several cores with the same result on any number.

Users and items are each dealt into groups. Workers that run together hold different groups of both,
so no two touch the same vector (Gemulla et al., 2011). Items are dealt anew for every epoch.
"""

import numba
import numpy as np
from scipy import sparse

from recdq.kernels.intrinsics import LANES, add_scaled, load_row, prefetch, store_row, zero_row
from recdq.kernels.layout import csr_arrays, in_lanes, over_ranges
from recdq.kernels.simd import dot_rows
from recdq.models.sampling import draw_below

# A group of items must be large enough to stand for the catalogue as a source of negatives.
LEAST_ITEMS_IN_A_GROUP = 100
ENTRIES_FOR_A_GROUP = 100_000
MOST_GROUPS = 4


def descend_epoch(
    train: sparse.csr_array,
    users: np.ndarray,
    items: np.ndarray,
    rate: float,
    penalty: float,
    rng: np.random.Generator,
) -> None:
    """One step for each entry, against an item of its group that its user lacks."""
    affordable = min(train.nnz // ENTRIES_FOR_A_GROUP, len(items) // LEAST_ITEMS_IN_A_GROUP)
    groups = max(1, min(MOST_GROUPS, affordable // 2 * 2))
    user_groups = np.array_split(rng.permutation(len(users)).astype(np.uint32), groups)
    item_groups = np.array_split(rng.permutation(len(items)).astype(np.uint32), groups)
    indptr, indices, _ = csr_arrays(train)
    panels = (0,) * (users.shape[1] // LANES)
    shared = (indptr, indices, in_lanes(users), in_lanes(items), panels)
    rates = (np.float32(rate), np.float32(1 - rate * penalty))

    def run_round(shift: int, seeds: np.ndarray) -> None:
        def work(start: int, stop: int) -> None:
            for group in range(start, stop):
                pool = item_groups[(group + shift) % groups]
                _descend(user_groups[group], pool, *shared, *rates, seeds[group])

        over_ranges(work, groups, 15 * train.nnz / groups)

    for shift in range(groups):
        run_round(shift, rng.integers(2**63, size=groups))


@numba.njit(inline="always")
def _step(
    users: np.ndarray,
    items: np.ndarray,
    triple: tuple[int, int, int],
    count: int,
    rate: np.float32,
    shrink: np.float32,
) -> None:
    u, i, j = triple[0] * count, triple[1] * count, triple[2] * count
    margin, minus = np.float32(0), np.float32(-1)
    for p in range(count):
        gap = add_scaled(load_row(items, i + p), minus, load_row(items, j + p))
        margin += dot_rows(load_row(users, u + p), gap)
    pull = rate / (np.float32(1) + np.exp(margin))
    for p in range(count):
        user, liked, other = load_row(users, u + p), load_row(items, i + p), load_row(items, j + p)
        gap = add_scaled(liked, minus, other)
        store_row(users, u + p, add_scaled(add_scaled(zero_row(), shrink, user), pull, gap))
        store_row(items, i + p, add_scaled(add_scaled(zero_row(), shrink, liked), pull, user))
        store_row(items, j + p, add_scaled(add_scaled(zero_row(), shrink, other), -pull, user))


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _descend(
    members: np.ndarray,
    pool: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    users: np.ndarray,
    items: np.ndarray,
    panels: tuple[int, ...],
    rate: np.float32,
    shrink: np.float32,
    seed: int,
) -> None:
    count, state = len(panels), np.uint64(seed)
    in_pool = np.zeros(len(items) // count, np.uint8)
    for item in pool:
        in_pool[item] = 1
    owner = np.full(len(in_pool), -1, np.int32)
    liked, others = np.empty(len(pool) + 1, np.uint32), np.empty(len(pool), np.uint32)
    for user in members:
        found = 0
        for entry in range(indptr[user], indptr[user + 1]):
            liked[np.uint32(found)] = indices[entry]
            found += in_pool[indices[entry]]
        if found == len(pool):
            continue
        for n in range(found):
            owner[liked[n]] = user
            state, swap = draw_below(state, n + 1)
            liked[n], liked[swap] = liked[swap], liked[n]
        for n in range(found):
            other = liked[n]
            while owner[other] == user:
                state, place = draw_below(state, len(pool))
                other = pool[place]
            others[n] = other
            for line in range(4 * count):
                prefetch(items, other * count * LANES + 16 * line)
                prefetch(items, liked[n] * count * LANES + 16 * line)
        for n in range(found):
            _step(users, items, (user, liked[n], others[n]), count, rate, shrink)

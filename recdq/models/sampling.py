"""Batches of training examples: entries with items that their users lack, or whole users."""

from collections.abc import Iterator
from typing import NamedTuple

import numba
import numpy as np
import torch
from scipy import sparse

from recdq.kernels.layout import csr_arrays


class Examples(NamedTuple):
    users: np.ndarray
    # A row for each example: an item that the user has, then items that they lack.
    items: np.ndarray


def entry_batches(
    train: sparse.csr_array, batch_size: int, negatives: int, rng: np.random.Generator
) -> Iterator[Examples]:
    """One epoch, in random batches of nearly equal size. A user who has every item is left out.

    Within a batch the examples stay in order of user, which keeps a user's vector in the cache.
    """
    indptr, indices, _ = csr_arrays(train)
    users, items = _draw(indptr, indices, train.shape[1], negatives, rng.integers(2**63))
    batches = -(-len(users) // batch_size)
    if batches == 1:
        yield Examples(users, items)
    elif batches:
        for batch in np.array_split(rng.permutation(len(users)), batches):
            batch.sort()
            yield Examples(users[batch], items.take(batch, axis=0))


def user_batches(
    train: sparse.csr_array, batch_size: int, rng: np.random.Generator
) -> Iterator[sparse.csr_array]:
    """One epoch of the matrix's rows, in random batches of nearly equal size."""
    users = train.shape[0]
    for batch in np.array_split(rng.permutation(users), -(-users // batch_size)):
        yield train[batch]


def some_rows(rows: int, most: int) -> np.ndarray:
    """Distinct row numbers, from PyTorch's generator on the CPU."""
    return torch.randperm(rows)[:most].numpy()


@numba.njit(inline="always")
def draw_below(state: np.uint64, bound: int) -> tuple[np.uint64, np.uint32]:
    """The next state of a linear congruential generator, and a number from its high bits."""
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state, np.uint32(((state >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))


@numba.njit(nogil=True, cache=True)
def _draw(
    indptr: np.ndarray, indices: np.ndarray, catalogue: int, negatives: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    users = np.empty(len(indices), np.int32)
    items = np.empty((len(indices), 1 + negatives), np.int32)
    owner = np.full(catalogue, -1, np.int32)
    state, count = np.uint64(seed), 0
    for user in range(len(indptr) - 1):
        owned = indices[indptr[user] : indptr[user + 1]]
        if len(owned) >= catalogue:
            continue
        for item in owned:
            owner[item] = user
        for item in owned:
            users[count], items[count, 0] = user, item
            for place in range(1, 1 + negatives):
                other = item
                while owner[other] == user:
                    state, other = draw_below(state, catalogue)
                items[count, place] = other
            count += 1
    return users[:count], items[:count]

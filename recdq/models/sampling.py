"""Batches of training examples: entries with items that their users lack, or whole users."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeAlias

import numba
import numpy as np
import torch
from scipy import sparse

from recdq.kernels.layout import csr_arrays
from recdq.kernels.tensors import Device, Index, SparseMatrix, to_dense

# Some users' rows. A GPU takes them dense, like the logits that it will make of them.
Rows: TypeAlias = sparse.csr_array | torch.Tensor


class Examples(NamedTuple):
    users: Index
    # A row for each example: an item that the user has, then items that they lack.
    items: Index


def entry_epochs(
    train: sparse.csr_array, batch_size: int, negatives: int, rng: np.random.Generator, device: str
) -> Callable[[], Iterator[Examples]]:
    """Each call of the result gives `entry_batches`, drawn on the device."""
    if device == "cpu":
        return partial(entry_batches, train, batch_size, negatives, rng)
    return partial(_ResidentEntries(train, device).batches, batch_size, negatives)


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


class _ResidentEntries:
    """The entries, kept on a GPU. A negative is the nth empty cell of its user's row, which one
    search finds, so no draw is rejected and the GPU never has to report back."""

    def __init__(self, train: sparse.csr_array, device: str) -> None:
        pattern, self._catalogue = SparseMatrix(train, device).pattern, train.shape[1]
        self._users, self._items = pattern.rows(), pattern.columns
        self._lacking = self._catalogue - pattern.starts.diff().long()
        self._empty_before_row = self._lacking.cumsum(0) - self._lacking
        self._empty_before_entry = self._users.long().mul_(self._catalogue).add_(self._items)
        self._empty_before_entry -= torch.arange(train.nnz, device=device)
        self._usable = (self._lacking > 0)[self._users].nonzero()[:, 0].int()

    def batches(self, batch_size: int, negatives: int) -> Iterator[Examples]:
        count, device = len(self._usable), self._usable.device
        if not count:
            return
        shuffled = self._usable[torch.randperm(count, dtype=torch.int32, device=device)]
        for batch in shuffled.tensor_split(-(-count // batch_size)):
            users = self._users[batch].long()
            draws = torch.randint(2**62, (len(batch), negatives), device=device)
            nth = self._empty_before_row[users, None] + draws % self._lacking[users, None]
            cells = nth + torch.searchsorted(self._empty_before_entry, nth, right=True)
            yield Examples(users, torch.cat([self._items[batch, None], cells % self._catalogue], 1))


def user_batches(
    train: sparse.csr_array, batch_size: int, rng: np.random.Generator, device: str = "cpu"
) -> Iterator[Rows]:
    """One epoch of the matrix's rows, in random batches of nearly equal size."""
    users = train.shape[0]
    for batch in np.array_split(rng.permutation(users), -(-users // batch_size)):
        yield train[batch] if device == "cpu" else to_dense(train[batch], device)


def some_rows(rows: int, most: int, device: Device = "cpu") -> torch.Tensor:
    """Distinct row numbers, from PyTorch's generator."""
    return torch.randperm(rows, device=device)[:most]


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

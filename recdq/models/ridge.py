"""Three ways to hold EASE's weights B, where P = (XᵀX + λI)⁻¹ and B = I − P / diag(P)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import sparse
from scipy.sparse import csgraph

from recdq.kernels.products import sparse_times_sparse
from recdq.kernels.tensors import SparseMatrix, to_dense
from recdq.models.inverse import inverse_gram
from recdq.models.neighbours import (
    CELLS_AT_ONCE,
    item_neighbours,
    keep_largest,
    sparse_from_state,
    sparse_state,
)
from recdq.runtime.progress import step

State = dict[str, torch.Tensor]
# Of a block's items, the share whose weights it yields. The rest are there as predictors.
CORE_SHARE = 0.25
NEIGHBOURS_FOR_BLOCKS = 50


@dataclass(frozen=True)
class ItemSide:
    """B itself."""

    weights: torch.Tensor

    @classmethod
    def solve(cls, train: sparse.csr_array, penalty: float, device: str) -> Self:
        weights = inverse_gram(train, penalty, device)
        weights /= -weights.diagonal()
        return cls(weights.fill_diagonal_(0))

    def score(self, history: sparse.csr_array, device: str) -> torch.Tensor:
        return SparseMatrix(history, device).times(self.weights)

    def state(self) -> State:
        return {"weights": self.weights}


class UserSide:
    """Exact, from K = (XXᵀ + λI)⁻¹. With M = XᵀKX and m = diag(M), hB = (hM − h∘m) / (1 − m)."""

    def __init__(
        self, items: sparse.csr_array, inverse: torch.Tensor, leverage: torch.Tensor
    ) -> None:
        self._items, self._inverse, self._leverage = items, inverse, leverage
        self._on_device = SparseMatrix(items, inverse.device)

    @classmethod
    def solve(cls, train: sparse.csr_array, penalty: float, device: str) -> Self:
        items = train.T.tocsr()
        inverse = inverse_gram(items, penalty, device)
        items_at_once = max(1, CELLS_AT_ONCE // train.shape[0])
        leverage = torch.empty(items.shape[0], device=device)
        for start in range(0, items.shape[0], items_at_once):
            block = items[start : start + items_at_once]
            terms = SparseMatrix(block, device).times(inverse).mul_(to_dense(block, device))
            leverage[start : start + items_at_once] = terms.sum(1)
        return cls(items, inverse, leverage)

    def score(self, history: sparse.csr_array, device: str) -> torch.Tensor:
        rows = to_dense(history, device)
        if rows.is_cpu:
            overlaps = torch.from_numpy(sparse_times_sparse(history, self._items)).T
        else:
            overlaps = self._on_device.transposed().times(rows.T)
        scores = self._on_device.times(self._inverse @ overlaps).T.contiguous()
        return scores.addcmul_(rows, self._leverage, value=-1).div_(1 - self._leverage)

    def state(self) -> State:
        return {"inverse": self._inverse, "leverage": self._leverage} | sparse_state(self._items)


@dataclass(frozen=True)
class Blocked:
    """A sparse approximation: exact EASE inside overlapping blocks of related items."""

    weights: sparse.csr_array

    @classmethod
    def solve(
        cls, train: sparse.csr_array, penalty: float, device: str, block_items: int, kept: int
    ) -> Self:
        cosines = item_neighbours(train, NEIGHBOURS_FOR_BLOCKS)
        order, items = _related_together(cosines), train.T.tocsr()
        tie_break = 1e-6 * np.diff(items.indptr) / train.shape[0]  # the more popular item wins
        size = min(block_items, len(order))
        cores = np.array_split(order, -(-len(order) // max(1, int(block_items * CORE_SHARE))))
        parts = []
        with step("Solving EASE's blocks", len(cores)) as advance:
            for core in cores:
                block = _with_closest(core, cosines, tie_break, size)
                inverse = inverse_gram(items[block].T.tocsr(), penalty, device, len(core))
                weights = (inverse / -inverse.diagonal()[:, None]).fill_diagonal_(0)
                part = keep_largest(weights.abs(), kept)
                values = weights.cpu().numpy()[part.tocoo().coords]
                arrays = (values, block[part.indices], part.indptr)
                parts.append(sparse.csr_array(arrays, shape=(len(core), len(order))))
                del inverse, weights
                advance()
        return cls(sparse.vstack(parts, format="csr")[np.argsort(order)].T.tocsr())

    def score(self, history: sparse.csr_array, device: str) -> torch.Tensor:
        return torch.from_numpy(sparse_times_sparse(history, self.weights)).to(device)

    def state(self) -> State:
        return sparse_state(self.weights)


Weights = ItemSide | UserSide | Blocked


def weights_from_state(state: State, device: str) -> Weights:
    if "weights" in state:
        return ItemSide(state["weights"].to(device))
    if "inverse" in state:
        items = sparse_from_state(state)
        return UserSide(items, state["inverse"].to(device), state["leverage"].to(device))
    return Blocked(sparse_from_state(state))


def _with_closest(
    core: np.ndarray, cosines: sparse.csr_array, tie_break: np.ndarray, size: int
) -> np.ndarray:
    """The core, and then the items with the largest sum of cosines to it, `size` in all."""
    distance = -(cosines[core].sum(axis=0) + tie_break)
    distance[core] = np.inf
    closest = np.argpartition(distance, size - len(core))[: size - len(core)]
    return np.concatenate((core, np.sort(closest))).astype(np.int32)


def _related_together(cosines: sparse.csr_array) -> np.ndarray:
    """The items in the order in which single-linkage clustering would line them up."""
    edges = csgraph.minimum_spanning_tree(-cosines).tocoo()
    count = cosines.shape[0]
    cluster = list(range(count))
    members = [[item] for item in range(count)]
    for edge in np.argsort(edges.data, kind="stable"):
        ends = cluster[edges.row[edge]], cluster[edges.col[edge]]
        small, large = sorted(ends, key=lambda end: len(members[end]))
        for item in members[small]:
            cluster[item] = large
        members[large] += members[small]
        members[small] = []
    return np.array([item for group in members for item in group])

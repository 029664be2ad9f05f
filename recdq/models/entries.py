"""Networks that train on sampled entries, and those among them that score pair by pair."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
import torch
from pydantic import PositiveInt
from scipy import sparse

from recdq.models.network import NetworkModel, NetworkParams, optimiser_for
from recdq.models.sampling import Examples, entry_epochs

# Numbers in a network's widest layer at once: on a CPU, few enough to stay in the cache.
NUMBERS_AT_ONCE_ON_A_CPU, NUMBERS_AT_ONCE_ON_A_GPU = 512_000, 64_000_000

Objective = Callable[[Examples], torch.Tensor]


class EntryParams(NetworkParams):
    negatives: PositiveInt = 2


EntryParamsT = TypeVar("EntryParamsT", bound=EntryParams)


class EntryNetwork(NetworkModel[EntryParamsT]):
    memory_remedy = "lower its `factors` or `batch_size`"

    @abstractmethod
    def objective(self, train: sparse.csr_array) -> Objective:
        """Ready the network for this matrix, and return the loss of a batch of its entries."""

    def epochs(self, train: sparse.csr_array, rng: np.random.Generator) -> Iterator[None]:
        params, loss = self.params, self.objective(train)
        optimiser = optimiser_for(self.network, params, train.nnz)
        batches = entry_epochs(train, params.batch_size, params.negatives, rng, self.device)
        while True:
            for batch in batches():
                optimiser.descend(loss(batch))
            yield


class PairNetwork(EntryNetwork[EntryParamsT]):
    """Each pair of a user and an item passes through the network, which has `every_item`."""

    reads_history = False

    @torch.no_grad()
    def score(self, users: np.ndarray, history: sparse.csr_array) -> torch.Tensor:
        return self.network.every_item(users)

    def ranking_memory(self, users: int, items: int) -> int:
        return super().ranking_memory(users, items) + 16 * _numbers_at_once(self.device == "cpu")

    def pair_memory(self, nodes: int, entries: int, node_width: int, pair_width: int) -> int:
        """The widths count the numbers that the network holds for a node and for a pair."""
        negatives = self.params.negatives
        pairs = min(entries, self.params.batch_size) * (1 + negatives)
        return 40 * node_width * nodes + 24 * pair_width * pairs + (40 + 8 * negatives) * entries


def _numbers_at_once(on_a_cpu: bool) -> int:
    return NUMBERS_AT_ONCE_ON_A_CPU if on_a_cpu else NUMBERS_AT_ONCE_ON_A_GPU


def all_pairs(
    score: Callable[[torch.Tensor, torch.Tensor], torch.Tensor],
    users: torch.Tensor,
    items: torch.Tensor,
    widest: int,
) -> torch.Tensor:
    """`score` of each row of `users` with each of `items`, which it broadcasts, in small blocks."""
    numbers = _numbers_at_once(users.is_cpu)
    items_at_once = max(1, min(len(items), numbers // widest))
    users_at_once = max(1, numbers // widest // items_at_once)
    scores = users.new_empty(len(users), len(items))
    for block, rows in zip(scores.split(users_at_once), users.split(users_at_once), strict=True):
        parts = zip(block.split(items_at_once, 1), items.split(items_at_once), strict=True)
        for part, columns in parts:
            part.copy_(score(rows[:, None], columns))
    return scores

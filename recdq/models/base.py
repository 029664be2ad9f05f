"""The interface that every model implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import numpy as np
import torch
from scipy import sparse

from recdq.settings.section import Section

if TYPE_CHECKING:
    from optuna import Trial

ParamsT = TypeVar("ParamsT", bound=Section)
# The validation accuracy of a model as it now stands. Higher is better.
Validate = Callable[["Model"], float]
CELLS_AT_ONCE_ON_A_GPU = 32_000_000
# A model's working arrays for a block of scores, or the 64-bit keys by which a GPU ranks them.
BYTES_PER_CELL, BYTES_PER_CELL_ON_A_GPU = 16, 42


class Model(ABC, Generic[ParamsT]):
    """A recommender that scores every item for a batch of users. Ranking is not its job."""

    Params: ClassVar[type[Section]]
    # Whether `score` reads `history`, and so can serve a user whom `fit` never saw.
    reads_history: ClassVar[bool]
    # Whether another seed gives another model.
    stochastic: ClassVar[bool]
    # Whether `fit` also takes a matrix whose entries are weights.
    takes_weights: ClassVar[bool] = False
    # Whether a GPU is of any use to it. If not, its device is always the CPU.
    uses_gpu: ClassVar[bool] = True
    # How many scores to ask `score` for in one call on a CPU. The default block stays in the cache.
    cells_at_once: ClassVar[int] = 6_000_000
    # What to change when the model does not fit in memory.
    memory_remedy: ClassVar[str] = "choose smaller parameters"

    def __init__(self, params: ParamsT, device: str = "cpu", seed: int = 0) -> None:
        self.params = params
        self.device = device if self.uses_gpu else "cpu"
        self.seed = seed

    @abstractmethod
    def fit(self, train: sparse.csr_array, validate: Validate) -> None:
        """Learn from a binary float32 matrix with no empty row or column, starting afresh."""

    @abstractmethod
    def score(self, users: np.ndarray, history: sparse.csr_array) -> torch.Tensor:
        """A new float32 tensor on the device, a row for each user and a column for each item.

        `users` are rows of the training matrix; `history` has a row of weights for each of them
        over its columns. A model uses one or the other, as `reads_history` says.
        """

    @abstractmethod
    def state(self) -> dict[str, torch.Tensor]:
        """All that `score` needs, as dense tensors."""

    @abstractmethod
    def restore(self, state: dict[str, torch.Tensor]) -> None:
        """Become the model whose `state` this is."""

    @abstractmethod
    def memory(self, users: int, items: int, entries: int) -> int:
        """An estimate of the most bytes that `fit` holds at once on the device."""

    def host_memory(self, users: int, items: int, entries: int) -> int:
        """The same for the host's memory, while the device is a GPU."""
        return self.memory(users, items, entries)

    def users_at_once(self, items: int) -> int:
        """How many users to ask `score` for in one call."""
        cells = self.cells_at_once if self.device == "cpu" else CELLS_AT_ONCE_ON_A_GPU
        return max(1, cells // max(1, items))

    def ranking_memory(self, users: int, items: int) -> int:
        """The bytes that scoring and ranking one block of users add on the device."""
        per_cell = BYTES_PER_CELL if self.device == "cpu" else BYTES_PER_CELL_ON_A_GPU
        return per_cell * items * min(users, self.users_at_once(items))

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        """Parameters for one tuning trial."""
        return {}


def staged_memory(model: Model, users: int, items: int, entries: int) -> int:
    """`host_memory` of a model that fits on the GPU. The entries pass through the host, and so do
    the weights when they are drawn or saved. Those are well under half of what a fit holds."""
    return 20 * entries + model.memory(users, items, entries) // 2

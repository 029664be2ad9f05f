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


class Model(ABC, Generic[ParamsT]):
    """A recommender that scores every item for a batch of users. Ranking is not its job."""

    Params: ClassVar[type[Section]]
    # Whether `score` reads `history`, and so can serve a user whom `fit` never saw.
    reads_history: ClassVar[bool]
    # Whether another seed gives another model.
    stochastic: ClassVar[bool]
    # Whether `fit` also takes a matrix whose entries are weights.
    takes_weights: ClassVar[bool] = False
    # How many scores to ask `score` for in one call. The default block stays in the cache.
    cells_at_once: ClassVar[int] = 6_000_000
    # What to change when the model does not fit in memory.
    memory_remedy: ClassVar[str] = "choose smaller parameters"

    def __init__(self, params: ParamsT, device: str = "cpu", seed: int = 0) -> None:
        self.params = params
        self.device = device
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
        """An estimate of the most bytes that `fit` holds at once."""

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        """Parameters for one tuning trial."""
        return {}

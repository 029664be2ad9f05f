"""Models that are a PyTorch module trained by gradient descent."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveInt
from scipy import sparse
from torch import nn

from recdq.models.base import Model, Validate
from recdq.models.kernels.gradients import sparse_product
from recdq.models.kernels.products import SparseMatrix
from recdq.models.training import Adam, TrainingParams, seeded, train_until_best


class NetworkParams(TrainingParams):
    batch_size: PositiveInt = 256
    # Weights shrink by learning_rate × weight_decay over an epoch, however many steps it has.
    weight_decay: NonNegativeFloat = 0.0


NetworkParamsT = TypeVar("NetworkParamsT", bound=NetworkParams)


class NetworkModel(Model[NetworkParamsT]):
    """A subclass builds the module and trains it an epoch at a time."""

    stochastic = True

    @abstractmethod
    def build(self, users: int, items: int) -> nn.Module:
        """A new module on the CPU, so that a seed gives the same start on every device."""

    @abstractmethod
    def epochs(self, train: sparse.csr_array, rng: np.random.Generator) -> Iterator[None]:
        """Train `self.network` without end, yielding after each epoch."""

    def fit(self, train: sparse.csr_array, validate: Validate) -> None:
        with seeded(self.seed, self.device) as rng:
            self._start(*train.shape)
            epochs = self.epochs(train, rng)

            def run_epoch() -> None:
                self.network.train()
                next(epochs)
                self.network.eval()

            train_until_best(self, run_epoch, validate)

    def optimiser(self, part: nn.Module, examples: int) -> Adam:
        """For the network or a part of it, where an epoch has that many examples."""
        steps = -(-examples // self.params.batch_size)
        return Adam(part.parameters(), self.params.learning_rate, self.params.weight_decay / steps)

    def state(self) -> dict[str, torch.Tensor]:
        return {"shape": torch.tensor(self._shape), **self.network.state_dict()}

    def restore(self, state: dict[str, torch.Tensor]) -> None:
        with seeded(self.seed, self.device):
            self._start(*state["shape"].tolist())
        self.network.load_state_dict({name: t for name, t in state.items() if name != "shape"})

    def _start(self, users: int, items: int) -> None:
        self._shape = (users, items)
        self.network: Any = self.build(users, items).to(self.device).eval()


class SparseLinear(nn.Module):
    """A linear layer that reads sparse rows, at a cost that follows their entries."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_normal_(torch.empty(inputs, outputs)))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, rows: sparse.csr_array) -> torch.Tensor:
        return sparse_product(SparseMatrix(rows, str(self.bias.device)), self.weight) + self.bias


def linear(inputs: int, outputs: int) -> nn.Linear:
    """Glorot's initial weights and no initial bias."""
    layer = nn.Linear(inputs, outputs)
    nn.init.xavier_normal_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def perceptron(widths: list[int], activation: Callable[[], nn.Module]) -> nn.Sequential:
    """Linear layers between the widths, each with the activation before it."""
    return nn.Sequential(
        *(part for sides in pairwise(widths) for part in (activation(), linear(*sides)))
    )

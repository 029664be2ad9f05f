"""Models that are a PyTorch module trained by gradient descent."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Annotated, Any, TypeVar

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from scipy import sparse
from torch import nn

from recdq.kernels.tensors import SparseMatrix
from recdq.models.base import Model, Validate, staged_memory
from recdq.models.kernels.gradients import sparse_product
from recdq.models.sampling import Rows
from recdq.models.training import Adam, TrainingParams, seeded, train_until_best

Dropout = Annotated[float, Field(ge=0, lt=1)]


class NetworkParams(TrainingParams):
    batch_size: PositiveInt = 256
    # Weights shrink by learning_rate × weight_decay over an epoch, however many steps it has.
    weight_decay: NonNegativeFloat = 0.0


NetworkParamsT = TypeVar("NetworkParamsT", bound=NetworkParams)


def optimiser_for(module: nn.Module, params: NetworkParams, examples: int) -> Adam:
    """For a network or a part of one, where an epoch has that many examples.

    Dense layers have a rate of their own where the parameters have a `layer_rate`: steps large
    enough for the vectors of users and items throw off weights that all of them share.
    """
    layer_rate = getattr(params, "layer_rate", params.learning_rate)
    weights_by_rate: dict[float, list[torch.Tensor]] = defaultdict(list)
    for part in module.modules():
        rate = layer_rate if isinstance(part, nn.Linear) else params.learning_rate
        for weight in part.parameters(recurse=False):
            weights_by_rate[rate].append(weight)
    return Adam(weights_by_rate, params.weight_decay / -(-examples // params.batch_size))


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

    def state(self) -> dict[str, torch.Tensor]:
        return {"shape": torch.tensor(self._shape), **self.network.state_dict()}

    def restore(self, state: dict[str, torch.Tensor]) -> None:
        with seeded(self.seed, self.device):
            self._start(*state["shape"].tolist())
        self.network.load_state_dict({name: t for name, t in state.items() if name != "shape"})

    def host_memory(self, users: int, items: int, entries: int) -> int:
        return staged_memory(self, users, items, entries)

    def _start(self, users: int, items: int) -> None:
        self._shape = (users, items)
        self.network: Any = self.build(users, items).to(self.device).eval()


class SparseLinear(nn.Module):
    """A linear layer that reads sparse rows, at a cost that follows their entries."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_normal_(torch.empty(inputs, outputs)))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, rows: Rows | SparseMatrix) -> torch.Tensor:
        return rows_times(rows, self.weight) + self.bias


class Drop(nn.Module):
    """Dropout from uniform draws, which a CPU makes faster than PyTorch's Bernoulli ones."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        if not self.training or not self.share:
            return values
        return dropped(values, self.share)


def dropped(values: torch.Tensor, share: float) -> torch.Tensor:
    return values * torch.rand(values.shape, device=values.device).ge_(share).div_(1 - share)


def rows_times(rows: Rows | SparseMatrix, weights: torch.Tensor) -> torch.Tensor:
    if isinstance(rows, torch.Tensor):
        return rows @ weights
    matrix = rows if isinstance(rows, SparseMatrix) else SparseMatrix(rows, weights.device)
    return sparse_product(matrix, weights)


def unit_length(vectors: torch.Tensor) -> torch.Tensor:
    """Along the last dimension. Its gradient is cheaper than that of PyTorch's `normalize`."""
    return vectors * ((vectors * vectors).sum(-1, keepdim=True) + 1e-12).rsqrt()


def table(rows: int, width: int, scale: float) -> nn.Parameter:
    """A learnt vector for each row, drawn from a normal."""
    return nn.Parameter(scale * torch.randn(rows, width))


def linear(inputs: int, outputs: int, bias: bool = True) -> nn.Linear:
    """Glorot's initial weights and no initial bias."""
    layer = nn.Linear(inputs, outputs, bias)
    nn.init.xavier_normal_(layer.weight)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def perceptron(widths: list[int], activation: Callable[[], nn.Module]) -> nn.Sequential:
    """Linear layers between the widths, each with the activation before it."""
    return nn.Sequential(
        *(part for sides in pairwise(widths) for part in (activation(), linear(*sides)))
    )

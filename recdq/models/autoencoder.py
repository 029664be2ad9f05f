"""Models that rebuild a user's row from a corrupted copy of it."""

from abc import abstractmethod
from collections.abc import Iterator
from itertools import count
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveInt
from scipy import sparse

from recdq.models.neighbours import unit_rows
from recdq.models.network import (
    Dropout,
    NetworkModel,
    NetworkParams,
    dropped,
    optimiser_for,
    unit_length,
)
from recdq.models.sampling import Rows, user_batches
from recdq.models.training import Adam

if TYPE_CHECKING:
    from optuna import Trial


class AutoencoderParams(NetworkParams):
    hidden: PositiveInt = 256
    latent: PositiveInt = 64
    # The share of a row's entries that training hides from the encoder.
    dropout: Dropout = 0.75
    weight_decay: NonNegativeFloat = 3.0
    patience: PositiveInt = 8


AutoencoderParamsT = TypeVar("AutoencoderParamsT", bound=AutoencoderParams)


class Autoencoder(NetworkModel[AutoencoderParamsT]):
    """The network takes rows of unit length to a logit for every item."""

    reads_history = True
    memory_remedy = "lower its `hidden` or `batch_size`"

    @abstractmethod
    def loss(self, inputs: Rows, rows: Rows, epoch: int) -> torch.Tensor:
        """How badly the network rebuilds `rows` from `inputs`. Epochs count from 1."""

    def epochs(self, train: sparse.csr_array, rng: np.random.Generator) -> Iterator[None]:
        optimiser = optimiser_for(self.network, self.params, train.shape[0])
        for epoch in count(1):
            self.sweep(train, rng, optimiser, self.params.dropout, epoch)
            yield

    def sweep(
        self,
        train: sparse.csr_array,
        rng: np.random.Generator,
        optimiser: Adam,
        dropout: float,
        epoch: int,
    ) -> None:
        """One pass over the users."""
        for rows in user_batches(train, self.params.batch_size, rng, self.device):
            optimiser.descend(self.loss(corrupted(rows, dropout, rng), rows, epoch))

    @torch.no_grad()
    def score(self, users: np.ndarray, history: sparse.csr_array) -> torch.Tensor:
        return self.network(unit_rows(history))

    def memory(self, users: int, items: int, entries: int) -> int:
        hidden, latent = self.params.hidden, self.params.latent
        weights = items * (2 * hidden + latent) + 6 * hidden * (hidden + latent)
        batch = min(users, self.params.batch_size) * (items + 10 * hidden)
        return 4 * (9 * weights + 8 * batch) + 40 * entries

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        return {
            "hidden": trial.suggest_categorical("hidden", [128, 256, 512]),
            "latent": trial.suggest_categorical("latent", [32, 64, 128, 256]),
            "weight_decay": trial.suggest_float("weight_decay", 0.1, 30, log=True),
            "dropout": trial.suggest_float("dropout", 0.1, 0.8),
            "learning_rate": trial.suggest_float("learning_rate", 5e-4, 1e-2, log=True),
        }


def at_unit_length(rows: Rows) -> Rows:
    return unit_length(rows) if isinstance(rows, torch.Tensor) else unit_rows(rows)


def corrupted(rows: Rows, dropout: float, rng: np.random.Generator) -> Rows:
    """What the encoder is shown: the rows at unit length, less a share of their entries."""
    inputs = at_unit_length(rows)
    if isinstance(inputs, torch.Tensor):
        return dropped(inputs, dropout) if dropout else inputs
    inputs.data *= (rng.random(inputs.nnz, np.float32) >= dropout) / np.float32(1 - dropout)
    return inputs


def sample_gaussian(mean: torch.Tensor, log_variance: torch.Tensor) -> torch.Tensor:
    return mean + torch.randn(mean.shape, device=mean.device) * (log_variance / 2).exp()

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import sparse
from torch import nn

from recdq.kernels.tensors import SparseMatrix
from recdq.models.embedding import WholeMatrixParams, whole_matrix_memory
from recdq.models.entries import EntryNetwork, EntryParams, Objective
from recdq.models.kernels.gradients import fixed_product, paired_dots
from recdq.models.neighbours import unit_rows
from recdq.models.network import linear, rows_times, table, unit_length
from recdq.models.sampling import Examples

if TYPE_CHECKING:
    from optuna import Trial


# Keeps the logarithms of a cosine, and of one minus it, finite.
LEAST_CHANCE = 1e-6


class DMFParams(WholeMatrixParams, EntryParams):
    hidden: PositiveInt = 64
    negatives: PositiveInt = 16
    factors: PositiveInt = 128
    weight_decay: NonNegativeFloat = 1.0
    learning_rate: PositiveFloat = 0.01


class Tower(nn.Module):
    def __init__(self, inputs: int, params: DMFParams) -> None:
        super().__init__()
        self.first = table(inputs, params.hidden, 0.1)
        self.second = linear(params.hidden, params.factors)

    def forward(self, projected: torch.Tensor) -> torch.Tensor:
        """Takes rows already multiplied by `first`."""
        return unit_length(self.second(projected).relu())


class Network(nn.Module):
    item_vectors: torch.Tensor

    def __init__(self, users: int, items: int, params: DMFParams) -> None:
        super().__init__()
        self.user_tower, self.item_tower = Tower(items, params), Tower(users, params)
        self.register_buffer("item_vectors", torch.zeros(items, params.factors))


class DMF(EntryNetwork[DMFParams]):
    """Deep matrix factorisation (Xue et al., 2017).

    Score: the cosine of ReLU(x W₁W₂ + b) for the history x and the same, with weights of its own,
    for the item's column of the training matrix. Loss: cross-entropy with the cosine as the chance,
    and uniform negatives. Rows and columns enter at unit length, where the paper's hold ratings.
    """

    Params = DMFParams
    reads_history = True

    def build(self, users: int, items: int) -> nn.Module:
        return Network(users, items, self.params)

    def objective(self, train: sparse.csr_array) -> Objective:
        user_tower, item_tower = self.network.user_tower, self.network.item_tower
        rows, columns = (fixed_product(unit_rows(m), self.device) for m in (train, train.T.tocsr()))

        def loss(batch: Examples) -> torch.Tensor:
            users, items = user_tower(rows(user_tower.first)), item_tower(columns(item_tower.first))
            chances = paired_dots(users, items, *batch).clamp(LEAST_CHANCE, 1 - LEAST_CHANCE)
            labels = torch.zeros_like(chances)
            labels[:, 0] = 1
            return -(1 - labels - chances).abs().log().mean()

        return loss

    def epochs(self, train: sparse.csr_array, rng: np.random.Generator) -> Iterator[None]:
        tower = self.network.item_tower
        columns = SparseMatrix(unit_rows(train.T.tocsr()), self.device)
        for _ in super().epochs(train, rng):
            self.network.item_vectors = tower(rows_times(columns, tower.first)).detach()
            yield

    @torch.no_grad()
    def score(self, users: np.ndarray, history: sparse.csr_array) -> torch.Tensor:
        tower = self.network.user_tower
        return tower(rows_times(unit_rows(history), tower.first)) @ self.network.item_vectors.T

    def memory(self, users: int, items: int, entries: int) -> int:
        params, nodes = self.params, users + items
        one_step = whole_matrix_memory(params, self.device, nodes, entries, 16, params.negatives)
        return one_step + 48 * params.hidden * nodes

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        return {
            "hidden": trial.suggest_categorical("hidden", [64, 128, 256]),
            "factors": trial.suggest_categorical("factors", [64, 128]),
            "negatives": trial.suggest_int("negatives", 1, 10),
            "learning_rate": trial.suggest_float("learning_rate", 0.002, 0.05, log=True),
        }

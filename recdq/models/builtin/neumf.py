from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import sparse
from torch import nn

from recdq.models.entries import EntryParams, Objective, PairNetwork, all_pairs
from recdq.models.kernels.gradients import paired_dots, take_rows
from recdq.models.losses import pointwise_loss
from recdq.models.network import perceptron, table
from recdq.models.sampling import Examples
from recdq.settings.section import CommaList

if TYPE_CHECKING:
    from optuna import Trial


class NeuMFParams(EntryParams):
    factors: PositiveInt = 64
    layers: Annotated[CommaList[PositiveInt], Field(min_length=1)] = (32, 16)
    weight_decay: NonNegativeFloat = 12.0
    batch_size: PositiveInt = 8192
    learning_rate: PositiveFloat = 0.01


class Network(nn.Module):
    def __init__(self, users: int, items: int, params: NeuMFParams) -> None:
        super().__init__()
        self.user_factors = table(users, params.factors, 0.01)
        self.item_factors = table(items, params.factors, 0.01)
        self.factor_weights = nn.Parameter(torch.ones(params.factors))
        self.user_inputs = table(users, params.layers[0], 0.01)
        self.item_inputs = table(items, params.layers[0], 0.01)
        self.perceptron = perceptron([*params.layers, 1], nn.ReLU)

    def forward(self, batch: Examples) -> torch.Tensor:
        products = paired_dots(self.user_factors * self.factor_weights, self.item_factors, *batch)
        users = take_rows(self.user_inputs, batch.users)
        items = take_rows(self.item_inputs, batch.items)
        return products + self.perceive(users[:, None], items)

    def perceive(self, users: torch.Tensor, items: torch.Tensor) -> torch.Tensor:
        return self.perceptron(users + items).squeeze(2)

    def every_item(self, users: np.ndarray) -> torch.Tensor:
        scores = (take_rows(self.user_factors, users) * self.factor_weights) @ self.item_factors.T
        inputs = take_rows(self.user_inputs, users)
        return scores.add_(all_pairs(self.perceive, inputs, self.item_inputs, inputs.shape[1]))


class NeuMF(PairNetwork[NeuMFParams]):
    """Neural matrix factorisation (He et al., 2017).

    Score: h · (p_u ∘ q_i) + MLP(a_u + b_i), with ReLU before each layer. Loss: binary cross-entropy
    with uniform negatives. The paper's first layer is linear in two concatenated embeddings; here
    a_u and b_i are that layer's two halves, learnt directly. There is no pre-training.
    """

    Params = NeuMFParams

    def build(self, users: int, items: int) -> nn.Module:
        return Network(users, items, self.params)

    def objective(self, train: sparse.csr_array) -> Objective:
        return lambda batch: pointwise_loss(self.network(batch))

    def memory(self, users: int, items: int, entries: int) -> int:
        width = max(64, self.params.factors) + sum(self.params.layers)
        return self.pair_memory(users + items, entries, width, width)

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        return {
            "factors": trial.suggest_categorical("factors", [32, 64, 128]),
            "negatives": trial.suggest_int("negatives", 1, 8),
            "weight_decay": trial.suggest_float("weight_decay", 0.1, 30, log=True),
            "learning_rate": trial.suggest_float("learning_rate", 2e-3, 5e-2, log=True),
        }

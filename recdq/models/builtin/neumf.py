from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import sparse
from torch import nn

from recdq.models.kernels.gradients import paired_dots, take_rows
from recdq.models.losses import pointwise_loss
from recdq.models.network import NetworkModel, NetworkParams, perceptron
from recdq.models.sampling import Examples, entry_batches
from recdq.settings.section import CommaList

if TYPE_CHECKING:
    from optuna import Trial

# Pairs that pass through the perceptron at once: on a CPU, few enough to stay in the cache.
PAIRS_AT_ONCE_ON_A_CPU, PAIRS_AT_ONCE_ON_A_GPU = 16_000, 2_000_000


class NeuMFParams(NetworkParams):
    factors: PositiveInt = 64
    layers: Annotated[CommaList[PositiveInt], Field(min_length=1)] = (32, 16)
    negatives: PositiveInt = 2
    weight_decay: NonNegativeFloat = 12.0
    batch_size: PositiveInt = 8192
    learning_rate: PositiveFloat = 0.01


class Network(nn.Module):
    def __init__(self, users: int, items: int, params: NeuMFParams) -> None:
        super().__init__()

        def table(rows: int, width: int) -> nn.Parameter:
            return nn.Parameter(0.01 * torch.randn(rows, width))

        self.user_factors = table(users, params.factors)
        self.item_factors = table(items, params.factors)
        self.factor_weights = nn.Parameter(torch.ones(params.factors))
        self.user_inputs = table(users, params.layers[0])
        self.item_inputs = table(items, params.layers[0])
        self.perceptron = perceptron([*params.layers, 1], nn.ReLU)

    def forward(self, batch: Examples) -> torch.Tensor:
        products = paired_dots(self.user_factors * self.factor_weights, self.item_factors, *batch)
        users = take_rows(self.user_inputs, batch.users)
        items = take_rows(self.item_inputs, batch.items)
        return products + self.perceptron(users[:, None] + items).squeeze(2)

    def every_item(self, users: np.ndarray) -> torch.Tensor:
        scores = (take_rows(self.user_factors, users) * self.factor_weights) @ self.item_factors.T
        pairs = PAIRS_AT_ONCE_ON_A_CPU if scores.is_cpu else PAIRS_AT_ONCE_ON_A_GPU
        at_once = max(1, pairs // scores.shape[1])
        inputs = take_rows(self.user_inputs, users)
        for part, rows in zip(scores.split(at_once), inputs.split(at_once), strict=True):
            part += self.perceptron(rows[:, None] + self.item_inputs).squeeze(2)
        return scores


class NeuMF(NetworkModel[NeuMFParams]):
    """Neural matrix factorisation (He et al., 2017).

    Score: h · (p_u ∘ q_i) + MLP(a_u + b_i), with ReLU before each layer. Loss: binary cross-entropy
    with uniform negatives. The paper's first layer is linear in two concatenated embeddings; here
    a_u and b_i are that layer's two halves, learnt directly. There is no pre-training.
    """

    Params = NeuMFParams
    reads_history = False
    memory_remedy = "lower its `factors` or `batch_size`"

    def build(self, users: int, items: int) -> nn.Module:
        return Network(users, items, self.params)

    def epochs(self, train: sparse.csr_array, rng: np.random.Generator) -> Iterator[None]:
        params = self.params
        optimiser = self.optimiser(self.network, train.nnz)
        while True:
            for batch in entry_batches(train, params.batch_size, params.negatives, rng):
                optimiser.descend(pointwise_loss(self.network(batch)))
            yield

    @torch.no_grad()
    def score(self, users: np.ndarray, history: sparse.csr_array) -> torch.Tensor:
        return self.network.every_item(users)

    def memory(self, users: int, items: int, entries: int) -> int:
        params = self.params
        width = max(64, params.factors) + sum(params.layers)
        pairs = min(entries, params.batch_size) * (1 + params.negatives)
        return (
            4 * width * (10 * (users + items) + 6 * pairs) + (40 + 8 * params.negatives) * entries
        )

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        return {
            "factors": trial.suggest_categorical("factors", [32, 64, 128]),
            "negatives": trial.suggest_int("negatives", 1, 8),
            "weight_decay": trial.suggest_float("weight_decay", 0.1, 30, log=True),
            "learning_rate": trial.suggest_float("learning_rate", 2e-3, 5e-2, log=True),
        }

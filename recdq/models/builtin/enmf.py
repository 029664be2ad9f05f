from typing import TYPE_CHECKING, Annotated, Any

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from scipy import sparse
from torch import nn

from recdq.models.embedding import EmbeddingModel, WholeMatrixParams
from recdq.models.kernels.gradients import paired_dots
from recdq.models.network import Drop, Dropout, table
from recdq.models.sampling import Examples

if TYPE_CHECKING:
    from optuna import Trial


class ENMFParams(WholeMatrixParams):
    # The weight of a cell with no entry. An entry weighs 1.
    negative_weight: Annotated[float, Field(gt=0, le=1)] = 0.2
    dropout: Dropout = 0.5
    weight_decay: NonNegativeFloat = 0.3
    learning_rate: PositiveFloat = 0.04


class Network(nn.Module):
    def __init__(self, train: sparse.csr_array, params: ENMFParams) -> None:
        super().__init__()
        self.users, self.items = (table(rows, params.factors, 0.01) for rows in train.shape)
        self.factor_weights = nn.Parameter(torch.ones(params.factors))
        self.drop, self.entries = Drop(params.dropout), train.nnz

    def forward(self) -> tuple[torch.Tensor, torch.Tensor]:
        return self.drop(self.users) * self.factor_weights, self.items


class ENMF(EmbeddingModel[ENMFParams]):
    """Efficient neural matrix factorisation without sampling (Chen et al., 2020).

    Score: h · (p_u ∘ q_i), with dropout on p_u in training. Loss: the squared error of every cell,
    weighted c where it has no entry. The sum over all cells comes from two Gram matrices, so no
    negative is drawn. A batch is of entries, where the paper's is of users or of items.
    """

    Params = ENMFParams

    @property
    def negatives(self) -> int:
        return 0

    def build(self, train: sparse.csr_array) -> nn.Module:
        return Network(train, self.params)

    def loss(self, network: Any, batch: Examples) -> torch.Tensor:
        (users, items), weight = network(), self.params.negative_weight
        scores = paired_dots(users, items, *batch)
        every_square = ((users.T @ users) * (items.T @ items)).sum()
        on_entries = (1 - scores) ** 2 - weight * scores**2
        return on_entries.mean() + weight * every_square / network.entries

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        return {
            "factors": trial.suggest_categorical("factors", [32, 64, 128, 256]),
            "negative_weight": trial.suggest_float("negative_weight", 0.005, 1, log=True),
            "dropout": trial.suggest_float("dropout", 0, 0.8),
            "weight_decay": trial.suggest_float("weight_decay", 0.01, 3, log=True),
        }

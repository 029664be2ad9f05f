from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from scipy import sparse
from torch import nn

from recdq.models.embedding import EmbeddingModel, WholeMatrixParams
from recdq.models.kernels.gradients import fixed_product, paired_dots
from recdq.models.network import Drop, Dropout, table, unit_length
from recdq.models.sampling import Examples
from recdq.settings.section import Share

if TYPE_CHECKING:
    from optuna import Trial


class SimpleXParams(WholeMatrixParams):
    negatives: PositiveInt = 8
    # The cosine below which a negative costs nothing.
    margin: Share = 0.5
    negative_weight: PositiveFloat = 10.0
    # The share of a user's vector that is their own, and not their items'.
    own_share: Share = 0.5
    dropout: Dropout = 0.3
    learning_rate: PositiveFloat = 0.02


class Network(nn.Module):
    def __init__(self, train: sparse.csr_array, params: SimpleXParams, device: str) -> None:
        super().__init__()
        self.users, self.items = (table(rows, params.factors, 0.01) for rows in train.shape)
        self.mapping = nn.Parameter(torch.eye(params.factors))
        self.own_share, self.drop = params.own_share, Drop(params.dropout)
        means = train.multiply(1 / np.diff(train.indptr)[:, None]).astype(np.float32).tocsr()
        self.means_times = fixed_product(means, device)

    def forward(self) -> tuple[torch.Tensor, torch.Tensor]:
        users = (self.means_times(self.items) @ self.mapping).lerp(self.users, self.own_share)
        return unit_length(self.drop(users)), unit_length(self.items)


class SimpleX(EmbeddingModel[SimpleXParams]):
    """A simple and strong baseline (Mao et al., 2021).

    Score: cos(g e_u + (1 − g) p_u V, e_i), where p_u is the mean vector of the user's training
    items. Loss: the cosine contrastive loss, 1 − cos for the positive plus w times the mean of
    max(0, cos − margin) over uniform negatives. Of the paper's three poolings it has the average,
    over the whole row, and it draws far fewer negatives.
    """

    Params = SimpleXParams

    def build(self, train: sparse.csr_array) -> nn.Module:
        return Network(train, self.params, self.device)

    def loss(self, network: Any, batch: Examples) -> torch.Tensor:
        users, items = network()
        positive, negatives = paired_dots(users, items, *batch).split([1, self.negatives], dim=1)
        excess = (negatives - self.params.margin).relu().mean()
        return 1 - positive.mean() + self.params.negative_weight * excess

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        return {
            "margin": trial.suggest_float("margin", 0.1, 0.9),
            "negative_weight": trial.suggest_float("negative_weight", 1, 300, log=True),
            "own_share": trial.suggest_float("own_share", 0, 1),
            "learning_rate": trial.suggest_float("learning_rate", 0.002, 0.1, log=True),
        }

from typing import TYPE_CHECKING, Any

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import sparse
from torch import nn
from torch.nn import functional

from recdq.kernels.tensors import SparseMatrix
from recdq.models.embedding import EmbeddingModel, WholeMatrixParams
from recdq.models.kernels.gradients import paired_dots
from recdq.models.losses import pointwise_loss
from recdq.models.neighbours import unit_rows
from recdq.models.network import Drop, Dropout, SparseLinear, table
from recdq.models.sampling import Examples

if TYPE_CHECKING:
    from optuna import Trial


class CDAEParams(WholeMatrixParams):
    factors: PositiveInt = 50
    negatives: PositiveInt = 5
    # The share of a row's entries that training hides from the encoder.
    dropout: Dropout = 0.5
    weight_decay: NonNegativeFloat = 1.5
    learning_rate: PositiveFloat = 0.03


class Network(nn.Module):
    def __init__(self, train: sparse.csr_array, params: CDAEParams, device: str) -> None:
        super().__init__()
        users, items = train.shape
        self.rows, self.drop = SparseMatrix(unit_rows(train), device), Drop(params.dropout)
        self.encoder = SparseLinear(items, params.factors)
        self.user_nodes = table(users, params.factors, 0.01)
        self.decoder = table(items, params.factors + 1, 0.01)  # the last column is the bias

    def forward(self) -> tuple[torch.Tensor, torch.Tensor]:
        corrupted = self.rows.with_values(self.drop(self.rows.values))
        hidden = (self.encoder(corrupted) + self.user_nodes).tanh()
        return functional.pad(hidden, (0, 1), value=1.0), self.decoder


class CDAE(EmbeddingModel[CDAEParams]):
    """Collaborative denoising autoencoder (Wu et al., 2016).

    Score: W′_i · tanh(x_u W + V_u + b) + b′_i, where x_u is the user's training row and V_u their
    own input node, which is why it serves known users only. Loss: logistic, on the row's entries
    and uniform negatives, with dropout on x_u. Unlike in the paper, x_u has unit length and weight
    decay is decoupled from the loss.
    """

    Params = CDAEParams

    def build(self, train: sparse.csr_array) -> nn.Module:
        return Network(train, self.params, self.device)

    def loss(self, network: Any, batch: Examples) -> torch.Tensor:
        hidden, decoder = network()
        return pointwise_loss(paired_dots(hidden, decoder, *batch))

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        return {
            "factors": trial.suggest_categorical("factors", [50, 100, 200]),
            "dropout": trial.suggest_float("dropout", 0.1, 0.9),
            "weight_decay": trial.suggest_float("weight_decay", 0.01, 3, log=True),
            "learning_rate": trial.suggest_float("learning_rate", 0.01, 0.1, log=True),
        }

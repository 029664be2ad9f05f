from typing import TYPE_CHECKING, Any

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import sparse
from torch import nn

from recdq.models.embedding import EmbeddingModel, WholeMatrixParams
from recdq.models.graph import Graph, GraphNetwork
from recdq.models.kernels.gradients import paired_dots
from recdq.models.losses import pointwise_loss
from recdq.models.network import Drop, Dropout, linear
from recdq.models.sampling import Examples

if TYPE_CHECKING:
    from optuna import Trial


class GCMCParams(WholeMatrixParams):
    # The width of the messages.
    hidden: PositiveInt = 128
    negatives: PositiveInt = 2
    # The share of nodes that send no message in a step, and of hidden units dropped.
    dropout: Dropout = 0.3
    weight_decay: NonNegativeFloat = 0.1
    patience: PositiveInt = 6
    learning_rate: PositiveFloat = 0.1
    layer_rate: PositiveFloat = 0.01


class Network(GraphNetwork):
    def __init__(self, graph: Graph, params: GCMCParams) -> None:
        super().__init__(graph, params.hidden)
        self.dense = linear(params.hidden, params.factors)
        self.decoder = linear(params.factors, params.factors, bias=False)
        self.drop = Drop(params.dropout)

    def forward(self) -> tuple[torch.Tensor, torch.Tensor]:
        senders = self.drop(self.nodes.new_ones(len(self.nodes), 1))
        hidden = self.graph.propagate(senders * self.nodes).relu()
        users, items = self.graph.split(self.dense(self.drop(hidden)))
        return self.decoder(users), items


class GCMC(EmbeddingModel[GCMCParams]):
    """Graph convolutional matrix completion (van den Berg, Kipf and Welling, 2017).

    Score: z_u Q z_i, where Z = ReLU(ÂW)W′ + b: a node is known only by its neighbours' messages.
    Loss: cross-entropy with uniform negatives, with dropout on nodes and hidden units. The rating
    levels are "has" and "lacks", so the paper's softmax over one Q for each level becomes a sigmoid
    of their difference. The dense layer has no activation.
    """

    Params = GCMCParams

    def build(self, train: sparse.csr_array) -> nn.Module:
        return Network(Graph(train, self.device), self.params)

    def loss(self, network: Any, batch: Examples) -> torch.Tensor:
        users, items = network()
        return pointwise_loss(paired_dots(users, items, *batch))

    def memory(self, users: int, items: int, entries: int) -> int:
        return super().memory(users, items, entries) + 64 * self.params.hidden * (users + items)

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        return {
            "hidden": trial.suggest_categorical("hidden", [64, 128, 256, 512]),
            "dropout": trial.suggest_float("dropout", 0, 0.7),
            "weight_decay": trial.suggest_float("weight_decay", 0.01, 3, log=True),
            "learning_rate": trial.suggest_float("learning_rate", 0.003, 0.05, log=True),
        }

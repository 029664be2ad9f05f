from typing import TYPE_CHECKING, Any

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import sparse
from torch import nn
from torch.nn import functional

from recdq.models.embedding import GraphModel, GraphParams
from recdq.models.graph import Graph, GraphNetwork
from recdq.models.network import Drop, Dropout, linear, unit_length

if TYPE_CHECKING:
    from optuna import Trial


LEAK = 0.2


class NGCFParams(GraphParams):
    dropout: Dropout = 0.1
    regularisation: NonNegativeFloat = 0.02
    negatives: PositiveInt = 4
    learning_rate: PositiveFloat = 0.01
    layer_rate: PositiveFloat = 0.003


class Network(GraphNetwork):
    def __init__(self, graph: Graph, params: NGCFParams) -> None:
        width, layers = params.factors, range(params.layers)
        super().__init__(graph, width, 0.03)
        self.for_sums = nn.ModuleList(linear(width, width, bias=False) for _ in layers)
        self.for_products = nn.ModuleList(linear(width, width, bias=False) for _ in layers)
        self.drop = Drop(params.dropout)

    def forward(self) -> tuple[torch.Tensor, torch.Tensor]:
        nodes: torch.Tensor = self.nodes
        outputs = [nodes]
        for for_sums, for_products in zip(self.for_sums, self.for_products, strict=True):
            around = self.graph.propagate(nodes)
            messages = for_sums(nodes + around) + for_products(nodes * around)
            nodes = self.drop(functional.leaky_relu(messages, LEAK))
            outputs.append(unit_length(nodes))
        return self.graph.split(torch.cat(outputs, 1))


class NGCF(GraphModel[NGCFParams]):
    """Neural graph collaborative filtering (Wang et al., 2019).

    Score: the dot product of all layers' vectors side by side, where a layer turns E into
    LeakyReLU((E + ÂE)W₁ + (E ∘ ÂE)W₂). Loss: BPR with dropout on the messages, plus a penalty
    on E⁰. Unlike in the paper's equations, a layer enters the score at unit length.
    An entry has several negatives, and no nodes are dropped.
    """

    Params = NGCFParams
    tables_per_layer = 20

    def build(self, train: sparse.csr_array) -> nn.Module:
        return Network(Graph(train, self.device), self.params)

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        return GraphModel.search_space(trial) | {"dropout": trial.suggest_float("dropout", 0, 0.6)}

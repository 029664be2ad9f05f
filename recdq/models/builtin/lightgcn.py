import torch
from pydantic import PositiveFloat
from scipy import sparse
from torch import nn

from recdq.models.embedding import GraphModel, GraphParams
from recdq.models.graph import Graph, GraphNetwork


class LightGCNParams(GraphParams):
    learning_rate: PositiveFloat = 0.07


class Network(GraphNetwork):
    def __init__(self, graph: Graph, params: GraphParams) -> None:
        super().__init__(graph, params.factors)
        self.layers = params.layers

    def forward(self) -> tuple[torch.Tensor, torch.Tensor]:
        return self.graph.split(self.graph.smooth(self.nodes, self.layers))


class LightGCN(GraphModel[LightGCNParams]):
    """Light graph convolution (He et al., 2020).

    Score: e_u · e_i, where E is the mean of E⁰, ÂE⁰, …, ÂᴸE⁰ and Â is the symmetrically normalised
    graph of users and items. Loss: BPR with one uniform negative, plus λ/2 times the squared norms
    of each example's three rows of E⁰. Batches and steps are far larger than the paper's.
    """

    Params = LightGCNParams

    def build(self, train: sparse.csr_array) -> nn.Module:
        return Network(Graph(train, self.device), self.params)

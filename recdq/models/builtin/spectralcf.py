import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import sparse
from torch import nn

from recdq.models.embedding import GraphModel, GraphParams
from recdq.models.graph import Graph, GraphNetwork
from recdq.models.network import table


class SpectralCFParams(GraphParams):
    layers: PositiveInt = 1
    regularisation: NonNegativeFloat = 0.01
    learning_rate: PositiveFloat = 0.03


class Network(GraphNetwork):
    def __init__(self, graph: Graph, params: SpectralCFParams) -> None:
        width = params.factors
        super().__init__(graph, width, 0.02)
        self.filters = nn.ParameterList(table(width, width, 0.02) for _ in range(params.layers))

    def forward(self) -> tuple[torch.Tensor, torch.Tensor]:
        outputs: list[torch.Tensor] = [self.nodes]
        for weights in self.filters:
            nodes = outputs[-1]
            outputs.append(((2 * nodes - self.graph.propagate(nodes)) @ weights).sigmoid())
        return self.graph.split(torch.cat(outputs, 1))


class SpectralCF(GraphModel[SpectralCFParams]):
    """Spectral collaborative filtering (Zheng et al., 2018).

    Score: the dot product of all layers' vectors side by side, where a layer turns X into
    σ((UUᵀ + UΛUᵀ)XΘ) and UΛUᵀ is the graph's Laplacian. Loss: BPR, plus a penalty on X⁰ where the
    paper has one on every layer. The Laplacian is the symmetric I − Â, not the random walk's, so
    the filter is exactly 2I − Â and needs no eigenvectors.
    """

    Params = SpectralCFParams
    tables_per_layer = 14

    def build(self, train: sparse.csr_array) -> nn.Module:
        return Network(Graph(train, self.device), self.params)

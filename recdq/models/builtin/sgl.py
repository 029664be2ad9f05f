from typing import TYPE_CHECKING, Any

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import sparse
from torch import nn
from torch.nn import functional

from recdq.models.builtin.lightgcn import LightGCNParams, Network
from recdq.models.embedding import GraphModel
from recdq.models.graph import Graph
from recdq.models.kernels.gradients import take_rows
from recdq.models.network import Dropout, unit_length
from recdq.models.sampling import Examples, some_rows

if TYPE_CHECKING:
    from optuna import Trial


class SGLParams(LightGCNParams):
    # The share of edges that a view lacks.
    dropout: Dropout = 0.1
    contrast: NonNegativeFloat = 0.005
    temperature: PositiveFloat = 0.5
    # Users, and as many items, that a step tells apart.
    contrasted_nodes: PositiveInt = 512


class SGL(GraphModel[SGLParams]):
    """Self-supervised graph learning with edge dropout (Wu et al., 2021).

    Score: LightGCN's. Loss: LightGCN's, plus InfoNCE over users and over items: among the nodes of
    one thinned copy of the graph, a softmax of cosine / τ must pick out each node of another copy.
    The copies are drawn for each step, and the softmax runs over a sample of the nodes, not all.
    """

    Params = SGLParams
    tables = 30

    def build(self, train: sparse.csr_array) -> nn.Module:
        return Network(Graph(train, self.device), self.params)

    def loss(self, network: Any, batch: Examples) -> torch.Tensor:
        views = zip(self._view(network), self._view(network), strict=True)
        contrast = sum(self._contrast(*side) for side in views)
        return super().loss(network, batch) + self.params.contrast * contrast

    def _view(self, network: Network) -> tuple[torch.Tensor, torch.Tensor]:
        kept = torch.rand(len(network.graph.users), device=self.device).ge_(self.params.dropout)
        graph = network.graph.reweighted(kept)
        return graph.split(graph.smooth(network.nodes, self.params.layers))

    def _contrast(self, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
        rows = some_rows(len(first), self.params.contrasted_nodes, self.device)
        first, second = (unit_length(take_rows(view, rows)) for view in (first, second))
        logits = (first / self.params.temperature) @ second.T
        return functional.cross_entropy(logits, torch.arange(len(rows), device=logits.device))

    def memory(self, users: int, items: int, entries: int) -> int:
        contrasted = min(self.params.contrasted_nodes, max(users, items))
        return super().memory(users, items, entries) + 40 * entries + 32 * contrasted**2

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        return GraphModel.search_space(trial) | {
            "dropout": trial.suggest_float("dropout", 0.05, 0.5),
            "contrast": trial.suggest_float("contrast", 1e-3, 0.5, log=True),
            "temperature": trial.suggest_float("temperature", 0.1, 1),
        }

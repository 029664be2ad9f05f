from typing import TYPE_CHECKING, Any, Self

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, model_validator
from scipy import sparse
from torch import nn

from recdq.models.embedding import GraphModel, GraphParams
from recdq.models.graph import Graph, GraphNetwork
from recdq.models.kernels.gradients import paired_dots, take_rows
from recdq.models.network import unit_length
from recdq.models.sampling import Examples, some_rows

if TYPE_CHECKING:
    from optuna import Trial


# Users, and as many items, on which a step measures how far the intents depend on each other.
NODES_COMPARED = 64


class DGCFParams(GraphParams):
    intents: PositiveInt = 4
    # Rounds in which each layer shares the entries out among the intents.
    rounds: PositiveInt = 2
    independence: NonNegativeFloat = 0.001
    layers: PositiveInt = 2
    regularisation: NonNegativeFloat = 0.005
    learning_rate: PositiveFloat = 0.07

    @model_validator(mode="after")
    def _intents_share_the_factors(self) -> Self:
        if self.factors % self.intents:
            raise ValueError(f"{self.intents} intents cannot share {self.factors} factors equally")
        return self


class Network(GraphNetwork):
    def __init__(self, graph: Graph, params: DGCFParams) -> None:
        super().__init__(graph, params.factors)
        self.params = params

    def forward(self) -> tuple[torch.Tensor, torch.Tensor]:
        params = self.params
        affinities = self.nodes.new_zeros(params.intents, len(self.graph.users))
        outputs: list[torch.Tensor] = [self.nodes]
        rounds_done = 0
        for _ in range(params.layers):
            chunks = outputs[-1].chunk(params.intents, dim=1)
            for _ in range(params.rounds):
                routed = self._route(chunks, affinities if rounds_done else None)
                if (rounds_done := rounds_done + 1) < params.layers * params.rounds:
                    for affinity, *pair in zip(affinities, routed, chunks, strict=True):
                        affinity += self._agreement(*pair)
            outputs.append(torch.cat(routed, 1))
        return self.graph.split(torch.stack(outputs).mean(0))

    def _route(
        self, chunks: tuple[torch.Tensor, ...], affinities: torch.Tensor | None
    ) -> list[torch.Tensor]:
        if affinities is None:  # equal shares give every intent the plain graph
            return list(self.graph.propagate(torch.cat(chunks, 1)).chunk(len(chunks), dim=1))
        shares = affinities.softmax(0)
        return [
            self.graph.reweighted(share).propagate(chunk)
            for share, chunk in zip(shares, chunks, strict=True)
        ]

    @torch.no_grad()
    def _agreement(self, routed: torch.Tensor, chunk: torch.Tensor) -> torch.Tensor:
        graph = self.graph
        users, items = unit_length(graph.split(routed)[0]), unit_length(graph.split(chunk)[1])
        return paired_dots(users, items.tanh(), graph.users, graph.items[:, None])[:, 0]


def dependence(chunks: torch.Tensor) -> torch.Tensor:
    """The sum of the distance correlations of all pairs of chunks, which share their rows."""
    squares = (chunks * chunks).sum(2, keepdim=True)
    apart = 1 - torch.eye(chunks.shape[1], device=chunks.device)
    distances = (squares + squares.mT - 2 * chunks @ chunks.mT).clamp(min=1e-8).sqrt() * apart
    distances = distances - distances.mean(1, keepdim=True)
    centred = (distances - distances.mean(2, keepdim=True)).flatten(1)
    centred = unit_length(centred)
    return (centred @ centred.T).clamp(min=1e-8).sqrt().triu(1).sum()


class DGCF(GraphModel[DGCFParams]):
    """Disentangled graph collaborative filtering (Wang et al., 2020).

    Score: the dot product of the mean of the layers. A vector has a chunk for each intent, and each
    chunk passes over a graph of its own, where an entry weighs the softmax of its affinities. After
    each round an affinity grows by (the user's new chunk) · tanh(the item's chunk). Loss: BPR, a
    penalty on E⁰, and the distance correlation between the chunks of E⁰ on a sample of nodes.
    Unlike in the paper, chunks are compared at unit length and no gradient passes the affinities.
    """

    Params = DGCFParams
    tables_per_layer = 16

    def build(self, train: sparse.csr_array) -> nn.Module:
        return Network(Graph(train, self.device), self.params)

    def loss(self, network: Any, batch: Examples) -> torch.Tensor:
        sides = network.graph.split(network.nodes)
        rows = (some_rows(len(side), NODES_COMPARED, self.device) for side in sides)
        nodes = torch.cat(list(map(take_rows, sides, rows)))
        chunks = torch.stack(nodes.chunk(self.params.intents, dim=1))
        return super().loss(network, batch) + self.params.independence * dependence(chunks)

    def memory(self, users: int, items: int, entries: int) -> int:
        params = self.params
        graphs = params.intents * (24 + 8 * params.layers * params.rounds)
        return super().memory(users, items, entries) + graphs * entries

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        return GraphModel.search_space(trial) | {
            "intents": trial.suggest_categorical("intents", [2, 4, 8]),
            "independence": trial.suggest_float("independence", 1e-4, 0.1, log=True),
        }

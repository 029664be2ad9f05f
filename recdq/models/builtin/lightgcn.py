from typing import TYPE_CHECKING, Any

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import sparse

from recdq.models.base import Validate
from recdq.models.factors import FactorModel
from recdq.models.graph import Graph
from recdq.models.kernels.gradients import paired_dots
from recdq.models.losses import pairwise_loss, squared_norms
from recdq.models.sampling import Examples, entry_batches
from recdq.models.training import Adam, TrainingParams, seeded, train_until_best

if TYPE_CHECKING:
    from optuna import Trial


class LightGCNParams(TrainingParams):
    factors: PositiveInt = 64
    layers: PositiveInt = 2
    regularisation: NonNegativeFloat = 2e-3
    # Every step propagates over the whole graph, so few large steps are the cheapest.
    batch_size: PositiveInt = 1_000_000
    learning_rate: PositiveFloat = 0.07
    epochs: PositiveInt = 300
    validate_every: PositiveInt = 10
    patience: PositiveInt = 4


class LightGCN(FactorModel[LightGCNParams]):
    """Light graph convolution (He et al., 2020).

    Score: e_u · e_i, where E is the mean of E⁰, ÂE⁰, …, ÂᴸE⁰ and Â is the symmetrically normalised
    graph of users and items. Loss: BPR with one uniform negative, plus λ/2 times the squared norms
    of each example's three rows of E⁰. Batches and steps are far larger than the paper's.
    """

    Params = LightGCNParams

    def fit(self, train: sparse.csr_array, validate: Validate) -> None:
        graph = Graph(train, self.device)
        with seeded(self.seed, self.device) as rng:
            nodes = (0.1 * torch.randn(sum(train.shape), self.params.factors)).to(self.device)
            optimiser = Adam([nodes.requires_grad_()], self.params.learning_rate)

            def run_epoch() -> None:
                for batch in entry_batches(train, self.params.batch_size, 1, rng):
                    optimiser.descend(self.loss(graph, nodes, batch))

            train_until_best(
                self, run_epoch, validate, lambda: self.set_vectors(*self.convolve(graph, nodes))
            )

    def convolve(self, graph: Graph, nodes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        total = nodes
        for _ in range(self.params.layers):
            total = nodes + graph.propagate(total)
        return graph.split(total / (self.params.layers + 1))

    def loss(self, graph: Graph, nodes: torch.Tensor, batch: Examples) -> torch.Tensor:
        scores = paired_dots(*self.convolve(graph, nodes), *batch)
        users, items = graph.split(nodes)
        norms = squared_norms(users, batch.users) + squared_norms(items, batch.items)
        return pairwise_loss(scores) + self.params.regularisation / 2 * norms / len(scores)

    def memory(self, users: int, items: int, entries: int) -> int:
        vector = 4 * max(64, self.params.factors)
        example = 100 if self.device == "cpu" else 10 * vector
        batch = min(entries, self.params.batch_size)
        return 20 * vector * (users + items) + 100 * entries + example * batch

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        return {
            "factors": trial.suggest_categorical("factors", [64, 128]),
            "layers": trial.suggest_int("layers", 1, 4),
            "regularisation": trial.suggest_float("regularisation", 1e-5, 1e-2, log=True),
            "learning_rate": trial.suggest_float("learning_rate", 0.01, 0.2, log=True),
        }

"""Factor models whose vectors come out of a PyTorch module, trained on sampled entries."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import torch
from pydantic import NonNegativeFloat, PositiveInt
from scipy import sparse
from torch import nn

from recdq.kernels.tensors import GATHERED_AT_ONCE
from recdq.models.base import Validate, staged_memory
from recdq.models.factors import FactorModel
from recdq.models.kernels.gradients import paired_dots
from recdq.models.losses import norm_penalty, pairwise_loss
from recdq.models.network import NetworkParams, optimiser_for
from recdq.models.sampling import Examples, entry_epochs
from recdq.models.training import seeded, train_until_best

if TYPE_CHECKING:
    from optuna import Trial


class WholeMatrixParams(NetworkParams):
    factors: PositiveInt = 64
    # Every step passes over the whole matrix, so few large steps are the cheapest.
    batch_size: PositiveInt = 1_000_000
    epochs: PositiveInt = 300
    validate_every: PositiveInt = 10
    patience: PositiveInt = 4


class GraphParams(WholeMatrixParams):
    layers: PositiveInt = 2
    regularisation: NonNegativeFloat = 2e-3


WholeMatrixParamsT = TypeVar("WholeMatrixParamsT", bound=WholeMatrixParams)
GraphParamsT = TypeVar("GraphParamsT", bound=GraphParams)


def whole_matrix_memory(
    params: WholeMatrixParams,
    device: str,
    nodes: int,
    entries: int,
    tables: int,
    negatives: int,
    widths: int = 1,
) -> int:
    """For a step that holds that many arrays with a vector for each node, and scores with vectors
    of at most `widths` times `factors`."""
    vector = 4 * max(64, params.factors)
    pairs = min(entries, params.batch_size) * (1 + negatives)
    held = tables * vector * nodes + (100 + 4 * negatives) * entries + 50 * pairs
    if device == "cpu":
        return held
    return held + 8 * min(GATHERED_AT_ONCE, widths * params.factors * pairs) + 30 * pairs


class EmbeddingModel(FactorModel[WholeMatrixParamsT]):
    """Only the vectors are kept: the module that makes them ends with the fit."""

    # Arrays with a vector for each user and item that a step holds, for the memory estimate.
    tables: ClassVar[int] = 20
    tables_per_layer: ClassVar[int] = 0

    @abstractmethod
    def build(self, train: sparse.csr_array) -> nn.Module:
        """A new module with its weights on the CPU. It returns all users' and items' vectors."""

    @abstractmethod
    def loss(self, network: Any, batch: Examples) -> torch.Tensor: ...

    @property
    def negatives(self) -> int:
        """Items that the user lacks, drawn for each entry."""
        return getattr(self.params, "negatives", 1)

    def fit(self, train: sparse.csr_array, validate: Validate) -> None:
        with seeded(self.seed, self.device) as rng:
            network = self.build(train).to(self.device)
            optimiser = optimiser_for(network, self.params, train.nnz)
            batches = entry_epochs(train, self.params.batch_size, self.negatives, rng, self.device)

            def run_epoch() -> None:
                network.train()
                for batch in batches():
                    optimiser.descend(self.loss(network, batch))

            train_until_best(self, run_epoch, validate, lambda: self.set_vectors(*network.eval()()))

    def memory(self, users: int, items: int, entries: int) -> int:
        layers = getattr(self.params, "layers", 0)
        tables = self.tables + self.tables_per_layer * layers
        return whole_matrix_memory(
            self.params, self.device, users + items, entries, tables, self.negatives, 1 + layers
        )

    def host_memory(self, users: int, items: int, entries: int) -> int:
        return staged_memory(self, users, items, entries)


class GraphModel(EmbeddingModel[GraphParamsT]):
    """The module is a `GraphNetwork`. The loss is BPR, plus a penalty on the nodes' own vectors."""

    def loss(self, network: Any, batch: Examples) -> torch.Tensor:
        own_users, own_items = network.graph.split(network.nodes)
        penalty = norm_penalty(own_users, own_items, batch)
        users, items = network()
        scores = paired_dots(users, items, *batch)
        return pairwise_loss(scores) + self.params.regularisation * penalty

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        return {
            "factors": trial.suggest_categorical("factors", [64, 128]),
            "layers": trial.suggest_int("layers", 1, 4),
            "regularisation": trial.suggest_float("regularisation", 1e-5, 3e-2, log=True),
            "learning_rate": trial.suggest_float("learning_rate", 0.005, 0.2, log=True),
        }

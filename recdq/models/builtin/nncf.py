from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import sparse
from torch import nn

from recdq.kernels.tensors import Index
from recdq.models.entries import EntryParams, Objective, PairNetwork, all_pairs
from recdq.models.kernels.gradients import take_rows
from recdq.models.losses import pointwise_loss
from recdq.models.network import linear, perceptron, table
from recdq.models.sampling import Examples
from recdq.settings.section import CommaList

if TYPE_CHECKING:
    from optuna import Trial


WINDOW = 3


class NNCFParams(EntryParams):
    factors: PositiveInt = 32
    layers: Annotated[CommaList[PositiveInt], Field(min_length=1)] = (32, 16)
    neighbours: Annotated[int, Field(ge=WINDOW)] = 12
    # The width of a neighbour's vector, and the number of kernels that read it.
    channels: PositiveInt = 16
    batch_size: PositiveInt = 4096
    weight_decay: NonNegativeFloat = 15.0
    learning_rate: PositiveFloat = 0.01
    layer_rate: PositiveFloat = 0.001
    validate_every: PositiveInt = 2
    patience: PositiveInt = 4


class Side(nn.Module):
    """The users or the items. A node's neighbours are on the other side."""

    neighbours: torch.Tensor

    def __init__(self, nodes: int, others: int, params: NNCFParams) -> None:
        super().__init__()
        self.factors = table(nodes, params.factors, 0.01)
        self.neighbour_vectors = table(others, params.channels, 0.1)
        self.kernels = linear(WINDOW * params.channels, params.channels)
        self.first_layer = linear(params.channels, params.layers[0])
        self.register_buffer("neighbours", torch.zeros(nodes, params.neighbours, dtype=torch.int64))

    def draw_neighbours(self, rows: sparse.csr_array) -> None:
        """In random order. A node with too few goes round its own again."""
        lengths = np.diff(rows.indptr)
        owners = np.arange(len(lengths)).repeat(lengths)
        shuffled = rows.indices[np.lexsort((torch.rand(rows.nnz).numpy(), owners))]
        places = rows.indptr[:-1, None] + np.arange(self.neighbours.shape[1]) % lengths[:, None]
        self.neighbours.copy_(torch.from_numpy(shuffled[places]))

    def forward(self, nodes: Index) -> torch.Tensor:
        """Each node's factors, then its neighbourhood's share of the perceptron's first layer."""
        distinct, places = torch.as_tensor(nodes, device=self.factors.device).unique(
            return_inverse=True
        )
        windows = self.neighbours.index_select(0, distinct).unfold(1, WINDOW, 1)
        features = self.kernels(take_rows(self.neighbour_vectors, windows).flatten(2))
        share = self.first_layer(features.amax(1).relu())
        return take_rows(torch.cat([take_rows(self.factors, distinct), share], 1), places)


class Network(nn.Module):
    def __init__(self, users: int, items: int, params: NNCFParams) -> None:
        super().__init__()
        self.users, self.items = Side(users, items, params), Side(items, users, params)
        self.widths = [params.factors, params.layers[0]]
        self.first_layer = linear(params.factors, params.layers[0])
        # Units that start near the dot product learn it; from random signs they hardly do.
        nn.init.normal_(self.first_layer.weight, 0.5, 0.1)
        self.perceptron = perceptron([*params.layers, 1], nn.ReLU)

    def forward(self, batch: Examples) -> torch.Tensor:
        return self.perceive(self.users(batch.users)[:, None], self.items(batch.items))

    def perceive(self, users: torch.Tensor, items: torch.Tensor) -> torch.Tensor:
        user_factors, user_share = users.split(self.widths, dim=-1)
        item_factors, item_share = items.split(self.widths, dim=-1)
        first = self.first_layer(user_factors * item_factors) + user_share + item_share
        return self.perceptron(first).squeeze(2)

    def every_item(self, users: np.ndarray) -> torch.Tensor:
        items = self.items(np.arange(len(self.items.factors)))
        return all_pairs(self.perceive, self.users(users), items, sum(self.widths))


class NNCF(PairNetwork[NNCFParams]):
    """Neighbourhood-based neural collaborative filtering (Bai et al., 2017).

    Score: a perceptron over p_u ∘ q_i and the two neighbourhoods, each a convolution along the
    neighbours' vectors followed by max pooling. Loss: binary cross-entropy with uniform negatives.
    A node's neighbours are a fixed sample of those it has an entry with; the paper also finds them
    by community detection. Pooling is over the whole sample.
    """

    Params = NNCFParams

    def build(self, users: int, items: int) -> nn.Module:
        return Network(users, items, self.params)

    def objective(self, train: sparse.csr_array) -> Objective:
        self.network.users.draw_neighbours(train)
        self.network.items.draw_neighbours(train.T.tocsr())
        return lambda batch: pointwise_loss(self.network(batch))

    def memory(self, users: int, items: int, entries: int) -> int:
        params = self.params
        width = params.factors + params.channels + sum(params.layers)
        windows = params.neighbours * params.channels
        return self.pair_memory(users + items, entries, width + windows // 2, width + windows)

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        return {
            "factors": trial.suggest_categorical("factors", [16, 32, 64]),
            "neighbours": trial.suggest_int("neighbours", 5, 30),
            "weight_decay": trial.suggest_float("weight_decay", 0.3, 30, log=True),
            "learning_rate": trial.suggest_float("learning_rate", 2e-3, 3e-2, log=True),
        }

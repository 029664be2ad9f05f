from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt, field_validator
from scipy import sparse
from torch import nn

from recdq.models.builtin.bpr import BPR, BPRParams
from recdq.models.entries import EntryParams, Objective, PairNetwork, all_pairs
from recdq.models.kernels.gradients import take_rows
from recdq.models.losses import pairwise_loss
from recdq.models.network import linear, table
from recdq.models.sampling import Examples

if TYPE_CHECKING:
    from optuna import Trial


class ConvNCFParams(EntryParams):
    # The side of the interaction map, which each layer halves.
    factors: Annotated[int, Field(ge=2)] = 16
    channels: PositiveInt = 8
    # Epochs of `bpr` that give the first vectors.
    pretraining_epochs: PositiveInt = 150
    negatives: PositiveInt = 1
    batch_size: PositiveInt = 512
    validate_every: PositiveInt = 1
    learning_rate: PositiveFloat = 0.001
    layer_rate: PositiveFloat = 0.005
    epochs: PositiveInt = 50
    patience: PositiveInt = 2

    @field_validator("factors")
    @classmethod
    def _halves_down_to_one(cls, factors: int) -> int:
        if factors.bit_count() > 1:
            raise ValueError("it must be a power of two")
        return factors


class Network(nn.Module):
    """The map's cells are kept in Z order, where every 2 × 2 patch is four cells in a row.

    A convolution of stride 2 is then one matrix product, and leaves its result in Z order.
    """

    rows: torch.Tensor
    columns: torch.Tensor

    def __init__(self, users: int, items: int, params: ConvNCFParams) -> None:
        super().__init__()
        self.users, self.items = (table(rows, params.factors, 0.1) for rows in (users, items))
        depth = params.factors.bit_length() - 1
        inputs = [1] + [params.channels] * (depth - 1)
        self.layers: Any = nn.ModuleList(linear(4 * width, params.channels) for width in inputs)
        self.output = linear(params.channels, 1)
        digits = np.indices([2] * (2 * depth)).reshape(depth, 2, -1)  # of each cell's number
        # A vector times one of these is the factor that each cell takes from it.
        sides = np.tensordot(2 ** np.arange(depth)[::-1], digits, 1)
        for name, factors in zip(("rows", "columns"), sides, strict=True):
            self.register_buffer(name, torch.eye(params.factors)[:, factors], persistent=False)
        self.widest = params.factors**2 * max(4, params.channels) // 4

    def forward(self, batch: Examples) -> torch.Tensor:
        users, items = take_rows(self.users, batch.users), take_rows(self.items, batch.items)
        return self.convolve((users @ self.rows)[:, None], items @ self.columns)

    def convolve(self, users: torch.Tensor, items: torch.Tensor) -> torch.Tensor:
        features = maps = users * items
        for layer in self.layers:
            features = layer(features.reshape(-1, layer.in_features)).relu_()
        return self.output(features).view(maps.shape[:2])

    def every_item(self, users: np.ndarray) -> torch.Tensor:
        rows = take_rows(self.users, users) @ self.rows
        return all_pairs(self.convolve, rows, self.items @ self.columns, self.widest)


class ConvNCF(PairNetwork[ConvNCFParams]):
    """Convolutional neural collaborative filtering (He et al., 2018).

    Score: the outer product p_u ⊗ q_i, halved by 2 × 2 convolutions of stride 2 with ReLU until one
    cell is left, then a weighted sum of its channels. Loss: BPR, from vectors that `bpr` has
    trained. The paper's map of 64 × 64 with 32 channels costs 200 times the default's work for each
    pair. It steps with Adam, not Adagrad.
    """

    Params = ConvNCFParams

    def build(self, users: int, items: int) -> nn.Module:
        return Network(users, items, self.params)

    def objective(self, train: sparse.csr_array) -> Objective:
        epochs = self.params.pretraining_epochs
        params = BPRParams(factors=self.params.factors, epochs=epochs, validate_every=epochs)
        start = BPR(params, self.device, self.seed)
        start.fit(train, lambda _: 0.0)
        self.network.load_state_dict(start.state(), strict=False)
        return lambda batch: pairwise_loss(self.network(batch))

    def memory(self, users: int, items: int, entries: int) -> int:
        factors, channels = self.params.factors, self.params.channels
        node_width = 64 + factors + factors**2 // 10
        return self.pair_memory(
            users + items, entries, node_width, factors**2 * (4 + channels) // 4
        )

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        return {
            "factors": trial.suggest_categorical("factors", [8, 16, 32]),
            "channels": trial.suggest_categorical("channels", [8, 16]),
            "weight_decay": trial.suggest_float("weight_decay", 0.1, 30, log=True),
            "learning_rate": trial.suggest_float("learning_rate", 1e-3, 2e-2, log=True),
        }

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from pydantic import PositiveInt
from scipy import sparse

from recdq.kernels.products import sparse_times_sparse
from recdq.models.base import Validate
from recdq.models.neighbours import NeighbourModel, item_neighbours
from recdq.settings.section import Section, Share

if TYPE_CHECKING:
    from optuna import Trial


class ItemKNNParams(Section):
    neighbours: PositiveInt = 50
    # The power of a candidate's popularity that divides its similarities. At 0.5 they are cosines.
    alpha: Share = 0.15


class ItemKNN(NeighbourModel[ItemKNNParams]):
    """Item-based nearest neighbours (Deshpande and Karypis, 2004) by asymmetric cosine (Aiolli,
    2013).

    Score of item j: Σ h_i · n_ij / (n_j^α · n_i^(1 − α)) over the history's items i that are among
    j's nearest other items, where n counts users. There is no loss. The first paper keeps the
    neighbours of i, which ranks worse on real logs' validation rows, and rescales them to sum to
    one.
    """

    Params = ItemKNNParams

    def fit(self, train: sparse.csr_array, validate: Validate) -> None:
        self.matrix = item_neighbours(train, self.params.neighbours, self.params.alpha).T.tocsr()

    def score(self, users: np.ndarray, history: sparse.csr_array) -> torch.Tensor:
        return torch.from_numpy(sparse_times_sparse(history, self.matrix))

    def memory(self, users: int, items: int, entries: int) -> int:
        kept = items * min(items, self.params.neighbours)
        return super().memory(users, items, entries) + 40 * kept

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        return NeighbourModel.search_space(trial) | {"alpha": trial.suggest_float("alpha", 0, 0.6)}

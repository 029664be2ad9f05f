import numpy as np
import torch
from pydantic import PositiveInt
from scipy import sparse

from recdq.kernels.products import sparse_times_sparse
from recdq.models.base import Validate
from recdq.models.neighbours import NeighbourModel, item_neighbours
from recdq.settings.section import Section


class ItemKNNParams(Section):
    neighbours: PositiveInt = 200


class ItemKNN(NeighbourModel[ItemKNNParams]):
    """Item-based nearest neighbours (Deshpande and Karypis, 2004).

    Score of item j: Σ h_i · cos(i, j) over the history's items i that are among j's nearest other
    items. There is no loss. The paper keeps the neighbours of i, which ranks worse on validation
    rows, and rescales them to sum to one.
    """

    Params = ItemKNNParams

    def fit(self, train: sparse.csr_array, validate: Validate) -> None:
        self.matrix = item_neighbours(train, self.params.neighbours).T.tocsr()

    def score(self, users: np.ndarray, history: sparse.csr_array) -> torch.Tensor:
        return torch.from_numpy(sparse_times_sparse(history, self.matrix)).to(self.device)

    def memory(self, users: int, items: int, entries: int) -> int:
        kept = items * min(items, self.params.neighbours)
        return super().memory(users, items, entries) + 40 * kept

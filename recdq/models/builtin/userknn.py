import numpy as np
import torch
from pydantic import PositiveInt
from scipy import sparse

from recdq.kernels.products import sparse_times_sparse
from recdq.models.base import Validate
from recdq.models.neighbours import NeighbourModel, nearest, unit_rows
from recdq.settings.section import Section


class UserKNNParams(Section):
    neighbours: PositiveInt = 80


class UserKNN(NeighbourModel[UserKNNParams]):
    """User-based nearest neighbours (Sarwar et al., 2000).

    Score of item i: Σ cos(history, v) over those of the nearest training users v who have i. There
    is no loss. Neighbours are found when scoring, a block of users at a time, so no user-by-user
    matrix exists. A user's own training row counts as one neighbour.
    """

    Params = UserKNNParams

    def fit(self, train: sparse.csr_array, validate: Validate) -> None:
        self._keep(train.copy())

    def restore(self, state: dict[str, torch.Tensor]) -> None:
        super().restore(state)
        self._keep(self.matrix)

    def _keep(self, train: sparse.csr_array) -> None:
        self.matrix, self._unit_users = train, unit_rows(train).T.tocsr()

    def score(self, users: np.ndarray, history: sparse.csr_array) -> torch.Tensor:
        cosines = nearest(unit_rows(history), self._unit_users, self.params.neighbours)
        return torch.from_numpy(sparse_times_sparse(cosines, self.matrix))

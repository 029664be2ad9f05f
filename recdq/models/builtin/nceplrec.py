from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import sparse
from threadpoolctl import threadpool_limits

from recdq.kernels.tensors import SparseMatrix
from recdq.measures.operators import operator
from recdq.measures.spectrum import leading_vectors
from recdq.models.base import Model, Validate
from recdq.models.network import rows_times
from recdq.runtime.machine import cores
from recdq.runtime.progress import step
from recdq.settings.section import Section

if TYPE_CHECKING:
    from optuna import Trial


# In place of the paper's 0, so that a matrix always has something to decompose.
LEAST_WEIGHT = 1e-3
SPARE_VECTORS = 16


class NCEPLRecParams(Section):
    rank: PositiveInt = 48
    # How hard popular items are weighed down.
    beta: NonNegativeFloat = 1.0
    regularisation: PositiveFloat = 30_000.0


class NCEPLRec(Model[NCEPLRecParams]):
    """Projected linear recommendation with noise-contrastive item embeddings (Wu et al., 2019).

    An entry of item j becomes log(entries) − β log(j's users), and the leading singular vectors of
    that matrix give the embeddings E = V√Σ. Score: history @ EW. Loss: ‖X − XEW‖² + λ‖W‖², solved
    in closed form. The decomposition is by block Krylov iteration, not the paper's randomised SVD.
    """

    Params = NCEPLRecParams
    reads_history = True
    stochastic = False
    memory_remedy = "lower its `rank`"

    def fit(self, train: sparse.csr_array, validate: Validate) -> None:
        with step("Solving NCE-PLRec"):
            embeddings = self._embed(train)
            matrix = SparseMatrix(train, self.device)
            projected = matrix.times(embeddings)
            gram = projected.double().T @ projected.double()
            gram.diagonal().add_(self.params.regularisation)
            targets = matrix.transposed().times(projected).T
            weights = torch.linalg.solve(gram, targets.double()).float()
        self.restore({"embeddings": embeddings, "weights": weights})

    def _embed(self, train: sparse.csr_array) -> torch.Tensor:
        rank, popularity = self.params.rank, np.bincount(train.indices)
        weights = np.maximum(
            np.log(train.nnz) - self.params.beta * np.log(popularity), LEAST_WEIGHT
        )
        arrays = (weights.astype(np.float32)[train.indices], train.indices, train.indptr)
        matrix = operator(sparse.csr_array(arrays, train.shape), self.device, cores())
        shape = (train.shape[1], min(rank + SPARE_VECTORS, *train.shape))
        start = matrix.put(np.random.default_rng(0).standard_normal(shape, np.float32))
        with threadpool_limits(1, "blas"):
            squares, vectors = map(torch.as_tensor, leading_vectors(matrix, start, rank))
        return vectors[:, :rank] * squares[:rank].clamp(min=0) ** 0.25

    def score(self, users: np.ndarray, history: sparse.csr_array) -> torch.Tensor:
        return rows_times(history, self._state["embeddings"]) @ self._state["weights"]

    def state(self) -> dict[str, torch.Tensor]:
        return self._state

    def restore(self, state: dict[str, torch.Tensor]) -> None:
        self._state = {name: part.to(self.device).contiguous() for name, part in state.items()}

    def memory(self, users: int, items: int, entries: int) -> int:
        width = max(64, self.params.rank + SPARE_VECTORS)
        return width * (120 * items + 32 * users + 800 * width) + 40 * entries

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        return {
            "rank": trial.suggest_int("rank", 10, 500, log=True),
            "beta": trial.suggest_float("beta", 0.7, 1.3),
            "regularisation": trial.suggest_float("regularisation", 10, 1e6, log=True),
        }

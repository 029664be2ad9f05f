from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat
from scipy import sparse
from torch import nn

from recdq.models.embedding import WholeMatrixParams, whole_matrix_memory
from recdq.models.entries import EntryNetwork, EntryParams, Objective
from recdq.models.kernels.gradients import fixed_product, paired_dots, take_rows
from recdq.models.losses import norm_penalty
from recdq.models.network import rows_times, table
from recdq.models.sampling import Examples
from recdq.settings.section import Share

if TYPE_CHECKING:
    from optuna import Trial


class FISMParams(WholeMatrixParams, EntryParams):
    # A history's sum is divided by its length to this power.
    alpha: Share = 0.5
    regularisation: NonNegativeFloat = 0.1
    learning_rate: PositiveFloat = 0.02


class Network(nn.Module):
    def __init__(self, items: int, factors: int) -> None:
        super().__init__()
        self.sources, self.targets = table(items, factors, 0.01), table(items, factors, 0.01)
        self.biases = nn.Parameter(torch.zeros(items, 1))


class FISM(EntryNetwork[FISMParams]):
    """Factored item similarity model, in its ranking form FISMauc (Kabbur, Ning and Karypis, 2013).

    Score of item i: b_i + n^−α Σ h_j p_j · q_i over the history's other items j, whose weights h_j
    sum to n (at least 1). Loss: (1 − (positive − negative))² / 2, both scored from the user's row
    without the positive, plus λ/2 times the squared norms of the positive's p and both items' q.
    It steps with Adam, and biases bear no penalty.
    """

    Params = FISMParams
    reads_history = True

    def build(self, users: int, items: int) -> nn.Module:
        return Network(items, self.params.factors)

    def objective(self, train: sparse.csr_array) -> Objective:
        sources, targets = self.network.sources, self.network.targets
        rows_sum, scales = (
            fixed_product(train, self.device),
            self._scales(np.diff(train.indptr) - 1),
        )

        def loss(batch: Examples) -> torch.Tensor:
            left_out = Examples(batch.items[:, 0], batch.items)
            sums = paired_dots(rows_sum(sources), targets, *batch)
            sums = sums - paired_dots(sources, targets, *left_out)
            biases = take_rows(self.network.biases, batch.items).squeeze(2)
            scores = take_rows(scales[:, None], batch.users) * sums + biases
            misfit = (1 - scores[:, :1] + scores[:, 1:]).square().mean() / 2
            return misfit + self.params.regularisation * norm_penalty(sources, targets, left_out)

        return loss

    @torch.no_grad()
    def score(self, users: np.ndarray, history: sparse.csr_array) -> torch.Tensor:
        sources, targets = self.network.sources, self.network.targets
        sums, lengths = rows_times(history, sources) @ targets.T, history.sum(axis=1)
        scores = sums * self._scales(lengths)[:, None]
        seen = history.tocoo()
        rows, items = (torch.tensor(index, device=self.device) for index in seen.coords)
        weights = torch.tensor(seen.data, dtype=torch.float32, device=self.device)
        others = sums[rows, items] - weights * (sources * targets).sum(1)[items]
        scores[rows, items] = others * self._scales(lengths[seen.row] - seen.data)
        return scores.add_(self.network.biases.T)

    def _scales(self, lengths: np.ndarray) -> torch.Tensor:
        scales = np.maximum(lengths, 1.0) ** -self.params.alpha
        return torch.tensor(scales, dtype=torch.float32, device=self.device)

    def memory(self, users: int, items: int, entries: int) -> int:
        params = self.params
        return whole_matrix_memory(
            params, self.device, users + items, entries, 24, 2 * params.negatives
        )

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        return {
            "factors": trial.suggest_categorical("factors", [64, 128]),
            "alpha": trial.suggest_float("alpha", 0, 1),
            "regularisation": trial.suggest_float("regularisation", 1e-4, 0.1, log=True),
            "learning_rate": trial.suggest_float("learning_rate", 0.003, 0.05, log=True),
        }

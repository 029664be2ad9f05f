"""Models whose score is the dot product of a user's vector and an item's vector."""

import numpy as np
import torch
from scipy import sparse

from recdq.kernels.intrinsics import LANES
from recdq.kernels.layout import aligned, panel_count
from recdq.kernels.products import as_panels, dense_times_panels
from recdq.models.base import Model, ParamsT


class FactorModel(Model[ParamsT]):
    """A subclass's `fit` ends with the vectors set."""

    reads_history = False
    stochastic = True
    memory_remedy = "lower its `factors`"

    def set_vectors(
        self, users: torch.Tensor | np.ndarray, items: torch.Tensor | np.ndarray
    ) -> None:
        self.user_vectors, self.item_vectors = (
            torch.as_tensor(side, device=self.device).detach().contiguous()
            for side in (users, items)
        )
        if self.item_vectors.is_cpu:
            self._panels = as_panels(self.item_vectors.numpy())

    def score(self, users: np.ndarray, history: sparse.csr_array) -> torch.Tensor:
        if self.item_vectors.is_cpu:
            vectors = self.user_vectors.numpy()[users]
            scores = dense_times_panels(vectors, self._panels, len(self.item_vectors))
            return torch.from_numpy(scores)
        rows = torch.as_tensor(users, dtype=torch.int64, device=self.device)
        return self.user_vectors[rows] @ self.item_vectors.T

    def state(self) -> dict[str, torch.Tensor]:
        return {"users": self.user_vectors, "items": self.item_vectors}

    def restore(self, state: dict[str, torch.Tensor]) -> None:
        self.set_vectors(state["users"], state["items"])


def random_vectors(rows: int, factors: int, scale: float, rng: np.random.Generator) -> np.ndarray:
    """Normal vectors for the Numba kernels: padded to whole LANES with zeros, which stay zero."""
    vectors = aligned(rows, panel_count(factors) * LANES)
    vectors[:, :factors] = scale * rng.standard_normal((rows, factors), np.float32)
    vectors[:, factors:] = 0
    return vectors

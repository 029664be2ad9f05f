import numpy as np
import torch
from scipy import sparse

from recdq.models.base import Model, Validate
from recdq.settings.section import Section


class MostPopParams(Section):
    pass


class MostPop(Model[MostPopParams]):
    """The same list for everyone: an item's score is its number of users."""

    Params = MostPopParams
    reads_history = True  # it needs nothing of a user, so it serves new ones too
    stochastic = False

    def fit(self, train: sparse.csr_array, validate: Validate) -> None:
        counts = np.bincount(train.indices, minlength=train.shape[1])
        self.restore({"counts": torch.tensor(counts, dtype=torch.float32)})

    def score(self, users: np.ndarray, history: sparse.csr_array) -> torch.Tensor:
        return self._counts.repeat(len(users), 1)

    def state(self) -> dict[str, torch.Tensor]:
        return {"counts": self._counts}

    def restore(self, state: dict[str, torch.Tensor]) -> None:
        self._counts = state["counts"].to(self.device)

    def memory(self, users: int, items: int, entries: int) -> int:
        return 8 * entries + 16 * items

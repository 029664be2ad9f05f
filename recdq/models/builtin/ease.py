from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from scipy import sparse

from recdq.models import ridge
from recdq.models.base import Model, Validate
from recdq.models.inverse import inverse_memory
from recdq.models.neighbours import CELLS_AT_ONCE
from recdq.runtime.progress import step
from recdq.settings.section import Section

if TYPE_CHECKING:
    from optuna import Trial

# Scoring from the users' side costs about twice its inverse again, so it must be clearly smaller.
USER_SIDE_BELOW = 0.6


class EASEParams(Section):
    regularisation: PositiveFloat = 250.0
    # The side of the largest matrix to invert. With more users and more items, EASE is blocked.
    exact_up_to: PositiveInt = 25_000
    block_items: PositiveInt = 4096
    weights_per_item: PositiveInt = 300


class EASE(Model[EASEParams]):
    """Embarrassingly shallow autoencoder (Steck, 2019).

    Score: history @ B. Loss: ‖X − XB‖² + λ‖B‖² with diag(B) = 0, solved in closed form from the
    items' or the users' Gram matrix. Where both are larger than `exact_up_to`, it departs from the
    method: each item is regressed on a block of related items, and keeps its largest weights.
    """

    Params = EASEParams
    reads_history = True
    stochastic = False
    takes_weights = True
    cells_at_once = 24_000_000  # every call reads all of B
    memory_remedy = "lower its `exact_up_to` so that it is solved in blocks"

    def fit(self, train: sparse.csr_array, validate: Validate) -> None:
        vars(self).pop("_weights", None)  # or a refit would hold two matrices
        form, params = self._form(*train.shape), self.params
        blocks = (params.block_items, params.weights_per_item) if form is ridge.Blocked else ()
        with step("Solving EASE"):
            self._weights: ridge.Weights = form.solve(
                train, params.regularisation, self.device, *blocks
            )

    def score(self, users: np.ndarray, history: sparse.csr_array) -> torch.Tensor:
        return self._weights.score(history, self.device)

    def state(self) -> dict[str, torch.Tensor]:
        return self._weights.state()

    def restore(self, state: dict[str, torch.Tensor]) -> None:
        self._weights = ridge.weights_from_state(state, self.device)

    def memory(self, users: int, items: int, entries: int) -> int:
        form = self._form(users, items)
        scratch = 40 * entries + 24 * CELLS_AT_ONCE
        if form is ridge.Blocked:
            per_item = 32 * self.params.weights_per_item + 64 * ridge.NEIGHBOURS_FOR_BLOCKS
            side = min(items, self.params.block_items)
            block = 6 * side**2 + inverse_memory(side, users, self.device)
            return scratch + block + items * per_item
        side = users if form is ridge.UserSide else items
        return scratch + inverse_memory(side, users + items - side, self.device)

    def host_memory(self, users: int, items: int, entries: int) -> int:
        return EASE(self.params).memory(users, items, entries)  # saving brings the weights back

    def _form(self, users: int, items: int) -> Any:
        limit = self.params.exact_up_to
        if min(users, items) > limit:
            return ridge.Blocked
        return (
            ridge.UserSide if users < USER_SIDE_BELOW * items or items > limit else ridge.ItemSide
        )

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        return {"regularisation": trial.suggest_float("regularisation", 1, 10_000, log=True)}

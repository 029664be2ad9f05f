from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import sparse

from recdq.models.base import Validate
from recdq.models.factors import FactorModel, random_vectors
from recdq.models.kernels.least_squares import improve_vectors
from recdq.runtime.progress import step
from recdq.settings.section import Section

if TYPE_CHECKING:
    from optuna import Trial


class WMFParams(Section):
    factors: PositiveInt = 64
    regularisation: PositiveFloat = 35.0
    # An entry weighs 1 + alpha, and any other cell 1.
    alpha: NonNegativeFloat = 4.0
    epochs: PositiveInt = 10
    # Conjugate-gradient steps for each vector in each epoch.
    solver_steps: PositiveInt = 3


class WMF(FactorModel[WMFParams]):
    """Weighted matrix factorisation (Hu, Koren and Volinsky, 2008).

    Score: p_u · q_i. Loss: Σ (1 + α x_ui)(x_ui − p_u · q_i)² over all cells, plus λ(‖P‖² + ‖Q‖²).
    It alternates between the sides, with a few conjugate-gradient steps from the last vectors in
    place of each exact solution (Takács et al., 2011). It fits on the CPU on any device.
    """

    Params = WMFParams

    def fit(self, train: sparse.csr_array, validate: Validate) -> None:
        params, rng, transposed = self.params, np.random.default_rng(self.seed), train.T.tocsr()
        users, items = (random_vectors(rows, params.factors, 0.1, rng) for rows in train.shape)
        settings = (params.alpha, params.regularisation, params.solver_steps)
        with step("Training WMF", params.epochs) as advance:
            for _ in range(params.epochs):
                improve_vectors(train, users, items, *settings)
                improve_vectors(transposed, items, users, *settings)
                advance()
        self.set_vectors(users[:, : params.factors], items[:, : params.factors])

    def memory(self, users: int, items: int, entries: int) -> int:
        width = self.params.factors + 64
        return 12 * width * (users + items) + 20 * entries + 80 * width**2

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        return {
            "factors": trial.suggest_categorical("factors", [32, 64, 128, 256]),
            "regularisation": trial.suggest_float("regularisation", 0.1, 300, log=True),
            "alpha": trial.suggest_float("alpha", 0.5, 100, log=True),
        }

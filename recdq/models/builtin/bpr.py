from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import sparse

from recdq.models.base import Validate
from recdq.models.factors import FactorModel, random_vectors
from recdq.models.kernels.pairwise_descent import descend_epoch
from recdq.models.training import TrainingParams, train_until_best

if TYPE_CHECKING:
    from optuna import Trial


class BPRParams(TrainingParams):
    factors: PositiveInt = 64
    regularisation: NonNegativeFloat = 0.015
    learning_rate: PositiveFloat = 0.06
    # Epochs after which the rate has halved. It falls as 1 / (1 + epoch / halving_epochs).
    halving_epochs: PositiveFloat = 30.0
    epochs: PositiveInt = 300
    validate_every: PositiveInt = 10
    patience: PositiveInt = 3


class BPR(FactorModel[BPRParams]):
    """Matrix factorisation with Bayesian personalised ranking (Rendle et al., 2009).

    Score: p_u · q_i. Loss: −log σ(p_u · (q_i − q_j)) + λ/2 (‖p_u‖² + ‖q_i‖² + ‖q_j‖²) for an item i
    that the user has and a uniform one j that they lack, by plain stochastic gradient descent.
    Unlike the paper's bootstrap, an epoch visits every entry once, user by user in random order.
    It fits on the CPU on any device.
    """

    Params = BPRParams

    def fit(self, train: sparse.csr_array, validate: Validate) -> None:
        params, rng = self.params, np.random.default_rng(self.seed)
        sides = [random_vectors(rows, params.factors, 0.01, rng) for rows in train.shape]
        users, items = sides
        rates = (params.learning_rate / (1 + epoch / params.halving_epochs) for epoch in count())
        train_until_best(
            self,
            lambda: descend_epoch(train, users, items, next(rates), params.regularisation, rng),
            validate,
            lambda: self.set_vectors(*(side[:, : params.factors] for side in sides)),
        )

    def memory(self, users: int, items: int, entries: int) -> int:
        return 20 * (self.params.factors + 64) * (users + items) + 12 * entries

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        return {
            "factors": trial.suggest_categorical("factors", [32, 64, 128, 256]),
            "regularisation": trial.suggest_float("regularisation", 1e-3, 0.1, log=True),
            "learning_rate": trial.suggest_float("learning_rate", 0.01, 0.2, log=True),
        }

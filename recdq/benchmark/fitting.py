"""Fitting one arm: early stopping and the recipe's choice, both on validation rows."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from recdq.benchmark.evaluator import Evaluator, require_validation
from recdq.benchmark.metrics import HEADLINE, column
from recdq.benchmark.recipes import RECIPES, Variant
from recdq.benchmark.split import TrainingData, users_of
from recdq.benchmark.summary import ArmSummary
from recdq.matrix.entries import Entries, Matrix
from recdq.models.base import Model
from recdq.models.registry import check_memory, create_model
from recdq.runtime.machine import resolve_device
from recdq.settings import Settings

EARLY_STOPPING_USERS = 2_000
CHOOSING_USERS = 10_000


@dataclass(frozen=True)
class Fit:
    model: Model
    matrix: Matrix
    variant: Variant
    seconds: float


class Trainer:
    def __init__(
        self,
        data: TrainingData,
        settings: Settings,
        arm: ArmSummary,
        params: dict[str, Any],
        whole_histories: bool = True,
    ) -> None:
        """Without `whole_histories`, a model scores from the rows that the recipe kept."""
        self._whole_histories = whole_histories
        self._data, self._settings, self._arm = data, settings, arm
        self._recipe = RECIPES[arm.recipe]
        self._params = params | settings.benchmark.params.get(arm.model, {})

    def fits(self) -> Iterator[Fit]:
        """The recipe's best variant, then the same under other seeds if a seed could matter.

        The first fit's seconds include the variants that lost.
        """
        variants = self._variants(0)
        best, best_score, chosen, fit, seconds = None, -1.0, 0, None, 0.0
        for index, variant in enumerate(variants):
            if fit is not None and fit.variant.rows is variant.rows:
                fit = replace(fit, variant=variant)
            else:
                fit = self._fit(variant, 0)
                seconds += fit.seconds
            score = self.validation_score(fit, HEADLINE) if len(variants) > 1 else 0.0
            if score > best_score:  # a tie goes to the earlier, which is nearer to vanilla
                best, best_score, chosen = fit, score, index
        assert best is not None
        yield replace(best, seconds=seconds)
        if best.model.stochastic or self._recipe.stochastic:
            del best, fit  # frees the model's memory for the next
            for repeat in range(1, self._settings.benchmark.seeds):
                yield self._fit(self._variants(repeat)[chosen], repeat)

    def results(self, fit: Fit, users: np.ndarray, test: Entries | None = None) -> np.ndarray:
        return self.exam(fit, users, test).results(fit.model)

    def exam(self, fit: Fit, users: np.ndarray, test: Entries | None = None) -> Evaluator:
        half_life, known = fit.variant.half_life, self._known(fit.variant)
        return Evaluator(self._data, self._settings, fit.matrix, users, half_life, test, known)

    def validation_score(self, fit: Fit, metric: str) -> float:
        """On the segment that the arm is judged on, or on everyone if that has no users."""
        require_validation(self._data)
        users = users_of(self._data.validation)
        users = users[dict(self._data.segments.masks(users)).get(self._arm.judged_on, slice(None))]
        results = self.results(fit, self._data.ties.sample(users, CHOOSING_USERS))
        return float(column(results, metric).mean())

    def _variants(self, repeat: int) -> list[Variant]:
        return self._recipe.variants(self._data, self._settings.benchmark, self._arm.share, repeat)

    def _known(self, variant: Variant) -> Entries | None:
        return None if self._whole_histories else self._data.train.take(variant.rows)

    def _fit(self, variant: Variant, repeat: int) -> Fit:
        data, settings = self._data, self._settings
        matrix = data.train.take(variant.rows).to_matrix()
        seed = (settings.seed * settings.benchmark.seeds + repeat) % 2**32
        model = create_model(self._arm.model, self._params, resolve_device(settings.device), seed)
        check_memory(model, len(matrix.users), len(matrix.items), matrix.csr.nnz)

        @cache
        def exam() -> Evaluator:
            require_validation(data)
            everyone = users_of(data.validation)
            fitted = np.intersect1d(everyone, matrix.users, assume_unique=True)
            users = data.ties.sample(fitted if len(fitted) else everyone, EARLY_STOPPING_USERS)
            return Evaluator(data, settings, matrix, users, known=self._known(variant))

        start = time.perf_counter()
        model.fit(matrix.csr, lambda now: float(column(exam().results(now), HEADLINE).mean()))
        return Fit(model, matrix, variant, time.perf_counter() - start)

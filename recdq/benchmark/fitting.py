"""Fitting one arm: choices and early stopping on validation rows, and the refit that follows."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import groupby
from typing import Any

import numpy as np

from recdq.benchmark.evaluator import Evaluator, require_validation
from recdq.benchmark.metrics import HEADLINE, column
from recdq.benchmark.recipes import RECIPES
from recdq.benchmark.recipes.base import Variant
from recdq.benchmark.split import TrainingData, users_of
from recdq.benchmark.summary import ArmSummary
from recdq.matrix.entries import Entries, Matrix
from recdq.models.base import Model
from recdq.models.registry import check_memory, create_model
from recdq.runtime.devices import Placement
from recdq.settings import Settings

EARLY_STOPPING_USERS = 2_000
CHOOSING_USERS = 10_000


@dataclass(frozen=True)
class Fit:
    """A fitted model, and what it takes to fit it the same way on other rows."""

    model: Model
    data: TrainingData
    matrix: Matrix
    variant: Variant
    seconds: float
    curve: list[float]  # the validation scores that the model asked for, in order
    chosen: int = 0  # the variant's place among the recipe's


class Trainer:
    """Fits one model under one recipe."""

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
        self.placement = Placement(settings.device, arm.key)

    def choose(self) -> Fit:
        """The variant that validation favours. Its seconds include the variants that lost."""
        data = self._data.choosing
        variants = self._variants(data, 0)
        if len(variants) == 1:
            return self._fit(data, variants[0], 0)
        users, results, seconds = self._choosing_users(), list[np.ndarray](), 0.0
        for _, group in groupby(variants, lambda each: (id(each.rows), id(each.weights))):
            same_fit = list(group)
            fit = self._fit(data, same_fit[0], 0)
            seconds += fit.seconds
            for _, boosted in groupby(same_fit, lambda each: each.half_life):
                same_scores = list(boosted)
                evaluator = self.evaluator(replace(fit, variant=same_scores[0]), users)
                lists = evaluator.lists_under(fit.model, [each.boost for each in same_scores])
                results += [column(evaluator.metrics(each), HEADLINE) for each in lists]
            if (chosen := surest_gain(results)) >= len(results) - len(same_fit):
                best = replace(fit, variant=variants[chosen], chosen=chosen)
            del fit  # or a third model is in memory during the next fit
        return replace(best, seconds=seconds)

    def fits(self, first: Fit | None = None) -> Iterator[Fit]:
        """The fits to test: `choose`'s variant, under each seed if a seed could matter."""
        first = first or self.choose()
        chosen, curve, seconds = first.chosen, first.curve, first.seconds
        varies = first.model.stochastic or self._recipe.stochastic
        if self._data.earlier:
            del first  # frees the model's memory for the next
            first = self.refit(chosen, curve)
            seconds += first.seconds
        yield replace(first, seconds=seconds)
        del first
        for repeat in range(1, self._settings.benchmark.seeds if varies else 1):
            yield self.refit(chosen, curve if self._data.earlier else None, repeat)

    def refit(self, chosen: int, curve: list[float] | None, repeat: int = 0) -> Fit:
        """A variant on all of the trainer's rows.

        Given a `curve`, the model is told those validation scores again, so it stops where it did
        then and needs no validation rows.
        """
        variant = self._variants(self._data, repeat)[chosen]
        return replace(self._fit(self._data, variant, repeat, curve), chosen=chosen)

    def results(self, fit: Fit, users: np.ndarray, test: Entries | None = None) -> np.ndarray:
        return self.evaluator(fit, users, test).results(fit.model)

    def evaluator(self, fit: Fit, users: np.ndarray, test: Entries | None = None) -> Evaluator:
        data, variant = fit.data, fit.variant
        known, half_life = self._known(data, variant), variant.half_life
        return Evaluator(
            data, self._settings, fit.matrix, users, half_life, test, known, variant.boost
        )

    def validation_score(self, fit: Fit, metric: str) -> float:
        return float(column(self.results(fit, self._choosing_users()), metric).mean())

    def _choosing_users(self) -> np.ndarray:
        """Of the segment that the arm is judged on, or of everyone if that has no users."""
        require_validation(data := self._data.choosing)
        users = users_of(data.validation)
        users = users[dict(data.segments.masks(users)).get(self._arm.judged_on, slice(None))]
        return data.ties.sample(users, CHOOSING_USERS)

    def _variants(self, data: TrainingData, repeat: int) -> list[Variant]:
        return self._recipe.variants(data, self._settings.benchmark, self._arm.share, repeat)

    def _known(self, data: TrainingData, variant: Variant) -> Entries | None:
        return None if self._whole_histories else data.train.take(variant.rows)

    def _fit(
        self, data: TrainingData, variant: Variant, repeat: int, replay: list[float] | None = None
    ) -> Fit:
        return self.placement.run(partial(self._fit_on, data, variant, repeat, replay))

    def _fit_on(
        self,
        data: TrainingData,
        variant: Variant,
        repeat: int,
        replay: list[float] | None,
        device: str,
    ) -> Fit:
        settings, curve = self._settings, list[float]()
        matrix = replace(data.train.take(variant.rows), rating=variant.weights).to_matrix(
            rated=True
        )
        seed = (settings.seed * settings.benchmark.seeds + repeat) % 2**32
        model = create_model(self._arm.model, self._params, device, seed)
        check_memory(model, len(matrix.users), len(matrix.items), matrix.csr.nnz)

        @cache
        def evaluator() -> Evaluator:
            require_validation(data)
            everyone = users_of(data.validation)
            fitted = np.intersect1d(everyone, matrix.users, assume_unique=True)
            users = data.ties.sample(fitted if len(fitted) else everyone, EARLY_STOPPING_USERS)
            return Evaluator(data, settings, matrix, users, known=self._known(data, variant))

        def validate(now: Model) -> float:
            if replay is None:
                curve.append(float(column(evaluator().results(now), HEADLINE).mean()))
            else:
                curve.append(replay[len(curve)] if len(curve) < len(replay) else -math.inf)
            return curve[-1]

        start = time.perf_counter()
        model.fit(matrix.csr, validate)
        return Fit(model, data, matrix, variant, time.perf_counter() - start, curve)


def surest_gain(results: list[np.ndarray]) -> int:
    """The place of the per-user results whose gain over the first, less its standard error, is
    largest. So noise alone seldom moves a recipe from its variant nearest to vanilla."""
    gains = np.array(results) - results[0]
    return int(np.argmax(gains.mean(1) - gains.std(1) / math.sqrt(gains.shape[1])))

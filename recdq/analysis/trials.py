"""Training for an analysis or a study: the benchmark's parts, under the papers' protocols."""

from typing import Any

import numpy as np

from recdq.benchmark.fitting import Trainer
from recdq.benchmark.outcome import Outcome
from recdq.benchmark.split import TrainingData, users_of
from recdq.benchmark.stages import attempt, check_names
from recdq.benchmark.summary import ArmSummary
from recdq.errors import RecdqError
from recdq.matrix.entries import Entries
from recdq.runtime.machine import resolve_device
from recdq.settings import Settings


def with_benchmark(settings: Settings, **changes: Any) -> Settings:
    """Also refuses an unknown model or a missing GPU, before any work is done."""
    changed = settings.model_copy(
        update={"benchmark": settings.benchmark.model_copy(update=changes)}
    )
    check_names(changed)
    resolve_device(changed.device)
    return changed


def first_fit(data: TrainingData, test: Entries, settings: Settings, arm: ArmSummary) -> Outcome:
    """One seed's lists and results."""

    def run() -> Outcome:
        trainer, users = Trainer(data, settings, arm, {}), users_of(test)
        fit = next(trainer.fits())
        evaluator = trainer.evaluator(fit, users, test)
        lists = evaluator.lists(fit.model)
        validators = users_of(data.validation)
        validation = trainer.results(fit, validators) if len(validators) else None
        return Outcome(arm, evaluator.metrics(lists)[np.newaxis], validation, lists=lists)

    return attempt(arm, run)


def require_a_result(outcomes: list[Outcome]) -> None:
    if all(outcome.test is None for outcome in outcomes):
        arm = outcomes[0].arm
        raise RecdqError(f"No model could be trained; {arm.model} failed with: {arm.error}")

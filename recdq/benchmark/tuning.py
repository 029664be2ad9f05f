"""Hyperparameter search on validation Recall@20, with the same number of trials for every arm."""

import logging
import math
import time
from collections.abc import Callable
from typing import Any

import optuna

from recdq.benchmark.evaluator import require_validation
from recdq.benchmark.fitting import Trainer
from recdq.benchmark.plan import make_plan, sample_users
from recdq.benchmark.recipes import VANILLA
from recdq.benchmark.split import TrainingData
from recdq.benchmark.stages import check_names
from recdq.benchmark.summary import ArmSummary
from recdq.events.coded import Events
from recdq.models.registry import model_class
from recdq.runtime.machine import resolve_device
from recdq.runtime.progress import step
from recdq.settings import Settings

logger = logging.getLogger(__name__)
OBJECTIVE = "recall@20"
Params = dict[str, Any]


def tune(events: Events, settings: Settings) -> dict[str, Params]:
    """The best parameters for each arm key. An arm whose every trial failed has none.

    A budget in minutes stops a model's vanilla, and its challengers then get as many trials as
    that made: with equal minutes, the ones that train on less would get more.
    """
    check_names(settings)
    if settings.device == "cuda":
        resolve_device(settings.device)
    plan, data, _ = make_plan(sample_users(events, settings)[0], settings)
    require_validation(data.choosing)
    budget = settings.benchmark.tuning
    tuned = {}
    for key, arm in plan.arms.items():
        if plan.tuned_as(key) != key:
            continue
        minutes = None
        if arm.recipe == VANILLA:
            trials, minutes = budget.trials, budget.minutes
        tried = search(data, settings, arm, trials, minutes)
        if arm.recipe == VANILLA:
            trials = len(tried)
        if scored := [(score, params) for score, params in tried if score is not None]:
            tuned[key] = max(scored, key=lambda trial: trial[0])[1]
    return tuned


def search(
    data: TrainingData, settings: Settings, arm: ArmSummary, trials: int, minutes: float | None
) -> list[tuple[float | None, Params]]:
    """Each trial's score, None if it failed, and parameters. The first has the defaults."""
    deadline = time.monotonic() + 60 * (minutes or math.inf)
    fixed = settings.benchmark.params.get(arm.model, {})
    study = _quiet_study(settings.seed)
    tried: list[tuple[float | None, Params]] = []

    def attempt(params: Params, advance: Callable[[], None]) -> float | None:
        trainer = Trainer(data, settings, arm, params)
        try:
            score = trainer.validation_score(trainer.choose(), OBJECTIVE)
        except Exception as error:  # some parameters diverge or do not fit in memory
            logger.warning("A trial of %s with %s failed: %s", arm.key, params, error)
            score = None
        tried.append((score, params))
        advance()
        return score

    with step(f"Tuning {arm.key}", trials) as advance:
        attempt({}, advance)
        while len(tried) < trials and time.monotonic() < deadline:
            trial = study.ask()
            space = model_class(arm.model).search_space(trial)
            params = {name: value for name, value in space.items() if name not in fixed}
            if not params:
                break
            score = attempt(params, advance)
            study.tell(trial, score, optuna.trial.TrialState.FAIL if score is None else None)
    return tried


def _quiet_study(seed: int) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    return optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))

"""Running one arm under every seed, and testing each fit."""

from pathlib import Path
from typing import Any

import numpy as np

from recdq.benchmark.artifacts import keep_fit
from recdq.benchmark.fitting import Trainer
from recdq.benchmark.outcome import Outcome
from recdq.benchmark.recipes import VANILLA
from recdq.benchmark.split import Prepared, users_of
from recdq.benchmark.summary import ArmSummary
from recdq.matrix.entries import Entries
from recdq.settings import Settings


def run_arm(
    data: Prepared,
    test: Entries,
    settings: Settings,
    arm: ArmSummary,
    params: dict[str, Any],
    for_routing: bool,
    keep: Path | None,
) -> Outcome:
    trainer = Trainer(data, settings, arm, params)
    on_test: list[np.ndarray] = []
    on_validation, first_lists = [], None
    for fit in trainer.fits():
        exam = trainer.exam(fit, users_of(test), test)
        lists = exam.lists(fit.model)
        if not on_test:
            first = {
                "share": fit.variant.share,
                "choice": fit.variant.choice,
                "data_share": float(fit.variant.rows.mean()),
                "fit_seconds": fit.seconds,
            }
            if arm.recipe == VANILLA:
                first_lists = lists.astype(np.int32)
            if keep is not None:
                keep_fit(fit, arm.model, data, settings, keep / arm.key)
        on_test.append(exam.mark(lists))
        if for_routing and len(data.validation):
            on_validation.append(trainer.results(fit, users_of(data.validation)))
        del fit, exam  # or two models are in memory at once
    arm = arm.model_copy(update=first | {"seeds": len(on_test)})
    validation = np.mean(on_validation, 0) if on_validation else None
    return Outcome(arm, np.stack(on_test), validation, lists=first_lists)

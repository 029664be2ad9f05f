"""Running one arm under every seed, and testing each fit."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recdq.benchmark.evaluator import cut_out, history, masked
from recdq.benchmark.fitting import Fit, Trainer
from recdq.benchmark.outcome import Outcome
from recdq.benchmark.recipes import VANILLA
from recdq.benchmark.split import TrainingData, users_of
from recdq.benchmark.summary import ArmSummary
from recdq.matrix.entries import Entries
from recdq.models.saved import save_model
from recdq.settings import Settings

ROWS = "rows.parquet"


def run_arm(
    data: TrainingData,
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


def keep_fit(fit: Fit, model: str, data: TrainingData, settings: Settings, folder: Path) -> None:
    """Saved with the history and the mask that it was tested with, so it gives the same lists."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = data.train.take(fit.variant.rows)
    columns = {
        "user": data.user_ids.take(rows.user),
        "item": data.item_ids.take(rows.item),
        "decile": data.segments.decile[rows.user].astype(np.int8),
    }
    pq.write_table(pa.table(columns), folder / ROWS)

    weights = history(data, settings, fit.variant.half_life)
    # A saved model masks every stored entry, so items that are only masked get a weight of 0.
    stored = weights + masked(data, settings, at_test_time=True)
    stored.data = weights[stored.nonzero()]
    users, matrix = np.flatnonzero(np.diff(stored.indptr)), fit.matrix
    ids = data.user_ids.take(matrix.users), data.item_ids.take(matrix.items)
    served = cut_out(stored, users, matrix.items), data.user_ids.take(users)
    save_model(folder, model, fit.model, matrix.csr, *ids, *served)

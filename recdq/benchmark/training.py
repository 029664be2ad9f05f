"""Running one arm: every seed's test results, and what the user takes away."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recdq.benchmark.fitting import Fit, Trainer
from recdq.benchmark.outcome import Outcome
from recdq.benchmark.prepared import Prepared, users_of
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
    on_validation = []
    for fit in trainer.fits():
        if not on_test:
            first = {
                "share": fit.variant.share,
                "choice": fit.variant.choice,
                "data_share": float(fit.variant.rows.mean()),
                "fit_seconds": fit.seconds,
            }
            if keep is not None:
                _keep(fit, data, settings, keep / arm.key)
        on_test.append(trainer.results(fit, users_of(test), test))
        if for_routing and len(data.validation):
            on_validation.append(trainer.results(fit, users_of(data.validation)))
        del fit  # or two models are in memory at once
    arm = arm.model_copy(update=first | {"seeds": len(on_test)})
    return Outcome(arm, np.stack(on_test), np.mean(on_validation, 0) if on_validation else None)


def _keep(fit: Fit, data: Prepared, settings: Settings, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rows = data.train.take(fit.variant.rows)
    columns = {
        "user": data.user_ids.take(rows.user),
        "item": data.item_ids.take(rows.item),
        "decile": data.segments.decile[rows.user].astype(np.int8),
    }
    pq.write_table(pa.table(columns), folder / "rows.parquet")

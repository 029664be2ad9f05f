"""Running an arm under every seed, refitting the recommended one, and saving their models."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recdq.benchmark.evaluator import cut_out, history, masked
from recdq.benchmark.fitting import CHOOSING_USERS, Fit, Trainer
from recdq.benchmark.outcome import Outcome
from recdq.benchmark.protocols import users_of, whole_window
from recdq.benchmark.recipes import RECIPES, VANILLA
from recdq.benchmark.split import TrainingData
from recdq.benchmark.summary import ArmSummary
from recdq.events.coded import Events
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
    """Choose on validation, then test each seed's fit. The first goes to `keep / arm.key`."""
    trainer = Trainer(data, settings, arm, params)
    # A GPU can also fail while it ranks, and then the whole arm starts again.
    return trainer.placement.run(
        lambda _: _test_fits(trainer, test, settings, arm, for_routing, keep)
    )


def _test_fits(
    trainer: Trainer,
    test: Entries,
    settings: Settings,
    arm: ArmSummary,
    for_routing: bool,
    keep: Path | None,
) -> Outcome:
    fit = trainer.choose()
    found = _on_validation(trainer, fit, for_routing)
    found.update(chosen=fit.chosen, curve=np.array(fit.curve))
    fits = trainer.fits(fit)
    del fit  # or two models are in memory at once
    results: list[np.ndarray] = []
    served = []
    for fit in fits:
        evaluator = trainer.evaluator(fit, users_of(test), test)
        lists = evaluator.lists(fit.model)
        if not results:
            first = {
                "share": fit.variant.share,
                "choice": fit.variant.choice,
                "data_share": float(fit.variant.rows.mean()),
                "fit_seconds": fit.seconds,
            }
            if arm.recipe == VANILLA:
                found["lists"] = lists.astype(np.int32)
            if keep is not None:
                save_fit(fit, arm.model, settings, keep / arm.key)
        results.append(evaluator.metrics(lists))
        served.append(evaluator.as_served(lists))
        where = trainer.placement.fields() | {"device": fit.model.device}
        del fit, evaluator
    arm = arm.model_copy(update=first | where | {"seeds": len(results)})
    return Outcome(arm, np.stack(results), served=np.stack(served), **found)


def _on_validation(trainer: Trainer, fit: Fit, for_routing: bool) -> dict[str, Any]:
    if not len(users := users_of(fit.data.validation)):
        return {}
    evaluator = trainer.evaluator(fit, fit.data.ties.sample(users, CHOOSING_USERS))
    return {
        "served_validation": float(evaluator.as_served(evaluator.lists(fit.model)).mean()),
        "validation": trainer.results(fit, users) if for_routing else None,
    }


def refit_on_window(
    events: Events, data: TrainingData, settings: Settings, tested: Outcome, folder: Path
) -> Outcome:
    """Fit a tested arm on all the events, test rows included, with the choices that it made."""
    assert tested.curve is not None
    arm, parts = tested.arm, whole_window(events, settings)
    with_errors = RECIPES[arm.recipe].needs_errors
    window = TrainingData.of(events, parts, data.ties, settings, with_errors, data.choosing)
    fit = Trainer(window, settings, arm, arm.params).refit(tested.chosen, tested.curve.tolist())
    save_fit(fit, arm.model, settings, folder)
    return Outcome(arm)


def save_fit(fit: Fit, model: str, settings: Settings, folder: Path) -> None:
    """Save a model and its training rows, with the history and mask that give the tested lists."""
    folder.mkdir(parents=True, exist_ok=True)
    data, matrix, boost = fit.data, fit.matrix, fit.variant.boost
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
    users = np.flatnonzero(np.diff(stored.indptr))
    ids = data.user_ids.take(matrix.users), data.item_ids.take(matrix.items)
    served = cut_out(stored, users, matrix.items), data.user_ids.take(users)
    sales, boost = data.sales[matrix.items], None if boost is None else boost[matrix.items]
    save_model(folder, model, fit.model, matrix.csr, *ids, *served, sales=sales, boost=boost)

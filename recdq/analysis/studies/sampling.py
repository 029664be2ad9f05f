"""Experiment 2 (§4.4): is a model better off with only each user's least complex entries?"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from recdq.analysis.studies.checkpoints import fingerprint, folder_for
from recdq.analysis.studies.summary import METRICS, CurvePoint, SamplingSummary
from recdq.analysis.trials import require_a_result, with_benchmark
from recdq.benchmark.comparison import compare_outcomes
from recdq.benchmark.fitting import Trainer
from recdq.benchmark.metrics import HEADLINE, column
from recdq.benchmark.outcome import Outcome
from recdq.benchmark.plan import make_plan
from recdq.benchmark.recipes import VANILLA
from recdq.benchmark.segments import ALL
from recdq.benchmark.split import TrainingData, users_of
from recdq.benchmark.stages import attempt
from recdq.benchmark.summary import ArmSummary, Verdict
from recdq.benchmark.verdicts import compare_paired
from recdq.errors import InputError
from recdq.events.coded import Events
from recdq.matrix.entries import Entries
from recdq.runtime.progress import step
from recdq.settings import Settings

STRATEGIES = ("sc-low", "sc-high", "random", "temporal")
SHARES = tuple(tenths / 10 for tenths in range(1, 11))


def study_sampling(
    events: Events, settings: Settings, checkpoints: Path, shares: Sequence[float] = SHARES
) -> SamplingSummary:
    # At a share of 1 every strategy is vanilla, which is trained once.
    partial = tuple(sorted({share for share in shares if share < 1}))
    if not partial:
        raise InputError("The sampling study needs a share below 1 to compare with all the data.")
    settings = with_benchmark(settings, protocol="last-event", recipes=STRATEGIES, shares=partial)
    events = replace(events, part=None)
    plan, data, test = make_plan(events, settings)
    folder = folder_for(checkpoints, f"sampling {fingerprint(events)}", settings)
    outcomes = []
    with step("Training on samples", len(plan.arms)) as advance:
        for arm in plan.arms.values():
            outcome = Outcome.load(folder, arm)
            if outcome.test is None:  # not reached before, or failed and worth another try
                outcome = _train(data, test, settings, arm)
                outcome.save(folder)
            outcomes.append(outcome)
            advance()
    require_a_result([outcome for outcome in outcomes if outcome.arm.recipe == VANILLA])
    return SamplingSummary(
        dataset=settings.dataset,
        confidence=settings.benchmark.confidence,
        split=plan.split,
        points=_points(outcomes, users_of(test), data, settings),
        failures={o.arm.key: o.arm.error for o in outcomes if o.arm.error},
    )


def _train(data: TrainingData, test: Entries, settings: Settings, arm: ArmSummary) -> Outcome:
    def run() -> Outcome:
        trainer = Trainer(data, settings, arm, {}, whole_histories=False)
        results = [trainer.results(fit, users_of(test), test) for fit in trainer.fits()]
        return Outcome(arm, np.stack(results))

    return attempt(arm, run)


def _points(
    outcomes: list[Outcome], users: np.ndarray, data: TrainingData, settings: Settings
) -> list[CurvePoint]:
    table, _ = compare_outcomes(outcomes, users, data.segments, settings.benchmark)
    against_random = _against_random(outcomes, settings)
    trained = {(o.arm.model, o.arm.recipe): None for o in outcomes if o.test is not None}
    points = []
    for row in table.to_pylist():
        if row["segment"] != ALL or row["metric"] not in METRICS:
            continue
        if row["recipe"] == VANILLA:
            row |= dict.fromkeys(("rpa", "rpa_low", "rpa_high"), 0.0 if row["value"] else None)
            ends = [r for model, r in trained if model == row["model"] and r != VANILLA]
            points += [CurvePoint(**row | {"recipe": recipe}) for recipe in ends]
            continue
        if (row["recipe"], row["metric"]) == ("sc-low", HEADLINE):
            row["against_random"] = against_random.get((row["model"], row["share"]))
        points.append(CurvePoint(**row))
    return sorted(points, key=lambda point: point.share)


def _against_random(outcomes: list[Outcome], settings: Settings) -> dict[tuple, Verdict]:
    low, random = (
        {
            (o.arm.model, o.arm.share): column(o.test, HEADLINE)
            for o in outcomes
            if o.arm.recipe == recipe and o.test is not None
        }
        for recipe in ("sc-low", "random")
    )
    both = low.keys() & random.keys()
    alpha, margin = 1 - settings.benchmark.confidence, settings.benchmark.margin
    return {k: compare_paired(low[k], random[k], alpha / len(both), margin).verdict for k in both}

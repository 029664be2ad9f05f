"""Per-user results as rows by segment and metric, with each challenger's verdicts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from recdq.benchmark.metrics import HEADLINE, METRICS, column
from recdq.benchmark.outcome import Outcome
from recdq.benchmark.recipes import VANILLA
from recdq.benchmark.segments import ALL, COLD, DECILES, Segments
from recdq.benchmark.summary import ArmSummary, Contrast
from recdq.benchmark.verdicts import Estimate, compare_paired, estimate
from recdq.settings.benchmark import BenchmarkSettings

COLUMNS = [
    *("model", "recipe", "share", "segment", "metric", "value", "low", "high", "users"),
    *("verdict", "fit_seconds", "difference", "difference_low", "difference_high"),
    *("rpa", "rpa_low", "rpa_high", "data_share", "mean_items"),
]
Row = dict[str, Any]
Rows = dict[tuple[str, str], Row]  # by segment and metric
_TEXT = ("lists", "model", "recipe", "segment", "metric", "verdict")


def compare_outcomes(
    outcomes: list[Outcome], users: np.ndarray, segments: Segments, settings: BenchmarkSettings
) -> tuple[pa.Table, list[ArmSummary]]:
    """Each challenger against its own model's vanilla.

    Bonferroni's correction has two families: the verdicts that a summary quotes, and all others.
    """
    vanillas = {o.arm.model: o.test for o in outcomes if o.arm.recipe == VANILLA}
    masks, n_items = segments.masks_with_cold(users), segments.n_items[users]
    quoted_alpha = headline_alpha(outcomes, settings)
    challengers = max(len(outcomes) - len(vanillas), 1)
    other_alpha = (1 - settings.confidence) / (challengers * len(masks) * len(METRICS))
    table: list[Row] = []
    arms = []
    for outcome in outcomes:
        arm = outcome.arm
        if outcome.test is not None:
            vanilla = None if arm.recipe == VANILLA else vanillas[arm.model]
            alphas = {(segment, HEADLINE): quoted_alpha for segment in (ALL, arm.judged_on)}
            rows = accuracy_rows(outcome.test, masks, n_items, settings)
            if vanilla is not None:
                add_verdicts(rows, outcome.test, vanilla, masks, alphas, other_alpha, settings)
                arm = arm.model_copy(update=_judgement(rows, arm.judged_on))
            named = outcome.arm.model_dump(include=set(COLUMNS), exclude_none=True)
            table += [row | named for row in rows.values()]
            arm = arm.model_copy(update=headlines(rows))
        arms.append(arm)
    return to_table(table, COLUMNS), arms


def headline_alpha(outcomes: list[Outcome], settings: BenchmarkSettings) -> float:
    """The chance of a false verdict that each of a summary's verdicts against vanilla may have."""
    quoted = sum(len({ALL, o.arm.judged_on}) for o in outcomes if o.arm.recipe != VANILLA)
    return (1 - settings.confidence) / max(quoted, 1)


def _judgement(rows: Rows, judged_on: str) -> Row:
    own = contrast(rows, judged_on)
    overall = None if judged_on == ALL else contrast(rows, ALL)
    return own.model_dump(exclude={"users"}) | {"judged_users": own.users, "overall": overall}


def contrast(rows: Rows, segment: str) -> Contrast:
    nobody = {"verdict": "inconclusive", "users": 0}
    return Contrast.model_validate(rows.get((segment, HEADLINE), nobody))


def accuracy_rows(
    results: np.ndarray,
    masks: Mapping[str, np.ndarray],
    n_items: np.ndarray,
    settings: BenchmarkSettings,
) -> Rows:
    """A row for each segment and metric. `results` is seeds × users × metrics."""
    rows = {}
    for segment, members in masks.items():
        of_segment = results[:, members]
        shared = {"users": of_segment.shape[1], "mean_items": float(n_items[members].mean())}
        for metric in METRICS:
            value = estimate(column(of_segment, metric), 1 - settings.confidence)
            rows[segment, metric] = {"segment": segment, "metric": metric} | shared | vars(value)
    return rows


def add_verdicts(
    rows: Rows,
    results: np.ndarray,
    baseline: np.ndarray,
    masks: Mapping[str, np.ndarray],
    alphas: Mapping[tuple[str, str], float],
    other_alpha: float,
    settings: BenchmarkSettings,
) -> None:
    """Give each row its paired comparison, at the level in `alphas` or else at `other_alpha`."""
    for segment, members in masks.items():
        new, old = results[:, members], baseline[:, members]
        for metric in METRICS:
            alpha = alphas.get((segment, metric), other_alpha)
            found = compare_paired(column(new, metric), column(old, metric), alpha, settings.margin)
            rows[segment, metric] |= {"verdict": found.verdict} | _spread("rpa", found.rpa)
            rows[segment, metric] |= _spread("difference", found.difference)


def _spread(name: str, found: Estimate) -> Row:
    return {name: found.value, f"{name}_low": found.low, f"{name}_high": found.high}


def headlines(rows: Rows) -> Row:
    """The figures that a summary quotes."""
    ndcg = {segment: row["value"] for (segment, metric), row in rows.items() if metric == HEADLINE}
    return {
        "metrics": {metric: rows[ALL, metric]["value"] for metric in METRICS},
        "ndcg_by_decile": [ndcg.get(decile) for decile in DECILES],
        "cold_ndcg": ndcg.get(COLD),
    }


def to_table(rows: list[Row], columns: list[str]) -> pa.Table:
    """Types are fixed, so a column that is all null one night still reads with the others."""
    types = dict.fromkeys(_TEXT, pa.string()) | {"users": pa.int64()}
    return pa.Table.from_pylist(rows, pa.schema((c, types.get(c, pa.float64())) for c in columns))

"""Each challenger against its own model's vanilla."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from recdq.benchmark.metrics import HEADLINE, METRICS, column
from recdq.benchmark.outcome import Outcome
from recdq.benchmark.recipes import VANILLA
from recdq.benchmark.segments import ALL, DECILES, Segments
from recdq.benchmark.summary import ArmSummary
from recdq.benchmark.verdicts import Estimate, compare_paired, estimate
from recdq.settings.benchmark import BenchmarkSettings

COLUMNS = [
    *("model", "recipe", "share", "segment", "metric", "value", "low", "high", "users"),
    *("verdict", "fit_seconds", "difference", "difference_low", "difference_high"),
    *("rpa", "rpa_low", "rpa_high", "data_share", "mean_items"),
]
ROWS_PER_ARM = (1 + len(DECILES)) * len(METRICS)
Row = dict[str, Any]
_TEXT = ("model", "recipe", "segment", "metric", "verdict")


def compare_outcomes(
    outcomes: list[Outcome], users: np.ndarray, segments: Segments, settings: BenchmarkSettings
) -> tuple[pa.Table, list[ArmSummary]]:
    """Bonferroni's correction, in two families: one headline row an arm, and all other rows."""
    vanillas = {o.arm.model: o.test for o in outcomes if o.arm.recipe == VANILLA}
    alpha = 1 - settings.confidence
    challengers = len(outcomes) - len(vanillas)
    table: list[Row] = []
    arms = []
    for outcome in outcomes:
        arm, test = outcome.arm, outcome.test
        if test is None:
            arms.append(arm)
            continue
        vanilla = None if arm.recipe == VANILLA else vanillas[arm.model]
        rows = []
        judgement: Row = {} if vanilla is None else {"verdict": "inconclusive"}
        for row, members in accuracy_rows(test, users, segments, alpha):
            if vanilla is not None:
                is_headline = (row["segment"], row["metric"]) == (arm.judged_on, HEADLINE)
                family = challengers * (1 if is_headline else ROWS_PER_ARM - 1)
                new, old = (
                    column(results, row["metric"])[:, members] for results in (test, vanilla)
                )
                found = compare_paired(new, old, alpha / family, settings.margin)
                verdict = {"verdict": found.verdict} | _spread("rpa", found.rpa)
                row |= verdict | _spread("difference", found.difference)
                if is_headline:
                    judgement = verdict | {"judged_users": row["users"]}
            rows.append(row)
        table += [row | arm.model_dump(include=set(COLUMNS), exclude_none=True) for row in rows]
        arms.append(arm.model_copy(update=headlines(rows) | judgement))
    return to_table(table, COLUMNS), arms


def _spread(name: str, estimate: Estimate) -> Row:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}


def accuracy_rows(
    results: np.ndarray, users: np.ndarray, segments: Segments, alpha: float
) -> Iterator[tuple[Row, np.ndarray]]:
    """A row for each segment with users and each metric, and the mask of its users."""
    for segment, members in segments.masks(users):
        of_segment = results[:, members]
        mean_items = float(segments.n_items[users[members]].mean())
        for metric in METRICS:
            row = {"segment": segment, "metric": metric, "users": of_segment.shape[1]}
            value = estimate(column(of_segment, metric), alpha)
            yield row | vars(value) | {"mean_items": mean_items}, members


def headlines(rows: list[Row]) -> Row:
    values = {(row["segment"], row["metric"]): row["value"] for row in rows}
    return {
        "metrics": {metric: values[ALL, metric] for metric in METRICS},
        "ndcg_by_decile": [values.get((decile, HEADLINE)) for decile in DECILES],
    }


def to_table(rows: list[Row], columns: list[str]) -> pa.Table:
    """Types are fixed, so a column that is all null one night still reads with the others."""
    types = dict.fromkeys(_TEXT, pa.string()) | {"users": pa.int64()}
    return pa.Table.from_pylist(rows, pa.schema((c, types.get(c, pa.float64())) for c in columns))

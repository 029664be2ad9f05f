"""Per-user results to rows by segment and metric, and the figures that a summary quotes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from recdq.benchmark.metrics import HEADLINE, METRICS, column
from recdq.benchmark.segments import ALL, DECILES, Segments
from recdq.benchmark.verdicts import estimate

Row = dict[str, Any]
_TEXT = ("model", "recipe", "segment", "metric", "verdict")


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

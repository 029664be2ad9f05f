"""`recdq.benchmark`: models and recipes compared on one log, as frames."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from recdq.api.inputs import Rows, configured
from recdq.api.notebook import Shown
from recdq.benchmark import stages
from recdq.benchmark.metrics import HEADLINE
from recdq.benchmark.summary import BenchmarkSummary, Contrast
from recdq.errors import RecdqError
from recdq.events.rows import to_events
from recdq.night.training_data import sound_log

_CONTRAST = ["rpa", "rpa_low", "rpa_high", "verdict", "users"]


@dataclass(frozen=True, repr=False)
class Benchmark(Shown):
    """What `recdq benchmark` writes."""

    recommendation: str
    arms: pd.DataFrame  # each verdict against vanilla
    models: pd.DataFrame  # each vanilla model against the best
    table: pd.DataFrame  # benchmark.parquet: by arm, segment and metric
    summary: dict[str, Any]

    def _sentences(self) -> list[str]:
        return [self.recommendation, self.summary["split"], *self.summary["notes"]]

    def _tables(self) -> dict[str, pd.DataFrame]:
        tables = {"Recipes against vanilla": self.arms, "Vanilla models as served": self.models}
        rounding = {HEADLINE: 4, "rpa": 1, "rpa_low": 1, "rpa_high": 1}
        return {t: f.dropna(axis=1, how="all").round(rounding) for t, f in tables.items() if len(f)}


def benchmark(
    log: Rows | None = None, *, tune: bool = False, out: str | Path | None = None, **options: Any
) -> Benchmark:
    """Train each model under each recipe, compare them, and recommend one.

    The options are the command's flags, such as `models="ease,lightgcn"`. With `out`, the models
    are saved in `out/models`. recdq.yaml is read as the command reads it.
    """
    with configured(log, options) as settings:
        events = to_events(sound_log(settings, None).rows)
    keep = None if out is None else Path(out, "models")
    table, summary = stages.run(events, settings, tune, keep)
    if not summary.recommendation:
        raise RecdqError(f"No model could be trained: {summary.arms[0].error}")
    models = [{"model": m.model, HEADLINE: m.ndcg} | _cells(m.against_best) for m in summary.models]
    return Benchmark(
        " ".join(summary.recommendation.sentences),
        _arms(summary),
        pd.DataFrame(models, columns=["model", HEADLINE, *_CONTRAST[:-1]]),
        table.to_pandas(),
        summary.model_dump(mode="json"),
    )


def _arms(summary: BenchmarkSummary) -> pd.DataFrame:
    rows = [
        arm.model_dump(include={"model", "recipe", "share", "choice", "error"})
        | {HEADLINE: arm.metrics.get(HEADLINE), "segment": segment, "users": summary.test_users}
        | _cells(found)
        for arm in summary.arms
        for segment, found in arm.contrasts.items() or [("all", None)]
    ]
    columns = ["model", "recipe", "share", HEADLINE, "segment", *_CONTRAST, "choice", "error"]
    return pd.DataFrame(rows, columns=columns).astype({"choice": "str", "error": "str"})


def _cells(found: Contrast | None) -> dict[str, Any]:
    return found.model_dump() if found else {}

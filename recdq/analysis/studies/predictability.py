"""Experiment 1 (§4.3): are logs that are more complex harder for even the best model?"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from recdq.analysis.statistics import correlation
from recdq.analysis.studies.samples import PROTOCOLS, Sample, visit_samples
from recdq.analysis.studies.subsample import TARGET
from recdq.analysis.studies.summary import (
    COMPLEXITIES,
    METRICS,
    MIN_LOGS,
    Association,
    PredictabilitySummary,
    SampleScore,
)
from recdq.errors import InputError
from recdq.settings import Settings


def study_predictability(
    logs: Sequence[Settings], checkpoints: Path, target: int = TARGET
) -> PredictabilitySummary:
    require_comparable(logs)
    p, alpha, benchmark = logs[0].structure.p, logs[0].structure.alpha, logs[0].benchmark
    scores: list[SampleScore] = []
    notes = visit_samples(logs, target, checkpoints, lambda s: scores.extend(score(s, p, alpha)))
    associations = []
    for complexity in COMPLEXITIES:
        by_log = log_means(scores, complexity)
        associations += associate(complexity, by_log, scores, p, alpha, benchmark.confidence)
    return PredictabilitySummary(
        datasets=[settings.dataset for settings in logs],
        confidence=benchmark.confidence,
        models=list(benchmark.models),
        scores=scores,
        associations=associations,
        notes=notes,
    )


def require_comparable(logs: Sequence[Settings]) -> None:
    if len({(settings.structure, settings.benchmark.models) for settings in logs}) > 1:
        raise InputError(
            "The logs can only be compared with the same `structure` settings and models; "
            "set them once, above `datasets`."
        )


def score(sample: Sample, p: float, alpha: float) -> list[SampleScore]:
    shared: dict[str, Any] = {"dataset": sample.dataset, "sample": sample.number}
    shared |= sample.complexity(p, alpha) | {"entries": len(sample.entries)}
    return [
        SampleScore(**shared, split=split, metric=metric, best_model=model, accuracy=accuracy)
        for split in (PROTOCOLS if sample.timed else ["random"])
        for metric, (model, accuracy) in sample.best_accuracy(split).items()
    ]


def log_means(rows: Iterable[Any], field: str) -> dict[str, float]:
    """Samples of one log are not independent, so a log counts once, by their mean."""
    values: dict[str, list[float]] = {}
    for row in rows:
        values.setdefault(row.dataset, []).append(getattr(row, field))
    return {dataset: fmean(own) for dataset, own in values.items()}


def associate(
    complexity: str,
    by_log: dict[str, float],
    scores: list[SampleScore],
    p: float,
    alpha: float,
    confidence: float,
) -> list[Association]:
    associations = []
    for split in dict.fromkeys(row.split for row in scores):
        for metric in METRICS:
            rows = (row for row in scores if (row.split, row.metric) == (split, metric))
            accuracy = log_means(rows, "accuracy")
            pairs = np.array([(by_log[dataset], value) for dataset, value in accuracy.items()])
            r = correlation(pairs[:, 0], pairs[:, 1], confidence)
            sign = r.sign if r and len(pairs) >= MIN_LOGS else 0
            associations.append(
                Association(
                    complexity=complexity,
                    split=split,
                    metric=metric,
                    p=p,
                    alpha=alpha,
                    logs=len(pairs),
                    r=r,
                    verdict="positive" if sign > 0 else "negative" if sign else "inconclusive",
                )
            )
    return associations

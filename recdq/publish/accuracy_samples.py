"""A benchmark and an evaluation as samples of the catalogue's metrics."""

from collections.abc import Iterator

from recdq.analysis.summary import Explanation, Reproduction
from recdq.benchmark.summary import ArmSummary
from recdq.publish.catalogue import Sample
from recdq.publish.production import Level
from recdq.store.records import Evaluation, Night


def benchmark_samples(night: Night) -> Iterator[Sample]:
    assert night.benchmark is not None
    yield "benchmark_timestamp_seconds", {}, night.ends_at
    yield "benchmark_test_users", {}, night.benchmark.test_users
    for arm in night.benchmark.arms:
        labels = _arm_labels(arm)
        yield "benchmark_failed", labels, arm.error is not None
        yield "benchmark_data_share", labels, arm.data_share
        yield "benchmark_fit_seconds", labels, arm.fit_seconds
        for metric, value in arm.metrics.items():
            yield "benchmark_accuracy", labels | {"metric": metric}, value
        for bound, rpa in (("estimate", arm.rpa), ("low", arm.rpa_low), ("high", arm.rpa_high)):
            yield "benchmark_rpa_percent", labels | {"bound": bound}, rpa
        if arm.verdict:
            yield "benchmark_verdict", labels | {"verdict": arm.verdict}, 1
        if arm.recipe == "vanilla":
            yield from _deciles("benchmark", {"model": arm.model}, arm.ndcg_by_decile)
    if night.explanation:
        yield from _explanation(night.explanation)


def _explanation(explanation: Explanation) -> Iterator[Sample]:
    for regression in explanation.regressions:
        for variable, effect in regression.effects.items():
            labels = {"model": regression.model, "variable": variable}
            bounds = {"estimate": effect.value, "low": effect.low, "high": effect.high}
            for bound, value in bounds.items():
                yield "benchmark_effect", labels | {"bound": bound}, value
    for found in explanation.reproductions:
        yield from _reproduction("benchmark", {"model": found.model}, found)


def _reproduction(prefix: str, labels: dict[str, str], found: Reproduction) -> Iterator[Sample]:
    for measure, correlation in found.correlations.items():
        yield f"{prefix}_reproduction", labels | {"measure": measure}, correlation.value


def _arm_labels(arm: ArmSummary) -> dict[str, str]:
    """What is chosen afresh each night stays out of labels, or each night would start a series."""
    model = "chosen" if arm.recipe == "routed" else arm.model
    share = "chosen" if arm.recipe == "coherent" else f"{arm.share:g}"
    return {"model": model, "recipe": arm.recipe, "share": share}


def evaluation_samples(evaluation: Evaluation, levels: list[Level]) -> Iterator[Sample]:
    summary = evaluation.summary
    yield "evaluation_timestamp_seconds", {}, evaluation.stored_at
    yield "evaluation_users", {}, summary.users
    yield "evaluation_users_without_list", {}, summary.users_without_list
    for metric, value in summary.metrics.items():
        yield "evaluation_accuracy", {"metric": metric}, value
    yield "evaluation_ndcg_bound", {"bound": "low"}, summary.ndcg_low
    yield "evaluation_ndcg_bound", {"bound": "high"}, summary.ndcg_high
    for measure in ("list_coverage", "catalogue_coverage"):
        yield "evaluation_coverage", {"measure": measure}, getattr(summary, measure)
    for level in (level for level in levels if level.limit is not None):
        yield "evaluation_limit", {"measure": level.measure}, level.limit
        yield "evaluation_low", {"measure": level.measure}, level.is_low
    yield from _deciles("evaluation", {}, summary.ndcg_by_decile)
    if evaluation.reproduction:
        yield from _reproduction("evaluation", {}, evaluation.reproduction)


def _deciles(prefix: str, labels: dict[str, str], values: list[float | None]) -> Iterator[Sample]:
    for decile, value in enumerate(values, start=1):
        yield f"{prefix}_decile_ndcg", labels | {"decile": f"{decile:02}"}, value

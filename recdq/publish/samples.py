"""A dataset's stored nights as samples of the catalogue's metrics. What is unknown is left out."""

import datetime as dt
from collections.abc import Iterator
from typing import get_args

from recdq.analysis.summary import Explanation, Reproduction
from recdq.benchmark.summary import ArmSummary
from recdq.drift.results import Judgement, Marks, NewNormal
from recdq.drift.signals import family_of
from recdq.errors import RecdqError
from recdq.settings.dataset import DriftSettings
from recdq.storage.documents import noting
from recdq.store.folder import DatasetStore
from recdq.store.records import Evaluation, Night, Scores, Status
from recdq.store.survey import known_damage, last_survey

Sample = tuple[str, dict[str, str], float | None]  # the name has no `recdq_`
# Measures stand through a failed or closed night, but not for ever.
CARRIED_FOR = dt.timedelta(days=14)
# One bad file must not take down the dataset's other metrics, or other datasets'.
UNREADABLE = (RecdqError, OSError)
WHOLE_LOG = "all"
# Other signals give a slice only their strength, or each slice would add 75 series.
SIGNALS_BY_SLICE = ("history_match", "volume")
DAY = 86_400
LONGEST_CLOSURE_DAYS = 31


def samples(store: DatasetStore, as_of: dt.date | None = None) -> Iterator[Sample]:
    """As things stand, or as they stood on a past night."""
    damaged: list[str] = []
    nights: list[Night] = []
    with noting(damaged, *UNREADABLE):
        for night in store.nights(as_of + dt.timedelta(1) if as_of else dt.date.max, damaged):
            enough = nights and nights[0].date - night.date > CARRIED_FOR
            if enough and any(earlier.succeeded for earlier in nights):
                break
            nights.append(night)
            if night.scores and night.drift and not night.closed:
                # Earlier nights can now add only a benchmark, or damage.
                dates = store.benchmarked(nights[0].date - CARRIED_FOR, night.date, damaged)
                nights += filter(None, map(store.night, () if night.accuracy else dates))
                break
    evaluation, failure, marks = None, None, Marks()
    with noting(damaged, *UNREADABLE):
        evaluation = store.evaluation(as_of or dt.date.max)
    if not as_of:
        with noting(damaged, *UNREADABLE):
            failure = store.failure()
        with noting(damaged, *UNREADABLE):
            marks = store.marks()
        with noting(damaged, *UNREADABLE):
            store.privacy()
        with noting(damaged, *UNREADABLE):
            survey = last_survey(store)
            yield "store_bytes", {}, survey.size if survey else None
            damaged += known_damage(store, survey, nights[0].date if nights else None)
    yield "damaged_records", {}, len({*damaged})
    if failure:
        yield "run_failed", {"stage": failure.stage}, 1
    yield from _liveness(nights, in_the_past=as_of is not None)
    if evaluation:
        yield from _evaluation(evaluation)
    if not nights:
        return
    yield from _latest(nights[0])
    # A failure is not mended by a closed day's having nothing to check.
    yield from _checks(next((night for night in nights if not _is_rest(night)), nights[0]))
    recent = [night for night in nights if nights[0].date - night.date <= CARRIED_FOR]
    if scores := next((night.scores for night in recent if night.scores), None):
        yield from _scores(scores)
    open_days = [night for night in recent if not night.closed]
    if (judged := next((night for night in open_days if night.drift), None)) and judged.drift:
        yield from _drift(judged.drift, _is_settled(judged, marks))
        yield from _new_normal("signals", judged.drift, marks)
    if benchmarked := next((night for night in recent if night.benchmark), None):
        yield from _benchmark(benchmarked)
    if (judged := next((night for night in open_days if night.accuracy), None)) and judged.accuracy:
        yield from _accuracy(judged.accuracy, _is_settled(judged, marks))
        yield from _new_normal("accuracy", judged.accuracy, marks)


def _is_rest(night: Night) -> bool:
    return night.closed and night.status == "no_data"


def _is_settled(night: Night, marks: Marks) -> bool:
    """`recdq mark` and `recdq rebaseline` end an alert at once, and not only on the next night."""
    accepted = any(normal.since <= night.date <= normal.until for normal in marks.new_normals)
    return accepted or night.date in marks.dates


def _liveness(nights: list[Night], in_the_past: bool) -> Iterator[Sample]:
    """Zeros, not gaps, so that a dataset that never had a night is stale and not invisible."""

    def stored(night: Night) -> float:
        # A backfilled night was stored long after the time at which history shows it.
        return min(night.stored_at or 0, night.ends_at) if in_the_past else night.stored_at or 0

    success = next((at for at, night in enumerate(nights) if night.succeeded), len(nights))
    yield "night_timestamp_seconds", {}, nights[0].ends_at if nights else 0
    yield "next_night_timestamp_seconds", {}, _next_night(nights[0]) if nights else 0
    yield "last_run_timestamp_seconds", {}, stored(nights[0]) if nights else 0
    yield "last_success_timestamp_seconds", {}, stored(nights[success]) if nights[success:] else 0
    yield "missed_nights", {}, sum(not _is_rest(night) for night in nights[:success])


def _next_night(night: Night) -> float:
    """A whole log run today is due again a day later, though its day has not ended yet."""
    if night.whole_log:
        return min(night.ends_at, night.stored_at or night.ends_at) + DAY
    calendar = DriftSettings(closed_days=night.settings.get("drift", {}).get("closed_days", ()))
    days = 1
    while days <= LONGEST_CLOSURE_DAYS and calendar.is_closed(night.date + dt.timedelta(days)):
        days += 1
    return night.ends_at + days * DAY


def _latest(night: Night) -> Iterator[Sample]:
    for status in get_args(Status):
        yield "night_status", {"status": status}, night.status == status
    yield "night_closed", {}, night.closed
    for stage, seconds in night.stage_seconds.items():
        yield "stage_duration_seconds", {"stage": stage}, seconds
    yield "night_rows", {}, night.rows_tonight
    yield "rows_read", {}, night.intake.rows_read
    yield "files_skipped", {}, len(night.intake.broken_files)
    for reason, count in night.intake.dropped.items():
        yield "rows_dropped", {"reason": reason}, count


def _checks(night: Night) -> Iterator[Sample]:
    yield "checks_failed", {}, sum(not check.passed for check in night.checks)
    for check in night.checks:
        yield "check_failed", {"check": check.name}, not check.passed


def _scores(scores: Scores) -> Iterator[Sample]:
    for name in ("users", "items", "interactions", "rmse_sc", "rmse"):
        yield name, {}, getattr(scores, name)
    yield "dsc", {}, scores.d_sc
    yield "dspec", {}, scores.d_spec
    for name, distribution in scores.distributions.items():
        for quantile, value in distribution.quantiles.items():
            yield name, {"quantile": quantile}, value
        yield f"{name}_count", {}, distribution.count
        yield f"{name}_sum", {}, distribution.count * distribution.mean


def _drift(drift: Judgement, settled: bool) -> Iterator[Sample]:
    for reading in drift.readings:
        labels = {"signal": reading.name, "slice": reading.slice or WHOLE_LOG}
        yield "signal_strength", labels, reading.strength
        if not reading.slice or reading.name in SIGNALS_BY_SLICE:
            yield "signal", labels, reading.value
        for field in () if reading.slice else ("expected", "low", "high"):
            yield f"signal_{field}", labels, getattr(reading, field)
    for lead in [] if settled else drift.alerts[:1]:
        labels = {"signal": lead.signal, "slice": lead.slice or WHOLE_LOG, "cause": lead.cause}
        yield (
            "drift_strength",
            labels | {"family": family_of(lead.signal)},
            max(drift.strength, 1.01),
        )
    yield "drift_streak_nights", {}, 0 if settled else drift.streak


def _accuracy(accuracy: Judgement, settled: bool) -> Iterator[Sample]:
    for reading in accuracy.readings:
        labels = {"model": str(reading.slice)}
        yield "benchmark_accuracy_low", labels, reading.low
        yield "benchmark_accuracy_drop", labels, None if settled else reading.strength


def _new_normal(of: str, judgement: Judgement, marks: Marks) -> Iterator[Sample]:
    known: list[NewNormal] = [*marks.new_normals, *filter(None, [judgement.new_normal])]
    if normal := max(known, key=lambda normal: normal.until, default=None):
        end = dt.datetime.combine(normal.until + dt.timedelta(1), dt.time(), dt.UTC)
        yield "new_normal_timestamp_seconds", {"of": of, "by": normal.by}, end.timestamp()


def _benchmark(night: Night) -> Iterator[Sample]:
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


def _evaluation(evaluation: Evaluation) -> Iterator[Sample]:
    yield "evaluation_timestamp_seconds", {}, evaluation.stored_at
    yield "evaluation_users_without_list", {}, evaluation.summary.users_without_list
    for metric, value in evaluation.summary.metrics.items():
        yield "evaluation_accuracy", {"metric": metric}, value
    yield from _deciles("evaluation", {}, evaluation.summary.ndcg_by_decile)
    if evaluation.reproduction:
        yield from _reproduction("evaluation", {}, evaluation.reproduction)


def _deciles(prefix: str, labels: dict[str, str], values: list[float | None]) -> Iterator[Sample]:
    for decile, value in enumerate(values, start=1):
        yield f"{prefix}_decile_ndcg", labels | {"decile": f"{decile:02}"}, value

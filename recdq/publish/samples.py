"""A dataset's stored nights as samples of the catalogue's metrics. What is unknown is left out."""

import datetime as dt
from collections.abc import Iterator
from functools import partial
from typing import get_args

from recdq.drift.results import Incident, Judgement, Marks, NewNormal
from recdq.drift.signals import family_of
from recdq.publish import addresses, production
from recdq.publish.accuracy_samples import benchmark_samples, evaluation_samples
from recdq.publish.catalogue import Sample
from recdq.publish.standing import Standing, is_rest, is_settled
from recdq.store.folder import DatasetStore
from recdq.store.records import Night, Scores, Status

WHOLE_LOG = "all"
# Any other signal gives only its strength until it leads an incident, to stay within 500 series.
SIGNALS_IN_FULL = frozenset(
    """history_match history_affinity fresh_conditional_surprise unseen_pair_share popularity_match
    fresh_surprise unknown_user_share unknown_item_share random_pick_share top_item_share
    repeat_share anonymous_share volume events_per_user mean_rating rmse_sc window_surprise
    window_surprise_spread window_conditional_surprise window_conditional_surprise_spread""".split()  # noqa: SIM905
)
SIGNALS_BY_SLICE = ("history_match", "volume")


def samples(store: DatasetStore, as_of: dt.date | None = None) -> Iterator[Sample]:
    """As things stand, or as they stood on a past night."""
    standing = Standing(store, as_of)
    if standing.failure:
        yield "run_failed", {"stage": standing.failure.stage}, 1
    yield from _liveness(standing)
    yield from _incidents(standing)
    if history := production.evaluations(standing):
        yield from evaluation_samples(history[-1], production.levels(standing, history))
    if standing.latest:
        yield from _latest(standing.latest)
        # A failure is not mended by a closed day's having nothing to check.
        yield from _checks(next((n for n in standing.nights() if not is_rest(n)), standing.latest))
        yield from _carried(standing)
    if not as_of:
        survey = standing.check_files()
        yield "store_bytes", {}, survey.size if survey else None
    yield "damaged_records", {}, len({*standing.damaged})


def _carried(standing: Standing) -> Iterator[Sample]:
    """What the latest night may lack, from the last one that has it."""
    recent, marks = standing.recent, standing.marks
    if (scored := next((night for night in recent if night.scores), None)) and scored.scores:
        yield "rows_quarantined", {}, scored.rows_quarantined if scored.content else None
        yield from _scores(scored.scores)
        yield from _devices("structure", scored)
    open_days = [night for night in recent if not night.closed]
    if (judged := next((night for night in open_days if night.drift), None)) and judged.drift:
        yield from _signals(judged.drift)
        yield from _drift(judged, judged.drift, marks)
        yield from _new_normal("signals", judged.drift, marks)
    if benchmarked := next((night for night in recent if night.benchmark), None):
        yield from benchmark_samples(benchmarked)
        yield from _devices("benchmark", benchmarked)
    if (judged := next((night for night in open_days if night.accuracy), None)) and judged.accuracy:
        yield from _accuracy(judged.accuracy, is_settled(judged, marks))
        yield from _new_normal("accuracy", judged.accuracy, marks)


def _liveness(standing: Standing) -> Iterator[Sample]:
    """Zeros, not gaps, so that a dataset that never had a night is stale and not invisible."""

    def stored(night: Night | None) -> float:
        at = (night and night.stored_at) or 0
        # A backfilled night was stored long after the time at which history shows it.
        return min(at, night.ends_at) if night and standing.as_of else at

    success = next((night for night in standing.nights() if night.succeeded), None)
    yield "night_timestamp_seconds", {}, standing.latest.ends_at if standing.latest else 0
    yield "next_night_timestamp_seconds", {}, standing.due_at
    yield "last_run_timestamp_seconds", {}, stored(standing.latest)
    yield "last_success_timestamp_seconds", {}, stored(success)
    yield "missed_nights", {}, standing.missed_nights
    yield "empty_nights", {}, standing.empty_nights
    yield "unjudged_nights", {}, standing.unjudged_nights


def _incidents(standing: Standing) -> Iterator[Sample]:
    yield "open_incidents", {}, len(standing.alerting)
    for night, incident in standing.alerting:
        named = {"incident": incident.id, "since": str(incident.since)}
        page = addresses.public(addresses.of_incident(standing.store.name, incident.id))
        about = {"kind": incident.kind, "place": _place(night, incident), "page": page}
        yield "incident_info", named | about, 1
        yield "incident_nights", named, incident.nights
        yield "incident_rows", named, incident.rows
        if not standing.as_of:  # history must not page
            pages_from = standing.read(partial(standing.pages_from, incident))
            yield "incident_page_timestamp_seconds", named, pages_from


def _place(night: Night, incident: Incident) -> str:
    """A record may name items, and a label only counts them."""
    column = night.intake.columns.get("item", "")
    if not (items := [item for item in incident.where.get(column, ()) if item is not None]):
        return incident.place
    counted = f"{len(items)} item{'s' * (len(items) > 1)}"
    place = incident.place.replace(f"{column} = {' or '.join(items)}", counted)
    return place if counted in place else counted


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


def _devices(work: str, night: Night) -> Iterator[Sample]:
    if parts := night.placed()[work]:
        for device in sorted({str(part.device) for part in parts}):
            yield "device_info", {"work": work, "device": device}, 1
        yield "gpu_unused", {"work": work}, any(part.gpu_problem for part in parts)


def _signals(drift: Judgement) -> Iterator[Sample]:
    in_full = SIGNALS_IN_FULL | {alert.signal for alert in drift.alerts}
    for reading in drift.readings:
        labels = {"signal": reading.name, "slice": reading.slice or WHOLE_LOG}
        yield "signal_strength", labels, reading.strength
        if reading.name in (SIGNALS_BY_SLICE if reading.slice else in_full):
            yield "signal", labels, reading.value
        if not reading.slice and reading.name in in_full:
            for field in ("expected", "low", "high"):
                yield f"signal_{field}", labels, getattr(reading, field)


def _drift(night: Night, drift: Judgement, marks: Marks) -> Iterator[Sample]:
    """What a rule needs that goes by nights and not by incidents."""
    leads = {s for i in night.incidents if not marks.accepts(i, night.date) for s in i.signals[:1]}
    alerts = [a for a in drift.alerts if a.signal in leads and night.date not in marks.dates]
    for lead in alerts[:1]:
        # An incident's own slice may be an item, so only one that has its own series is named.
        is_exported = any(reading.slice == lead.slice for reading in drift.readings)
        labels = {"signal": lead.signal, "slice": (is_exported and lead.slice) or WHOLE_LOG}
        labels |= {"family": family_of(lead.signal), "cause": lead.cause}
        yield "drift_strength", labels, max(drift.strength, 1.01)
    yield "drift_streak_nights", {}, drift.streak if alerts else 0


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

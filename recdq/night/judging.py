"""Judging a run's night, and writing down what was found."""

import datetime as dt
from collections.abc import Callable
from itertools import islice

import numpy as np
import pyarrow as pa

from recdq.digests.window import Window
from recdq.drift import trends
from recdq.drift.case import Case
from recdq.drift.incidents import continue_or_open
from recdq.drift.monitor import Monitor
from recdq.drift.past import Past
from recdq.drift.results import Incident, Judgement, Kind, Reading
from recdq.drift.tallies import Tallies
from recdq.drift.traffic import Traffic
from recdq.drift.verdict import Verdict, judge_case, with_incidents
from recdq.drift.whole_log import read_whole_log
from recdq.events.intake import Check
from recdq.night.past import earlier_nights, past_of, with_quarantine
from recdq.night.run import Run, store_of, window_in
from recdq.settings import Settings
from recdq.sources.files import to_day
from recdq.storage.tables import read_table, write_table
from recdq.store.folder import QUARANTINE, SUSPECTS, USERS
from recdq.store.incidents import open_incidents
from recdq.store.records import Night
from recdq.validation.checks import Context

FEWEST_USERS_TO_ALARM = 30  # in the window's core; a smaller one jumps as users join it
MOST_SUSPECTS = 1000  # of each kind, for each incident
_SUSPECTS = pa.schema(
    dict.fromkeys(("signal", "slice", "kind", "id", "why"), pa.string())
    | {"value": pa.float64(), "incident": pa.string()}
)
_KIND_OF_CHECK: dict[str, Kind] = {
    "volume": "missing_events",
    "readable": "missing_events",
    "repeats": "duplicate_events",
    "fields": "other",
}
_COLUMN_OF_CHECK = {
    "user_ids": "user",
    "item_ids": "item",
    "times": "time",
    "ratings": "rating",
    "event_types": "event",
}


def context_of(
    night: Night, log: Window, earlier: list[Night], past: Past, settings: Settings
) -> Context:
    day = to_day(night.date)
    sound = [n for n in log.nights if log.days and n < day and past.is_sound(n, settings)]
    rows = {other: log.counts[other].wanted for other in sound}
    accepted = [
        count for other, count in rows.items() if other >= (past.accepted_since(day) or day)
    ]
    quiet = min([np.quantile([*rows.values()], 0.05), *accepted[:7]]) if rows else None
    known = (n for n in earlier if n.rows_of_no_night is not None)
    strays = next(((n.rows_of_no_night or 0, to_day(n.date)) for n in known), None)
    return Context(night.closed, quiet, strays)


def incidents_of_checks(night: Night, failed: list[Check], past: Past) -> list[Incident]:
    """A night that fails its checks is one incident, which holds all its rows."""
    name = failed[0].name
    column = night.intake.columns.get(_COLUMN_OF_CHECK.get(name, ""))
    incident = Incident(
        kind=_KIND_OF_CHECK.get(name, "changed_column"),
        since=night.date,
        message=str(failed[0].message),
        cause="the night failed its checks",
        rows=night.rows_tonight,
        quarantined=night.rows_tonight * (not night.whole_log),
        whole_slice=True,
        where={column: []} if column else {},
        place=f"column {column}" if column else "the whole night",
    )
    continue_or_open([incident], past.open, night.date)
    return [incident]


def judge(run: Run, night: Night, settings: Settings) -> Night:
    """The night with its verdict. Its quarantined rows and its suspects go to the run's folder."""
    if night.whole_log:
        return _with_trends(night, read_whole_log(run.log(), settings), settings, may_alarm=True)
    verdict, monitor, case = verdict_of(log := run.log(), night.date, settings)
    run.note_tallies(monitor.tally_names)
    if verdict.incidents:
        write_table(run.folder / QUARANTINE, verdict.held_rows(case, log), compression="zstd")
        write_table(run.folder / SUSPECTS, _suspects(verdict, case.tonight))
    return _with_verdict(night, verdict)


def verdict_of(log: Window, date: dt.date, settings: Settings) -> tuple[Verdict, Monitor, Case]:
    """Of the log's last night, given the nights that are stored before it."""
    earlier = earlier_nights(settings, date)
    past = past_of(earlier, settings)
    if learnt := past.learnt(date, settings):
        past = past.with_normal(learnt)
    past = with_quarantine(past, earlier, window_in(log, settings), settings)
    monitor = Monitor(log, past, settings, Tallies(log.place))
    verdict = judge_case(case := monitor.tonight(), monitor)
    verdict.judgement.new_normal = learnt
    return verdict, monitor, case


def _with_verdict(night: Night, verdict: Verdict) -> Night:
    found = verdict.judgement
    return night.model_copy(
        update={
            "drift": found,
            "status": found.status,
            "reason": found.reason,
            "incidents": verdict.incidents,
        }
    )


def _suspects(verdict: Verdict, traffic: Traffic) -> pa.Table:
    found = []
    for at, (incident, evidence) in enumerate(
        zip(verdict.incidents, verdict.evidence, strict=True)
    ):
        alert = verdict.judgement.alerts[at]
        held = traffic.rows.take((verdict.held_by == at) & traffic.known)
        for kind, codes in (("user", evidence.accounts), ("item", evidence.items)):
            if codes is None:
                continue
            ids = getattr(held, f"{kind}s")
            rows = np.bincount(getattr(held, kind), minlength=len(ids))
            for code in codes[np.argsort(-rows[codes], kind="stable")][:MOST_SUSPECTS]:
                suspect = kind, ids.text[code].as_py(), "quarantined rows", rows[code]
                found.append((alert.signal, alert.slice, *suspect, incident.id))
    return pa.Table.from_pylist(
        [dict(zip(_SUSPECTS.names, row, strict=True)) for row in found], _SUSPECTS
    )


def judge_window(run: Run, night: Night, settings: Settings) -> Night:
    """Add the window's own signals to a night that has been judged and scored."""
    assert night.scores is not None
    users, readings = read_table(run.folder / USERS, ["surprise", "conditional_surprise"]), []
    for name in users.column_names:
        values = users[name].to_numpy()
        readings += [
            Reading(name=f"window_{name}{end}", value=float(value), sample=len(values))
            for end, value in (("", values.mean()), ("_spread", values.std()))
        ]
    if night.scores.rmse_sc is not None:
        # The forecast has this error too, so a difference has √2 times it.
        noise = 2**0.5 * (night.scores.rmse_sc_error or 0)
        readings.append(
            Reading(
                name="rmse_sc", value=night.scores.rmse_sc, sample=night.scores.users, noise=noise
            )
        )
    # Rows that enter or leave quarantine move the window too, and are on record already.
    recent = list(islice(store_of(settings).nights(before=night.date), trends.LONGEST_STEP))
    moved = max((abs(night.rows_quarantined - n.rows_quarantined) for n in recent), default=0)
    is_calm = night.status == "ok" and moved < 0.002 * night.intake.rows_read
    is_calm &= night.scores.users >= FEWEST_USERS_TO_ALARM
    is_calm &= not any(i.kind != "other" for n in recent for i in n.incidents)
    return _with_trends(
        night,
        [*(night.trends.readings if night.trends else ()), *readings],
        settings,
        is_calm or night.whole_log,
    )


def _with_trends(
    night: Night, readings: list[Reading], settings: Settings, may_alarm: bool
) -> Night:
    bare = [reading.unjudged() for reading in readings]
    found = judge_trends(settings, night, bare, lambda earlier: earlier.trends or earlier.drift)
    if not may_alarm and found.alerts:
        found = Judgement(status="ok", readings=bare, new_normal=found.new_normal)
    own = found if night.whole_log or not night.drift else night.drift
    others = [reading for reading in own.readings if reading.name not in {r.name for r in readings}]
    verdict = Verdict(own.model_copy(update={"readings": others + found.readings}), night.incidents)
    if found.alerts:
        verdict.incidents = [trends.incident_of(found, night.date)]
        nights = store_of(settings).nights(before=night.date)
        continue_or_open(
            verdict.incidents, open_incidents(nights, store_of(settings).marks()), night.date
        )
    return _with_verdict(night.model_copy(update={"trends": found}), with_incidents(verdict))


def judge_trends(
    settings: Settings,
    night: Night,
    readings: list[Reading],
    earlier_verdict: Callable[[Night], Judgement | None],
) -> Judgement:
    """Judge readings that only stored nights have, against those before this one."""
    store = store_of(settings)
    comparable = (n for n in store.nights(before=night.date) if n.basis == night.basis)
    verdicts = ((n.date, verdict) for n in comparable if (verdict := earlier_verdict(n)))
    past = dict(islice(verdicts, settings.drift.baseline_nights + trends.LEFT_OUT_FOR.days))
    return trends.judge_trends(night.date, readings, past, store.marks(), settings.drift)

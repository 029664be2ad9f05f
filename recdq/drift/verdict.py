"""A night's status and incidents, from what the detectors find."""

import warnings
from dataclasses import dataclass, field
from types import ModuleType

import numpy as np
import pyarrow as pa

from recdq.digests.quarantine import FREE, quarantine_table
from recdq.digests.window import Window
from recdq.drift.case import Case, Evidence, Finding, NotJudgedError
from recdq.drift.causes import Place
from recdq.drift.detectors import detectors, signals
from recdq.drift.detectors.hours import usual_hours
from recdq.drift.incidents import carried_on, continue_or_open, describe, locate
from recdq.drift.monitor import Monitor
from recdq.drift.results import Alert, Incident, Judgement
from recdq.sources.files import to_date

CALM = 0.7  # an open incident ends only on a night that is this far inside its band
# From this rank on, a finding is a side effect of almost any fault, and opens no second incident.
SIDE_EFFECTS = 60
VAGUE = 80  # and from this one on, it says little of the cause


@dataclass
class Verdict:
    judgement: Judgement
    incidents: list[Incident] = field(default_factory=list)  # the gravest first
    held_by: np.ndarray = field(default_factory=lambda: np.empty(0, np.int8))  # each row's incident
    evidence: list[Evidence] = field(default_factory=list)  # of each incident

    def held_rows(self, case: Case, log: Window) -> pa.Table:
        """The table of the rows that its incidents hold, with their places in the log."""
        ids, paths = [each.id for each in self.incidents], [file.path for file in log.files]
        return quarantine_table(case.tonight.rows, self.held_by, ids, paths)


def judge_case(case: Case, monitor: Monitor) -> Verdict:
    date, drift = to_date(case.day), case.settings.drift
    findings, not_judged = _detect(case)
    readings = list({finding.reading.key: finding.reading for finding in findings}.values())
    verdict = Verdict(Judgement(status="ok", readings=readings, not_judged=not_judged))
    verdict.held_by, judgement = np.full(len(case.tonight.rows), FREE, np.int8), verdict.judgement
    if date in case.past.marks.dates or drift.is_closed(date):
        why = "is marked" if date in case.past.marks.dates else "is a closed day"
        return _unjudged(verdict, "too_small", f"{date} {why}, so it is measured but not judged.")
    if (nights := len(monitor.reference)) < drift.min_baseline_nights:
        needed = drift.min_baseline_nights
        reason = f"Drift needs {needed} earlier nights to compare with, and there are {nights}."
        findings = []
        _unjudged(verdict, "warming_up", reason)
    elif not case.is_large_enough:
        judgement.status = "too_small"
        judgement.reason = "The night has too few events or users to be judged."
    if case.is_large_enough and (shape := usual_hours(case)) is not None:
        both = (case.counted.tallies[-1]["hours"], shape * case.tonight.visits)
        judgement.hours = (
            np.stack([each.reshape(-1, 2).sum(1) for each in both], 1).round(1).tolist()
        )
        judgement.hours = [(seen, usual) for seen, usual in judgement.hours]

    _explain(verdict, case, monitor, _alarming(findings, case))
    judged = {reading.name for reading in judgement.readings if reading.strength is not None}
    for earlier in case.past.open if case.is_large_enough else ():
        lead = earlier.signals[0] if earlier.signals else None
        is_mended = any(map(earlier.is_ended_by, judgement.readings))
        if lead in signals() and not (lead in judged or is_mended or verdict.incidents):
            incident, rows = carried_on(earlier, case)
            _add(verdict, incident, Evidence(), np.flatnonzero(rows))
    continue_or_open(verdict.incidents, case.past.open, date)
    return with_incidents(verdict)


def with_incidents(verdict: Verdict) -> Verdict:
    """Make the status and the alerts say what the incidents do."""
    if incidents := verdict.incidents:
        judgement = verdict.judgement
        judgement.status, judgement.reason = "drift", incidents[0].message
        judgement.streak = max(incident.nights for incident in incidents)
        judgement.alerts = [alert_of(incident) for incident in incidents]
    return verdict


def alert_of(incident: Incident) -> Alert:
    named = [f"{column}={values[0]}" for column, values in incident.where.items() if any(values)]
    return Alert(
        signal=incident.signals[0],
        slice=next(iter(named), None),
        cause=incident.cause,
        message=incident.message,
    )


def _unjudged(verdict: Verdict, status: str, reason: str) -> Verdict:
    bare = [reading.unjudged() for reading in verdict.judgement.readings]
    changes = {"status": status, "reason": reason, "readings": bare, "not_judged": {}}
    for name, value in changes.items():
        setattr(verdict.judgement, name, value)
    return verdict


def _detect(case: Case) -> tuple[list[Finding], dict[str, str]]:
    findings, not_judged = [], {}
    for name, detector in detectors().items():
        try:
            findings += (own := _findings_of(detector, case))
            if all(finding.reading.strength is None for finding in own):
                raise NotJudgedError("too few earlier nights could be measured")
        except NotJudgedError as reason:
            not_judged[name] = str(reason)
    return findings, not_judged


def _findings_of(detector: ModuleType, case: Case) -> list[Finding]:
    if not case.is_large_enough and not getattr(detector, "FOR_ANY_SIZE", False):
        raise NotJudgedError("the night has too few events or users")
    with (
        np.errstate(all="ignore"),
        warnings.catch_warnings(action="ignore", category=RuntimeWarning),
    ):
        return list(detector.judge(case))  # what cannot be measured is NaN, and is not judged


def _alarming(findings: list[Finding], case: Case) -> list[Finding]:
    lasting = {incident.signals[0] for incident in case.past.open if incident.is_established}
    alarming = [
        f
        for f in findings
        if (f.reading.strength or 0) > (CALM if f.reading.name in lasting else 1)
    ]
    return sorted(alarming, key=lambda finding: (finding.rank, -(finding.reading.strength or 0)))


def _explain(verdict: Verdict, case: Case, monitor: Monitor, alarming: list[Finding]) -> None:
    """One cause gives one incident: another opens only if it outlasts the first's rows."""
    whole, places = case, np.arange(len(case.tonight.rows))
    apart = [finding for finding in alarming if not finding.is_about_tonight]
    alarming = [finding for finding in alarming if finding.is_about_tonight]
    while alarming:
        lead = _lead_of(alarming)
        evidence, others = lead.evidence(), [f for f in alarming if f is not lead]
        place, rows = locate(evidence, case.tonight)
        incident = describe(lead, evidence, place, rows, case, len(whole.tonight.rows))
        taken = {lead.kind, incident.kind, *(each.kind for each in verdict.incidents)}
        alarming = [f for f in others if f.rank < SIDE_EFFECTS and f.kind not in taken]
        _add(verdict, incident, evidence, places[rows])
        if alarming and rows.any():
            case, places = monitor.with_rows(case.tonight.rows.take(~rows)), places[~rows]
            before = {finding.reading.name for finding in alarming}
            alarming = [
                finding
                for finding in _alarming(_detect(case)[0], case)
                if finding.reading.name in before
                and finding.kind not in taken
                and finding.rank < SIDE_EFFECTS
                and not _is_what_was_taken(finding, whole, verdict.held_by != FREE)
            ]
        left = {finding.reading.name for finding in alarming}
        incident.signals = [
            *dict.fromkeys(
                f.reading.name for f in (lead, *others) if f is lead or f.reading.name not in left
            )
        ]
    for finding in apart:
        place, rows = locate(evidence := finding.evidence(), whole.tonight)
        _add(
            verdict,
            describe(finding, evidence, place, rows, whole, len(rows)),
            evidence,
            places[:0],
        )


def _is_what_was_taken(finding: Finding, whole: Case, held: np.ndarray) -> bool:
    """A slice or a stretch of hours whose rows were just quarantined has not gone missing."""
    if finding.kind not in ("missing_events", "shifted_times"):
        return False
    if (gap := finding.evidence()).quarters and not gap.within:
        taken = Place(held).during(whole.tonight, gap.quarters).rows.sum()
        return bool(taken > gap.missing / 3)
    return bool(gap.within)


def _lead_of(alarming: list[Finding]) -> Finding:
    """The first, unless another is far stronger, or finds far more rows missing."""
    first = alarming[0]
    if first.rank >= SIDE_EFFECTS:
        telling = [finding for finding in alarming if finding.rank < VAGUE]
        strongest = max((finding.reading.strength or 0 for finding in telling), default=0)
        first = next((f for f in telling if 3 * (f.reading.strength or 0) > strongest), first)
    if first.kind != "missing_events" or (found := first.evidence()).quarters:
        return first
    losses = [(f, f.evidence()) for f in alarming if f.kind == "missing_events"]
    whole = [(f, own.missing) for f, own in losses if not (own.within or own.quarters)]
    largest, missing = max(whole, key=lambda each: each[1], default=(first, 0))
    return largest if missing > 2.5 * found.missing else first


def _add(verdict: Verdict, incident: Incident, evidence: Evidence, rows: np.ndarray) -> None:
    verdict.held_by[rows] = len(verdict.incidents)
    verdict.incidents.append(incident)
    verdict.evidence.append(evidence)

"""A night's report, from what the store holds."""

from itertools import islice

from recdq.analysis.summary import MEASURES
from recdq.publish.report.accuracy import benchmark_findings, benchmark_sections
from recdq.publish.report.explanations import effects_section, reproduction_section
from recdq.publish.report.page import Page, Section, Table, Tone
from recdq.publish.report.rankings import rankings_section
from recdq.publish.report.signals import signals_section
from recdq.publish.report.wording import counted
from recdq.store.folder import DatasetStore
from recdq.store.records import Night

NIGHTS_DRAWN = 60
_VERDICTS: dict[str | None, tuple[str, Tone]] = {
    "ok": ("The data is sound, and nothing has drifted", "good"),
    "drift": ("The data passed its checks, but something has changed", "bad"),
    "warming_up": ("The data passed its checks; it is too early to judge drift", "neutral"),
    "too_small": ("The data passed its checks, but drift was not judged", "neutral"),
    "no_data": ("No data arrived for this night", "bad"),
    "failed": ("The data failed its checks", "bad"),
}


def night_page(store: DatasetStore, night: Night) -> Page:
    comparable = (n for n in store.nights(before=night.date) if n.basis == night.basis)
    earlier = list(islice(comparable, NIGHTS_DRAWN - 1))
    verdict, tone = _VERDICTS[night.status]
    alerts = [a.message for found in (night.drift, night.accuracy) if found for a in found.alerts]
    sections = [
        signals_section(night, earlier),
        _checks_section(night),
        *benchmark_sections(store, night),
        rankings_section(store, night, next((n for n in earlier if n.scores), None)),
    ]
    if night.explanation and night.benchmark:
        sections += [
            effects_section(night.explanation.regressions, night.benchmark.confidence),
            reproduction_section(night.explanation.reproductions, MEASURES[1:]),
        ]
    figures = {"Rows" if night.whole_log else "Rows tonight": f"{night.rows_tonight:,}"}
    if scores := night.scores:
        figures |= {"Users scored": f"{scores.users:,}", "Items scored": f"{scores.items:,}"}
    said = list(dict.fromkeys(filter(None, [night.reason, *alerts])))
    scope = "whole log to" if night.whole_log else "night of"
    return Page(
        subject=f"{night.dataset} · {scope} {night.date}",
        verdict=verdict,
        tone="neutral" if night.closed and night.status == "no_data" else tone,
        findings=[*said, *benchmark_findings(night)],
        advice=_advice(night),
        figures=figures,
        sections=[section for section in sections if section],
    )


def _advice(night: Night) -> list[str]:
    again = "`recdq run" + ("`" if night.whole_log else f" --date {night.date}`")
    by_status: dict[str | None, list[str]] = {
        "ok": ["Nothing: the night's data can be trained on."],
        "drift": [
            "Hold back retraining. “Users and items”, below, lists suspects to trace in your log.",
            f"If it is a fault, mend the export and run {again}.",
            f"If it was a one-off such as a sale, run `recdq mark {night.date}`. "
            "If it is here to stay, run `recdq rebaseline`.",
        ],
        "warming_up": ["Keep running each night, or add past nights with `recdq backfill`."],
        "too_small": ["If most nights are like this, use a longer window or a lower `--min-core`."],
        "no_data": [
            f"Check the export and run {again}. If the day was closed, list it under "
            "`drift.closed_days`."
        ],
        "failed": ["Do not train on this data.", f"Mend what the checks name, then run {again}."],
    }
    if night.closed and night.status != "failed":
        return ["Nothing: this is a closed day."]
    if night.accuracy and night.accuracy.alerts:
        usual = [] if night.status == "ok" else by_status[night.status]
        return [*usual, "Accuracy fell. If no signal explains it, run `recdq tune`."]
    return by_status[night.status]


def _checks_section(night: Night) -> Section:
    failed, intake = [check for check in night.checks if not check.passed], night.intake
    passed = [check.name.replace("_", " ") for check in night.checks if check.passed]
    text = [f"Failed: {check.name}. {check.message}" for check in failed]
    text.append(f"{counted(len(passed), 'check')} passed{': ' * bool(passed)}{', '.join(passed)}.")
    text.append(
        f"{counted(intake.rows_read, 'row')} were read from {counted(intake.files, 'file')}, and "
        f"{intake.rows_dropped:,} could not be used."
    )
    if intake.broken_files:
        text.append(f"{counted(len(intake.broken_files), 'file')} could not be read.")
    dropped = [(why.replace("_", " "), f"{rows:,}") for why, rows in intake.dropped.items() if rows]
    return Section("Checks", text, tables=[Table("Rows left out", ("Reason", "Rows"), dropped)])

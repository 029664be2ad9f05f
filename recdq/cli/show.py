"""Results as a person reads them, on standard output."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recdq.events.intake import Intake
    from recdq.storage.paths import Place
    from recdq.store.folder import DatasetStore
    from recdq.store.records import Night, Scores


def say(text: str = "") -> None:
    """Ids and names come from the log, so their control characters must not reach a terminal."""
    print("".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text))


def print_json(value: Any) -> None:
    json.dump(value, sys.stdout, indent=2, default=str, allow_nan=False)
    print()


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [header, *rows]
    widths = [max(len(cells[at]) for cells in lines) for at in range(len(header))]
    for cells in lines:
        say("  " + "  ".join(c.ljust(w) for c, w in zip(cells, widths, strict=True)).rstrip())


def line(topic: str, text: str) -> None:
    say(f"  {topic:<10} {text}")


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in counts.items() if n)


def intake(read: "Intake") -> None:
    dropped = f"; dropped {_counts(read.dropped)}" if read.rows_dropped else ""
    line(
        "Read", f"{read.rows_read:,} rows from {read.files} file{'s' * (read.files != 1)}{dropped}"
    )
    line("Columns", ", ".join(f"{role} = {name}" for role, name in read.columns.items()))
    if read.broken_files:
        line("Left out", ", ".join(read.broken_files))


def scores(scored: "Scores") -> None:
    size = f"{scored.users:,} users, {scored.items:,} items, {scored.interactions:,} interactions"
    left_out = _counts(scored.left_out)
    line("Matrix", size + (f" (without {left_out})" if left_out else ""))
    slope = "" if scored.slope is None else f", slope of CS on S {scored.slope:.3f}"
    means = f"mean S {scored.mean_surprise:.3f}, mean CS {scored.mean_conditional_surprise:.3f}"
    line("Coherence", means + slope)
    if scored.rmse_sc is not None:
        line(
            "Structure",
            f"RMSE_SC {scored.rmse_sc:.3f}, d_SC {scored.d_sc:.3g}, d_spec {scored.d_spec:.3g}",
        )
    elif scored.structure_note:
        line("Structure", scored.structure_note)


def report(folder: "Place") -> None:
    from recdq.store.folder import REPORT

    if (folder / REPORT).exists():
        say(f"The report is {folder / REPORT}")


def night(stored: "Night", store: "DatasetStore") -> None:
    from recdq.store.suspects import example_rows, with_accounts

    scope = "whole log" if stored.whole_log else f"{stored.settings['window_days']}-day window"
    say(f"{stored.dataset} {stored.date} ({scope}): {stored.status}")
    if stored.reason and stored.status != "drift":
        say(f"  {stored.reason}")
    for found in stored.incidents:
        if stored.status != "failed":
            say(f"  {found.message}")
            _rows_of(
                with_accounts(store, stored, found).condition,
                example_rows(store, stored, found)[:3],
            )
        say(f"  Next: recdq incidents {found.id} --dataset {stored.dataset}")
    for alert in stored.accuracy.alerts if stored.accuracy else ():
        say(f"  {alert.message}")
    say()
    intake(stored.intake)
    failed = [check.name for check in stored.checks if not check.passed]
    passed = f"{len(stored.checks) - len(failed)} passed"
    line("Checks", passed + (f"; failed: {', '.join(failed)}" if failed else ""))
    reasons: dict[str, list[str]] = {}
    for detector, why in stored.drift.not_judged.items() if stored.drift else ():
        reasons.setdefault(why, []).append(detector.replace("_", " "))
    for why, names in reasons.items():
        line("Not judged", f"{', '.join(names)}: {why}")
    if stored.rows_quarantined:
        line("Left out", f"{stored.rows_quarantined:,} quarantined rows of the window")
    if stored.scores:
        scores(stored.scores)
    elif stored.scores_note and stored.scores_note != stored.reason:
        line("Matrix", stored.scores_note)
    if stored.kept_stages:
        line("Kept", f"{' and '.join(stored.kept_stages)}, from this night's earlier run")
    if stored.outdated_note:
        line("Outdated", stored.outdated_note)
    if stored.benchmark and "benchmark" not in stored.kept_stages:
        from recdq.cli.show_accuracy import benchmark

        benchmark(stored.benchmark)
    elif stored.benchmark_note:
        line("Benchmark", stored.benchmark_note)
    if stored.scores:
        say(f"\nTables are in {store.run_folder(stored)}")


def incident(entry: dict[str, Any]) -> None:
    """`entry` is one of `recdq incidents ID --json`."""
    dates = entry["dates"]
    nights = dates[0] if len(dates) == 1 else f"{len(dates)} nights from {dates[0]} to {dates[-1]}"
    say(f"{entry['dataset']} {entry['id']} ({nights}): {entry['state']}")
    say(f"  {entry['message']}")
    line("Rows", f"{entry['rows']:,} in all, of which {entry['quarantined']:,} are in quarantine")
    if entry["note"]:
        line("Note", entry["note"])
    _rows_of(entry["condition"], entry["examples"])
    for purpose, command in entry["commands"].items():
        say(f"\n{purpose}:\n  {command}")


def _rows_of(condition: str | None, examples: list[dict[str, Any]]) -> None:
    if condition:
        line("SQL", condition)
    for row in examples:
        when = f" at {row['time']:%Y-%m-%d %H:%M:%S %Z}" if row["time"] else ""
        who = f"user {row['user']}" if row["user"] else "no user"
        line("Example", f"{who}, item {row['item']}{when}: row {row['row']:,} of {row['file']}")

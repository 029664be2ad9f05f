"""Results as a person reads them, on standard output."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recdq.events.intake import Intake
    from recdq.storage.paths import Place
    from recdq.store.records import Night, Scores

SUSPECTS_SHOWN = 5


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


def night(stored: "Night", folder: "Place") -> None:
    scope = "whole log" if stored.whole_log else f"{stored.settings['window_days']}-day window"
    say(f"{stored.dataset} {stored.date} ({scope}): {stored.status}")
    alerts = [
        alert for verdict in (stored.drift, stored.accuracy) if verdict for alert in verdict.alerts
    ]
    for sentence in dict.fromkeys(filter(None, [stored.reason, *(a.message for a in alerts)])):
        say(f"  {sentence}")
    if stored.status == "drift":
        _suspects(folder)
    say()
    intake(stored.intake)
    failed = [check.name for check in stored.checks if not check.passed]
    passed = f"{len(stored.checks) - len(failed)} passed"
    line("Checks", passed + (f"; failed: {', '.join(failed)}" if failed else ""))
    if stored.scores:
        scores(stored.scores)
    if stored.benchmark:
        from recdq.cli.show_accuracy import benchmark

        benchmark(stored.benchmark)
    elif stored.benchmark_note:
        line("Benchmark", stored.benchmark_note)
    if stored.scores:
        say(f"\nTables are in {folder}")


def _suspects(folder: "Place") -> None:
    from recdq.storage.tables import read_table
    from recdq.store.folder import SUSPECTS

    rows = read_table(folder / SUSPECTS).to_pylist()
    for kind in ("user", "item"):
        first = [r for r in rows if r["kind"] == kind and r["slice"] == rows[0]["slice"]]
        if first:
            ids = ", ".join(row["id"] for row in first[:SUSPECTS_SHOWN])
            say(f"  Look at {kind}s {ids} (by {first[0]['why']}).")

"""Commands to paste. Each names its dataset, and needs that dataset's recdq.yaml."""

import datetime as dt
import shlex

from recdq.store.incidents import Life


def command(dataset: str, name: str, options: str = "") -> str:
    return f"recdq {name} --dataset {shlex.quote(dataset)} {options}".strip()


def rerun(dataset: str, first: dt.date, last: dt.date, whole_log: bool = False) -> str:
    if whole_log:
        return command(dataset, "run")
    if first == last:
        return command(dataset, "run", f"--date {last}")
    return command(dataset, "backfill", f"--from {first} --to {last}")


def commands_for(dataset: str, life: Life, whole_log: bool = False) -> dict[str, str]:
    """What to type next about an incident, by what each does."""
    incident, dates = life.latest.id, life.dates
    if life.state == "accepted":
        return {"Take the acceptance back": command(dataset, "incidents", f"--undo {incident}")}
    if life.state == "mended":
        return {}
    date = dates[0] if len(dates) == 1 else "$night"
    bad_rows = command(dataset, "quarantine", f"--date {date} --out quarantine-{date}.parquet")
    if len(dates) > 1:
        bad_rows = f"for night in {' '.join(map(str, dates))}; do {bad_rows}; done"
    exports = {
        "Get the bad rows": bad_rows,
        "Get a training set without them": command(dataset, "clean", "--out clean.parquet"),
    }
    return (exports if life.quarantined and not whole_log else {}) | {
        "Once the source is mended": rerun(dataset, dates[0], dates[-1], whole_log),
        "If it is intended": command(dataset, "incidents", f"--accept {incident}"),
    }

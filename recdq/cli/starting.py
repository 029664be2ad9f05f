"""The first two commands that a newcomer types."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from recdq.cli import show
from recdq.cli.nights import count_statuses
from recdq.cli.options import READING, Given, Out, with_options


def demo(
    out: Out = Path("recdq-demo"),
    seed: Annotated[int, typer.Option(min=0, help="The seed of the shop and its models.")] = 0,
) -> None:
    """Replay a generated shop's nights, find the incident in the last, and export clean data."""
    from recdq.night.run import store_of
    from recdq.operations.demo import BAD_VERSION, CLEAN, RELEASED_AT, run_demo
    from recdq.runtime.progress import showing_progress

    with showing_progress():
        done = run_demo(out, seed)
    nights, last, store = done.nights, done.nights[-1], store_of(done.settings)
    show.say(f"A generated shop, {nights[0].date} to {last.date}: {count_statuses(nights)}.\n")
    show.night(last, store)
    show.report(store.run_folder(last))
    show.say(f"Serve it to Prometheus: recdq serve --store {shlex.quote(str(done.settings.store))}")
    show.say(
        f"\nPlanted: at {RELEASED_AT}:00 on {last.date}, version {BAD_VERSION} of the Android "
        f"app began to prefix item ids. It spoilt {done.bad_rows:,} rows, and every check passed."
    )
    for incident in last.incidents:
        show.say(
            f"Caught: {incident.kind} where {incident.place}; "
            f"{incident.quarantined:,} rows are quarantined."
        )
    if not last.incidents:
        show.say("It was not caught.")
    show.say(f"Clean: the window's other {done.clean_rows:,} rows are in {out / CLEAN}")


@with_options(*READING, "store", "slices")
def init(
    given: Given,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
) -> None:
    """Write a commented recdq.yaml from what a log holds."""
    from recdq.operations.init import last_whole_day, write_config
    from recdq.settings.load import CONFIG_NAME, name_after, nest, validate
    from recdq.sources.files import to_date

    options = dict(given.options)
    path = Path(options.pop("config") or os.environ.get("RECDQ_CONFIG") or CONFIG_NAME)
    name = options.pop("dataset") or name_after(options["log"], options.get("table"))
    settings = validate(nest(options) | {"dataset": name})
    log = write_config(settings, path, force)
    show.intake(log.intake())
    if settings.password:
        show.say(f"\nThe password is not in {path}; set PGPASSWORD wherever recdq runs.")
    if not log.dated:
        show.say(
            "\nThere is no time column, so every run takes the whole log, and most detectors "
            "are off. If the log has one, run this again with --force --time NAME."
        )
    date = min(to_date(last), settings.yesterday()) if (last := last_whole_day(log)) else None
    show.say(f"\nWrote {path}. Next: recdq run" + (f" --date {date}" if date else ""))

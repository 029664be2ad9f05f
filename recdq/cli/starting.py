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
    """Replay a generated shop's nights, the last of them with a planted incident."""
    from recdq.night.run import store_of
    from recdq.operations.demo import SWAPPED_SHARE, run_demo
    from recdq.runtime.progress import showing_progress

    with showing_progress():
        settings, nights = run_demo(out, seed)
    last = nights[-1]
    show.say(f"A generated shop, {nights[0].date} to {last.date}: {count_statuses(nights)}.\n")
    show.night(last, store_of(settings).run_folder(last))
    show.say(
        f"\nPlanted: on {last.date}, the events of {SWAPPED_SHARE:.0%} of users were filed under "
        "other users. Every column kept its distribution, and every check passed."
    )
    show.say(f"Caught: {last.reason}" if last.status == "drift" else "It was not caught.")
    show.say(f"\nServe it to Prometheus: recdq serve --store {shlex.quote(str(settings.store))}")
    show.report(store_of(settings).run_folder(last))


@with_options(*READING, "store", "slices")
def init(
    given: Given,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
) -> None:
    """Write a commented recdq.yaml from what a log holds."""
    from recdq.operations.init import write_config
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
            "\nThere is no time column, so every run takes the whole log, and most drift signals "
            "are off. If the log has one, run this again with --force --time NAME."
        )
    date = min(to_date(last), settings.yesterday()) if (last := log.last_day()) else None
    show.say(f"\nWrote {path}. Next: recdq run" + (f" --date {date}" if date else ""))

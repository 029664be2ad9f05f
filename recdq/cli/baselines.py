"""Commands that test the alerts and tell them what is normal."""

import datetime as dt
from typing import Annotated

import typer

from recdq.cli import show
from recdq.cli.options import READING, Given, Json, date_option, parse_date, with_options


@with_options(*READING, "store", "slices")
def drill(
    given: Given,
    first: Annotated[dt.date | None, date_option("--from", help="[two weeks before --to]")] = None,
    last: Annotated[dt.date | None, date_option("--to", help="[the log's last day]")] = None,
    as_json: Json = False,
) -> None:
    """Plant faults in copies of your nights, and report which would be caught."""
    from recdq.drift.faults import FAULTS
    from recdq.operations.drill import drill_nights

    results = drill_nights(given.settings, first, last)
    if as_json:
        show.print_json([result.model_dump() for result in results])
        return
    rows = []
    for result in results:
        what = FAULTS[result.fault].description if result.strength else "none: false alarms"
        lead = max(result.leading_signals, key=result.leading_signals.__getitem__, default="")
        caught = f"{result.alarms / result.nights:.0%} ({result.alarms} of {result.nights})"
        rows.append((what, f"{result.strength:.0%}" if result.strength else "", caught, lead))
    show.table(("fault", "strength", "nights that alarm", "mostly by"), rows)


@with_options("store")
def mark(
    given: Given,
    dates: Annotated[list[str] | None, typer.Argument(help="Days such as 2011-11-25.")] = None,
    date: Annotated[list[str] | None, typer.Option(help="The same, as an option.")] = None,
    note: Annotated[str, typer.Option(help="Why, such as 'sale'.")] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Take the marks away.")] = False,
) -> None:
    """Leave days, past or to come, out of baselines. With no day, list the marks."""
    from recdq.store.marking import mark_dates

    store = given.dataset()
    if days := [parse_date(text) for text in [*(dates or ()), *(date or ())]]:
        mark_dates(store, days, None if undo else note)
    show.table(("marked", "note"), [(str(d), n) for d, n in sorted(store.marks().dates.items())])


@with_options("store")
def rebaseline(
    given: Given,
    since: Annotated[
        dt.date | None, date_option("--from", "--date", help="When it began [when the drift did].")
    ] = None,
) -> None:
    """Accept a lasting change as the new normal."""
    from recdq.store.marking import accept_new_normal

    normal = accept_new_normal(given.dataset(), since)
    show.say(f"The nights from {normal.since} on are now the normal that later nights are held to.")

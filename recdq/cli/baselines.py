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
    """Plant every kind of incident in copies of your nights, and report the smallest caught."""
    from recdq.drift.drill import CLEAN, smallest_caught, summarise
    from recdq.drift.faults import FAULTS
    from recdq.operations.drill import drill_nights

    results = summarise(drill_nights(given.settings, first, last))
    smallest = smallest_caught(results)
    if as_json:
        show.print_json(
            [r.model_dump() | {"smallest_caught": smallest.get(r.fault)} for r in results]
        )
        return
    rows = []
    for name, fault in FAULTS.items():
        own = [result for result in results if result.fault == name]
        caught = ", ".join(f"{r.alarms} of {r.nights} at {r.strength:.0%}" for r in own)
        size = f"{smallest[name]:.0%}" if name in smallest else "none" if own else ""
        rows.append((fault.description, size, caught or "does not apply to this log"))
    show.table(("incident", "smallest caught", "nights that alarm, by size"), rows)
    clean = next(result for result in results if result.fault == CLEAN)
    show.say(
        f"\nA size is caught if four nights in five alarm. "
        f"Of the {clean.nights} nights as they are, {clean.alarms} do."
    )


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
        given.send_metrics(store)
    show.table(("marked", "note"), [(str(d), n) for d, n in sorted(store.marks().dates.items())])


@with_options("store")
def rebaseline(
    given: Given,
    since: Annotated[
        dt.date | None, date_option("--from", "--date", help="When it began [when the drift did].")
    ] = None,
) -> None:
    """Accept every incident since a date as the new normal."""
    from recdq.store.marking import accept_new_normal

    normal = accept_new_normal(store := given.dataset(), since)
    given.send_metrics(store)
    show.say(f"The nights from {normal.since} on are now the normal that later nights are held to.")

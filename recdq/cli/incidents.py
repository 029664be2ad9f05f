"""Commands that lead from an incident to its rows, and to data without them."""

import datetime as dt
from typing import Annotated

import typer

from recdq.cli import show
from recdq.cli.options import READING, Given, Json, date_option, with_options
from recdq.errors import InputError

Night = Annotated[dt.date | None, date_option(help="The night [the latest stored].")]
OutFile = Annotated[
    str, typer.Option(help="The Parquet file to write, on disk or in a bucket.", metavar="FILE")
]


@with_options("store")
def incidents(
    given: Given,
    name: Annotated[
        str | None, typer.Argument(help="An incident to show in full.", metavar="[ID]")
    ] = None,
    accept: Annotated[
        str | None, typer.Option(help="Accept it as intended, and release its rows.", metavar="ID")
    ] = None,
    undo: Annotated[str | None, typer.Option(help="Take an acceptance back.", metavar="ID")] = None,
    note: Annotated[str, typer.Option(help="Why it is accepted.")] = "",
    as_json: Json = False,
) -> None:
    """List open and past incidents, show one, or accept one as intended."""
    from recdq.operations.incidents import incident_entry
    from recdq.store import incidents as stored

    if len(named := [*filter(None, (name, accept, undo))]) > 1:
        raise InputError("Name one incident: to show it, or after --accept, or after --undo.")
    found = [
        (d, life)
        for d in given.datasets()
        for life in stored.lives(d)
        if [life.latest.id] == named or not named
    ]
    if named and len(found) != 1:
        if found:
            given.dataset()  # which asks for --dataset
        raise InputError(f"There is no incident {named[0]!r}; `recdq incidents` lists them.")
    if accept or undo:
        [(store, _)] = found
        found = [
            (
                store,
                stored.accept(store, accept, note) if accept else stored.take_back(store, named[0]),
            )
        ]
        given.send_metrics(store)
    entries = [incident_entry(store, life, in_full=bool(named)) for store, life in found]
    if as_json:
        show.print_json(entries)
    elif named:
        show.incident(entries[0])
    elif not entries:
        show.say("There are no incidents on record.")
    else:
        header = ("dataset", "incident", "state", "nights", "rows", "where")
        rows = [
            (e["dataset"], e["id"], e["state"], str(len(e["dates"])), f"{e['rows']:,}", e["place"])
            for e in entries
        ]
        show.table(header, rows)


@with_options(*READING, "store")
def quarantine(given: Given, out: OutFile, date: Night = None) -> None:
    """Write a night's quarantined rows, with all the source's columns and the reason for each."""
    from recdq.operations.exports import quarantined

    rows = quarantined(given.settings, date).write(out, given.settings)
    show.say(f"Wrote {rows:,} quarantined rows to {out}")


@with_options(*READING, "store")
def clean(
    given: Given,
    out: OutFile,
    date: Night = None,
    recipe: Annotated[
        str | None,
        typer.Option(help="Only this recipe's training set, such as sc-low or coherent."),
    ] = None,
    share: Annotated[float | None, typer.Option(help="The share that the recipe keeps.")] = None,
) -> None:
    """Write the window's rows, without the quarantined ones and the forgotten users'."""
    from recdq.operations import exports

    rows = exports.clean(given.settings, date, recipe, share).write(out, given.settings)
    show.say(f"Wrote {rows:,} clean rows to {out}")

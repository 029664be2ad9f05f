"""Commands that run nights and list them."""

import datetime as dt
import logging
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from recdq.cli import show
from recdq.cli.options import NIGHTLY, Given, Json, date_option, parse_date, with_options
from recdq.errors import ChecksFailedError

if TYPE_CHECKING:
    from recdq.store.records import Night

DRIFT_EXIT_CODE = 4
Replace = Annotated[
    bool,
    typer.Option("--replace", help="Replace a stored night even if it had more than this run."),
]


@with_options(*NIGHTLY)
def run(
    given: Given,
    date: Annotated[
        str | None,
        typer.Option(help="The day to judge, or `yesterday` [whole log].", metavar="YYYY-MM-DD"),
    ] = None,
    fail_on_drift: Annotated[
        bool, typer.Option("--fail-on-drift", help="Exit 4 on drift.")
    ] = False,
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """Check, score, judge and benchmark one night, or the whole log, and store it."""
    from recdq.night.run import store_of
    from recdq.night.sequence import run_night
    from recdq.operations.incidents import night_entry

    if date == "yesterday":
        night = run_night(given.settings, given.settings.yesterday(), replace)
    else:
        night = run_night(
            given.settings, given.date(None if date is None else parse_date(date)), replace
        )
    folder = (store := store_of(given.settings)).run_folder(night)
    if as_json:
        show.print_json(
            night.model_dump(mode="json") | night_entry(store, night) | {"folder": folder}
        )
    else:
        show.night(night, store)
        show.report(folder)
    if night.status == "failed":
        raise ChecksFailedError(str(night.reason))
    if fail_on_drift and night.status == "drift":
        raise typer.Exit(DRIFT_EXIT_CODE)


@with_options(*NIGHTLY)
def backfill(
    given: Given,
    first: Annotated[dt.date, date_option("--from", help="The first night.")],
    last: Annotated[dt.date, date_option("--to", help="The last night.")],
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """Run many nights from one reading of the log. Call it again to resume."""
    from recdq.night import sequence
    from recdq.night.run import store_of
    from recdq.operations.incidents import night_entry

    nights = list(sequence.backfill(given.settings, first, last, replace))
    if as_json:
        show.print_json([night_entry(store_of(given.settings), night) for night in nights])
        return
    show.say(f"{given.settings.dataset} {first} to {last}: {count_statuses(nights)}")
    for night in nights:
        if night.status in ("drift", "failed"):
            show.say(f"  {night.date} {night.status}: {night.reason}")


@with_options("store")
def history(given: Given, as_json: Json = False) -> None:
    """List the stored nights, oldest first."""
    from recdq.operations.incidents import night_entry
    from recdq.store.survey import known_damage, last_survey

    damaged: list[str] = []
    nights: list[tuple[str, Night]] = []
    stores = {dataset.name: dataset for dataset in given.datasets()}
    for dataset in stores.values():
        nights += [(dataset.name, night) for night in dataset.nights(damaged=damaged)]
        damaged += known_damage(dataset, last_survey(dataset), max(dataset.dates(), default=None))
    nights.sort(key=lambda pair: (pair[1].date, pair[0]))
    for problem in dict.fromkeys(damaged):
        logging.warning(problem)
    if as_json:
        show.print_json([night_entry(stores[name], night) for name, night in nights])
        return
    rows = []
    for _, night in nights:
        readings = night.drift.readings if night.drift else []
        match = next((each.value for each in readings if each.key == "history_match"), None)
        why = night.reason if night.status in ("drift", "failed") else ""
        cells = (night.dataset, night.date, night.status, f"{night.rows_tonight:,}")
        rows.append([*map(str, cells), "" if match is None else f"{match:.3f}", str(why)])
    show.table(("dataset", "date", "status", "rows", "match", ""), rows)


def count_statuses(nights: list["Night"]) -> str:
    statuses = Counter(night.status for night in nights)
    return ", ".join(f"{count} {status}" for status, count in statuses.most_common())

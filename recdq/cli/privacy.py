"""Commands that take personal data out of the store."""

from dataclasses import asdict
from typing import Annotated

import typer

from recdq.cli import show
from recdq.cli.options import Given, Json, with_options
from recdq.errors import InputError


@with_options("store")
def forget(
    given: Given,
    users: Annotated[
        list[str], typer.Argument(help="Ids, as the log has them.", metavar="USER...")
    ],
    as_json: Json = False,
) -> None:
    """Remove users from every dataset in the store, and keep them out of later nights."""
    from recdq.operations import privacy
    from recdq.settings.storage import KEY_VARIABLE
    from recdq.storage.privacy import users_key
    from recdq.store.keys import needs_key

    if not (datasets := given.datasets()):
        raise InputError(f"{given.store()} has no datasets; check --store.")
    for dataset in datasets:  # before any is changed
        dataset.check_format()
        if needs_key(dataset):
            users_key(dataset.privacy(), dataset.name)
    results = {}
    for dataset in datasets:
        results[dataset.name] = asdict(erased := privacy.forget(dataset, users))
        if as_json:
            continue
        found = f"removed {erased.rows:,} rows from {erased.tables:,} tables"
        show.say(
            f"{dataset.name}: {found if erased.tables else 'no stored table has such an id'}; "
            f"deleted {erased.models:,} models and {erased.unfinished_runs:,} unfinished runs."
        )
        if dataset.privacy().own_key:
            show.say("  Later nights leave them out, by a hash whose key is in the store.")
        else:
            show.say(f"  Later nights leave them out, and need this {KEY_VARIABLE} to do so.")
    if as_json:
        show.print_json(results)


@with_options("store", "textfile", "pushgateway")
def prune(
    given: Given,
    days: Annotated[
        int | None,
        typer.Option(
            "--retention-days", min=1, max=36_500, help="Nights to keep [privacy.retention_days]."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Delete the per-user files and models of old nights, and keep their aggregate history."""
    from recdq.operations import privacy

    periods = [(s, days or s.privacy.retention_days) for s in given.stored_settings()]
    if periods and not any(kept for _, kept in periods):
        raise InputError("Say how long to keep: --retention-days, or privacy.retention_days.")
    results = {s.dataset: privacy.prune(s, kept) if kept else None for s, kept in periods}
    if as_json:
        show.print_json({name: pruned and asdict(pruned) for name, pruned in results.items()})
        return
    for name, pruned in results.items():
        show.say(
            f"{name}: pruned {pruned.nights:,} nights and {pruned.abandoned_runs:,} abandoned "
            f"runs, which freed {pruned.bytes / 1e6:,.1f} MB."
            if pruned
            else f"{name}: left as it is, with no privacy.retention_days."
        )

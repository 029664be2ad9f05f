"""Taking personal data out of the store: one user's, or old nights'."""

import datetime as dt

import pyarrow as pa

from recdq.errors import InputError
from recdq.events.values import clean_ids, encode
from recdq.night.run import reporting_failure, store_of
from recdq.publish.export import send
from recdq.publish.report.index import write_night_report
from recdq.settings import Settings
from recdq.store.erasing import Erased, forget_users
from recdq.store.folder import REPORT, DatasetStore
from recdq.store.retention import Pruned, prune_before
from recdq.store.survey import take_survey


def forget(store: DatasetStore, typed: list[str]) -> Erased:
    ids = encode([pa.array(typed, pa.string())], clean_ids)  # as a log's would be read
    if ids.null_count:
        raise InputError("An empty id, or one such as NA, is no user's; give the id in the log.")
    erased = forget_users(store, ids.dictionary.to_pylist())
    # `recdq serve` draws the others on request.
    latest = next(store.nights(), None)
    if latest and erased.reports and not (store.run_folder(latest) / REPORT).exists():
        with store.between_erasures():
            write_night_report(store, latest)
        take_survey(store)
    return erased


def prune(settings: Settings, days: int) -> Pruned:
    """Keeps the per-user files of the last `days` nights, of which the latest is yesterday's."""
    with reporting_failure("prune", settings, None):
        pruned = prune_before(
            store_of(settings), settings.today() - dt.timedelta(days), settings.window_days
        )
        send(settings.store, settings.export)
    return pruned

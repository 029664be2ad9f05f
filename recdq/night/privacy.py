"""What the store may learn about users: nothing of the forgotten, and perhaps only hashes."""

import datetime as dt
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from recdq.errors import InputError
from recdq.events.read import Log
from recdq.events.values import clean_ids, encode
from recdq.night.run import reporting_failure, store_of
from recdq.publish.export import send
from recdq.publish.report.index import write_night_report
from recdq.settings import Settings
from recdq.store.erasing import Erased, forget_users
from recdq.store.folder import REPORT, DatasetStore
from recdq.store.keys import forgotten_key, keyed_hashes, users_key
from recdq.store.retention import Pruned, prune_before
from recdq.store.survey import take_survey


def without_forgotten(log: Log, settings: Settings) -> Log:
    privacy = (store := store_of(settings)).privacy()
    if not privacy.forgotten:
        return log
    users = _compact(log.rows["user"])
    hashes = _hashes(users.dictionary, forgotten_key(store, privacy))
    forgotten = pc.is_in(hashes, pa.array(privacy.forgotten)).take(users.indices)
    rows = log.rows.filter(pc.invert(forgotten.fill_null(False)))
    # The rows are saved with their dictionaries, which would still hold the ids.
    columns = [_compact(c) if pa.types.is_dictionary(c.type) else c for c in rows.columns]
    return replace(log, rows=pa.table(columns, rows.column_names))


def for_the_store(log: Log, settings: Settings) -> Log:
    """The rows that a night is made from, with user ids as they are to be stored."""
    if log.columns["user"].casefold() in map(str.casefold, settings.drift.slices):
        raise InputError(
            "The user column cannot be a slice, because a slice's values go into metrics and "
            "records; take it out of drift.slices."
        )
    log = without_forgotten(log, settings)
    if not settings.privacy.hash_ids:
        return log
    users = _compact(log.rows["user"])
    hashes = _hashes(users.dictionary, users_key(store_of(settings)))
    # Sorted afresh, or a row's place in a table would tell which id its hash stands for.
    ordered = hashes.sort()
    hashed = pa.DictionaryArray.from_arrays(
        pc.index_in(hashes, ordered).take(users.indices), ordered
    )
    rows = log.rows.set_column(log.rows.column_names.index("user"), "user", hashed)
    return without_forgotten(replace(log, rows=rows), settings)  # `forget` may be given a hash


def _hashes(ids: pa.Array, key: str) -> pa.Array:
    return pa.array(keyed_hashes(ids.to_pylist(), key), pa.string())


def _compact(column: pa.ChunkedArray) -> pa.DictionaryArray:
    """Without the values that no row uses."""
    coded = column.combine_chunks()
    used = coded.indices.unique().drop_null().sort()
    return pa.DictionaryArray.from_arrays(
        pc.index_in(coded.indices, used), coded.dictionary.take(used)
    )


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
        pruned = prune_before(store_of(settings), settings.today() - dt.timedelta(days))
        send(settings.store, settings.export)
    return pruned

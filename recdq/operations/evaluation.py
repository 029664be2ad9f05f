"""The accuracy of the user's own production lists on the events that followed them."""

import datetime as dt
import time
from pathlib import Path

import pyarrow as pa

from recdq.analysis.reproduction import reproduce_given
from recdq.benchmark.evaluate import evaluate
from recdq.errors import InputError
from recdq.events.read import read_log, require_sound
from recdq.events.rows import extra_column, to_events
from recdq.night.privacy import without_forgotten
from recdq.night.run import store_of
from recdq.publish.export import send
from recdq.settings import Settings
from recdq.settings.dataset import Columns, DriftSettings
from recdq.sources.files import to_day
from recdq.storage.paths import Place
from recdq.storage.tables import write_table
from recdq.store.records import Evaluation


def evaluate_lists(
    settings: Settings, lists: Path, date: dt.date, days: int
) -> tuple[Evaluation, Place]:
    """The lists were made before `date`, and are judged on `days` days from it."""
    table, first = _read_lists(lists), to_day(date)
    span = (first - settings.window_days, first + days - 1)
    log = read_log(settings, *span)
    if not log.dated:
        raise InputError(
            f"{settings.log} has no time column, so nothing can be said to follow the lists; "
            "name one with --time."
        )
    log = without_forgotten(require_sound(log.window(*span), settings), settings)
    events = to_events(log.rows)
    followed = events.day >= first if events.day is not None else events.user < 0
    history = events.take(~followed)
    rows, summary = evaluate(table, history, events.take(followed), settings)
    evaluation = Evaluation(date=date, stored_at=time.time(), summary=summary)
    evaluation.reproduction = reproduce_given(table, history, settings)
    path = store_of(settings).save(evaluation).parent / f"{date}.parquet"
    write_table(path, rows)
    send(settings.store, settings.export)
    return evaluation, path


def _read_lists(path: Path) -> pa.Table:
    """Through the log reader, so that ids are spelt the same way in both."""
    columns = Columns(time="none", rating="none")
    drift = DriftSettings(
        slices=("rank",)
    )  # a slice is how the reader is asked for one more column
    try:
        log = read_log(Settings(dataset="lists", log=str(path), columns=columns, drift=drift))
        if log.broken or any(log.malformed.values()):
            raise InputError(f"{path} has rows or files that cannot be read;")
    except InputError as error:
        cause = str(error).rpartition(";")[0]
        raise InputError(f"{cause}; lists need the columns user, item and rank.") from None
    ids = {role: log.rows[role].cast(pa.string()) for role in ("user", "item")}
    return pa.table(ids | {"rank": extra_column(log.rows, "rank").dictionary_decode()})

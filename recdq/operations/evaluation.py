"""`recdq evaluate`: the user's own top-K lists, judged on the events that followed them."""

import datetime as dt
import re
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recdq.analysis.reproduction import reproduce_given
from recdq.analysis.summary import Reproduction
from recdq.benchmark.evaluate import Evaluated, evaluate
from recdq.errors import InputError
from recdq.events.keys import id_keys
from recdq.events.read import Log, log_from_table, read_log, require_sound
from recdq.events.rows import extra_column, sound_rows, to_events
from recdq.night.run import store_of
from recdq.night.training_data import without_quarantined
from recdq.publish.export import send
from recdq.settings import Settings
from recdq.settings.dataset import Columns, DriftSettings
from recdq.sources.columns import EXTRA
from recdq.sources.files import to_day
from recdq.storage.paths import Place
from recdq.storage.tables import write_table
from recdq.store.records import Evaluation

COMPARISON, USERS, SUMMARY = "comparison.parquet", "users.parquet", "evaluation.json"
REPRODUCED_USERS = 20_000  # enough for a correlation, which takes every pair of a list's items
_EXTENSIONS = re.compile(r"(\.[a-z]+)?(\.(gz|bz2|xz|zst|zip))?$", re.IGNORECASE)


def evaluate_lists(
    settings: Settings,
    lists: Path | Sequence[Path | str],
    date: dt.date,
    days: int,
    out: Path | None = None,
) -> tuple[Evaluation, Place]:
    """Judge lists that were made before `date` on `days` days from it, and store the result.

    The first file is the champion's. The table by user goes only to `out`, never to the store.
    """
    files = [lists] if isinstance(lists, Path) else lists
    tables = {name: read_lists(file) for name, file in zip(names_of(files), files, strict=True)}
    evaluated, reproduction = judge(tables, settings, date, days)
    evaluation = Evaluation(
        date=date, stored_at=time.time(), summary=evaluated.summary, reproduction=reproduction
    )
    if out:
        out.mkdir(parents=True, exist_ok=True)
        pq.write_table(evaluated.comparison, out / COMPARISON)
        pq.write_table(evaluated.users, out / USERS)
        (out / SUMMARY).write_text(evaluated.summary.model_dump_json(indent=2) + "\n", "utf-8")
    path = store_of(settings).save(evaluation).parent / f"{date}.parquet"
    write_table(path, evaluated.comparison)
    send(settings.store, settings.export)
    return evaluation, path


def judge(
    lists: Mapping[str, pa.Table], settings: Settings, date: dt.date, days: int
) -> tuple[Evaluated, Reproduction]:
    """The comparison, and how well the champion's lists reproduce their users' S and CS."""
    needed = to_day(date) - settings.window_days, to_day(date) + days - 1
    log = without_quarantined(read_log(settings, *needed, watched=True), settings)
    if not log.dated:
        raise InputError(
            f"{log.source} has no time column, so nothing can be said to follow the lists; "
            "name one with --time."
        )
    log = require_sound(log.window(*needed), settings)
    events = to_events(log.rows)
    followed = events.day >= to_day(date) if events.day is not None else events.user < 0
    history, columns = events.take(~followed), segment_columns(log)
    columns = {name: values.filter(followed) for name, values in columns.items()}
    with ThreadPoolExecutor(1) as pool:  # neither keeps two cores busy
        reproduced = pool.submit(
            lambda: reproduce_given(_sample(next(iter(lists.values()))), history, settings)
        )
        evaluated = evaluate(lists, history, events.take(followed), settings, columns)
        return evaluated, reproduced.result()


def _sample(lists: pa.Table) -> pa.Table:
    """The lists of `REPRODUCED_USERS` users, the same ones from night to night."""
    users = lists["user"].dictionary_encode().combine_chunks()
    if len(keys := id_keys(users.dictionary)) <= REPRODUCED_USERS:
        return lists
    sampled = keys < np.partition(keys, REPRODUCED_USERS)[REPRODUCED_USERS]
    return lists.filter(sampled[users.indices.to_numpy()])


def segment_columns(log: Log) -> dict[str, pa.DictionaryArray]:
    """The columns whose values are segments, with a value for each of the log's sound rows."""
    rows = sound_rows(log.rows)
    names = [name.removeprefix(EXTRA) for name in rows.column_names if name.startswith(EXTRA)]
    return {name: extra_column(rows, name) for name in names}


def names_of(files: Sequence[Path | str]) -> list[str]:
    """The files' stems. Where those are alike, their folders tell them apart, or else a number."""
    stems = [_EXTENSIONS.sub("", Path(file).name, count=1) or "lists" for file in files]
    names = [
        stem if stems.count(stem) == 1 else str(Path(Path(file).parent.name, stem))
        for file, stem in zip(files, stems, strict=True)
    ]
    return [name if name not in names[:at] else f"{name}#{at + 1}" for at, name in enumerate(names)]


def read_lists(source: Any) -> pa.Table:
    """A file or a frame, through the log reader, so that ids are spelt the same way in both."""
    is_path = isinstance(source, str | Path)
    settings = Settings(
        dataset="lists",
        log=str(source) if is_path else None,
        columns=Columns(time="none", rating="none"),
        drift=DriftSettings(slices=("rank",)),  # how the reader is asked for one more column
    )
    try:
        log = (
            read_log(settings) if is_path else log_from_table(source, settings, "the lists' frame")
        )
        if log.broken or any(log.malformed.values()):
            raise InputError(f"{log.source} has rows or files that cannot be read;")
    except InputError as error:
        cause = str(error).rpartition(";")[0] or str(error).rstrip(".")
        raise InputError(f"{cause}; lists need the columns user, item and rank.") from None
    ids = {role: log.rows[role] for role in ("user", "item")}
    return pa.table(ids | {"rank": extra_column(log.rows, "rank")})

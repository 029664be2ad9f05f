"""Handing the data over: a night's quarantined rows, and a window's clean ones."""

import datetime as dt
import fnmatch
import logging
import mmap
import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recdq.digests.digesting import Digester, is_kept
from recdq.digests.quarantine import FREE, Quarantine
from recdq.digests.rows import Rows, distinct, event_keys
from recdq.digests.shards import events_of
from recdq.digests.source_rows import as_read, runs_of, source_schema
from recdq.errors import InputError
from recdq.events.keys import id_keys
from recdq.events.nights import NO_DAY
from recdq.events.reasons import ABSENT, UNWANTED
from recdq.events.rows import dropped_for, nights_of
from recdq.night.run import store_of
from recdq.night.training_data import nights_of_window, quarantine_in, sound_window
from recdq.night.unjudged import held_on, lacks_its_quarantine, with_unjudged
from recdq.runtime.sizing import BENCHMARK_BYTES_PER_ROW, require_memory
from recdq.settings import Settings
from recdq.sources.files import to_day
from recdq.sources.listing import Days
from recdq.sources.parts import list_parts
from recdq.storage.paths import Place, locate, write_whole

logger = logging.getLogger(__name__)
_ADDED = {
    "incident": pa.string(),
    "reason": pa.string(),
    "source_file": pa.string(),
    "source_row": pa.int64(),
}


@dataclass(frozen=True)
class Export:
    """Rows with all the source's columns. They are read from the source as `tables` is iterated."""

    schema: pa.Schema
    tables: Iterable[pa.Table]

    def to_table(self) -> pa.Table:
        return pa.concat_tables([self.schema.empty_table(), *self.tables])

    def write(self, out: str | Path, settings: Settings) -> int:
        """To a Parquet file that appears whole or not at all. Returns the number of rows."""
        place, rows = _beside_the_log(out, settings), 0
        if isinstance(place, Path):
            place.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=place.parent if isinstance(place, Path) else None) as draft:
            with pq.ParquetWriter(draft, self.schema, compression="zstd") as writer:
                for table in filter(len, self.tables):
                    writer.write_table(table)
                    rows += len(table)
            draft.flush()
            with mmap.mmap(draft.fileno(), 0, access=mmap.ACCESS_READ) as content:
                write_whole(place, content)
        return rows


@dataclass(frozen=True)
class _Run:
    """Consecutive rows of the source."""

    source: pa.Table
    path: str
    places: np.ndarray
    nights: np.ndarray
    wanted: np.ndarray  # a mask of the rows that the settings keep and nobody has had forgotten
    usable: np.ndarray  # and of those that have an item and a time; `rows` has just these
    rows: Rows
    incident: np.ndarray  # into its night's quarantine, or FREE


def clean(
    settings: Settings, date: dt.date | None, recipe: str | None = None, share: float | None = None
) -> Export:
    """The window's usable rows that are not in quarantine, or a recipe's training set of them."""
    if share is not None and recipe is None:
        raise InputError("--share belongs to a recipe; name one, such as --recipe sc-low.")
    date = _date(settings, date)
    nights = nights_of_window(settings, date)
    if not nights or nights[0].date != date:
        logger.warning(
            "No night is stored for %s, so its rows have not been checked; run it first.", date
        )
    days = (to_day(date) - settings.window_days + 1, to_day(date))
    quarantine = with_unjudged(quarantine_in(settings, date), settings, date)
    pairs = None if recipe is None else _training_pairs(settings, date, quarantine, recipe, share)
    failed = {to_day(night.date) for night in nights if night.status == "failed"}
    schema, runs = _read(settings, days, quarantine, failed | {days[0] - 1, days[1] + 1})

    def tables() -> Iterator[pa.Table]:
        rows = 0
        for run in runs:
            keep = run.usable & (run.incident == FREE)
            if pairs is not None:
                keys = event_keys(run.rows.user_keys(), run.rows.items.keys[run.rows.item], None)
                keep[run.usable] &= (
                    np.append(pairs, np.uint64(0))[np.searchsorted(pairs, keys)] == keys
                )
            yield (kept := run.source.filter(keep & _within(run.nights, days)))
            rows += len(kept)
        if not rows:  # an empty file would replace a good one, and a trainer would take it
            raise InputError(
                f"The {settings.window_days} days up to {date} have no clean rows, so nothing was "
                "written; choose another night with --date."
            )

    return Export(schema, tables())


def quarantined(settings: Settings, date: dt.date | None) -> Export:
    """One night's quarantined rows, each with its incident and the reason."""
    date = _date(settings, date)
    day, night = to_day(date), store_of(settings).night(date)
    if night is None:
        logger.warning("No night is stored for %s, so nothing is quarantined; run it first.", date)
    is_old = night and lacks_its_quarantine(night, store_of(settings).marks())
    own = (held_on(day, settings) if is_old else quarantine_in(settings, date)).get(day)
    held = {day: own} if own else {}
    schema, runs = _read(settings, (day, day), held, range(day - 1, day + 2))
    added = [
        pa.field(f"recdq_{name}" if name in schema.names else name, kind)
        for name, kind in _ADDED.items()
    ]
    messages = {incident.id: incident.message for incident in night.incidents} if night else {}

    def tables() -> Iterator[pa.Table]:
        for run in runs if own else ():
            assert own is not None
            at = np.flatnonzero((run.incident != FREE) & run.wanted)
            names = (
                pa.array(texts).take(run.incident[at])
                for texts in (
                    own.incidents,
                    [messages.get(i, night and night.reason) for i in own.incidents],
                )
            )
            columns = [
                *run.source.take(at).columns,
                *names,
                pa.repeat(run.path, len(at)),
                run.places[at],
            ]
            yield pa.table(columns, schema=pa.schema([*schema, *added]))

    return Export(pa.schema([*schema, *added]), tables())


def _read(
    settings: Settings, days: Days, quarantine: Quarantine, excused: Iterable[int]
) -> tuple[pa.Schema, Iterator[_Run]]:
    digester = Digester(settings, list_parts(settings, days), days, as_read=True)
    parts = [
        p for p in digester.listing.parts if p.day is None or days[0] - 1 <= p.day <= days[1] + 1
    ]
    schema = source_schema(digester, parts or digester.listing.parts)
    seen = {night: np.zeros(len(held.rows), np.int32) for night, held in quarantine.items()}

    def runs() -> Iterator[_Run]:
        for raw in runs_of(digester, parts, set(excused)):
            source, places = as_read(raw, schema), raw.places()
            table, rows = digester.clean(raw)
            nights, usable = nights_of(table), is_kept(table)
            incident, keys = np.full(len(table), FREE, np.int8), rows.event_keys()
            for night in quarantine.keys() & set(distinct(nights).tolist()):
                held, own = quarantine[night], np.flatnonzero(nights == night)
                if held.events is None:
                    incident[own] = 0
                else:
                    incident[own[usable[own]]] = held.find(keys[rows.night == night], seen[night])
            wanted = ~dropped_for(table, *ABSENT, *UNWANTED)
            yield _Run(source, raw.file.path, places, nights, wanted, usable, rows, incident)

    return schema, runs()


def _within(nights: np.ndarray, days: Days) -> np.ndarray:
    """A usable row has no night only in a log that has none."""
    return (nights == NO_DAY) | ((nights >= days[0]) & (nights <= days[1]))


def _date(settings: Settings, date: dt.date | None) -> dt.date:
    if date := date or max(store_of(settings).dates(), default=None):
        return date
    raise InputError(
        f"{settings.dataset} has no night in {settings.store}; run one, or check --store."
    )


def _training_pairs(
    settings: Settings, date: dt.date, quarantine: Quarantine, recipe: str, share: float | None
) -> np.ndarray:
    """The sorted keys of the pairs of a user and an item that a recipe trains on."""
    from recdq.benchmark.recipes import training_mask

    window = sound_window(settings, date)
    rows = sum(count.sound for count in window.counts.values())
    require_memory(
        BENCHMARK_BYTES_PER_ROW * rows, f"Choosing among {rows:,} events", "leave out --recipe, "
    )
    events = events_of(window, quarantine, settings)
    events = events.take(training_mask(events, recipe, share, settings))
    return distinct(
        event_keys(
            id_keys(events.user_ids)[events.user], id_keys(events.item_ids)[events.item], None
        )
    )


def _beside_the_log(out: str | Path, settings: Settings) -> Place:
    """The source is never changed, and a file inside it would be read as part of it."""
    place = locate(out if isinstance(out, Path) or "://" in out else Path(out))
    log = str(settings.log)
    if not place.name.lower().endswith((".parquet", ".pq")):
        raise InputError(f"--out names the Parquet file to write; make it {place}.parquet.")
    target = str(place.resolve()) if isinstance(place, Path) else str(place)
    source = log.rstrip("/") if "://" in log else os.path.realpath(os.path.expanduser(log))  # noqa: PTH111
    if target.startswith(f"{source}/") or fnmatch.fnmatchcase(target, source) or target == source:
        raise InputError(
            f"{out} is in the log, which recdq never changes; write it somewhere else."
        )
    return place

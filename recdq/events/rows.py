"""A log's rows as one table: every row that was read, each with the reason if it is dropped.

Columns: `user`, `item` and the extra columns (dictionaries of sorted text), `dropped`, `file_day`,
and, where the log has them, `time`, `day`, `rating`, `event`, `meaning`, `filter` and `part`.
A row with no usable time has the `day` of its file or of the rows around it, or else none.
"""

import datetime as dt
import functools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recdq.errors import InputError
from recdq.events.coded import PARTS, Events
from recdq.events.filters import (
    IGNORED,
    NOT_MET,
    UNDECIDED,
    UNKNOWN,
    as_ratings,
    meanings,
    verdicts,
)
from recdq.events.forgotten import Forgotten
from recdq.events.nights import NO_DAY, nights_between
from recdq.events.raw import Raw
from recdq.events.reasons import REASONS
from recdq.events.times import DAY_MICROSECONDS, DateOrder, local_clock, local_days, parse_times
from recdq.events.values import (
    are_rounded,
    clean_ids,
    clean_labels,
    encode,
    one_chunk,
    parse_ratings,
    to_numpy,
    with_nulls,
)
from recdq.events.watch import MOST_NAMED_VALUES, MOST_WATCHED
from recdq.runtime.machine import in_threads
from recdq.settings import Settings
from recdq.sources.columns import EXTRA, is_telling
from recdq.sources.files import LogFile, to_day
from recdq.sources.listing import EARLIEST, plausible_span

SOUND = -1
_BLOCK = 2**18
_PART_NAMES = {"training": "train", "valid": "validation", "val": "validation", "dev": "validation"}


class Cleaner:
    """Turns raw rows into clean ones. All rows pass through here, so no forgotten user gets out."""

    def __init__(self, settings: Settings, source: str, order: DateOrder | None = None) -> None:
        self.settings, self.source, self.order = settings, source, order or DateOrder()
        self.forgotten = Forgotten(settings)

    def clean(self, raws: Sequence[Raw], roles: Sequence[str]) -> pa.Table:
        """Takes the columns out of `raws`, so that each one's memory is free once it is clean."""
        settings, erased = self.settings, list[pa.Array]()
        try:
            cleaned = in_threads(lambda role: self._column(role, raws, erased), roles)
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
            raise InputError(
                f"{self.source} has a column that is not text, a number or a time ({error}); "
                "name the right columns with --user, --item, --time and --rating."
            ) from None
        columns = dict(zip(roles, cleaned, strict=True))
        if "split" in columns:
            columns["part"] = columns.pop("split")
        if "event" in columns:
            columns["meaning"] = meanings(columns["event"], settings.events)
            if settings.events.negative:
                columns["rating"] = as_ratings(columns["meaning"])
        if settings.where:
            columns["filter"] = verdicts(
                columns,
                settings,
                lambda text: parse_times([text], settings, self.source, self.order),
            )
        days = np.array([NO_DAY if r.file.day is None else r.file.day for r in raws], np.int32)
        columns["file_day"] = np.repeat(days, [raw.rows for raw in raws])
        if "time" in columns:
            columns["day"] = local_days(columns["time"], settings.timezone)
        if erased:
            columns["user"], columns["forgotten"] = _erase(
                columns["user"], pa.concat_arrays(erased)
            )
        return _with_nights(with_reasons(pa.table(columns), settings), raws, settings)

    def _column(self, role: str, raws: Sequence[Raw], erased: list[pa.Array]) -> Any:
        def clean_users(spelt: pa.Array) -> pa.Array:
            ids = clean_ids(spelt)
            if self.forgotten:
                theirs = self.forgotten.among(ids.fill_null(""))
                # A list may hold an id as the log spells it, such as 100.000.
                respelt = pc.not_equal(ids, spelt).fill_null(False).to_numpy(False)
                theirs[respelt] |= self.forgotten.among(spelt.filter(respelt))
                erased.append(ids.filter(theirs).drop_null())
            return ids

        chunks = [chunk for raw in raws for chunk in raw.columns.pop(role)]
        if role == "time":
            column = parse_times(chunks, self.settings, self.source, self.order)
        elif role == "rating":
            column = parse_ratings(chunks)
        else:
            column = encode(
                chunks, {"user": clean_users, "item": clean_ids}.get(role, clean_labels)
            )
        if len(column) > _BLOCK:
            pa.default_memory_pool().release_unused()
        return _parts(column, self.source) if role == "split" else column


def _erase(users: pa.DictionaryArray, ids: pa.Array) -> tuple[pa.DictionaryArray, np.ndarray]:
    """The column with no trace of those ids, and which rows had them."""
    gone, codes = pc.is_in(users.dictionary, ids).to_numpy(False), to_numpy(users, -1)
    kept = np.append(np.where(gone, -1, np.cumsum(~gone) - 1), -1).astype(np.int32)[codes]
    left = pa.DictionaryArray.from_arrays(
        with_nulls(kept, kept < 0), users.dictionary.filter(~gone)
    )
    return left, (kept < 0) & (codes >= 0)


def _with_nights(rows: pa.Table, raws: Sequence[Raw], settings: Settings) -> pa.Table:
    """Put a row whose time is of no use on the night of its file, or of the rows around it."""
    if "day" not in rows.column_names or not (timeless := _bad_days(rows)).any():
        return rows
    days = to_numpy(rows["day"], NO_DAY).copy()
    start = 0
    for raw in raws:
        own, start = slice(start, start + raw.rows), start + raw.rows
        if len(places := np.flatnonzero(timeless[own])):
            days[own][places] = nights_at(places, rows[own], raw.file, settings)
    return rows.set_column(rows.column_names.index("day"), "day", pa.array(days))


def nights_at(places: np.ndarray, rows: pa.Table, file: LogFile, settings: Settings) -> np.ndarray:
    """The nights that answer for those places among one file's rows."""
    if file.day is not None or not file.in_order or "time" not in rows.column_names:
        return np.full(len(places), NO_DAY if file.day is None else file.day, np.int32)
    times = to_numpy(rows["time"], 0)
    earliest, latest = (m.timestamp() * 1e6 for m in plausible_span(settings.timezone))
    known = np.flatnonzero((times >= earliest) & (times < latest))
    days = local_clock(times[known], settings.timezone) / DAY_MICROSECONDS
    return nights_between(places, known, days)


def _parts(coded: pa.DictionaryArray, source: str) -> pa.Array:
    names = [_PART_NAMES.get(name.lower(), name.lower()) for name in coded.dictionary.to_pylist()]
    if unknown := [name for name in names if name not in PARTS] + [""] * bool(coded.null_count):
        raise InputError(
            f"The split column of {source} holds {unknown[0]!r}; "
            "every row needs train, validation or test."
        )
    return pa.array([PARTS.index(name) for name in names], pa.int8()).take(coded.indices)


def with_reasons(rows: pa.Table, settings: Settings) -> pa.Table:
    """Add the column `dropped`: SOUND, or an index into REASONS."""
    dropped = np.full(len(rows), SOUND, np.int8)
    rounded = {role: are_rounded(one_chunk(rows[role]).dictionary) for role in ("user", "item")}
    rounded = {role: np.append(mask, False) for role, mask in rounded.items() if mask.any()}
    for start in range(0, len(rows), _BLOCK):  # which keeps the masks small
        found = _reasons_in(block := rows.slice(start, _BLOCK), settings)
        found["rounded_id"] = np.any([m[to_numpy(block[r], -1)] for r, m in rounded.items()], 0)
        for code, name in reversed(list(enumerate(REASONS))):
            if name in found and found[name].any():
                dropped[start : start + _BLOCK][found[name]] = code
    return rows.append_column("dropped", pa.array(dropped))


def _reasons_in(rows: pa.Table, settings: Settings) -> dict[str, np.ndarray]:
    found = {f"missing_{role}": to_numpy(rows[role], -1) < 0 for role in ("user", "item")}
    found["blank"] = found["missing_user"] & found["missing_item"]  # a spreadsheet's empty rows
    if "forgotten" in rows.column_names:
        found["forgotten"] = rows["forgotten"].to_numpy()
    if "time" in rows.column_names:
        found["unreadable_time"] = rows["time"].is_null().to_numpy()
        found["blank"] &= found["unreadable_time"]
    if "day" in rows.column_names:
        found["time_out_of_range"] = _bad_days(rows)
    if "rating" in rows.column_names:
        rating, (low, high) = to_numpy(rows["rating"], np.nan), settings.rating_range
        found["missing_rating"] = ~np.isfinite(rating)
        found["rating_out_of_range"] = (rating < low) | (rating > high)
    if "filter" in rows.column_names:
        verdict = rows["filter"].to_numpy()
        found |= {"filtered": verdict == NOT_MET, "not_a_number": verdict == UNDECIDED}
    if "meaning" in rows.column_names:
        meaning = rows["meaning"].to_numpy()
        found |= {"ignored_event": meaning == IGNORED, "unknown_event": meaning == UNKNOWN}
    return found


def _bad_days(rows: pa.Table) -> np.ndarray:
    day, file_day = to_numpy(rows["day"], NO_DAY), rows["file_day"].to_numpy()
    if len(day) and file_day.min() == file_day.max():
        file_day = file_day[:1]  # which spares three arrays of the log's size
    latest = np.where(file_day == NO_DAY, np.int32(to_day(dt.date.today())), file_day) + 1
    return (day < to_day(EARLIEST)) | (day > latest)


def dropped_for(rows: pa.Table, *reasons: str) -> np.ndarray:
    dropped = rows["dropped"].to_numpy()
    return functools.reduce(np.logical_or, (dropped == REASONS.index(name) for name in reasons))


def nights_of(rows: pa.Table) -> np.ndarray:
    """The night that answers for each row, or NO_DAY."""
    return to_numpy(rows["day" if "day" in rows.column_names else "file_day"], NO_DAY)


def as_mere_order(rows: pa.Table, settings: Settings) -> pa.Table:
    """The rows of a log whose times, such as 1, 2, 3, are no dates but give an order."""
    rows = with_reasons(rows.drop_columns(["dropped", "day"]), settings)
    return rows.append_column("day", local_days(one_chunk(rows["time"]), settings.timezone))


def sound_rows(rows: pa.Table) -> pa.Table:
    sound = rows["dropped"].to_numpy() == SOUND
    return rows if sound.all() else rows.filter(sound)


def to_events(rows: pa.Table) -> Events:
    """The events of `sound_rows(rows)`, in the same order."""
    sound = rows["dropped"].to_numpy() == SOUND
    kept = slice(None) if sound.all() else sound

    def column(name: str) -> np.ndarray:
        return to_numpy(rows[name], 0)[kept]

    optional = [name for name in ("time", "day", "rating", "part") if name in rows.column_names]
    columns = {name: column(name) for name in optional}
    if "day" not in columns and len(days := column("file_day")) and (days != NO_DAY).all():
        columns |= {"day": days, "time": days.astype(np.int64) * DAY_MICROSECONDS}
    ids = (one_chunk(rows[role]).dictionary for role in ("user", "item"))
    return Events(column("user"), column("item"), *ids, **columns).compact()


def with_kinds(rows: pa.Table, raws: Sequence[Raw]) -> pa.Table:
    """The rows and, as extra columns, those watched columns that have few values and no role."""
    needed = {name for raw in raws for name in raw.needed.values()}
    others = {role: name for raw in raws for role, name in raw.names.items() if name not in needed}
    kinds = []
    for role, name in others.items():
        chunks = [
            chunk
            for raw in raws
            for chunk in raw.columns.pop(role, None) or [pa.nulls(raw.rows, pa.string())]
        ]
        if all(len(getattr(chunk, "dictionary", ())) <= MOST_NAMED_VALUES for chunk in chunks):
            kinds.append((name, encode(chunks, clean_labels)))
    kinds.sort(key=lambda kind: (not is_telling(kind[0]), len(kind[1].dictionary)))
    for name, values in [kind for kind in kinds if len(kind[1].dictionary) > 1][:MOST_WATCHED]:
        rows = rows.append_column(EXTRA + name, values)
    return rows


def extra_column(rows: pa.Table, name: str) -> pa.DictionaryArray:
    return one_chunk(rows[EXTRA + name])


def commonest_types(rows: pa.Table, reason: str) -> list[str]:
    """The event types of the rows that were dropped for that reason."""
    if "event" not in rows.column_names:
        return []
    codes = to_numpy(rows["event"], -1)[dropped_for(rows, reason)]
    counts = Counter(dict(zip(*np.unique_counts(codes), strict=True)))
    names = one_chunk(rows["event"]).dictionary
    return [names[code].as_py()[:40] if code >= 0 else "" for code, _ in counts.most_common(5)]

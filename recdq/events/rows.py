"""A log's rows as one table: every row that was read, each with the reason if it is unusable.

Columns: `user`, `item` and the extra columns (dictionaries of sorted text), `fault`, `file_day`,
and, where the log has them, `time`, `day`, `rating`, `event`, `meaning`, `filter` and `part`.
"""

import datetime as dt
import functools
from collections import Counter
from collections.abc import Sequence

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
from recdq.events.times import DAY_MICROSECONDS, EARLIEST, local_days, parse_times
from recdq.events.values import (
    are_rounded,
    clean_ids,
    clean_labels,
    encode,
    one_chunk,
    parse_ratings,
    to_numpy,
)
from recdq.runtime.machine import in_threads
from recdq.settings import Settings
from recdq.sources.columns import EXTRA, watched_columns
from recdq.sources.files import to_day
from recdq.sources.raw import Raw

UNWANTED = ("filtered", "ignored_event")  # left out as the settings ask, so never an incident
RARE = ("unknown_event", "not_a_number", "rounded_id")  # reported only where they occur
# In order of precedence. An anonymous row is ordinary, so it must not hide another fault.
FAULTS = (
    *UNWANTED,
    "unreadable_time",
    "time_out_of_range",
    *RARE,
    "missing_item",
    "missing_rating",
    "rating_out_of_range",
    "missing_user",
)
SOUND = -1
NO_DAY = np.iinfo(np.int32).min
_BLOCK = 2**18
_PART_NAMES = {"training": "train", "valid": "validation", "val": "validation", "dev": "validation"}


def clean_rows(
    raws: Sequence[Raw],
    roles: Sequence[str],
    file_days: Sequence[int | None],
    settings: Settings,
    source: str,
) -> pa.Table:
    """Takes the columns out of `raws`, so that each one's memory is free once it is clean."""

    def clean(role: str) -> pa.Array | np.ndarray:
        chunks = [chunk for raw in raws for chunk in raw.columns.pop(role)]
        if role == "time":
            return parse_times(chunks, settings, source)
        if role == "rating":
            return parse_ratings(chunks)
        coded = encode(chunks, clean_ids if role in ("user", "item") else clean_labels)
        return _parts(coded, source) if role == "split" else coded

    def clean_and_release(role: str) -> pa.Array | np.ndarray:
        column = clean(role)
        pa.default_memory_pool().release_unused()
        return column

    try:
        columns = dict(zip(roles, in_threads(clean_and_release, roles), strict=True))
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
        raise InputError(
            f"{source} has a column that is not text, a number or a time ({error}); "
            "name the right columns with --user, --item, --time and --rating."
        ) from None
    if "split" in columns:
        columns["part"] = columns.pop("split")
    if "event" in columns:
        columns["meaning"] = meanings(columns["event"], settings.events)
        if settings.events.negative:
            columns["rating"] = as_ratings(columns["meaning"])
    if settings.where:
        met = (verdicts(each, columns[EXTRA + each.column]) for each in settings.conditions)
        columns["filter"] = functools.reduce(np.maximum, met)
        # Rows are stored while a night runs, and a filter may look at e-mail addresses or ids.
        for name in {each.column for each in settings.conditions} - {*watched_columns(settings)}:
            del columns[EXTRA + name]
    days = np.array([NO_DAY if day is None else day for day in file_days], np.int32)
    columns["file_day"] = np.repeat(days, [raw.rows for raw in raws])
    if "time" in columns:
        columns["day"] = local_days(columns["time"], settings.timezone)
    rows = pa.table(columns)
    if rows["user"].null_count and rows["item"].null_count:  # a spreadsheet's empty rows
        filled = [rows[role].is_valid() for role in roles if role in ("user", "item", "time")]
        rows = rows.filter(pc.or_(pc.or_(*filled[:2]), filled[-1]))
    return with_faults(rows, settings)


def _parts(coded: pa.DictionaryArray, source: str) -> pa.Array:
    names = [_PART_NAMES.get(name.lower(), name.lower()) for name in coded.dictionary.to_pylist()]
    if unknown := [name for name in names if name not in PARTS] + [""] * bool(coded.null_count):
        raise InputError(
            f"The split column of {source} holds {unknown[0]!r}; "
            "every row needs train, validation or test."
        )
    return pa.array([PARTS.index(name) for name in names], pa.int8()).take(coded.indices)


def with_faults(rows: pa.Table, settings: Settings, dates_matter: bool = True) -> pa.Table:
    fault = np.full(len(rows), SOUND, np.int8)
    rounded = {role: are_rounded(one_chunk(rows[role]).dictionary) for role in ("user", "item")}
    rounded = {role: np.append(mask, False) for role, mask in rounded.items() if mask.any()}
    for start in range(0, len(rows), _BLOCK):  # which keeps the masks small
        found = _faults_in(block := rows.slice(start, _BLOCK), settings, dates_matter)
        found["rounded_id"] = np.any([m[to_numpy(block[r], -1)] for r, m in rounded.items()], 0)
        for code, name in reversed(list(enumerate(FAULTS))):
            if name in found and found[name].any():
                fault[start : start + _BLOCK][found[name]] = code
    if "day" in rows.column_names and (settings.where or settings.events.given):
        # A row that is left out on purpose has no other fault, so its time must not count.
        lost = np.isin(fault, [FAULTS.index(name) for name in UNWANTED]) & _bad_days(rows)
        day = pc.if_else(lost, rows["file_day"], rows["day"])
        rows = rows.set_column(rows.column_names.index("day"), "day", day)
    return rows.append_column("fault", pa.array(fault))


def _faults_in(rows: pa.Table, settings: Settings, dates_matter: bool) -> dict[str, np.ndarray]:
    found = {f"missing_{role}": to_numpy(rows[role], -1) < 0 for role in ("user", "item")}
    if "day" in rows.column_names:
        found["unreadable_time"] = to_numpy(rows["day"], NO_DAY) == NO_DAY
        if dates_matter:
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
    latest = np.where(file_day == NO_DAY, np.int32(to_day(dt.date.today())), file_day) + 1
    return (day < to_day(EARLIEST)) | (day > latest)


def has_fault(rows: pa.Table, *names: str) -> np.ndarray:
    fault = rows["fault"].to_numpy()
    return functools.reduce(np.logical_or, (fault == FAULTS.index(name) for name in names))


def nights_of(rows: pa.Table) -> np.ndarray:
    """The night that answers for each row: its own day or, with no usable time, its file's."""
    file_day = rows["file_day"].to_numpy()
    if "day" not in rows.column_names:
        return file_day
    undated = has_fault(rows, "unreadable_time", "time_out_of_range")
    return np.where(undated, file_day, to_numpy(rows["day"], NO_DAY))


def sound_rows(rows: pa.Table) -> pa.Table:
    sound = rows["fault"].to_numpy() == SOUND
    return rows if sound.all() else rows.filter(sound)


def wanted_rows(rows: pa.Table) -> pa.Table:
    unwanted = has_fault(rows, *UNWANTED)
    return rows.filter(~unwanted) if unwanted.any() else rows


def to_events(rows: pa.Table) -> Events:
    """The events of `sound_rows(rows)`, in the same order."""
    sound = rows["fault"].to_numpy() == SOUND
    kept = slice(None) if sound.all() else sound

    def column(name: str) -> np.ndarray:
        return to_numpy(rows[name], 0)[kept]

    optional = [name for name in ("time", "day", "rating", "part") if name in rows.column_names]
    columns = {name: column(name) for name in optional}
    if "day" not in columns and len(days := column("file_day")) and (days != NO_DAY).all():
        columns |= {"day": days, "time": days.astype(np.int64) * DAY_MICROSECONDS}
    ids = (one_chunk(rows[role]).dictionary for role in ("user", "item"))
    return Events(column("user"), column("item"), *ids, **columns).compact()


def extra_column(rows: pa.Table, name: str) -> pa.DictionaryArray:
    return one_chunk(rows[EXTRA + name])


def nothing_wanted(rows: pa.Table, source: str) -> str:
    if has_fault(rows, "filtered").all():
        return f"None of the {len(rows):,} rows in {source} meets `where`; check it, or the export."
    types = _commonest_types(rows.filter(has_fault(rows, "ignored_event")))
    return (
        f"All {len(rows):,} rows in {source} are left out, and their event types are {types}; "
        "check events.positive, or the export."
    )


def unknown_types(rows: pa.Table) -> str:
    unknown = rows.filter(has_fault(rows, "unknown_event"))
    return f" They are {_commonest_types(unknown)}." if len(unknown) else ""


def _commonest_types(rows: pa.Table) -> str:
    counts = Counter(dict(zip(*np.unique_counts(to_numpy(rows["event"], -1)), strict=True)))
    names = [*one_chunk(rows["event"]).dictionary.to_pylist(), ""]
    return ", ".join(repr(names[code][:40]) for code, _ in counts.most_common(5))

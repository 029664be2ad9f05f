"""A log's rows as one table: every row that was read, each with the reason if it is unusable.

Columns: `user`, `item` and the extra columns (dictionaries of sorted text), `fault`, `file_day`,
and, where the log has them, `time`, `day`, `rating` and `part`.
"""

import datetime as dt
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recdq.errors import InputError
from recdq.logs.columns import EXTRA
from recdq.logs.events import PARTS, Events
from recdq.logs.files import to_day
from recdq.logs.times import local_days, parse_times
from recdq.logs.values import as_text, clean_ids, clean_labels, encode, parse_numbers, to_numpy
from recdq.machine import in_threads
from recdq.settings import Settings

# In order of precedence. An anonymous row is ordinary, so it must not hide another fault.
FAULTS = (
    "unreadable_time",
    "time_out_of_range",
    "missing_item",
    "missing_rating",
    "rating_out_of_range",
    "missing_user",
)
SOUND = -1
NO_DAY = np.iinfo(np.int32).min
EARLIEST_DAY = to_day(dt.date(1990, 1, 1))
_PART_NAMES = {"training": "train", "valid": "validation", "val": "validation", "dev": "validation"}


def clean_rows(
    tables: Sequence[pa.Table], file_days: Sequence[int | None], settings: Settings, source: str
) -> pa.Table:
    """`tables` have the same columns, named by role, though not always of the same type."""

    def whole(role: str) -> pa.ChunkedArray:
        columns = [table[role] for table in tables]
        types = {column.type for column in columns}
        if len(types) > 1 or not pa.types.is_integer(types.pop()):
            columns = [as_text(column) for column in columns]
        return pa.chunked_array([c for column in columns for c in column.chunks], columns[0].type)

    def clean(role: str) -> pa.Array | pa.ChunkedArray:
        if role == "time":
            same_type = len({table[role].type for table in tables}) == 1
            times = pa.concat_tables(t.select([role]) for t in tables)[role] if same_type else None
            return parse_times(whole(role) if times is None else times, settings, source)
        coded = encode(whole(role), clean_ids if role in ("user", "item") else clean_labels)
        if role == "rating":
            return parse_numbers(coded.dictionary).cast(pa.float32(), False).take(coded.indices)
        return _parts(coded, source) if role == "split" else coded

    roles = tables[0].column_names
    try:
        columns = dict(zip(roles, in_threads(clean, roles), strict=True))
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
        raise InputError(
            f"{source} has a column that is not text, a number or a time ({error}); "
            "name the right columns with --user, --item, --time and --rating."
        ) from None
    if "split" in columns:
        columns["part"] = columns.pop("split")
    days = np.array([NO_DAY if day is None else day for day in file_days], np.int32)
    columns["file_day"] = np.repeat(days, [len(table) for table in tables])
    if "time" in columns:
        columns["day"] = local_days(columns["time"], settings.timezone)
    rows = pa.table(columns)
    if rows["user"].null_count and rows["item"].null_count:  # a spreadsheet's empty rows
        filled = [rows[role].is_valid() for role in roles if role in ("user", "item", "time")]
        rows = rows.filter(pc.or_(pc.or_(*filled[:2]), filled[-1]))
    return with_faults(rows.combine_chunks(), settings)


def _parts(coded: pa.DictionaryArray, source: str) -> pa.Array:
    names = [_PART_NAMES.get(name.lower(), name.lower()) for name in coded.dictionary.to_pylist()]
    if unknown := [name for name in names if name not in PARTS] + [""] * bool(coded.null_count):
        raise InputError(
            f"The split column of {source} holds {unknown[0]!r}; "
            "every row needs train, validation or test."
        )
    return pa.array([PARTS.index(name) for name in names], pa.int8()).take(coded.indices)


def with_faults(rows: pa.Table, settings: Settings, dates_matter: bool = True) -> pa.Table:
    found = {f"missing_{role}": to_numpy(rows[role], -1) < 0 for role in ("user", "item")}
    if "day" in rows.column_names:
        day, file_day = to_numpy(rows["day"], NO_DAY), rows["file_day"].to_numpy()
        latest = np.where(file_day == NO_DAY, to_day(dt.date.today()), file_day) + 1
        found["unreadable_time"] = day == NO_DAY
        found["time_out_of_range"] = ((day < EARLIEST_DAY) | (day > latest)) & dates_matter
    if "rating" in rows.column_names:
        rating, (low, high) = to_numpy(rows["rating"], np.nan), settings.rating_range
        found["missing_rating"] = ~np.isfinite(rating)
        found["rating_out_of_range"] = (rating < low) | (rating > high)
    fault = np.full(len(rows), SOUND, np.int8)
    for code, name in reversed(list(enumerate(FAULTS))):
        if name in found:
            fault[found[name]] = code
    return rows.append_column("fault", pa.array(fault))


def has_fault(rows: pa.Table, *names: str) -> np.ndarray:
    return np.isin(rows["fault"].to_numpy(), [FAULTS.index(name) for name in names])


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


def to_events(rows: pa.Table) -> Events:
    """The events of `sound_rows(rows)`, in the same order."""
    rows = sound_rows(rows)
    optional = [name for name in ("time", "day", "rating", "part") if name in rows.column_names]
    columns = {name: rows[name].to_numpy() for name in optional}
    if "day" not in columns and (rows["file_day"].to_numpy() != NO_DAY).all() and len(rows):
        columns["day"] = rows["file_day"].to_numpy()
        columns["time"] = columns["day"].astype(np.int64) * 86_400_000_000
    user, item = (rows[role].combine_chunks() for role in ("user", "item"))
    codes = (to_numpy(user, -1), to_numpy(item, -1))
    return Events(*codes, user.dictionary, item.dictionary, **columns).compact()


def extra_column(rows: pa.Table, name: str) -> pa.DictionaryArray:
    return rows[EXTRA + name].combine_chunks()

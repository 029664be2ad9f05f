"""What each row means by its event type, and whether it meets `where`."""

from collections.abc import Callable, Mapping
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recdq.errors import InputError
from recdq.events.values import EXACT_FLOATS, parse_numbers, to_numpy
from recdq.settings.dataset import STAR_SCALE, Settings
from recdq.settings.filters import EventTypes
from recdq.settings.sql import sealed
from recdq.settings.where import translate
from recdq.sources.columns import EXTRA, MISSING_IDS

POSITIVE, NEGATIVE, IGNORED, UNKNOWN = range(4)
MET, UNDECIDED, NOT_MET = range(3)
_STARS = np.array([STAR_SCALE[1], 1, np.nan, np.nan], np.float32)
_NO_VALUE = pa.array([text for text in MISSING_IDS if text != "NA"])  # NA is also a place
_TRUTHS = pa.array(["false", "true", "f", "t", "no", "yes", "n", "y", "0", "1"])


def meanings(events: pa.DictionaryArray, types: EventTypes) -> np.ndarray:
    """A type that is not listed gets the meaning that has no list, if there is one."""
    unlisted = POSITIVE if not types.positive else UNKNOWN if types.ignored else IGNORED
    meaning = np.full(len(events.dictionary) + 1, unlisted, np.int8)
    meaning[-1] = UNKNOWN  # a row with no type
    lists = {POSITIVE: types.positive, NEGATIVE: types.negative, IGNORED: types.ignored}
    for code, names in lists.items():
        meaning[:-1][_is_among(events.dictionary, names)] = code
    return meaning[to_numpy(events, -1)]


def as_ratings(meaning: np.ndarray) -> np.ndarray:
    """So that, as with ratings, a user's latest word on an item stands."""
    return _STARS[meaning]


def verdicts(
    columns: Mapping[str, Any], settings: Settings, parse_times: Callable[[pa.Array], pa.Array]
) -> np.ndarray:
    """MET, NOT_MET or UNDECIDED for each row of the clean `columns`, which are by role."""
    written = translate(text := str(settings.where))
    # A column that was not read a second time is the log's time column.
    times = tuple(name for name in written.columns if EXTRA + name not in columns)
    where = translate(text, times, tuple(w for w in written.words if EXTRA + w in columns))
    views = {"row": pa.nulls(len(columns["user"]))}
    for name, (kind, column) in where.views.items():
        if column in times:
            views[name] = columns["time"].view(pa.timestamp("us", "UTC"))
        else:
            views[name] = _view(kind, columns[EXTRA + column], parse_times)
    verdict = (
        f"CASE {where.sql} WHEN true THEN {MET} WHEN false THEN {NOT_MET} ELSE {UNDECIDED} END"
    )
    try:
        with sealed(settings.timezone) as connection:
            connection.register("log", pa.table(views))
            found = connection.sql(f"SELECT ({verdict})::TINYINT FROM log").to_arrow_table()
    except duckdb.Error as error:
        cause = str(error).partition(":")[0]  # the rest quotes the value, which may be a user's id
        raise InputError(
            f"`where` fails on a value of the log ({cause}); use try_cast, or correct it."
        ) from None
    return found[0].to_numpy()


def _view(
    kind: str, column: pa.DictionaryArray, parse_times: Callable[[pa.Array], pa.Array]
) -> pa.Array:
    """Only the distinct values are converted."""
    values = column.dictionary
    if kind == "number":
        return parse_numbers(values).take(column.indices)
    if kind == "moment":
        return parse_times(values).view(pa.timestamp("us", "UTC")).take(column.indices)
    if kind == "truth":
        is_true = pc.bit_wise_and(pc.index_in(pc.utf8_lower(values), _TRUTHS), 1)
        return is_true.cast(pa.bool_()).take(column.indices)
    if kind == "text":
        values = pc.if_else(pc.is_in(values, _NO_VALUE), None, values)
    return (pc.utf8_lower(values) if kind == "folded" else values).take(column.indices)


def _is_among(values: pa.Array, names: tuple[str, ...]) -> np.ndarray:
    """As text in any letter case, or as numbers: 2.50 is 2.5."""
    listed = pa.array(names, pa.string())
    as_text = pc.is_in(pc.utf8_lower(values), pc.utf8_lower(listed)).to_numpy(False)
    numbers, wanted = (to_numpy(parse_numbers(each), np.nan) for each in (values, listed))
    return as_text | np.isin(numbers, wanted[np.abs(wanted) < EXACT_FLOATS])

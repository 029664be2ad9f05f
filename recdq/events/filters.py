"""Event types and the row filter. Each looks at a column's distinct values only."""

import operator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recdq.events.values import EXACT_FLOATS, clean_ids, parse_numbers, to_numpy
from recdq.settings.dataset import STAR_SCALE
from recdq.settings.filters import Condition, EventTypes

POSITIVE, NEGATIVE, IGNORED, UNKNOWN = range(4)
MET, UNDECIDED, NOT_MET = range(3)
_STARS = np.array([STAR_SCALE[1], 1, np.nan, np.nan], np.float32)
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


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


def verdicts(condition: Condition, column: pa.DictionaryArray) -> np.ndarray:
    """A missing value meets only the conditions that say what it is not.

    `1,200` or `free` cannot be set against a number, and must not vanish as if it had been.
    """
    unclear = np.zeros(len(column.dictionary) + 1, bool)
    values, negated = column.dictionary, condition.operator.startswith("not ")
    if condition.operator in _ORDERINGS:
        numbers = to_numpy(parse_numbers(values), np.nan)
        met = _ORDERINGS[condition.operator](numbers, float(condition.values[0]))
        unclear[:-1] = np.isnan(numbers) & clean_ids(values).is_valid().to_numpy(False)
    elif condition.operator.endswith("like"):
        met = pc.match_like(values, condition.values[0], ignore_case=True).to_numpy(False)
    else:
        met = _is_among(values, condition.values)
    missing_is_named = condition.operator.endswith("in") and "" in condition.values
    met = np.append(met, missing_is_named) != negated
    return np.select([unclear, met], [UNDECIDED, MET], NOT_MET).astype(np.int8)[
        to_numpy(column, -1)
    ]


def _is_among(values: pa.Array, names: tuple[str, ...]) -> np.ndarray:
    """As text in any letter case, or as numbers: 2.50 is 2.5."""
    listed = pa.array(names, pa.string())
    as_text = pc.is_in(pc.utf8_lower(values), pc.utf8_lower(listed)).to_numpy(False)
    numbers, wanted = (to_numpy(parse_numbers(each), np.nan) for each in (values, listed))
    return as_text | np.isin(numbers, wanted[np.abs(wanted) < EXACT_FLOATS])

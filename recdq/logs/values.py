"""Columns as people write them, to codes and numbers."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING_IDS = pa.array(
    ["", "NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>", r"\N"]
)
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(column.type):  # as text, a large whole float is 1e+15
        column = pc.if_else(pc.is_nan(column), None, column)
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
        digits = pc.if_else(whole, column, 0).cast(pa.int64(), safe=False).cast(pa.string())
        return pc.if_else(whole, digits, column.cast(pa.string()))
    return column.cast(pa.string())


def encode(column: pa.ChunkedArray, clean: Callable[[pa.Array], pa.Array]) -> pa.DictionaryArray:
    """Codes into the sorted, cleaned values. Cleaning sees each distinct value once."""
    coded = column.dictionary_encode().combine_chunks()
    cleaned = clean(pc.utf8_trim_whitespace(coded.dictionary.cast(pa.string())))
    values = cleaned.drop_null().unique().sort()
    return pa.DictionaryArray.from_arrays(pc.index_in(cleaned, values).take(coded.indices), values)


def clean_ids(values: pa.Array) -> pa.Array:
    """Text stays text, but a table with one missing id writes all the others as `17850.0`."""
    values = pc.replace_substring_regex(values, r"^(-?\d+)\.0$", r"\1")
    return pc.if_else(pc.is_in(values, MISSING_IDS), None, values)


def clean_labels(values: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(values, ""), None, values)


def parse_numbers(text: pa.Array) -> pa.Array:
    """Null where the text is no number. `4,5` is 4.5, but `1,000` could be either and is null."""
    text = pc.replace_substring_regex(text, r"^(-?\d+),(\d\d?)$", r"\1.\2")
    numbers = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None)
    return pc.utf8_ltrim(numbers, "+").cast(pa.float64())


def to_numpy(column: pa.Array | pa.ChunkedArray, null: float) -> np.ndarray:
    """The values, or a dictionary column's codes, with `null` for the missing ones."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(column, pa.DictionaryArray):
        column = column.indices
    return (column.fill_null(null) if column.null_count else column).to_numpy(False)

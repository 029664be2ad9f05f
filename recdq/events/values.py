"""Columns as people write them, to codes and numbers."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recdq.events.text_codes import dictionary_of
from recdq.sources.columns import MISSING_IDS

NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
EXACT_FLOATS = 2.0**53
DENSE_SPAN = 2**24  # whole numbers this close together are coded by a table, with no hashing
_TEXT_TYPES = (pa.string(), pa.binary(), pa.large_string(), pa.large_binary(), pa.string_view())


def is_text(kind: pa.DataType) -> bool:
    return kind in _TEXT_TYPES


def as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):  # as text, a large whole float is 1e+15
        column = pc.if_else(pc.is_nan(column), None, column)
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), EXACT_FLOATS))
        digits = pc.if_else(whole, column, 0).cast(pa.int64(), safe=False).cast(pa.string())
        return pc.if_else(whole, digits, column.cast(pa.string()))
    if pa.types.is_decimal(column.type):  # as text, a decimal zero is 0E-9
        text = pc.replace_substring_regex(column.cast(pa.string()), r"\.0+$", "")
        return pc.if_else(pc.equal(column, 0), "0", text)
    return column.cast(pa.string())


def as_whole_numbers(column: pa.Array) -> pa.Array:
    """The narrowest whole numbers that would be written just as the column is, or else itself."""
    for kind in (pa.int32(), pa.int64()):
        # A cast that fails is slow, so a few values try it first.
        with suppress(pa.ArrowInvalid):
            column[:64].cast(kind)
            plain = not is_text(column.type) or _starts_like_numbers(column)
            return column.cast(kind) if plain else column
    return column


def _starts_like_numbers(text: pa.Array) -> bool:
    """Arrow would also take 007, -0, +7 and 0x7 for numbers, and they are ids of their own."""
    if text.type not in (pa.string(), pa.binary()) or not len(text):
        return False
    _, offsets, data = text.buffers()
    if not data:
        return False
    starts = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    characters = np.frombuffer(data, np.uint8)
    first = characters.take(starts[:-1], mode="clip")
    suspects = np.flatnonzero(first <= ord("0"))
    suspects = suspects[starts[suspects + 1] - starts[suspects] > 1]
    second = characters[starts[suspects] + 1]
    return bool(((first[suspects] == ord("-")) & (second > ord("0"))).all())


def runs_of_one_type(chunks: list[pa.Array]) -> Iterator[pa.ChunkedArray]:
    """Empties `chunks`, so that each run's memory is free once it has been used."""
    runs = [pa.chunked_array(list(run)) for _, run in groupby(chunks, lambda chunk: chunk.type)]
    chunks.clear()
    while runs:
        yield runs.pop(0)


def encode(chunks: list[pa.Array], clean: Callable[[pa.Array], pa.Array]) -> pa.DictionaryArray:
    """Codes into the sorted, cleaned values. Cleaning sees each distinct value once or so."""
    codes = np.empty(sum(map(len, chunks)), np.int32)
    parts = [part for run in runs_of_one_type(chunks) for part in _coded(run)]
    distinct = dictionary_of([as_text(values) for values, _ in parts])
    cleaned = clean(pc.utf8_trim_whitespace(distinct.dictionary))
    values = cleaned.drop_null().unique().sort()
    code_of = to_numpy(pc.index_in(cleaned, values).take(distinct.indices), -1)
    at = 0
    for own, places in parts:
        table, code_of = np.append(code_of[: len(own)], np.int32(-1)), code_of[len(own) :]
        for chunk in places:
            table.take(chunk, out=codes[at : at + len(chunk)], mode="wrap")
            at += len(chunk)
    indices = with_nulls(codes, codes < 0)
    return pa.DictionaryArray.from_arrays(indices, values, safe=False)


def _coded(run: pa.ChunkedArray) -> Iterator[tuple[pa.Array, Iterator[np.ndarray]]]:
    """Distinct values, and chunks of places among them. A missing value's place is -1."""
    if run.null_count == len(run):
        yield pa.array([], pa.string()), iter([np.full(len(run), -1, np.int32)])
    elif pa.types.is_dictionary(run.type):
        for chunk in run.chunks:
            yield chunk.dictionary, iter([to_numpy(chunk.indices.cast(pa.int32()), -1)])
    elif run.type == pa.int32() and (table := _dense_table(run)):
        values, place = table
        yield values, (place.take(to_numpy(chunk, -1)) for chunk in run.chunks)
    else:
        coded = run.dictionary_encode()
        yield coded.chunk(0).dictionary, (to_numpy(chunk, -1) for chunk in coded.chunks)


def _dense_table(run: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray] | None:
    low, high = pc.min_max(run).as_py().values()
    if low < 0 or high > min(DENSE_SPAN, 4 * len(run)):
        return None
    used = np.zeros(high + 2, bool)
    for chunk in run.chunks:
        used[to_numpy(chunk, -1)] = True
    place = np.cumsum(used, dtype=np.int32) - 1
    place[-1] = -1
    return pa.array(np.flatnonzero(used[:-1])), place


def with_nulls(values: np.ndarray, missing: np.ndarray) -> pa.Array:
    """An array that shares the memory of `values`."""
    valid = pa.py_buffer(np.packbits(~missing, bitorder="little")) if missing.any() else None
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [valid, pa.py_buffer(values)])


def clean_ids(values: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(values, pa.array(MISSING_IDS)), None, clean_labels(values))


def are_rounded(ids: pa.Array) -> np.ndarray:
    """A spreadsheet, or a column of floats, turns many 64-bit ids into one 8.8453E+18."""
    return pc.match_substring_regex(ids, r"^-?\d([.,]\d+)?[eE]\+\d\d$").to_numpy(False)


def clean_labels(values: pa.Array) -> pa.Array:
    """Labels as text. Columns of floats and decimals write 17850 as `17850.0` or `17850.000`."""
    if pc.any(pc.match_substring(values, ".0")).as_py():
        # Beside 1.234, the zeros of 1.000 are thousands.
        thousands = pc.any(pc.match_substring_regex(values, r"^\d+\.(00[1-9]|0[1-9]\d|[1-9]\d\d)$"))
        zeros = "0|00|0{4,}" if thousands.as_py() else "0+"
        values = pc.replace_substring_regex(values, rf"^(-?\d+)\.({zeros})$", r"\1")
    return pc.if_else(pc.equal(values, ""), None, values)


def parse_numbers(text: pa.Array, grouped: bool = True) -> pa.Array:
    """Null where the text is no number. `4,5` is 4.5, but `1,000` is null if `grouped`."""
    decimals = r"\d\d?|\d{4,}" if grouped else r"\d+(?:E\+\d+)?"
    if pc.any(pc.match_substring(text, ",")).as_py():
        text = pc.replace_substring_regex(text, rf"^(-?\d+),({decimals})$", r"\1.\2")
    numbers = pc.if_else(pc.match_substring_regex(text, f"^{NUMBER}$"), text, None)
    return pc.utf8_ltrim(numbers, "+").cast(pa.float64())


def parse_ratings(chunks: list[pa.Array]) -> np.ndarray:
    """NaN where a value is no number."""
    ratings, at = np.empty(sum(map(len, chunks)), np.float32), 0
    for run in runs_of_one_type(chunks):
        if not pa.types.is_integer(run.type) and not pa.types.is_floating(run.type):
            coded = encode(run.chunks, clean_labels)
            numbers = parse_numbers(coded.dictionary)
            run = pa.chunked_array([numbers.cast(pa.float32(), False).take(coded.indices)])
        for chunk in run.chunks:
            ratings[at : at + len(chunk)] = chunk.to_numpy(False)
            at += len(chunk)
    return ratings


def one_chunk(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Arrow's own combine_chunks copies even a single chunk."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def to_numpy(column: pa.Array | pa.ChunkedArray, null: float) -> np.ndarray:
    """The values, or a dictionary column's codes, with `null` for the missing ones."""
    column = one_chunk(column)
    if isinstance(column, pa.DictionaryArray):
        column = column.indices
    return (column.fill_null(null) if column.null_count else column).to_numpy(False)

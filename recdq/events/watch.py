"""The columns that detectors watch, as small codes that keep no rare value's text.

A code is 20 bits of a value's hash and 8 bits of its form: its size if it is a number, and
otherwise the kinds of character in it. A missing value is 0.
"""

from contextlib import suppress

import numba
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recdq.events.keys import id_keys, mix, text_buffers
from recdq.events.values import as_text, is_text, to_numpy
from recdq.sources.columns import MISSING_IDS

MOST_WATCHED = 16
MIN_USERS_TO_NAME = 10  # a value that fewer users share on one night is never spelt out
MOST_NAMED_VALUES = 400
LONGEST_LABEL = 200
MISSING = 0
FORMS = 256
# Forms below ZERO are text. From SMALLEST on, each holds numbers √2 times those of the last.
ZERO, NEGATIVE, SMALLEST, ONE = 16, 17, 32, 80
_NO_VALUE = pa.array([text for text in MISSING_IDS if text != "NA"])  # NA is also a place


def shrink_watched(column: pa.Array) -> pa.Array:
    """A dictionary of text. Values that are neither text nor numbers are only there or missing."""
    kind = getattr(column.type, "value_type", column.type)
    plain = (is_text, pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    if pa.types.is_boolean(kind) or any(test(kind) for test in plain):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            coded = column.dictionary_encode()
            indices = coded.indices.cast(pa.int32())
            return pa.DictionaryArray.from_arrays(indices, as_text(coded.dictionary), safe=False)
    return pc.if_else(column.is_valid(), "present", None).dictionary_encode()


def value_codes(values: pa.Array, salt: int) -> np.ndarray:
    """The code of each text. With a secret `salt`, a code cannot confirm a guess at its value."""
    values = pc.ascii_trim_whitespace(values.fill_null(""))
    forms, is_whole_float = _forms(*text_buffers(values))
    spelt = values
    if is_whole_float.any():  # a table with one missing value writes the others as 17.0
        spelt = pc.if_else(is_whole_float, pc.utf8_slice_codeunits(values, 0, -2), values)
    codes = (mix(id_keys(spelt) ^ np.uint64(salt)) >> np.uint64(44)).astype(np.int32) * FORMS
    return np.where(pc.is_in(values, _NO_VALUE).to_numpy(False), MISSING, codes + forms)


def code_column(chunks: list[pa.Array], salt: int) -> tuple[np.ndarray, pa.Table]:
    """Each row's code, and a table of each `code` and its `text`."""
    codes = [value_codes(chunk.dictionary, salt) for chunk in chunks]
    rows = [
        np.append(c, np.int32(MISSING))[to_numpy(k, -1)] for c, k in zip(codes, chunks, strict=True)
    ]
    texts = pa.chunked_array([chunk.dictionary for chunk in chunks], pa.string())
    none = [np.empty(0, np.int32)]
    return np.concatenate(none + rows), pa.table(
        {"code": np.concatenate(none + codes), "text": texts}
    )


def size_of(form: np.ndarray) -> np.ndarray:
    """The middle of the numbers that have a form."""
    return 2 ** ((form + 0.5 - ONE) / 2)


@numba.njit(nogil=True, cache=True)
def _forms(starts: np.ndarray, text: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    forms, is_whole_float = np.empty(len(starts) - 1, np.int32), np.zeros(len(starts) - 1, np.bool_)
    for at in range(len(forms)):
        start, end = starts[at], starts[at + 1]
        kinds, value, scale, points, negative = 0, 0.0, 1.0, 0, False
        for place in range(start, end):
            byte = text[place]
            if 48 <= byte <= 57:
                kinds |= 1
                value, scale = 10 * value + (byte - 48), scale * (10 if points else 1)
            elif byte == 45 and place == start:
                negative = True
            elif (byte == 46 or byte == 44) and not points:
                points = 1
            else:
                kinds |= 2 if 97 <= byte <= 122 else 4 if 65 <= byte <= 90 else 8
        if kinds != 1 or end - start > 40:
            forms[at] = max(kinds, 1)
            continue
        is_whole_float[at] = scale == 10 and text[end - 1] == 48 and text[end - 2] == 46
        if value == 0 or negative:
            forms[at] = ZERO if value == 0 else NEGATIVE
        else:
            forms[at] = min(max(ONE + np.floor(2 * np.log2(value / scale)), SMALLEST), FORMS - 1)
    return forms, is_whole_float

"""Dictionary codes for long columns of text ids, several times quicker than Arrow's."""

import secrets
from typing import Any

import numba
import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba.extending import intrinsic

from recdq.events.keys import mix
from recdq.kernels.intrinsics import element_address, prefetch

ROWS_WORTH_A_KERNEL = 2**19  # fewer do not repay the time that Numba takes to start
_AHEAD = 16
# As in digests, an id is known by a 64-bit hash. With a secret seed, no two can be made to collide.
_SEED = np.uint64(secrets.randbits(64))


def dictionary_of(chunks: list[pa.Array]) -> pa.DictionaryArray:
    """The chunks, which are of `pa.string()`, as one dictionary array."""
    column = pa.chunked_array(chunks, pa.string())
    if len(column) < ROWS_WORTH_A_KERNEL:
        return column.dictionary_encode().combine_chunks()
    codes, firsts = np.empty(len(column), np.int32), np.empty(len(column), np.int32)
    table, values, at, known = np.zeros((2**12, 2), np.uint64), [], 0, 0
    for chunk in (chunk.fill_null("") if chunk.null_count else chunk for chunk in chunks):
        _, offsets, data = chunk.buffers()
        starts = np.frombuffer(offsets, np.uint32, len(chunk) + 1, 4 * chunk.offset)
        text = np.frombuffer(data or b"", np.uint8)
        starts.flags.writeable = text.flags.writeable = False  # or Numba would compile twice
        table, new = _code(_keys(starts, text, _SEED), table, known, codes[at:], firsts)
        values.append(chunk.take(firsts[:new]))
        at, known = at + len(chunk), known + new
    missing = column.is_null().to_numpy() if column.null_count else None
    indices = pa.array(codes, mask=missing)
    return pa.DictionaryArray.from_arrays(indices, pa.concat_arrays(values), safe=False)


@intrinsic
def _word(typing_context: Any, text: Any, at: Any) -> Any:
    """The eight bytes from `text[at]` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, address = ir.IntType(64), element_address(context, builder, text, *args)
        return builder.load(builder.bitcast(address, kind.as_pointer()), align=1, typ=kind)

    return numba.uint64(text, numba.intp), generate


@numba.njit(nogil=True, cache=True)
def _keys(starts: np.ndarray, text: np.ndarray, seed: np.uint64) -> np.ndarray:
    keys = np.empty(len(starts) - 1, np.uint64)
    for row in range(len(keys)):
        start, end = np.int64(starts[row]), np.int64(starts[row + 1])
        key, last = (seed + np.uint64(end - start)) * (seed | np.uint64(1)), np.uint64(0)
        if end - start >= 8:
            while start < end - 8:
                key, start = mix(key ^ _word(text, start)), start + 8
            last = _word(text, end - 8)
        else:
            for at in range(start, end):
                last = last << np.uint64(8) | np.uint64(text[at])
        keys[row] = max(mix(key ^ last), np.uint64(1))
    return keys


@numba.njit(nogil=True, cache=True)
def _code(
    keys: np.ndarray, table: np.ndarray, known: int, codes: np.ndarray, firsts: np.ndarray
) -> tuple[np.ndarray, int]:
    """`table` is an open hash table of keys and codes. `firsts` gets the rows of the new keys."""
    new = row = 0
    while row < len(keys):
        if 3 * (known + new) >= len(table):
            table = _larger(table)
        last, room = np.uint64(len(table) - 1), len(table) // 2 - known
        while row < len(keys) and new < room:
            prefetch(table, 2 * np.int64(keys[min(row + _AHEAD, len(keys) - 1)] & last))
            key = keys[row]
            slot = key & last
            while table[slot, 0] != key:
                if table[slot, 0] == 0:
                    table[slot, 0], table[slot, 1], firsts[new] = key, known + new, row
                    new += 1
                    break
                slot = (slot + np.uint64(1)) & last
            codes[row] = table[slot, 1]
            row += 1
    return table, new


@numba.njit(nogil=True, cache=True)
def _larger(table: np.ndarray) -> np.ndarray:
    larger, last = np.zeros((2 * len(table), 2), np.uint64), np.uint64(2 * len(table) - 1)
    for old in range(len(table)):
        key = table[old, 0]
        if key != 0:
            slot = key & last
            while larger[slot, 0] != 0:
                slot = (slot + np.uint64(1)) & last
            larger[slot, 0], larger[slot, 1] = key, table[old, 1]
    return larger

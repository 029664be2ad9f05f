"""64-bit keys of ids. A user's key decides their shard, on any machine and in any release."""

import numba
import numpy as np
import pyarrow as pa

NO_KEY = np.uint64(0)  # of a missing id


def id_keys(ids: pa.Array) -> np.ndarray:
    """A key for each id of a text array, spread evenly over all 64-bit numbers."""
    return _hash_texts(*text_buffers(ids))


def text_buffers(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """A text array as kernels take it: where each text starts, and all their bytes."""
    texts = texts.cast(pa.large_string())
    _, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets or bytes(8), np.int64, len(texts) + 1, 8 * texts.offset)
    characters = np.frombuffer(data or b"", np.uint8)
    # Numba would compile a second kernel for arrays that differ only in this.
    starts.flags.writeable = characters.flags.writeable = False
    return starts, characters


@numba.njit(nogil=True, cache=True)
def mix(value: np.ndarray) -> np.ndarray:
    """Scramble unsigned 64-bit numbers, one to one (the last step of SplitMix64)."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@numba.njit(nogil=True, cache=True)
def _hash_texts(starts: np.ndarray, text: np.ndarray) -> np.ndarray:
    keys = np.empty(len(starts) - 1, np.uint64)
    for at in range(len(keys)):
        start, end = starts[at], starts[at + 1]
        key = mix(np.uint64(end - start + 1))
        for first in range(start, end, 8):
            word = np.uint64(0)
            for byte in range(first, min(first + 8, end)):
                word = (word << np.uint64(8)) | np.uint64(text[byte])
            key = mix(key ^ word)
        keys[at] = max(key, np.uint64(1))
    return keys

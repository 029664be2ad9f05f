"""A JSON array of objects, or objects that are indented or run together, as JSON Lines."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numba
import numpy as np

from recdq.sources.blocks import cut_short

# An object or an array of them, perhaps under a comment or two.
JSON_START = re.compile(rb'(?:\s*(?:#|//|```).*\n){0,5}\s*(?=(\[\s*)?\{\s*["}]|\[\s*\]\s*$)')
_QUOTE, _BACKSLASH, _COMMA, _SPACE, _LINE_END, _RETURN = b'"\\, \n\r'
_OPEN, _CLOSE, _OPEN_ARRAY, _CLOSE_ARRAY = b"{}[]"


def is_json_lines(start: bytes) -> bool:
    """Whether the first line is a whole object or, as that one may be damaged, most others are."""
    whole = []
    for line in filter(None, map(bytes.strip, start[: 2**18].splitlines()[:20])):
        whole.append(False)
        with suppress(ValueError, RecursionError):
            whole[-1] = isinstance(json.loads(line), dict)
    return start[:1] == b"{" and (whole[0] or 2 * sum(whole) > len(whole))


def as_json_lines(chunks: Iterable[bytes], path: str) -> Iterator[bytes]:
    state = np.zeros(4, np.int64)  # open arrays, open objects, in a text, after a backslash
    for chunk in chunks:
        yield _break_lines(np.frombuffer(chunk, np.uint8), state).tobytes()
    if state.any():
        raise cut_short(path)


@numba.njit(nogil=True, cache=True)
def _break_lines(text: np.ndarray, state: np.ndarray) -> np.ndarray:
    """Only the ends of the outermost objects, and what stands between them, become line ends."""
    lines, size = np.empty(2 * len(text), np.uint8), 0
    arrays, depth, in_text, escaped = state
    for byte in text:
        ends_line = False
        if in_text:
            in_text = escaped or byte != _QUOTE
            escaped = not escaped and byte == _BACKSLASH
        elif byte == _QUOTE:
            in_text = True
        elif depth == 0 and byte in (_OPEN_ARRAY, _CLOSE_ARRAY, _COMMA):
            arrays += int(byte == _OPEN_ARRAY) - int(byte == _CLOSE_ARRAY)
            byte = _LINE_END
        elif byte == _OPEN:
            depth += 1
        elif byte == _CLOSE and depth:
            depth -= 1
            ends_line = depth == 0
        lines[size] = _SPACE if depth and byte in (_LINE_END, _RETURN) else byte
        size += 1
        if ends_line:
            lines[size] = _LINE_END
            size += 1
    state[0], state[1], state[2], state[3] = arrays, depth, in_text, escaped
    return lines[:size]

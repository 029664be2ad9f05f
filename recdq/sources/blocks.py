"""A text file as blocks of whole lines, which can be parsed side by side."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from recdq.errors import InputError
from recdq.runtime.machine import cores

Parsed = TypeVar("Parsed")
LONGEST_ROW = 2**22
BLOCK_BYTES = 2**20


def line_blocks(chunks: Iterable[bytes], path: str) -> Iterator[bytes]:
    """A last line with no line end comes as a block of its own."""
    rest = b""
    for more in filter(None, chunks):
        line_end = b"\n" if b"\n" in more else b"\r"
        end = more.rfind(line_end) + 1
        refuse_long_row(len(rest) + (more.find(line_end) if end else len(more)), path)
        if end:
            yield b"".join((rest, memoryview(more)[:end]))
        rest = more[end:] if end else rest + more
    if rest.strip(b" \t\r\x1a"):
        yield rest


def side_by_side(
    parse: Callable[[bytes], Parsed], blocks: Iterator[bytes]
) -> Iterator[tuple[bytes, Parsed]]:
    """In order, on all cores, with only a few blocks in memory."""
    with ThreadPoolExecutor(cores()) as pool:
        started = ((block, pool.submit(parse, block)) for block in blocks)
        pending = deque(islice(started, 2 * cores()))
        while pending:
            block, parsed = pending.popleft()
            pending.extend(islice(started, 1))
            yield block, parsed.result()


def refuse_long_row(length: int, path: str) -> None:
    if length > LONGEST_ROW:
        raise InputError(
            f"{path} has a row of over {LONGEST_ROW // 2**20} MiB; check for a quotation mark "
            "that is never closed, or export it with one event a line and fewer columns."
        )


def is_unfinished(block: bytes) -> bool:
    return not block.endswith((b"\n", b"\r"))


def cut_short(path: str) -> InputError:
    return InputError(f"{path} is cut short in the middle of a row; export it again, whole.")

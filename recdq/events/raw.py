"""A source's batches, gathered into runs of rows that take little memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile

import numpy as np
import pyarrow as pa

from recdq.events.text_codes import dictionary_of
from recdq.events.times import shrink_times
from recdq.events.values import as_whole_numbers, is_text
from recdq.events.watch import shrink_watched
from recdq.runtime.sizing import require_memory_to_read
from recdq.settings import Settings
from recdq.sources.columns import AS_READ, WATCHED
from recdq.sources.files import LogFile
from recdq.sources.selection import Batch, Request

TEXT_ROWS_HELD = 1_000_000
ROWS_BETWEEN_CHECKS = 2**20


@dataclass
class Raw:
    """Consecutive rows of one file, not yet cleaned.

    Chunks of a column may differ in type: text that is all whole numbers is held as those.
    """

    file: LogFile
    names: dict[str, str]  # the source's name for each role
    rows_before: int = 0  # in the file, the malformed ones included
    columns: dict[str, list[pa.Array]] = field(default_factory=dict)  # by role
    rows: int = 0
    malformed: list[int] = field(default_factory=list)  # for each such row, the rows before it

    @property
    def needed(self) -> dict[str, str]:
        """The names of the columns that were not merely found worth watching."""
        return {role: name for role, name in self.names.items() if not role.startswith(WATCHED)}

    def places(self) -> np.ndarray:
        """Each row's number in its file, from 1 and without the header."""
        at = np.arange(self.rows)
        return self.rows_before + 1 + at + np.searchsorted(self.malformed, at, "right")


def request_for(settings: Settings, watched: bool = False, as_read: bool = False) -> Request:
    return Request(settings, partial(_shrink, settings), watched, as_read)


def _shrink(settings: Settings, role: str, column: pa.Array) -> pa.Array:
    if role.startswith(AS_READ):
        return column
    if role.startswith(WATCHED):
        return shrink_watched(column)
    if role == "time" and pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if is_text(column.type) or pa.types.is_integer(column.type):
        column = as_whole_numbers(column)
    if not is_text(column.type):
        return column
    column = column.cast(pa.string())
    return shrink_times(column, settings) if role == "time" else column


def gather(batches: Iterable[Batch], file: LogFile, enough: float = float("inf")) -> Iterator[Raw]:
    """A file's batches as runs, each of which ends once it has `enough` rows."""
    raw = None
    for batch in batches:
        if raw and raw.rows >= enough:
            yield raw
            raw = Raw(file, batch.names, raw.rows_before + raw.rows + len(raw.malformed))
        raw = raw or Raw(file, batch.names)
        raw.malformed += [raw.rows + before for before in batch.malformed]
        raw.rows += len(batch)
        if raw.rows % ROWS_BETWEEN_CHECKS < len(batch):  # asking takes as long as parsing a block
            require_memory_to_read(raw.rows, file.path)
        for role, column in batch.columns.items():
            chunks = raw.columns.setdefault(role, [])
            chunks += [column] * bool(len(column) or role.startswith(AS_READ))
            if role != "time" and not role.startswith(AS_READ):
                _code_text(chunks)
    if raw:
        yield raw


def _code_text(chunks: list[pa.Array]) -> None:
    """Long ids are most of a log's bytes, so the last chunks become codes once they are many."""
    text = list(takewhile(lambda chunk: chunk.type == pa.string(), reversed(chunks)))[::-1]
    if sum(map(len, text)) >= TEXT_ROWS_HELD:
        chunks[-len(text) :] = [dictionary_of(text)]

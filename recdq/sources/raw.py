"""The columns that recdq needs from a source, gathered batch by batch in little memory."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

import pyarrow as pa

from recdq.errors import InputError
from recdq.events.times import shrink_times
from recdq.events.values import as_whole_numbers, is_text
from recdq.runtime.sizing import require_memory_to_read
from recdq.settings import Settings
from recdq.sources.columns import choose_columns, named_in

TEXT_ROWS_HELD = 1_000_000
Batch = dict[str, pa.Array]  # by role


@dataclass
class Raw:
    """Chunks of a column may differ in type: text that is all whole numbers is held as those."""

    columns: dict[str, list[pa.Array]]  # by role
    names: dict[str, str]  # the source's name for each role
    rows: int = 0
    malformed: int = 0  # rows with too many or too few fields
    rows_outside: int = 0  # rows of other nights, which the source itself has left out


class Selection:
    """Which of a source's columns play which role."""

    def __init__(
        self,
        header: Sequence[str],
        settings: Settings,
        source: str,
        partition: Mapping[str, str | None] | None = None,
    ) -> None:
        partition = partition or {}
        own = {name.lower() for name in header}
        names = [*header, *(k for k in named_in(settings, [*partition]) if k.lower() not in own)]
        chosen = choose_columns(names, settings, source)
        self.names = {role: names[at].strip() for role, at in chosen.items()}
        self.positions = sorted({at for at in chosen.values() if at < len(header)})
        self._places = {r: self.positions.index(at) for r, at in chosen.items() if at < len(header)}
        self._constants = {r: partition[names[at]] for r, at in chosen.items() if at >= len(header)}
        self._settings, self._source = settings, source

    def shrink(self, columns: Sequence[pa.Array]) -> Batch:
        """`columns` are those at `positions`. Safe to call from several threads."""
        batch = {role: columns[place] for role, place in self._places.items()}
        for role, value in self._constants.items():
            batch[role] = pa.repeat(pa.scalar(value, pa.string()), len(columns[0]))
        return {role: self._shrink(role, column) for role, column in batch.items()}

    def _shrink(self, role: str, column: pa.Array) -> pa.Array:
        if isinstance(column, pa.ExtensionArray):
            column = _plain(column)
        if pa.types.is_nested(column.type):
            raise InputError(
                f"In {self._source}, {self.names[role]!r} holds lists or records; "
                "a log needs one row for each event, and one value in each column."
            )
        if role == "time" and pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if is_text(column.type) or pa.types.is_integer(column.type):
            column = as_whole_numbers(column)
        if not is_text(column.type):
            return column
        column = column.cast(pa.string())
        return shrink_times(column, self._settings) if role == "time" else column

    def gather(self, batches: Iterable[Batch]) -> Raw:
        raw = Raw({role: [] for role in self.names}, self.names)
        for batch in batches:
            raw.rows += len(batch["user"])
            require_memory_to_read(raw.rows, self._source)
            for role, column in batch.items():
                raw.columns[role].append(column)
                if role != "time":
                    _code_text(raw.columns[role])
        return raw


def _plain(column: pa.ExtensionArray) -> pa.Array:
    if column.type != pa.uuid():
        return column.storage
    coded = column.storage.dictionary_encode()
    spelt = [str(uuid.UUID(bytes=value)) for value in coded.dictionary.to_pylist()]
    return pa.DictionaryArray.from_arrays(coded.indices, pa.array(spelt, pa.string()))


def _code_text(chunks: list[pa.Array]) -> None:
    """Long ids are most of a log's bytes, so the last chunks become codes once they are many."""
    text = list(takewhile(lambda chunk: chunk.type == pa.string(), reversed(chunks)))[::-1]
    if sum(map(len, text)) >= TEXT_ROWS_HELD:
        chunks[-len(text) :] = [pa.chunked_array(text).dictionary_encode().combine_chunks()]


def read_stream(stream: pa.RecordBatchReader, settings: Settings, source: str) -> Raw:
    selection = Selection(stream.schema.names, settings, source)
    return selection.gather(
        selection.shrink(batch.select(selection.positions).columns) for batch in stream
    )

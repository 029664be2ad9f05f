"""What a reader is asked for, and the batches that it hands back."""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from recdq.errors import InputError
from recdq.settings import Settings
from recdq.sources.columns import AS_READ, WATCHED, choose_columns, named_in, watch_candidates


@dataclass(frozen=True)
class Request:
    """The columns that the settings name are always read. The flags ask for more."""

    settings: Settings
    convert: Callable[[str, pa.Array], pa.Array]  # of a role's column, on the reader's threads
    watched: bool = False  # the columns that detectors may watch, as `watched:NAME`
    as_read: bool = False  # every column unchanged, as `as_read:NAME`


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of one file. A reader yields at least one, if only to name the columns."""

    columns: dict[str, pa.Array]  # by role
    names: dict[str, str]  # the source's name for each role
    malformed: Sequence[int] = ()  # for each row that could not be split, the good rows before it

    def __len__(self) -> int:
        return len(self.columns["user"])


class Selection:
    """Which of a source's columns play which role."""

    def __init__(
        self,
        header: Sequence[str],
        request: Request,
        source: str,
        partition: Mapping[str, str | None] | None = None,
    ) -> None:
        partition, settings = partition or {}, request.settings
        own = {name.lower() for name in header}
        in_path = [key for key in partition if key.lower() not in own]
        named = named_in(settings, in_path)
        names = [*header, *named]
        chosen = choose_columns(names, settings, source)
        needed = set(chosen.values())
        names += [key for key in in_path if key not in named]
        if request.watched:
            chosen |= {WATCHED + names[at].strip(): at for at in watch_candidates(names, chosen)}
        if request.as_read:
            chosen |= {AS_READ + name.strip(): at for at, name in enumerate(names) if name.strip()}
        self.names = {role: names[at].strip() for role, at in chosen.items()}
        self.positions = sorted({at for at in chosen.values() if at < len(header)})
        # The places, among `positions`, of the columns without which there is no log.
        self.needed = [place for place, at in enumerate(self.positions) if at in needed]
        self._places = {r: self.positions.index(at) for r, at in chosen.items() if at < len(header)}
        self._constants = {r: partition[names[at]] for r, at in chosen.items() if at >= len(header)}
        self._convert, self._source = request.convert, source

    def batch(self, columns: Sequence[pa.Array], malformed: Sequence[int] = ()) -> Batch:
        """`columns` are those at `positions`. Safe to call from several threads."""
        found = {role: columns[place] for role, place in self._places.items()}
        for role, value in self._constants.items():
            found[role] = pa.repeat(pa.scalar(value, pa.string()), len(columns[0]))
        converted = {
            role: self._convert(
                role, column if role.startswith(AS_READ) else self._flat(role, column)
            )
            for role, column in found.items()
            if not (role.startswith(WATCHED) and pa.types.is_nested(column.type))
        }
        return Batch(converted, self.names, malformed)

    def _flat(self, role: str, column: pa.Array) -> pa.Array:
        if isinstance(column, pa.ExtensionArray):
            column = _plain(column)
        if pa.types.is_nested(column.type):
            raise InputError(
                f"In {self._source}, {self.names[role]!r} holds lists or records; "
                "a log needs one row for each event, and one value in each column."
            )
        return column


def _plain(column: pa.ExtensionArray) -> pa.Array:
    if column.type != pa.uuid():
        return column.storage
    coded = column.storage.dictionary_encode()
    spelt = [str(uuid.UUID(bytes=value)) for value in coded.dictionary.to_pylist()]
    return pa.DictionaryArray.from_arrays(coded.indices, pa.array(spelt, pa.string()))


def no_rows(schema: pa.Schema) -> list[pa.Array]:
    return [pa.nulls(0, field.type) for field in schema]


def read_stream(stream: pa.RecordBatchReader, request: Request, source: str) -> Iterator[Batch]:
    selection = Selection(stream.schema.names, request, source)
    yield selection.batch(no_rows(pa.schema(map(stream.schema.field, selection.positions))))
    for batch in stream:
        yield selection.batch(batch.select(selection.positions).columns)

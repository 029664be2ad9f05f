"""What a reader is asked for, and the batches that it hands back."""

import re
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from recdq.errors import InputError
from recdq.settings import Settings
from recdq.sources.columns import (
    AS_READ,
    CLOCK,
    MISSING_IDS,
    WATCHED,
    choose_columns,
    time_name,
    watch_candidates,
)
from recdq.sources.time_column import Sample

_BYTES = (pa.BinaryArray, pa.LargeBinaryArray, pa.FixedSizeBinaryArray, pa.BinaryViewArray)
_CONTROL = r"[\x00-\x08\x0e-\x1f]"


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
    """Which of a source's columns play which role.

    `exported` names the columns for `as_read` if they are not the header's. They come after it.
    """

    def __init__(
        self,
        header: Sequence[str],
        request: Request,
        source: str,
        sample: Sample,
        partition: Mapping[str, str | None] | None = None,
        exported: Sequence[str] = (),
    ) -> None:
        own = {name.lower() for name in header}
        in_path = {key: value for key, value in (partition or {}).items() if key.lower() not in own}
        names, width = [*header, *in_path], len(header)

        def sampled(positions: list[int]) -> list[list[str]] | None:
            if (found := sample([at for at in positions if at < width])) is None:
                return None
            rest = iter(found)
            values = (next(rest) if at < width else [in_path[names[at]]] for at in positions)
            return [[v for v in some if v and v.strip() not in MISSING_IDS] for some in values]

        chosen = choose_columns(names, request.settings, source, sampled, len(in_path))
        needed = set(chosen.values())
        # Where the time is in two columns, a source can narrow its rows down by the first.
        self.date_column = names[chosen["time"]] if "time" in chosen else None
        if request.watched:
            chosen |= {WATCHED + names[at].strip(): at for at in watch_candidates(names, chosen)}
        self.names = {role: names[at].strip() for role, at in chosen.items() if role != CLOCK}
        self.names |= {"time": time_name(names, chosen)} if CLOCK in chosen else {}
        self._constants = {role: in_path[names[at]] for role, at in chosen.items() if at >= width}
        chosen = {role: at for role, at in chosen.items() if at < width}
        if request.as_read:
            whole = enumerate(exported, width) if exported else enumerate(header)
            chosen |= {AS_READ + name.strip(): at for at, name in whole if name.strip()}
            self._constants |= {AS_READ + key: value for key, value in in_path.items()}
            as_read = (role for role in [*chosen, *self._constants] if role.startswith(AS_READ))
            self.names |= {role: role.removeprefix(AS_READ) for role in as_read}
        self.positions = sorted(set(chosen.values()))
        # The places, among `positions`, of the columns without which there is no log.
        self.needed = [place for place, at in enumerate(self.positions) if at in needed]
        self._places = {role: self.positions.index(at) for role, at in chosen.items()}
        self._convert, self._source = request.convert, source

    def batch(self, columns: Sequence[pa.Array], malformed: Sequence[int] = ()) -> Batch:
        """`columns` are those at `positions`. Safe to call from several threads."""
        found = {role: columns[place] for role, place in self._places.items()}
        for role, value in self._constants.items():
            found[role] = pa.repeat(pa.scalar(value, pa.string()), len(columns[0]))
        if CLOCK in found:
            found["time"] = _joined(found["time"], found.pop(CLOCK))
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
            is_uuid = column.type == pa.uuid()
            column = _spelt(column.storage, _as_id) if is_uuid else column.storage
        if pa.types.is_nested(column.type):
            raise InputError(
                f"In {self._source}, {self.names[role]!r} holds lists or maps beside the events; "
                "name a column that has one value for each event."
            )
        if role.startswith(WATCHED):
            return column
        if isinstance(column, pa.DictionaryArray) and isinstance(column.dictionary, _BYTES):
            column = column.dictionary_decode()
        return _from_bytes(column) if isinstance(column, _BYTES) else column


def _joined(dates: pa.Array, clocks: pa.Array) -> pa.Array:
    """A date may come with a midnight of its own."""
    days = pc.replace_substring_regex(dates.cast(pa.string()), r"[ T]0?0:00.*", "")
    clocks = pc.utf8_trim_whitespace(clocks.cast(pa.string()))
    return pc.binary_join_element_wise(pc.utf8_trim_whitespace(days), clocks, " ")


def _from_bytes(column: pa.Array) -> pa.Array:
    """Some writers store text as bytes. Each value is judged alone, so that all batches agree."""
    with suppress(pa.ArrowInvalid):
        text = column.cast(pa.string())
        if not pc.any(pc.match_substring_regex(text, _CONTROL)).as_py():
            return text
    return _spelt(column, _as_text_or_id)


def _spelt(column: pa.Array, spell: Callable[[bytes], str]) -> pa.Array:
    coded = column.cast(pa.binary()).dictionary_encode()
    spelt = pa.array(map(spell, coded.dictionary.to_pylist()), pa.string())
    return pa.DictionaryArray.from_arrays(coded.indices, spelt)


def _as_text_or_id(value: bytes) -> str:
    with suppress(UnicodeError):
        if not re.search(_CONTROL, text := value.decode()):
            return text
    return _as_id(value)


def _as_id(value: bytes) -> str:
    return str(uuid.UUID(bytes=value)) if len(value) == 16 else value.hex()

"""Reading and writing a store's JSON."""

import functools
import json
from typing import TypeVar

from pydantic import BaseModel

from recdq.errors import InputError, RecdqError
from recdq.store.places import Place, write_whole
from recdq.store.records import FORMAT_VERSION

Document = TypeVar("Document", bound=BaseModel)


class DamagedError(RecdqError):
    pass


class NewerFormatError(InputError):
    pass


def write_document(place: Place, document: BaseModel) -> None:
    write_whole(place, document.model_dump_json().encode())


def read_document(place: Place, model: type[Document]) -> Document | None:
    """None if there is none. The result is shared between callers, who must not change it."""
    try:
        content = place.read_bytes()
    except FileNotFoundError:
        return None
    try:
        return _parse(content, model)  # type: ignore[return-value]
    except NewerFormatError as newer:
        raise NewerFormatError(
            f"{place} is in store format {newer}, and this recdq reads up to {FORMAT_VERSION}; "
            "upgrade recdq."
        ) from None
    except ValueError:
        mend = "run that night again" if place.parent.name == "nights" else "restore it"
        raise DamagedError(f"{place} is damaged; {mend}, or delete it.") from None


@functools.lru_cache(maxsize=1024)  # a backfill and the exporter read the same nights many times
def _parse(content: bytes, model: type[BaseModel]) -> BaseModel:
    values = json.loads(content)
    version = values.get("format_version") if isinstance(values, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise NewerFormatError(version)
    return model.model_validate(values)

"""Reading and writing a store's JSON."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from recdq.errors import InputError, RecdqError
from recdq.storage.paths import Place, write_whole

FORMAT_VERSION = 1
Document = TypeVar("Document", bound=BaseModel)


class Format(BaseModel):
    format_version: int = FORMAT_VERSION


class DamagedError(RecdqError):
    pass


class NewerFormatError(InputError):
    pass


@contextmanager
def noting(damaged: list[str], *kinds: type[Exception]) -> Iterator[None]:
    """Like `suppress`, but the error's message is added to `damaged`."""
    try:
        yield
    except kinds as error:
        damaged.append(str(error))


def write_document(place: Place, document: BaseModel) -> None:
    write_whole(place, document.model_dump_json().encode())


def read_document(place: Place, model: type[Document]) -> Document | None:
    """None if there is none. The result is shared between callers, who must not change it."""
    return _read(place, model, _parse_and_keep)


def skim_document(place: Place, model: type[Document]) -> frozenset[str]:
    """The fields that have a value. Keeping no more makes this the quicker way to find damage."""
    return _read(place, model, _parse_and_skim) or frozenset()


def _read(place: Place, model: type[Document], parse: Callable) -> Any:
    try:
        return parse(place.read_bytes(), model)
    except FileNotFoundError:
        return None
    except NewerFormatError as newer:
        raise NewerFormatError(
            f"{place} is in store format {newer}, and this recdq reads up to {FORMAT_VERSION}; "
            "upgrade recdq."
        ) from None
    except ValidationError:
        mend = "run that night again" if place.parent.name == "nights" else "restore it"
        raise DamagedError(f"{place} is damaged; {mend}, or delete it.") from None


def _parse(content: bytes, model: type[BaseModel]) -> BaseModel:
    try:
        document = model.model_validate_json(content)
    except ValidationError:
        _refuse_if_newer(Format.model_validate_json(content))
        raise
    _refuse_if_newer(document)
    return document


def _refuse_if_newer(document: BaseModel) -> None:
    if (version := getattr(document, "format_version", 0)) > FORMAT_VERSION:
        raise NewerFormatError(version)


# A backfill and the exporter read the same nights many times.
_parse_and_keep = functools.lru_cache(maxsize=1024)(_parse)


@functools.lru_cache(maxsize=1024)
def _parse_and_skim(content: bytes, model: type[BaseModel]) -> frozenset[str]:
    return frozenset(name for name, value in _parse(content, model) if value is not None)

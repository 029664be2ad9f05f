"""What every source beyond this machine's disk shares: credentials, and being down."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from recdq.errors import RecdqError
from recdq.settings.secrets import without_secrets


class OutageError(RecdqError):
    """The source is down or died while it was read. Trying again may help."""


@dataclass(frozen=True, repr=False)
class Credentials:
    """The parts of a scheduler's connection. Those that are unset come from the environment."""

    login: str | None = None
    password: str | None = None
    host: str | None = None
    port: int | None = None
    database: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)


_fetch: ContextVar[Callable[[], Credentials]] = ContextVar("fetch", default=Credentials)


@contextmanager
def credentials_from(fetch: Callable[[], Credentials]) -> Iterator[None]:
    """`fetch` is called only if a source that needs credentials is read inside."""
    token = _fetch.set(fetch)
    try:
        yield
    finally:
        _fetch.reset(token)


def credentials() -> Credentials:
    return _fetch.get()()


def cause_of(error: BaseException, *secrets: str | None) -> str:
    """Another program's error in a few words that are safe to store."""
    first_line = without_secrets(str(error), secrets).strip().partition("\n")[0]
    return " ".join(first_line.split())[:300] or type(error).__name__


def outage(source: object, cause: str) -> OutageError:
    return OutageError(
        f"{source} could not be read ({cause}); nothing was stored, so run again when it is back."
    )

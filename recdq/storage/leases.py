"""How long the holder of a bucket's lock may count on it, and go on changing the bucket."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from recdq.errors import RecdqError


class LostLockError(RecdqError):
    """Another process may hold the lock by now. Trying again may help."""


class Lease:
    """Timed by the wall clock, since the monotonic one stops while a machine sleeps."""

    def __init__(self, lock: str, seconds: float) -> None:
        self.lock, self._seconds, self._renewed_at = lock, seconds, time.time()

    def is_held(self) -> bool:
        return time.time() < self._renewed_at + self._seconds

    @contextmanager
    def renewing(self) -> Iterator[None]:
        """A renewal that arrives late does not count: another holder may have come and gone."""
        began = time.time()
        yield
        if self.is_held():
            self._renewed_at = began


_held: ContextVar[tuple[Lease, ...]] = ContextVar("held", default=())


@contextmanager
def holding(lease: Lease) -> Iterator[None]:
    token = _held.set((*_held.get(), lease))
    try:
        yield
    finally:
        _held.reset(token)


@contextmanager
def within_leases() -> Iterator[None]:
    """Refuse a change once a lock is lost, and fail one that ended too late to be sure of."""
    _require_leases()
    yield
    _require_leases()


def _require_leases() -> None:
    for lease in _held.get():
        if not lease.is_held():
            raise LostLockError(
                f"recdq lost its lock {lease.lock}, which it could not renew, and stopped writing; "
                "run again when the bucket answers."
            )

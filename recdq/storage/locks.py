"""One holder at a time, among processes and machines. A holder that dies lets go."""

import random
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from recdq.storage.bucket import BucketPath
from recdq.storage.paths import Place

LEASE_SECONDS = 60.0


@contextmanager
def locked(place: Place) -> Iterator[None]:
    if isinstance(place, BucketPath):
        with _leased(place):
            yield
        return
    from filelock import FileLock

    with FileLock(place):
        yield


@contextmanager
def _leased(folder: BucketPath) -> Iterator[None]:
    """A bucket has no locks, but its listings show every finished write.

    So of two who each write a ticket and then list, at least one sees the other, and stands back.
    """
    ticket, released = folder / uuid.uuid4().hex, threading.Event()

    def renew() -> None:
        while not released.wait(LEASE_SECONDS / 6):
            with suppress(OSError):
                ticket.write_bytes(b"")

    longest_pause = 0.05
    while not _is_alone(ticket):
        ticket.unlink(missing_ok=True)
        longest_pause = min(2 * longest_pause, 2.0)
        time.sleep(random.SystemRandom().uniform(0, longest_pause))
    (renewal := threading.Thread(target=renew, daemon=True)).start()
    try:
        yield
    finally:
        released.set()
        renewal.join()
        ticket.unlink(missing_ok=True)


def _is_alone(ticket: BucketPath) -> bool:
    ticket.write_bytes(b"")
    written = {each: each.listed[1] for each in ticket.parent.contents() if each.listed}
    if (now := written.pop(ticket, None)) is None:  # by the bucket's clock, and not this machine's
        return False
    for other, at in written.items():
        if now - at <= LEASE_SECONDS:
            return False
        other.unlink(missing_ok=True)
    return True

"""One holder at a time, among processes and machines. A holder that dies lets go."""

import random
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import Context

from recdq.storage.bucket import BucketPath
from recdq.storage.leases import Lease, holding
from recdq.storage.paths import Place

LEASE_SECONDS = 60.0  # others take over from a ticket that is older
TRUSTED_SHARE = 2 / 3  # its holder stops sooner, so that a write under way has time to arrive


@contextmanager
def locked(place: Place) -> Iterator[None]:
    """Hold the lock. If one in a bucket is lost, this thread's changes to buckets are refused."""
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
    longest_pause = 0.05
    while True:
        lease = Lease(str(folder), TRUSTED_SHARE * LEASE_SECONDS)
        if _is_alone(ticket):
            break
        ticket.unlink(missing_ok=True)
        longest_pause = min(2 * longest_pause, 2.0)
        time.sleep(random.SystemRandom().uniform(0, longest_pause))

    def renew() -> None:
        while not released.wait(LEASE_SECONDS / 6) and lease.is_held():
            with suppress(OSError), lease.renewing():
                ticket.write_bytes(b"")

    (renewal := threading.Thread(target=Context().run, args=[renew], daemon=True)).start()
    try:
        with holding(lease):
            yield
    finally:
        released.set()
        renewal.join()
        Context().run(ticket.unlink, missing_ok=True)  # even if an outer lock has been lost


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

"""Telling a run that was killed from one that is still under way."""

import os
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from recdq.storage.paths import Place

ALIVE = "work/alive"
HEARTBEAT_SECONDS = 60
DEAD_AFTER_SECONDS = 15 * 60
# A scheduler's run has no process between its tasks, so only a long silence gives it away.
ABANDONED_AFTER_SECONDS = 2 * 86_400


def sign(run: Place) -> None:
    """Say that the run lives only as long as this process."""
    (run / ALIVE).write_bytes(f"{_machine()} {os.getpid()}".encode())


@contextmanager
def heartbeat(run: Place) -> Iterator[None]:
    """Sign again now and then, for machines that cannot see this process."""
    stopped = threading.Event()

    def beat() -> None:
        while not stopped.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):
                sign(run)

    (thread := threading.Thread(target=beat, daemon=True)).start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def is_dead(run: Place, files: Mapping[str, float]) -> bool:
    """`files` has the time of each one's last change."""
    if ALIVE not in files:
        return is_abandoned(*files.values())
    with suppress(FileNotFoundError):
        machine, _, process = (run / ALIVE).read_bytes().decode().rpartition(" ")
        if machine == _machine() and not psutil.pid_exists(int(process)):
            return True
    return time.time() - max(files.values()) > DEAD_AFTER_SECONDS


def is_abandoned(*changed_at: float) -> bool:
    """A run with no file yet has only just begun."""
    return time.time() - max(changed_at, default=time.time()) > ABANDONED_AFTER_SECONDS


def _machine() -> str:
    """Containers may share a host's name, but not its numbering of processes."""
    numbering = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()}/{numbering.stat().st_ino if numbering.exists() else ''}"

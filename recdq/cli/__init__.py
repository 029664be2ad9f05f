"""The command line. It holds no logic, and imports what a command needs inside that command."""

import atexit
import gc
import logging
import os
import sys

from recdq.errors import InputError, RecdqError


def main() -> None:
    _collect_seldom()
    from recdq.cli.app import app
    from recdq.runtime.machine import respect_cpu_limit

    respect_cpu_limit()
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    try:
        app(prog_name="recdq")
    except (RecdqError, OSError) as error:
        if os.environ.get("RECDQ_TRACEBACK"):
            raise
        stop = error if isinstance(error, RecdqError) else _explain(error)
        print(f"recdq: {stop}", file=sys.stderr)
        sys.exit(stop.exit_code)


def _collect_seldom() -> None:
    """Full collections of the libraries' objects, as they load and at exit, take over a second."""
    gc.set_threshold(2_000, 10, 1_000)
    atexit.register(gc.freeze)


def _explain(error: OSError) -> RecdqError:
    bad_path = (FileExistsError, NotADirectoryError, IsADirectoryError, PermissionError)
    if isinstance(error, bad_path):
        return InputError(f"Cannot use {error.filename} ({error.strerror}); choose another path.")
    return RecdqError(f"{error}; nights already stored are unharmed, so mend this and run again.")

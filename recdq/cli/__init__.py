"""The command line. It holds no logic, and imports what a command needs inside that command."""

import logging
import os
import sys

from recdq.errors import InputError, RecdqError


def main() -> None:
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


def _explain(error: OSError) -> RecdqError:
    bad_path = (FileExistsError, NotADirectoryError, IsADirectoryError, PermissionError)
    if isinstance(error, bad_path):
        return InputError(f"Cannot use {error.filename} ({error.strerror}); choose another path.")
    return RecdqError(f"{error}; nights already stored are unharmed, so mend this and run again.")

"""The errors that users see: one sentence each, and the exit code that goes with it."""


class RecdqError(Exception):
    """An outage or a fault that is not in the caller's input."""

    exit_code = 1


class InputError(RecdqError, ValueError):
    """A bad call or a log that cannot be read. Trying again will not help."""

    exit_code = 2


class TooSmallError(InputError):
    """There is too little data for a result to mean anything."""


class ChecksFailedError(RecdqError):
    """The night's rows were read but failed validation."""

    exit_code = 3

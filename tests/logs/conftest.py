import sys

import pytest

from recdq.cli import main
from tests.logs.postgres import postgres, postgres_server
from tests.s3 import bucket, s3_server

__all__ = ["bucket", "postgres", "postgres_server", "s3_server"]


@pytest.fixture
def call(monkeypatch, capfd):
    """Everything that a command prints, once it has ended with the given code."""

    def run(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["recdq", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = "".join(capfd.readouterr())
        assert stop.value.code == code, printed
        return printed

    return run

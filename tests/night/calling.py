"""The `call` fixture: a command's output, or its complaint if it should fail."""

import sys

import pytest

from recdq.cli import main


@pytest.fixture
def call(monkeypatch, capsys):
    def run(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["recdq", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        output = capsys.readouterr()
        assert stop.value.code == code, output.err
        return output.err if code in (1, 2, 3) else output.out

    return run

import subprocess
import sys

import pytest

from recdq.cli import main
from recdq.night.run import store_of
from tests.report.shop import LAST, in_every_state, open_shop


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """The settings of a stored shop."""
    return open_shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="session")
def states(shop, tmp_path_factory):
    """A store that must not be changed."""
    return in_every_state(shop, tmp_path_factory.mktemp("states"))


@pytest.fixture(scope="session")
def night_report(shop):
    store = store_of(shop)
    return store.run_folder(store.night(LAST)) / "report.html"


@pytest.fixture
def recdq(monkeypatch, capfd, caplog):
    """The command line in this process, which spares each call PyTorch's import."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["recdq", *map(str, arguments)])
        caplog.clear()
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capfd.readouterr()
        return subprocess.CompletedProcess(arguments, stop.value.code, out, caplog.text + err)

    return call

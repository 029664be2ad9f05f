import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def away_from_user_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [n for n in os.environ if n.startswith("RECDQ_") and "_TEST_" not in n]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def real_logs():
    folder = os.environ.get("RECDQ_TEST_DATA")
    if not folder:
        pytest.skip("the real logs are missing: set RECDQ_TEST_DATA to their folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def program():
    """Finds a program that a test needs. In `.ci/run`, none may be missing."""

    def find(name):
        if path := shutil.which(name):
            return path
        stop = pytest.fail if os.environ.get("RECDQ_TEST_PROGRAMS_REQUIRED") else pytest.skip
        return stop(f"{name} is not installed")

    return find

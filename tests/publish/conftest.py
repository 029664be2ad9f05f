import subprocess

import pandas as pd
import pytest

from recdq.operations.evaluation import evaluate_lists
from recdq.settings.benchmark import BenchmarkSettings
from recdq.store.folder import DatasetStore
from tests.publish.shop import open_shop
from tests.publish.stack import Stack


@pytest.fixture
def stack(tmp_path, program):
    (tmp_path / "stack").mkdir()
    with Stack(tmp_path / "stack", program) as started:
        yield started


@pytest.fixture
def store(tmp_path):
    (made := DatasetStore(tmp_path / "store", "shop")).create()
    return made


@pytest.fixture(scope="session")
def stopped_shop(tmp_path_factory):
    return open_shop(tmp_path_factory.mktemp("stopped"))


@pytest.fixture
def shop(stopped_shop, tmp_path):
    """A copy to change. Its last two nights have not been run."""
    return stopped_shop.copy(tmp_path / "shop")


@pytest.fixture(scope="session")
def full_shop(stopped_shop, tmp_path_factory):
    """Up to date and drifting, with as many arms as the defaults and lists of its own evaluated."""
    shop = stopped_shop.copy(tmp_path_factory.mktemp("full") / "shop")
    models, defaults = ("mostpop", "ease", "itemknn"), BenchmarkSettings()
    assert len(models) == len(defaults.models)
    shop.run(2, models="mostpop,ease", recipes="vanilla,random")
    shop.run(1, models=",".join(models), recipes=",".join(defaults.recipes))
    seen = pd.read_csv(shop.file(3)).dropna().drop_duplicates(["user_id", "item_id"])
    lists = seen[["user_id", "item_id"]].assign(rank=seen.groupby("user_id").cumcount() + 1)
    lists.to_csv(shop.folder / "lists.csv", index=False)
    latest, _ = evaluate_lists(shop.settings(), shop.folder / "lists.csv", shop.ago(2), days=1)
    for days in range(3, 10):  # enough for a limit
        DatasetStore(shop.store, "shop").save(latest.model_copy(update={"date": shop.ago(days)}))
    return shop


@pytest.fixture
def lint_metrics(program):
    """What `promtool check metrics` has to say, with its exit code."""

    def lint(text):
        command = [program("promtool"), "check", "metrics"]
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return lint

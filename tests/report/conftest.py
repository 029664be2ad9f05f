import datetime as dt
import subprocess
import sys

import numpy as np
import pytest

from recdq.cli import main
from recdq.night.run import store_of
from recdq.night.sequence import backfill, run_night
from recdq.operations.shop import shop_log
from recdq.settings.load import validate
from tests.report.shop import FIRST, LAST, MARKUP, NIGHTS


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """Settings of a stored shop whose ids are markup, and whose users are mixed up on LAST."""
    folder = tmp_path_factory.mktemp("shop")
    log = shop_log(FIRST, NIGHTS, visitors=200, items=300)
    tonight = log.timestamp.dt.date == LAST
    users = log.user_id[tonight].dropna().unique()
    others = dict(zip(users, np.roll(users, 1), strict=True))
    log.loc[tonight, "user_id"] = log.user_id[tonight].map(others)
    log[["user_id", "item_id"]] += MARKUP
    log["country"] = log.country + "</svg></figcaption>$\\x{$ {{7*7}} 店`" + MARKUP
    log.to_parquet(folder / "log.parquet")
    where = {"dataset": "shop", "log": str(folder / "log.parquet"), "store": folder / "store"}
    drift = {"slices": "country", "min_baseline_nights": 7}
    values = where | {"window_days": 14, "drift": drift, "structure": {"rank": 8}}
    settings = validate(values | {"benchmark": {"models": "mostpop,ease"}})
    quick = settings.model_copy(update={"skip": ("benchmark",)})
    list(backfill(quick, LAST - dt.timedelta(12), LAST - dt.timedelta(1)))
    run_night(settings, LAST)
    return settings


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

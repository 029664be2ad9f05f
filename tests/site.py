"""A shop with a tracker's columns, in daily files, with nights stored up to the eve of NIGHT."""

import datetime as dt
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from recdq.night.run import store_of
from recdq.night.sequence import backfill, run_night
from recdq.operations.shop import shop_log, with_tracker_columns
from recdq.settings import load_settings

FIRST, DAYS = dt.date(2024, 1, 1), 56
NIGHT = dt.date(2024, 2, 1)
KEY = "a key that only these tests use"


def day(after):
    return NIGHT + dt.timedelta(after)


@dataclass
class Site:
    """In the current folder, beside its recdq.yaml."""

    rows: pd.DataFrame  # as they were generated; `n` tells them apart

    def settings(self, **options):
        return load_settings(**options)

    @property
    def store(self):
        return store_of(self.settings())

    def file(self, date):
        return Path(f"log/{date}.parquet")

    def of(self, date):
        return self.rows[self.rows["timestamp"].dt.date == date].reset_index(drop=True)

    def put(self, date, rows):
        rows.to_parquet(self.file(date), index=False)

    def run(self, date=NIGHT, **options):
        return run_night(self.settings(**options), date)

    def backfill(self, first, last, **options):
        return list(backfill(self.settings(**options), first, last))


@pytest.fixture(scope="session")
def made_site(tmp_path_factory):
    rows = with_tracker_columns(
        shop_log(FIRST, DAYS, seed=11, visitors=200, items=400), "user_id", "timestamp", 11
    )
    price = (
        np.random.default_rng(0)
        .lognormal(1.5, 0.8, 400)
        .round(2)[rows["item_id"].str[1:].astype(int)]
    )
    rows = rows.assign(price=price, n=[f"row-{n}" for n in range(len(rows))]).sort_values(
        "timestamp"
    )
    site, folder = Site(rows), tmp_path_factory.mktemp("site")
    config = {
        "dataset": "shop",
        "log": "log",
        "store": "store",
        "window_days": 30,
        "skip": ["structure", "benchmark"],
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        Path("recdq.yaml").write_text(json.dumps(config))
        Path("log").mkdir()
        for date, own in rows.groupby(rows["timestamp"].dt.date):
            site.put(date, own)
        assert {night.status for night in site.backfill(day(-3), day(-1))} == {"ok"}
    return folder, site


@pytest.fixture
def site(made_site, tmp_path, monkeypatch):
    """Reports are not drawn, since that takes longer than the rest of a night."""
    shutil.copytree(made_site[0], tmp_path, dirs_exist_ok=True)
    for module in ("night.run", "night.sequence", "operations.privacy"):
        monkeypatch.setattr(f"recdq.{module}.write_night_report", lambda *_: None)
    return made_site[1]

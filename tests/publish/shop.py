"""A small shop whose log ends yesterday, with a fault planted in that last night."""

import datetime as dt
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml

from recdq.night.sequence import backfill, run_night
from recdq.operations.shop import shop_log
from recdq.settings import load_settings

NIGHTS = 26


def zone_at_dawn():
    """Where it is now 04:00, so that last night is neither overdue nor about to turn a day old."""
    hours_ahead = (4 - dt.datetime.now(dt.UTC).hour + 11) % 24 - 11
    return f"Etc/GMT{-hours_ahead:+d}"


@dataclass
class Shop:
    folder: Path

    @property
    def config(self):
        return self.folder / "recdq.yaml"

    @property
    def store(self):
        return self.folder / "store"

    def settings(self, dataset="shop", **options):
        settings = load_settings(self.config, "shop", **options)
        return settings.model_copy(update={"dataset": dataset})

    def ago(self, days):
        return self.settings().today() - dt.timedelta(days)

    def file(self, days_ago):
        return self.folder / "log" / f"{self.ago(days_ago)}.csv"

    def run(self, days_ago, dataset="shop", **options):
        return run_night(self.settings(dataset, **options), self.ago(days_ago))

    def copy(self, folder):
        return Shop(shutil.copytree(self.folder, folder))


def open_shop(folder):
    """Its nights are stored up to three days ago."""
    shop = Shop(folder)
    config = {
        "dataset": "shop",
        "log": "log",
        "store": "store",
        "timezone": zone_at_dawn(),
        "window_days": 14,
        "structure": {"rank": 10},
        "drift": {"slices": ["country"], "min_baseline_nights": 10},
        "benchmark": {"models": ["mostpop"], "recipes": ["vanilla"], "keep_models": 0},
    }
    shop.config.write_text(yaml.safe_dump(config))
    # Generated for fixed dates and then moved, so the data is the same on whatever day tests run.
    monday = dt.date(2024, 1, 1)
    log = shop_log(monday, NIGHTS, seed=0, visitors=120, items=240)
    log["timestamp"] += shop.ago(NIGHTS) - monday
    (folder / "log").mkdir()
    for date, rows in log.groupby(log["timestamp"].dt.date):
        if date == shop.ago(1):
            users = rows["user_id"].dropna().unique()
            others = dict(zip(users, np.roll(users, 1), strict=True))
            rows = rows.assign(user_id=rows["user_id"].map(others))
        rows.to_csv(folder / "log" / f"{date}.csv", index=False)
    list(backfill(shop.settings(), shop.ago(NIGHTS - 8), shop.ago(3)))
    return shop

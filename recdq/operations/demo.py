"""A generated shop with one planted incident, replayed night by night."""

import datetime as dt
import shutil
from pathlib import Path

import numpy as np

from recdq.errors import InputError
from recdq.night.sequence import backfill, run_night
from recdq.operations.shop import shop_log
from recdq.settings import Settings, load_settings
from recdq.store.records import Night

NIGHTS = 49
SWAPPED_SHARE = 0.4
_FIRST_LINE = "# Written by `recdq demo`, which replaces this folder each time it runs.\n"
_CONFIG = f"""{_FIRST_LINE}dataset: shop
log: log
store: store
window_days: 28
drift:
  slices: [country]
"""


def run_demo(folder: Path, seed: int) -> tuple[Settings, list[Night]]:
    """The incident is on the last night, which is yesterday, and only that night is benchmarked."""
    _clear(folder)
    (folder / "log").mkdir(parents=True)
    (config := folder / "recdq.yaml").write_text(_CONFIG)
    # Paths are given as flags, so that no RECDQ_* variable can send the demo to real data.
    paths = {"log": str(folder / "log"), "store": folder / "store"}
    settings = load_settings(config, "shop", seed=seed, **paths)
    settings = settings.model_copy(update={"export": type(settings.export)()})
    last = settings.today() - dt.timedelta(1)
    first = last - dt.timedelta(NIGHTS - 1)
    log = shop_log(first, NIGHTS, seed, visitors=250, items=600)
    for date, rows in log.groupby(log["timestamp"].dt.date):
        if date == last:
            users = np.random.default_rng(seed).permutation(rows["user_id"].dropna().unique())
            swapped = users[: round(SWAPPED_SHARE * len(users))]
            others = dict(zip(swapped, np.roll(swapped, 1), strict=True))
            rows = rows.assign(user_id=rows["user_id"].map(others).fillna(rows["user_id"]))
        rows.to_csv(folder / "log" / f"{date}.csv", index=False)
    monitoring_only = settings.model_copy(update={"skip": ("benchmark",)})
    nights = list(backfill(monitoring_only, first, last - dt.timedelta(1)))
    return settings, [*nights, run_night(settings, last)]


def _clear(folder: Path) -> None:
    config = folder / "recdq.yaml"
    if config.is_file() and config.read_text().startswith(_FIRST_LINE):
        for own in ("log", "store"):
            shutil.rmtree(folder / own, ignore_errors=True)
    elif folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} holds other files; give the demo a new folder with --out.")

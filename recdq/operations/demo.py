"""A generated shop with one planted incident, replayed night by night."""

import datetime as dt
import shutil
from dataclasses import dataclass
from pathlib import Path

from recdq.errors import InputError
from recdq.night.sequence import backfill, run_night
from recdq.operations import exports
from recdq.operations.shop import shop_log, with_tracker_columns
from recdq.settings import Settings, load_settings
from recdq.store.records import Night

NIGHTS = 49
REPLAYED = 20
BAD_VERSION, RELEASED_AT = "6.0", 14
CLEAN = "clean.parquet"
_FIRST_LINE = "# Written by `recdq demo`, which replaces this folder each time it runs.\n"
_CONFIG = f"""{_FIRST_LINE}dataset: shop
log: log
store: store
window_days: {REPLAYED + 1}
drift:
  slices: [country]
"""


@dataclass(frozen=True)
class Demo:
    settings: Settings
    nights: list[Night]
    bad_rows: int  # that were planted
    clean_rows: int  # that were exported


def run_demo(folder: Path, seed: int) -> Demo:
    """The incident is on the last night, which is yesterday, and only that night is benchmarked."""
    _clear(folder)
    (folder / "log").mkdir(parents=True)
    (config := folder / "recdq.yaml").write_text(_CONFIG)
    # Paths are given as flags, so that no RECDQ_* variable can send the demo to real data.
    paths = {"log": str(folder.resolve() / "log"), "store": folder / "store"}
    settings = load_settings(config, "shop", seed=seed, **paths)
    settings = settings.model_copy(update={"export": type(settings.export)()})
    last = settings.today() - dt.timedelta(1)
    first = last - dt.timedelta(NIGHTS - 1)
    log = shop_log(first, NIGHTS, seed, visitors=250, items=600)
    log = with_tracker_columns(log, "user_id", "timestamp", seed)
    since = dt.datetime.combine(last, dt.time(RELEASED_AT))
    updated = (log["timestamp"] >= since) & (log["platform"] == "android")
    log.loc[updated, "app_version"] = BAD_VERSION
    log.loc[updated, "item_id"] = "sku:" + log["item_id"]
    for date, rows in log.groupby(log["timestamp"].dt.date):
        rows.sort_values("timestamp").to_csv(folder / "log" / f"{date}.csv", index=False)
    monitoring_only = settings.model_copy(update={"skip": ("benchmark",)})
    nights = list(backfill(monitoring_only, last - dt.timedelta(REPLAYED), last - dt.timedelta(1)))
    nights.append(run_night(settings, last))
    clean_rows = exports.clean(settings, last).write(folder / CLEAN, settings)
    return Demo(settings, nights, int(updated.sum()), clean_rows)


def _clear(folder: Path) -> None:
    config = folder / "recdq.yaml"
    if config.is_file() and config.read_text().startswith(_FIRST_LINE):
        for own in ("log", "store"):
            shutil.rmtree(folder / own, ignore_errors=True)
    elif folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} holds other files; give the demo a new folder with --out.")

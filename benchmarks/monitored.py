"""The logs that the detectors are tried on, with the columns that a tracker would add."""

import datetime as dt
import os
from pathlib import Path

import pandas as pd

from benchmarks.generated import KEPT
from benchmarks.site import site_log
from recdq.operations.shop import shop_log, with_tracker_columns

SITE_DAYS = 150


def monitored_log(name: str, seed: int) -> dict[str, str]:
    """The options that read a log. Real ones are in the folder that RECDQ_TEST_DATA names."""
    real = Path(os.environ.get("RECDQ_TEST_DATA", ""))
    file = KEPT / f"{name}-tracked-{seed}.parquet"
    if name == "site":
        return {"log": str(site_log("million", SITE_DAYS, seed))}
    if name in ("online-retail", "deskdrop"):
        return {"log": str(next(real.glob(f"{name}*")))}
    if name == "sessions":
        return {"log": str(real / "deskdrop.csv.gz"), "user": "sessionId"}
    if not file.exists():
        KEPT.mkdir(parents=True, exist_ok=True)
        if name == "shop":
            log = with_tracker_columns(
                shop_log(dt.date(2025, 1, 1), 365, seed), "user_id", "timestamp", seed
            )
        else:
            log = pd.read_parquet(real / "grocery.parquet")
            log = with_tracker_columns(log, "household_id", "transaction_timestamp", seed)
        log.to_parquet(file)
    return {"log": str(file)} | ({"timezone": "America/New_York"} if name == "grocery" else {})

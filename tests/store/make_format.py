"""Writes `format-N`, a store of generated data. Run it once for each new format, and keep the old:

python -m tests.store.make_format
"""

import os
import shutil
import tempfile
from pathlib import Path

import pandas as pd

from recdq.night import retraining
from recdq.night.run import report_failure, store_of
from recdq.night.sequence import backfill, run_night
from recdq.operations import privacy
from recdq.operations.evaluation import evaluate_lists
from recdq.storage.documents import FORMAT_VERSION
from recdq.store.marking import mark_dates
from recdq.store.retention import prune_before
from tests.store.shop import configure, january, write_shop

FORGOTTEN = "u00001"


def make(target):
    write_shop(Path())
    quick = configure("store", skip=["benchmark"])
    list(backfill(quick, january(9), january(19)))
    privacy.forget(store := store_of(quick), [FORGOTTEN])
    benchmark = {"models": ["ease"], "recipes": ["random"], "tuning": {"trials": 2}}
    settings = configure("store", benchmark=benchmark)
    retraining.tune(settings, january(19))
    run_night(settings, january(20))
    lists = pd.read_csv("shop/2024-01-18.csv")[["user_id", "item_id"]].dropna().drop_duplicates()
    lists.assign(rank=lists.groupby("user_id").cumcount() + 1).to_csv("lists.csv", index=False)
    evaluate_lists(settings, Path("lists.csv"), january(19), 1)
    mark_dates(store, [january(25)], "sale")
    report_failure("pull", settings, january(21), "The log could not be read.")
    for drawn_on_request in Path("store").rglob("report.html"):
        drawn_on_request.unlink()
    prune_before(store, january(19), settings.window_days)
    shutil.copytree("store", target, ignore=shutil.ignore_patterns(".*"))


if __name__ == "__main__":
    folder = Path(__file__).resolve().with_name(f"format-{FORMAT_VERSION}")
    with tempfile.TemporaryDirectory() as temporary:
        os.chdir(temporary)
        make(folder)

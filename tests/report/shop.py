"""A shop whose log ends yesterday and whose ids are markup, and a copy of it in each state."""

import datetime as dt
import shutil

import pandas as pd

from recdq.drift.results import Alert, Judgement
from recdq.night import monitoring
from recdq.night.run import report_failure, store_of
from recdq.night.sequence import backfill, run_night
from recdq.operations.shop import shop_log, with_tracker_columns
from recdq.settings.load import validate
from recdq.store.incidents import accept
from recdq.store.marking import mark_dates
from recdq.store.retention import prune_before
from tests.deploy.processes import REPOSITORY
from tests.drift import planted

NIGHTS, DAY = 26, dt.timedelta(1)
LAST = dt.datetime.now(dt.UTC).date() - DAY
FIRST = LAST - (NIGHTS - 1) * DAY
MARKUP = "<img src=x onerror=alert(1)>"
VALUE = "</svg></figcaption>$\\x{$ {{7*7}} 店`'" + MARKUP


def sound_rows():
    """Generated for fixed dates and then moved, so the data is the same on any day."""
    friday = dt.date(2024, 3, 1)
    rows = shop_log(friday, NIGHTS, visitors=200, items=300)
    rows = with_tracker_columns(rows, "user_id", "timestamp", 0)
    rows["timestamp"] += FIRST - friday
    return rows.assign(n="")


def settings_of(folder, dataset, **more):
    where = {"dataset": dataset, "log": str(folder / dataset), "store": folder / "store"}
    drift = {"slices": "country", "min_baseline_nights": 7}
    usual = {"window_days": 14, "drift": drift, "structure": {"rank": 8}, "skip": "benchmark"}
    return validate(where | usual | {"benchmark": {"models": "mostpop,ease"}} | more)


def write(log, rows):
    log.mkdir(exist_ok=True)
    rows = rows.drop(columns="n")
    rows[["user_id", "item_id"]] += MARKUP
    rows[["country", "app_version"]] += VALUE
    for date, own in rows.groupby(rows["timestamp"].dt.date):
        own.to_parquet(log / f"{date}.parquet", index=False)


def on(rows, date):
    return rows[rows["timestamp"].dt.date == date].reset_index(drop=True)


def open_shop(folder):
    """Its users are mixed up on LAST, which is benchmarked. `eve` is a copy from three days ago."""
    write(folder / "shop", rows := sound_rows())
    write(folder / "shop", planted.swapped(on(rows, LAST), 1))
    quick = settings_of(folder, "shop")
    list(backfill(quick, LAST - 12 * DAY, LAST - 3 * DAY))
    shutil.copytree(folder / "store" / "shop", folder / "eve")
    list(backfill(quick, LAST - 2 * DAY, LAST - DAY))
    run_night(settings := settings_of(folder, "shop", skip=[]), LAST)
    return settings


def in_every_state(shop, folder):
    """A store with a dataset for each state, which is its name. Returns the store."""
    rows, store = sound_rows(), folder / "store"
    shutil.copytree(shop.store, store)

    def start(name, faults=(), last=LAST):
        """`faults` change the last nights, which are then run."""
        shutil.copytree(shop.store.parent / "eve", store / name)
        shutil.copytree(shop.log, folder / name)
        for back, fault in enumerate(reversed([None, None, None, *faults][-3:])):
            own = on(rows, LAST - back * DAY)
            write(folder / name, fault(own) if fault else own)
        settings = settings_of(folder, name, skip="benchmark,structure")
        list(backfill(settings, LAST - 2 * DAY, last))
        return settings

    def copy(name, source):
        shutil.copytree(store / source, store / name)
        shutil.copytree(folder / source, folder / name)
        return settings_of(folder, name, skip="benchmark,structure")

    start("release", [planted.released] * 3)
    accept(store_of(copy("accepted", "release")), f"{LAST - 2 * DAY}-changed-item-ids", MARKUP)
    for name, last in (("half-mended", LAST - DAY), ("mended", LAST)):
        mended = copy(name, "release")
        write(folder / name, rows[rows["timestamp"].dt.date.between(LAST - 2 * DAY, last)])
        list(backfill(mended, LAST - 2 * DAY, last))

    start("eve", last=LAST - DAY)

    def tonight(name, fault=None, run=True):
        settings = copy(name, "eve")
        write(folder / name, fault(on(rows, LAST))) if fault else None
        run_night(settings, LAST) if run else None
        return settings

    tonight("sound")
    tonight("two", lambda r: planted.spiked(planted.bots(r)))
    tonight("stopped", lambda r: r[planted.hour(r) < 15])
    tonight("slice", lambda r: r[r["country"] != "DE"])
    tonight("failed", lambda r: r.assign(item_id=pd.Series(None, dtype="str")))
    empty = tonight("empty", run=False)
    (folder / "empty" / f"{LAST}.parquet").unlink()
    run_night(empty, LAST)
    report_failure("pull", tonight("crashed", run=False), LAST, f"OSError({MARKUP!r})")
    marked = tonight("marked", run=False)
    mark_dates(store_of(marked), [LAST], f"a sale {MARKUP}")
    run_night(marked, LAST)
    run = monitoring.pull(unscored := tonight("unscored", run=False), LAST)
    for stage in (monitoring.validate, monitoring.drift, monitoring.publish):
        stage(unscored, run)

    night = (worse := store_of(copy("worse", "sound"))).night(LAST)
    alert = Alert(signal="vanilla_ndcg", slice="ease", cause="", message="For ease, NDCG@10 fell.")
    worse.amend(night.model_copy(update={"accuracy": Judgement(status="drift", alerts=[alert])}))
    copy("record", "sound")
    (store / "record" / "nights" / f"{LAST}.json").write_text("{")
    for name in ("table", "pruned"):
        shutil.copytree(store / "shop", store / name)
    for table in (store / "table" / "runs" / str(LAST)).glob("*/*.parquet"):
        table.write_bytes(table.read_bytes()[:100])
    prune_before(store_of(settings_of(folder, "pruned")), LAST + 30 * DAY, 14)
    shutil.copytree(REPOSITORY / "tests/store/format-1/shop", store / "old")
    shutil.rmtree(store / "eve")
    return store

"""The decisions that the DAG leaves to recdq.night."""

import datetime as dt
import json
import subprocess

import pandas as pd
import pytest

from recdq.night.run import reporting_failure, retrying, store_of
from recdq.night.scheduled import newest_night, night_before
from recdq.night.sequence import run_night
from recdq.night.waiting import is_awaited
from recdq.settings import Settings
from tests.airflow.nights import YESTERDAY, ZONE, write_shop
from tests.deploy.processes import BIN

DAY = dt.timedelta(1)


def shop(log, **more):
    skip = ["structure", "benchmark"]
    return Settings(dataset="shop", log=str(log), timezone=ZONE, skip=skip, **more)


@pytest.mark.parametrize(
    ("zone", "night"), [("UTC", 14), ("Pacific/Auckland", 15), ("America/Los_Angeles", 14)]
)
def test_a_run_judges_the_day_before_in_the_datasets_zone(zone, night):
    moment = dt.datetime(2011, 6, 15, 14, tzinfo=dt.UTC)
    assert night_before(moment, Settings(dataset="shop", timezone=zone)) == dt.date(2011, 6, night)


@pytest.mark.parametrize(("days_late", "awaited"), [(0, False), (1, True), (7, True), (8, False)])
@pytest.mark.parametrize("daily_files", [True, False])
def test_a_late_log_is_awaited_and_a_stopped_one_is_not(tmp_path, days_late, awaited, daily_files):
    log = write_shop(tmp_path / "log", YESTERDAY - days_late * DAY, days=3)
    if not daily_files:
        for number, file in enumerate(sorted(log.iterdir())):
            file.rename(log / f"part-{number}.csv")
    assert is_awaited(shop(log), YESTERDAY) == awaited


@pytest.mark.parametrize("part", ["until seven", "a third of the users"])
def test_a_day_that_has_only_begun_to_arrive_is_awaited(tmp_path, part):
    log = write_shop(tmp_path / "log", YESTERDAY, days=8)
    rows = pd.read_csv(file := max(log.iterdir()))
    assert not is_awaited(shop(log), YESTERDAY)
    hour = pd.to_datetime(rows["timestamp"]).dt.hour
    arrived = hour < 19 if part == "until seven" else pd.factorize(rows["user_id"])[0] % 3 == 0
    rows[arrived].to_csv(file, index=False)
    assert is_awaited(shop(log), YESTERDAY)


def test_nothing_waits_for_a_closed_day_an_old_day_or_a_wrong_path(tmp_path):
    log = write_shop(tmp_path / "log", YESTERDAY - 2 * DAY, days=3)
    assert is_awaited(shop(log), YESTERDAY)
    assert not is_awaited(shop(log, drift={"closed_days": [YESTERDAY]}), YESTERDAY)
    assert not is_awaited(shop(log), YESTERDAY - DAY)
    assert not is_awaited(shop(tmp_path / "nowhere"), YESTERDAY)


def test_only_the_newest_night_with_data_may_be_announced(tmp_path):
    settings = shop(write_shop(tmp_path / "log", YESTERDAY - DAY))
    old, new, empty = (run_night(settings, YESTERDAY - back * DAY) for back in (2, 1, 0))

    assert empty.status == "no_data"
    assert newest_night(settings, store_of(settings).run_folder(new)).date == new.date
    assert newest_night(settings, store_of(settings).run_folder(old)) is None


@pytest.mark.parametrize("again", [True, False])
def test_an_outage_is_reported_only_on_the_last_try(again):
    settings = shop("log")
    store_of(settings).create()
    with pytest.raises(OSError), retrying(again), reporting_failure("pull", settings, YESTERDAY):
        raise OSError("the disk is away")
    assert (store_of(settings).failure() is None) == again


def test_a_cron_job_can_ask_for_yesterday(tmp_path):
    log = write_shop(tmp_path / "log", YESTERDAY - DAY)
    command = [BIN / "recdq", "run", log, "--date", "yesterday", "--timezone", ZONE, "--json"]
    night = json.loads(subprocess.check_output([*command, "--skip", "benchmark"]))
    assert (night["date"], night["status"]) == (str(YESTERDAY), "no_data")

"""Google Cloud Storage as a log's source and as a store."""

import json
from pathlib import Path

import pytest
from pyarrow import fs

from recdq.events.read import read_log
from recdq.night.run import store_of
from recdq.publish.report.index import find_report, index
from recdq.settings import load_settings
from recdq.storage.paths import locate
from tests.gcs import gcs_filesystem
from tests.logs.shop import ZONE, events_in, expected_events, shuffled, write_daily
from tests.store.shop import KEY, Files, configure, january, metric, results, write_shop

pytestmark = pytest.mark.slow


@pytest.fixture
def files(gcs_bucket, gcs_server):
    return Files(gcs_filesystem(gcs_server), gcs_bucket)


def upload(folder, files):
    """With no markers for the folders, as gcloud and Spark leave them."""
    for name, content in Files(fs.LocalFileSystem(), str(Path.cwd() / folder)).contents().items():
        files.write(f"{folder}/{name}", content)


@pytest.mark.parametrize(
    ("pattern", "ending"),
    [("dt={0}/part-0.parquet", ""), ("{0:%Y/%m/%d}/a.csv", "/*/*/*/*.csv"), ("{0}.csv", "/*.csv")],
)
def test_a_log_gives_its_events(files, pattern, ending):
    write_daily(shuffled(4), f"logs/{pattern}")
    upload("logs", files)
    settings = load_settings(log=f"gs://{files.root}/logs{ending}", timezone=ZONE)
    assert events_in(read_log(settings)) == expected_events()


def test_nights_are_stored_served_forgotten_and_pruned(files, call, monkeypatch):
    monkeypatch.setenv("RECDQ_PRIVACY_KEY", KEY)
    write_shop(Path.cwd())
    upload("shop", files)
    address, stored = f"gs://{files.root}/store", Files(files.filesystem, f"{files.root}/store")
    nights = []
    for store, log in (("store", "shop"), (address, f"gs://{files.root}/shop")):
        settings = configure(store, log=log)
        call("run", "--date", "2024-01-15")
        nights.append(store_of(settings).night(january(15)))
    assert results(nights[0]) == results(nights[1])

    call("run", "--date", "2024-01-15")  # which takes the first run's place
    (users,) = stored.ending("/users.parquet")
    assert len(json.loads(call("history", "--json"))) == 1
    assert metric(address, "damaged_records") == 0
    assert b"/reports/shop/2024-01-15.html" in index(locate(address))
    assert find_report(locate(address), "/reports/shop/2024-01-15.html")

    user = stored.table(users)["user"][0]
    assert stored.holding(f"'{user}'") and any("/models/" in name for name in stored.names())
    call("forget", user)
    assert not stored.holding(f"'{user}'") and not any(
        "/models/" in name for name in stored.names()
    )

    assert "pruned 1 night" in call("prune", "--retention-days", 30)
    assert stored.ending("/users.parquet") == []


def test_a_bucket_that_does_not_exist_is_no_empty_store(files, call):
    assert "no store at gs://missing/x" in call("history", "--store", "gs://missing/x", code=2)

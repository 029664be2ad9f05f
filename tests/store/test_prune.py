import datetime as dt
import json
import os
import shutil
import time
from pathlib import Path

import pytest

from recdq.night import monitoring
from recdq.night.sequence import run_night
from recdq.publish.report.index import find_report
from recdq.storage.paths import locate
from tests.store.shop import configure, in_a_folder, january, metric, results


def days_since(day):
    return (dt.datetime.now(dt.UTC).date() - january(day)).days


def size(files):
    return sum(len(content) for name, content in files.contents().items() if "survey" not in name)


def test_old_nights_lose_their_users_and_keep_their_history(filled, rows, call):
    address, files = filled
    configure(address, privacy={"retention_days": days_since(20)})
    history, before = call("history", "--json"), size(files)
    latest = {name: content for name, content in files.contents().items() if "01-20" in name}
    assert metric(address, "store_bytes") == before

    pruned = json.loads(call("prune", "--json"))["shop"]

    assert (pruned["nights"], pruned["bytes"]) == (11, before - size(files))
    assert metric(address, "store_bytes") == size(files)
    everyone = set(rows["user_id"].dropna())
    assert {name for name in files.holding(*everyone) if "/digests/" not in name} <= latest.keys()
    in_its_window = rows["timestamp"] >= str(january(11))
    assert files.holding(*everyone - set(rows["user_id"][in_its_window])) == []
    assert latest.items() <= files.contents().items()
    assert [n.split("/")[2] for n in files.ending("weights.safetensors")] == ["2024-01-20"] * 2
    assert len(files.ending("benchmark.parquet")) == 2
    assert call("history", "--json") == history
    assert metric(address, "damaged_records") == 0
    assert json.loads(call("prune", "--json"))["shop"]["nights"] == 0


@in_a_folder
@pytest.mark.usefixtures("no_reports")
def test_a_pruned_store_gives_the_same_verdicts_and_still_has_reports(filled, call):
    address, _ = filled
    settings = configure(address, skip=["benchmark"])
    before = run_night(settings, january(20))
    call("prune", "--retention-days", 1)
    assert b"NDCG@10 by decile" in find_report(locate(address), "/reports/shop/2024-01-19.html")
    assert results(run_night(settings, january(20))) == results(before)


@in_a_folder
def test_a_killed_run_goes_and_one_under_way_stays(filled, call):
    address, _ = filled
    killed, running = (monitoring.pull(configure(address), january(day)) for day in (20, 10))
    (draft := address / "shop" / "nights" / ".half.tmp").write_text("{")
    for file in (draft, *killed.rglob("*")):
        os.utime(file, (time.time() - 3 * 86_400,) * 2)
    assert "1 abandoned" in call("prune", "--retention-days", days_since(15))
    assert not killed.exists() and not draft.exists()
    monitoring.validate(configure(address), running)


@in_a_folder
def test_each_dataset_is_held_to_its_own_period(filled, call):
    address, files = filled
    shutil.copytree(address / "shop", address / "other")
    before = files.contents()
    assert "--retention-days" in call("prune", code=2)
    assert files.contents() == before
    configure(address, privacy={"retention_days": 30})
    assert "other: left as it is" in call("prune")
    assert {Path(name).parts[0] for name in files.ending("/users.parquet")} == {"other"}


@pytest.mark.parametrize("days", [0, -1])
def test_a_period_that_keeps_nothing_is_refused(call, days):
    Path("recdq.yaml").write_text(f"privacy: {{retention_days: {days}}}")
    assert "retention_days" in call("prune", code=2)


@in_a_folder
def test_the_digests_go_once_no_kept_night_needs_them(filled, rows, call):
    _, files = filled
    everyone = set(rows["user_id"].dropna())
    assert any("/digests/" in name for name in files.holding(*everyone))
    call("prune", "--retention-days", 1)
    assert files.holding(*everyone) == []

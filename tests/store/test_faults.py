"""Whatever goes wrong, earlier nights stay whole and a rerun completes."""

import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from recdq.night import monitoring, retraining
from recdq.night.monitoring import MONITORING
from recdq.night.reading import open_night
from recdq.night.run import IN_BACKFILL, ReplacedError, Run, store_of
from recdq.night.sequence import run_night
from recdq.storage import locks
from recdq.storage.paths import locate
from recdq.store.marking import mark_dates
from tests.deploy.processes import REPOSITORY, output
from tests.s3 import running_s3
from tests.store.shop import configure, in_a_bucket, in_a_folder, in_both, january, metric, results

pytestmark = pytest.mark.slow


def script(name, *arguments, under=()):
    # Only this layer of Numba's can be forked.
    variables = {"PYTHONPATH": str(REPOSITORY), "NUMBA_THREADING_LAYER": "workqueue"}
    command = [*under, sys.executable, "-m", f"tests.store.{name}", *map(str, arguments)]
    return output(command, env=os.environ | variables, timeout=1800)


def test_kill_9_at_50_random_moments(empty):
    assert script("crashes", 50).count("killed") == 50


def test_a_full_disk(rows, program):
    Path("disk").mkdir()
    configure("disk/store")
    mount = 'mount -t tmpfs -o size=4m tmpfs disk && exec "$@"'
    private = [program("unshare"), "--user", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if subprocess.run([*private, "true"], capture_output=True).returncode:
        program("a kernel that lets a user mount a tmpfs in a namespace")
    refusals, reports = map(int, script("full_disk", under=private).split())
    assert refusals >= 5
    assert reports >= refusals - 1  # with no room at all, not even the failure can be written


@in_both
def test_two_runs_at_once_leave_one_whole_night(empty):
    address, files = empty
    both = [configure(address, min_core=core, skip=["structure"]) for core in (3, 5)]
    folders = [monitoring.pull(settings, january(15), open_night, IN_BACKFILL) for settings in both]
    for settings, folder in zip(both, folders, strict=True):
        for stage in MONITORING[:-2]:
            stage(settings, folder)
    together, computing = threading.Barrier(2), threading.Lock()

    def finish(settings, folder):
        together.wait()
        with suppress(ReplacedError):
            monitoring.publish(settings, folder)
            with computing:
                monitoring.score(settings, folder)
                for arm in retraining.split(settings, folder):
                    retraining.train(settings, folder, arm)
                return retraining.compare(settings, folder)
        return Run(folder).end(settings)

    with ThreadPoolExecutor() as pool:
        ended = list(pool.map(finish, both, folders))
    (night,) = store_of(both[0]).nights()
    assert night in ended and night.benchmark
    (users,) = files.ending("/users.parquet")
    assert night.run in users
    assert files.table(users)["n_items"].min() == night.settings["min_core"]
    assert (metric(address, "damaged_records"), metric(address, "run_failed")) == (0, None)


def test_a_run_that_was_replaced_cannot_bring_its_night_back(empty):
    settings = configure(empty[0], skip=["structure", "benchmark"])
    store, folders = store_of(settings), []
    for _ in range(2):
        folders.append(monitoring.pull(settings, january(15), open_night, IN_BACKFILL))
        for stage in MONITORING:
            stage(settings, folders[-1])
        folders.append(store.night(january(15)))
    first, its_night, _, latest = folders
    store.amend(its_night)
    with pytest.raises(ReplacedError, match="later run"):
        monitoring.publish(settings, first)
    assert store.night(january(15)) == latest


def test_changes_made_at_once_are_all_kept(empty):
    store = store_of(configure(empty[0]))
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(lambda day: mark_dates(store, [january(day)], ""), range(1, 11)))
    assert sorted(store.marks().dates) == [january(day) for day in range(1, 11)]


@in_a_bucket
def test_a_lease_ends_with_its_holder_and_not_before(empty, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 1.5)
    lock, order = locate(empty[0]) / "lock", []
    empty[1].write("lock/of-a-dead-process", b"")

    def second():
        with locks.locked(lock):
            order.append("second")

    with locks.locked(lock):
        (waiting := threading.Thread(target=second)).start()
        time.sleep(3)
        order.append("first")
    waiting.join()
    assert (order, empty[1].names()) == (["first", "second"], [])


@pytest.mark.usefixtures("no_reports")
def test_a_damaged_night_is_reported_and_spares_the_others(filled, call, caplog):
    address, files = filled
    settings = configure(address, skip=["benchmark"])
    table = files.ending("/users.parquet")[-1]
    files.write(table, files.read(table)[:-9])
    files.write("shop/nights/2024-01-12.json", b"{")
    assert metric(address, "damaged_records") == 2
    assert len(json.loads(call("history", "--json"))) == 11
    assert "2024-01-12.json is damaged" in caplog.text and table in caplog.text
    assert run_night(settings, january(20)).status == "drift"
    assert metric(address, "damaged_records") == 1


@in_a_folder
def test_damage_that_a_scrape_does_not_look_for_is_found_by_the_next_run(filled):
    address, files = filled
    Path("shop/2024-01-20.csv").rename("shop/2024-03-01.csv")
    settings = configure(address, skip=["benchmark"], columns={"time": "none"}, min_core=1)
    files.write("shop/nights/2024-01-09.json", b"")
    (address / files.ending("night_interactions.parquet")[3]).unlink()
    files.write(files.ending("/users.parquet")[-1], b"rot")
    night = run_night(settings, january(1).replace(month=3))
    assert night.scores and (store_of(settings).run_folder(night) / "report.html").exists()
    assert metric(address, "damaged_records") == 3
    (address / "shop/nights/2024-01-09.json").unlink()
    assert metric(address, "damaged_records") == 2


@pytest.mark.parametrize(
    "command",
    [
        "run --date 2024-01-20",
        "history",
        "mark 2024-01-01",
        "forget u1",
        "prune --retention-days 1",
    ],
)
@in_a_folder
def test_a_newer_format_is_refused_and_left_as_it_is(filled, call, command):
    address, files = filled
    files.write("shop/format.json", b'{"format_version": 2}')
    before = files.contents()
    (line,) = call(*command.split(), code=2).splitlines()
    assert "store format 2" in line and "upgrade recdq" in line
    assert files.contents() == before
    assert metric(address, "damaged_records") == 1


def test_a_bucket_that_dies_is_an_outage(rows, call, tmp_path, monkeypatch):
    with running_s3(tmp_path) as server:
        configure(f"s3://{server.new_bucket(monkeypatch)}/store")
    for command in ("run --date 2024-01-15", "history"):
        (line,) = call(*command.split(), code=1).splitlines()
        assert "run again" in line and os.environ["AWS_SECRET_ACCESS_KEY"] not in line


@in_a_bucket
def test_a_bucket_gives_a_folder_s_night_and_keeps_nothing_here(filled, made_shop, call, tmp_path):
    address, files = filled
    in_folder = store_of(configure(made_shop[0] / "store")).night(january(20))
    store, before = store_of(configure(address)), files.names()
    said = call("run", "--date", "2024-01-20")
    night = store.night(january(20))
    assert results(night) == results(in_folder)
    assert f"The report is {address}/shop/runs/2024-01-20/{night.run}/report.html" in said
    assert "user u" in said
    moved = sorted(name.replace(in_folder.run, night.run) for name in before)
    assert [n for n in files.names() if "/digests/" not in n] == [
        n for n in moved if "/digests/" not in n
    ]
    assert {path.name for path in tmp_path.iterdir()} == {"shop", "recdq.yaml"}
    assert not files.holding(os.environ["AWS_SECRET_ACCESS_KEY"])


@in_a_bucket
def test_a_bucket_that_does_not_exist_is_no_empty_store(empty, call):
    assert "no store at s3://no-such-bucket/x" in call(
        "history", "--store", "s3://no-such-bucket/x", code=2
    )
    assert "no datasets" in call("forget", "u1", code=2)


@pytest.mark.parametrize(
    "address", ["s3://key:hunter2@bucket/x", "s3://b/x?region=eu", "ftp://b/x", "s3://b/../x"]
)
def test_an_address_that_is_no_plain_bucket_is_refused(call, bucket, address):
    complaint = call("history", "--store", address, code=2)
    assert "s3://bucket/prefix" in complaint and "hunter2" not in complaint

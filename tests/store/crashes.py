"""Kills runs at random moments, and checks the store after each: `-m tests.store.crashes KILLS`.

Each run is a fork of this process, which has loaded everything, so that fifty take seconds. Nearly
all of a run is computation, so a moment is a short random wait after a random change to the store.
"""

import itertools
import os
import random
import signal
import sys
import time
import traceback

import pyarrow.parquet as pq

from recdq.night.run import store_of
from recdq.night.sequence import run_night
from recdq.settings import load_settings
from recdq.storage import locks
from recdq.storage.bucket import BucketPath
from recdq.storage.paths import remove_tree
from tests.store.shop import january, metric, results

EARLIER, NIGHT = january(14), january(15)


def start(work):
    if child := os.fork():
        return child
    try:
        work()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def finish(work):
    """In a fork, since a bucket's client has threads, and this process must have none."""
    assert os.waitpid(start(work), 0)[1] == 0


def tell_changes(pipe):
    def hear(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if writes or event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir"):
            os.write(pipe, b".")

    def telling(change):
        return lambda *args, **options: (os.write(pipe, b"."), change(*args, **options))[1]

    sys.addaudithook(hear)
    for name in ("write_bytes", "unlink", "remove_tree"):
        setattr(BucketPath, name, telling(getattr(BucketPath, name)))


def run_and_kill(run, changes, wait):
    """The number of changes that it began, and whether it was killed before it could end."""
    reading, writing = os.pipe()
    child = start(lambda: (tell_changes(writing), run()))
    os.close(writing)
    with os.fdopen(reading, "rb", buffering=0) as pipe:
        heard = len([*itertools.islice(iter(lambda: pipe.read(1), b""), changes)])
        if heard == changes:
            time.sleep(wait)
            os.kill(child, signal.SIGKILL)
        status = os.waitpid(child, 0)[1]
    assert status in (0, signal.SIGKILL)
    return heard, status == signal.SIGKILL


def main(kills):
    locks.LEASE_SECONDS = 1.5
    settings, randomness = load_settings(), random.Random(0)
    store = store_of(settings)
    undisturbed = settings.model_copy(update={"store": "undisturbed"})
    expected = {date: run_night(undisturbed, date) for date in (EARLIER, NIGHT)}
    tables = {
        (date, name): pq.read_table(store_of(undisturbed).run_folder(night) / name)
        for date, night in expected.items()
        for name in ("users.parquet", "interactions.parquet")
    }

    def check(date, complete):
        if not (night := store.night(date)) and not complete:
            return
        monitoring, benchmark = results(night)
        if not (night.scores or complete or is_rerun):  # the verdict comes first
            assert (night.status, night.checks) == (expected[date].status, expected[date].checks)
            return
        assert monitoring == results(expected[date])[0]
        assert benchmark == results(expected[date])[1] or not (benchmark or complete)
        for name in (
            "users.parquet",
            "interactions.parquet",
            *["benchmark.parquet"] * bool(benchmark),
        ):
            with (store.run_folder(night) / name).open("rb") as file:
                table = pq.ParquetFile(file).read()
            assert len(table) and table.equals(tables.get((date, name), table))

    def run():
        run_night(settings, NIGHT)

    def check_and_rerun():
        check(EARLIER, complete=True)
        check(NIGHT, complete=False)
        assert store.night(NIGHT) or not is_rerun
        assert metric(settings.store, "damaged_records") == 0
        run()
        check(NIGHT, complete=True)
        # What the killed run left, this one has cleared.
        assert [
            [*files] for files in store.runs().values() if any("work/" in f for f in files)
        ] == []
        assert len(store.runs()) == 2

    finish(lambda: (run_night(settings, EARLIER), run()))
    changes, _ = run_and_kill(run, None, 0)
    while kills:
        if not (is_rerun := randomness.random() < 0.7):
            finish(lambda: (store.folder / "nights" / f"{NIGHT}.json").unlink(missing_ok=False))
        if randomness.random() < 0.3:  # so that it is also killed while it writes digests
            finish(lambda: remove_tree(store.folder / "digests"))
        moment = (
            randomness.randint(1, changes),
            randomness.choice([0, randomness.uniform(0, 0.003)]),
        )
        _, killed = run_and_kill(run, *moment)
        print("after change", moment, "killed" if killed else "ended", flush=True)
        finish(check_and_rerun)
        kills -= killed


if __name__ == "__main__":
    main(int(sys.argv[1]))

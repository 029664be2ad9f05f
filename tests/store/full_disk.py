"""Runs a night with ever more room, until it fits. `disk` is a small file system."""

import errno
import os
import shutil
from pathlib import Path

from recdq.night.run import store_of
from recdq.night.sequence import run_night
from recdq.settings import load_settings
from tests.store.shop import january, metric, results

PAGE = 4096


def nights():
    files = Path("disk/store/shop").rglob("*")
    return {f: f.read_bytes() for f in files if f.is_file() and "2024-01-14" in str(f)}


def main():
    settings = load_settings()
    store = store_of(settings)
    expected = [run_night(settings, january(day)) for day in (14, 15)][-1]
    earlier, refusals, reports = nights(), 0, 0
    for pages in range(0, 900, 11):
        shutil.rmtree("disk/store/shop/digests", ignore_errors=True)  # it must write them again
        with Path("disk/filler").open("wb") as filler:
            os.posix_fallocate(filler.fileno(), 0, shutil.disk_usage("disk").free - pages * PAGE)
        try:
            night = run_night(settings, january(15))
            # An arm that could not be saved is a failed arm, and the night says so.
            fitted = not any(arm.error for arm in night.benchmark.arms)
        except OSError as error:
            assert error.errno == errno.ENOSPC, error
            fitted, refusals = False, refusals + 1
            reports += metric(settings.store, "run_failed") == 1
        assert nights() == earlier
        assert results(store.night(january(15)))[0] == results(expected)[0]
        assert metric(settings.store, "damaged_records") == 0
        assert len([*Path("disk/store/shop/runs/2024-01-15").iterdir()]) == 1
        assert not [*Path("disk").rglob("work"), *Path("disk").rglob("*.tmp")]
        Path("disk/filler").unlink()
        if fitted:
            break
    assert results(night) == results(expected)
    assert metric(settings.store, "run_failed") is None
    print(refusals, reports)


if __name__ == "__main__":
    main()

"""Time `recdq serve` on a store of many datasets and nights: `python -m benchmarks.scrape`.

Every night is a copy of one real night of a generated shop, with a slice and twelve arms.
RECDQ_SKIP=benchmark leaves the arms out.
"""

import argparse
import datetime as dt
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

import psutil

from recdq.night.run import store_of
from recdq.night.sequence import backfill, run_night
from recdq.operations.shop import shop_log
from recdq.settings import load_settings
from recdq.storage.documents import write_document
from recdq.store.folder import DatasetStore
from recdq.store.survey import take_survey

SCRAPES = 20


def fill(folder: Path, datasets: int, nights: int) -> Path:
    first, last = dt.date(2024, 1, 1), dt.date(2024, 1, 26)
    shop_log(first, 26, seed=0, visitors=120, items=240).to_parquet(folder / "shop.parquet")
    options = {"log": folder / "shop.parquet", "store": folder / "seed", "window_days": 10}
    options |= {"slices": "country", "models": "mostpop,ease,itemknn"}
    list(backfill(load_settings(skip="benchmark", **options), first, last - dt.timedelta(1)))
    real = run_night(settings := load_settings(**options), last)
    for number in range(datasets):
        (store := DatasetStore(folder / "store", f"shop-{number}")).create()
        for date in (last - dt.timedelta(days) for days in range(nights)):
            night = real.model_copy(update={"dataset": store.name, "date": date})
            write_document(store.folder / "nights" / f"{date}.json", night)
            Path(str(store.run_folder(night))).mkdir(parents=True)
            for table in night.tables:
                source = store_of(settings).run_folder(real) / table
                os.link(str(source), str(store.run_folder(night) / table))
        take_survey(store)
    return folder / "store"


def scrape(address: str, server: psutil.Process) -> tuple[float, float, bytes]:
    """Wall seconds, the server's CPU seconds, and the reply."""
    cpu, start = sum(server.cpu_times()[:2]), time.perf_counter()
    with urlopen(address) as response:
        reply = response.read()
    return time.perf_counter() - start, sum(server.cpu_times()[:2]) - cpu, reply


@contextmanager
def filled_store(description: str, fill: Callable[[Path, int, int], object]) -> Iterator[Path]:
    """A store of the size that the command line asks for."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--datasets", type=int, default=20)
    parser.add_argument("--nights", type=int, default=365)
    parser.add_argument("--keep", type=Path, help="make the store here, or reuse it")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        (folder := arguments.keep or Path(temporary)).mkdir(exist_ok=True)
        if not (store := folder / "store").exists():
            fill(folder, arguments.datasets, arguments.nights)
        yield store


@contextmanager
def serving(store: Path) -> Iterator[tuple[str, psutil.Popen]]:
    """The address and the process of a new `recdq serve`."""
    command = [sys.executable, "-m", "recdq", "serve", "--store", store, "--port", "0"]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server.stderr.readline().split()[-1].removesuffix("/metrics"), server
        finally:
            server.kill()


def main() -> None:
    with filled_store(__doc__, fill) as store, serving(store) as (address, server):
        first, *later = (scrape(f"{address}/metrics", server) for _ in range(1 + SCRAPES))
        megabytes = server.memory_info().rss / 1e6
    series = len(re.findall(rb"^recdq_", first[2], re.M))
    wall, cpu = (statistics.median(each[at] for each in later) for at in (0, 1))
    print("| Scrape | Series | Wall | Server's CPU | Server's memory |\n|---|---|---|---|---|")
    print(f"| first | {series:,} | {first[0]:.2f} s | {first[1]:.2f} s | |")
    print(f"| later, median | {series:,} | {wall:.2f} s | {cpu:.2f} s | {megabytes:.0f} MB |")


if __name__ == "__main__":
    main()

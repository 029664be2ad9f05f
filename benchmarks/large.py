"""Time consecutive nights of a production-sized site, each a whole process with no benchmark.

A process is killed if its resident memory passes the cap. Needs Linux and a quiet machine.
"""

import argparse
import datetime as dt
import json
import os
import socket
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import duckdb
import psutil

from benchmarks.generated import KEPT
from benchmarks.site import FIRST_DAY, SIZES

ROOT = Path(__file__).parent.parent
WINDOW = 90


class Capped:
    """A process that is killed past `cap` GB."""

    def __init__(self, arguments: list, cap: float, checkout: Path = ROOT) -> None:
        self.start, self.cap, self.peak = time.perf_counter(), cap, 0.0
        command = [sys.executable, "-m", *map(str, arguments)]
        environment = os.environ | {"PYTHONPATH": str(checkout), "RECDQ_PRIVACY_KEY": "k" * 32}
        self.process = psutil.Popen(command, cwd=checkout, env=environment, stdout=sys.stderr)
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        with suppress(psutil.Error, OSError, IndexError):
            while self.peak <= self.cap:
                status = Path(f"/proc/{self.process.pid}/status").read_text()
                self.peak = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9
                time.sleep(0.05)
            self.process.kill()

    def seconds_until(self, file: Path) -> float:
        while not file.exists() and self.process.poll() is None:
            time.sleep(0.05)
        return time.perf_counter() - self.start

    def finish(self) -> str:
        if self.process.wait():
            sys.exit(f"{self.process.args} failed at {self.peak:.1f} GB.")
        return f"{time.perf_counter() - self.start:.0f} s, {self.peak:.2f} GB"


def megabytes(store: Path) -> float:
    return sum(file.stat().st_size for file in store.rglob("*") if file.is_file()) / 1e6


def night(
    log: Path, date: dt.date, store: Path, cap: float, *flags: str, checkout: Path = ROOT
) -> Path:
    """Prints its figures, and returns its run's folder."""
    before, record = megabytes(store), store / "site" / "nights" / f"{date}.json"
    place = ["--dataset", "site", "--store", store, "--date", date]
    run = Capped(["recdq", "run", log, *place, "--skip", "benchmark", *flags], cap, checkout)
    verdict, total = run.seconds_until(record), run.finish()
    found = json.loads(record.read_bytes())
    stages = ", ".join(f"{name} {seconds:.0f}" for name, seconds in found["stage_seconds"].items())
    print(
        f"{store.name} {date}: {found['status']} after {verdict:.1f} s; {total} ({stages}); "
        f"the store grew by {megabytes(store) - before:,.0f} MB to {megabytes(store):,.0f}; "
        f"{found['intake']['rows_read']:,} rows, {found['scores']['users']:,} scored users",
        flush=True,
    )
    return store / "site" / "runs" / str(date) / found["run"]


def on_dask(log: Path, date: dt.date, folder: Path, alone: Path, kill_after: float) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, quiet = f"tcp://127.0.0.1:{port}", ["--host", "127.0.0.1", "--no-dashboard"]
    scheduler = ["distributed.cli.dask_scheduler", "--port", port, *quiet]
    scheduler += ["--dashboard-address", "127.0.0.1:0"]
    worker = ["distributed.cli.dask_worker", address, *quiet, "--no-nanny", "--nthreads", 1]
    worker += ["--memory-limit", "2GB"]
    with ExitStack() as stack:
        cluster = [Capped(arguments, 2) for arguments in (scheduler, *[worker] * 4)]
        for each in cluster[:-1]:
            stack.callback(each.process.kill)
        time.sleep(10)

        def kill_one() -> None:
            cluster[-1].seconds_until(folder / "dask" / "site" / "nights" / f"{date}.json")
            time.sleep(kill_after)
            cluster[-1].process.kill()

        threading.Thread(target=kill_one, daemon=True).start()
        run = night(log, date, folder / "dask", 2, "--cluster", address)
        print("Workers' peaks:", [round(each.peak, 2) for each in cluster[1:]])
        print("The worker was killed in time:", cluster[-1].process.poll() is not None)
    for table, keys, value in (
        ("users", "user", "conditional_surprise"),
        ("interactions", "user, item", "rmse_sc"),
    ):
        one, other = (f"'{each}/{table}.parquet'" for each in (alone, run))
        gap = f"max(abs(a.{value} - b.{value})), count(*) - count(a.{value} + b.{value})"
        query = f"SELECT {gap} FROM {one} a FULL JOIN {other} b USING ({keys})"
        print(f"Largest difference in {value}, and unmatched rows:", duckdb.sql(query).fetchall())


def clean(log: Path, store: Path, cap: float) -> None:
    where, out = ["--dataset", "site", "--store", store], store.with_name("clean.parquet")
    [(user,)] = duckdb.sql(f"SELECT user_id FROM '{max(log.iterdir())}' LIMIT 1").fetchall()
    print("forget:", Capped(["recdq", "forget", user, *where], cap).finish())
    print("clean:", Capped(["recdq", "clean", log, *where, "--out", out], cap).finish())
    counts = f"SELECT count(*), count_if(user_id = '{user}') FROM '{out}'"
    print("Its rows, and the forgotten user's among them:", duckdb.sql(counts).fetchall())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.large", description=__doc__)
    parser.add_argument("size", choices=SIZES)
    parser.add_argument("--nights", type=int, default=4)
    parser.add_argument("--cap", type=float, default=4, help="GB")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--released", type=Path, help="a checkout to run the last night with too")
    parser.add_argument("--dask", type=float, help="use four workers; kill one so far into scoring")
    parser.add_argument("--clean", action="store_true", help="forget a user, and export the window")
    options = parser.parse_args()
    days = WINDOW + options.nights - 1
    drawing = ["benchmarks.site", options.size, "--days", days, "--seed", options.seed]
    Capped(drawing, 100).finish()
    with tempfile.TemporaryDirectory(dir=KEPT) as scratch:
        (log := (folder := Path(scratch)) / "log").mkdir()
        for number in range(days):  # a day's file appears only when its night is due
            name = f"{(date := FIRST_DAY + dt.timedelta(number))}.parquet"
            (log / name).hardlink_to(KEPT / f"site-{options.size}-{options.seed}" / name)
            if number >= WINDOW - 1:
                last = night(log, date, folder / "store", options.cap)
        if options.released:
            night(log, date, folder / "released", 100, checkout=options.released)
        if options.dask:
            on_dask(log, date, folder, last, options.dask)
        if options.clean:
            clean(log, folder / "store", options.cap)


if __name__ == "__main__":
    main()

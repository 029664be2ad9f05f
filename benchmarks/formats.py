"""The CPU seconds that one day of a million rows takes to digest, in each format.

    python -m benchmarks.formats [--rows 1000000] [--format NAME ...]

The last two lines only split the CSV into columns of text, with each library's reader.
"""

import argparse
import datetime as dt
import functools
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from recdq.night.reading import open_window
from recdq.settings import Settings

DAY, REPEATS = dt.date(2024, 3, 15), 3
INCIDENT = """NOT ("app_version" = '7.0' AND "timestamp" >= '2024-03-15 14:00:00')"""


def day_of(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    seconds = pd.to_timedelta(np.sort(rng.integers(86_400, size=rows)), "s")
    columns = {
        "user_id": pd.Series(rng.integers(rows // 10, size=rows) * 7919).map("u{:012x}".format),
        "item_id": rng.zipf(1.2, rows) % 50_000,
        "timestamp": (pd.Timestamp(DAY) + seconds).as_unit("us"),
        "platform": rng.choice(["ios", "android", "web"], rows),
        "app_version": rng.choice(["6.9", "7.0"], rows),
        "price": rng.integers(100, 9_999, rows) / 100,
    }
    return pd.DataFrame(columns)


def as_delta(rows: pd.DataFrame, path: Path) -> None:
    from deltalake import write_deltalake

    write_deltalake(path, rows)


def as_csv(rows: pd.DataFrame, path: Path, date_format: str | None = None) -> None:
    rows.to_csv(path, index=False, date_format=date_format)


WRITERS: dict[str, Callable[[pd.DataFrame, Path], object]] = {
    "parquet": pd.DataFrame.to_parquet,
    "csv": as_csv,
    "csv-with-where": as_csv,
    "csv-day-first": functools.partial(as_csv, date_format="%d/%m/%Y %H:%M:%S"),
    "json-lines": lambda rows, path: rows.to_json(
        path, orient="records", lines=True, date_format="iso"
    ),
    "delta": as_delta,
}


def digest(log: Path, where: str | None) -> int:
    with tempfile.TemporaryDirectory() as store:
        settings = Settings(dataset="day", log=str(log), store=store, where=where, window_days=1)
        return open_window(settings, DAY).tonight().rows


def split_with_arrow(path: Path, names: list[str]) -> int:
    as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    return sum(map(len, pyarrow.csv.open_csv(path, convert_options=as_text)))


def split_with_duckdb(path: Path, names: list[str]) -> int:
    columns = dict.fromkeys(names, "VARCHAR")
    rows = duckdb.read_csv(str(path), header=True, auto_detect=False, columns=columns)
    return sum(map(len, rows.to_arrow_reader(2**17)))


def report(name: str, work: Callable[[], int], rows: int) -> None:
    seconds = []
    for _ in range(REPEATS):
        start = time.process_time()
        if work() != rows:
            raise SystemExit(f"{name} lost rows.")
        seconds.append(time.process_time() - start)
    print(f"| {name} | {min(seconds):.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--format", nargs="+", choices=WRITERS, default=WRITERS)
    given = parser.parse_args()
    rows = day_of(given.rows)
    print("| Format | CPU s |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in given.format:
            WRITERS[name](rows, path := Path(folder, name))
            where = INCIDENT if name.endswith("where") else None
            report(name, functools.partial(digest, path, where), len(rows))
        for split in (split_with_arrow, split_with_duckdb) * ("csv" in given.format):
            work = functools.partial(split, Path(folder, "csv"), [*rows.columns])
            report(split.__name__.replace("_", " "), work, len(rows))


if __name__ == "__main__":
    main()

"""From a CSV file to the 5-core matrix, beside the same job in pandas.

    python -m benchmarks.reading [--rows 10000000] [--repeats 3] [--ids numbers text]

Each run is a process of its own, and its imports count in its seconds and its peak memory.
"""

import argparse
import hashlib
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import sparse

CORE, POSITIVE_ABOVE, REPEATED_SHARE = 5, 3, 0.02
FIRST_SECOND, SECONDS = 1_600_000_000, 90 * 86_400


def write_log(path: Path, rows: int, text_ids: bool, seed: int = 0) -> None:
    """MovieLens 10M's proportions, in order of time, with some pairs rated a second time."""
    import pyarrow as pa
    import pyarrow.csv

    from benchmarks.generated import skewed_matrix

    rng = np.random.default_rng(seed)
    distinct = int(rows * (1 - REPEATED_SHARE))
    cells = skewed_matrix(rows // 140, 10_000, distinct, seed).tocoo()
    again = rng.choice(cells.nnz, rows - cells.nnz, replace=False)
    times = rng.integers(SECONDS, size=cells.nnz) + FIRST_SECOND
    columns = {
        "user_id": np.append(cells.row, cells.row[again]),
        "item_id": np.append(cells.col, cells.col[again]),
        "rating": np.append(cells.data.astype(int), rng.integers(1, 6, len(again))),
        "timestamp": np.append(times, times[again] + rng.integers(1, 86_400, len(again))),
    }
    for name in ("user_id", "item_id") if text_ids else ():
        ids = rng.integers(2**47, 2**48, columns[name].max() + 1)
        columns[name] = pa.array([f"{name[0]}{n:x}" for n in ids]).take(columns[name])
    table = pa.table(columns).sort_by("timestamp")
    plain = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
    pyarrow.csv.write_csv(table, path, plain)


def with_recdq(path: str) -> sparse.csr_array:
    from recdq.logs import read_events
    from recdq.matrix.entries import merge_repeats
    from recdq.settings import Settings

    entries = merge_repeats(read_events(Settings(dataset="log", log=path)))
    return entries.positives(POSITIVE_ABOVE).core(CORE).to_matrix().csr


def with_pandas(path: str) -> sparse.csr_array:
    """It trusts the file's types, and filters on integer codes, which is quicker than on ids."""
    import pandas as pd

    log = pd.read_csv(path).dropna().sort_values("timestamp", kind="stable")
    for name in ("user_id", "item_id"):
        log[name] = pd.factorize(log[name])[0]
    log = log.drop_duplicates(["user_id", "item_id"], keep="last")
    log = log.loc[log["rating"] > POSITIVE_ABOVE, ["user_id", "item_id"]]
    while True:
        sizes = [log.groupby(name)[name].transform("size") for name in log.columns]
        if (keep := (sizes[0] >= CORE) & (sizes[1] >= CORE)).all():
            break
        log = log[keep]
    cells = tuple(pd.factorize(log[name])[0] for name in log.columns)
    return sparse.csr_array((np.ones(len(log), np.float32), cells))


CONTENDERS = {"pandas": with_pandas, "recdq": with_recdq}


def run_one(contender: str, path: str) -> None:
    matrix = CONTENDERS[contender](path)
    cpu, ended = time.process_time(), time.time()
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
    # The contenders number users and items differently, so compare what no order changes.
    lengths = [np.sort(matrix.sum(axis).astype(np.int64)).tobytes() for axis in (0, 1)]
    digest = hashlib.sha256(b"".join(lengths)).hexdigest()
    print(json.dumps({"cpu": cpu, "ended": ended, "peak": peak, "matrix": [matrix.nnz, digest]}))


def measure(contender: str, path: Path) -> dict:
    start = time.time()
    command = [sys.executable, "-m", "benchmarks.reading", "--one", contender, str(path)]
    run = json.loads(subprocess.check_output(command))
    return run | {"wall": run["ended"] - start}


def compare(path: Path, label: str, repeats: int) -> None:
    runs = [{name: measure(name, path) for name in CONTENDERS} for _ in range(repeats)]
    if runs[0]["pandas"]["matrix"] != runs[0]["recdq"]["matrix"]:
        raise SystemExit(f"The matrices differ: {runs[0]}")
    best = {
        name: np.min([[run[name][key] for key in ("wall", "cpu", "peak")] for run in runs], axis=0)
        for name in CONTENDERS
    }
    for name, (wall, cpu, peak) in best.items():
        print(f"| {label} | {name} | {wall:.2f} | {cpu:.2f} | {peak:,.0f} |")
    wall, cpu, peak = best["pandas"] / best["recdq"]
    print(f"| {label} | pandas ÷ recdq | {wall:.1f} | {cpu:.1f} | {peak:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--ids", nargs="+", choices=("numbers", "text"))
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.one:
        return run_one(*given.one)
    print("| Ids | Reader | Wall s | CPU s | Peak MB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for ids in given.ids or ("numbers", "text"):
            write_log(path := Path(folder, "log.csv"), given.rows, ids == "text")
            compare(path, ids, given.repeats)
    return None


if __name__ == "__main__":
    main()

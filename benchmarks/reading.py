"""From a CSV file to the 5-core matrix, beside the same job in pandas.

    python -m benchmarks.reading [--rows 10000000] [--repeats 3] [--shape SHAPE ...]

Each run is a process of its own. `job` leaves out the imports, and with them those that Numba
puts off until its first call; `process` counts them all.
"""

import argparse
import hashlib
import importlib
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
# Whether ids are text, and the column that the file is sorted by.
SHAPES = {
    "numbers-by-user": (False, "user_id"),
    "numbers-by-time": (False, "timestamp"),
    "text-by-time": (True, "timestamp"),
}
IMPORTS = {"pandas": ["pandas"], "recdq": ["pandas", "recdq.events.read", "recdq.matrix.entries"]}
FIGURES = ("job wall s", "job CPU s", "job MB", "process wall s", "process CPU s", "process MB")


def write_log(path: Path, rows: int, text_ids: bool, order: str, seed: int = 0) -> None:
    """MovieLens 10M's proportions, with some pairs rated a second time."""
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
    table = pa.table(columns).sort_by(order)
    plain = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
    pyarrow.csv.write_csv(table, path, plain)


def with_recdq(path: str) -> sparse.csr_array:
    from recdq.events import read_events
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


def _used() -> np.ndarray:
    """The clock, CPU seconds and peak memory so far."""
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
    return np.array([time.time(), time.process_time(), peak])


def run_one(contender: str, path: str, started: str) -> None:
    for module in IMPORTS[contender]:
        importlib.import_module(module)
    if contender == "recdq":
        importlib.import_module("recdq.events.keys").mix(np.uint64(0))
    before = _used()
    matrix = CONTENDERS[contender](path)
    after = _used()
    # The contenders number users and items differently, so compare what no order changes.
    lengths = [np.sort(matrix.sum(axis).astype(np.int64)).tobytes() for axis in (0, 1)]
    figures = [*(after - before), *(after - (float(started), 0, 0))]
    print(json.dumps([hashlib.sha256(b"".join(lengths)).hexdigest(), figures]))


def compare(path: Path, shape: str, repeats: int) -> None:
    figures: dict[str, list] = {name: [] for name in CONTENDERS}
    matrices = set()
    for name in [*CONTENDERS] * repeats:
        command = ["-m", "benchmarks.reading", "--one", name, str(path), str(time.time())]
        matrix, run = json.loads(subprocess.check_output([sys.executable, *command]))
        matrices.add(matrix)
        figures[name].append(run)
    if len(matrices) > 1:
        raise SystemExit(f"The matrices differ on {shape}.")
    best = {name: np.min(runs, axis=0) for name, runs in figures.items()}
    for name, row in (best | {"pandas ÷ recdq": best["pandas"] / best["recdq"]}).items():
        cells = (f"{figure:,.0f}" if figure >= 100 else f"{figure:.2f}" for figure in row)
        print(f"| {shape} | {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--shape", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--one", nargs=3, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.one:
        run_one(*given.one)
        return
    print(f"| File | Reader | {' | '.join(FIGURES)} |\n{'|---' * (len(FIGURES) + 2)}|")
    with tempfile.TemporaryDirectory() as folder:
        for shape in given.shape:
            write_log(path := Path(folder, "log.csv"), given.rows, *SHAPES[shape])
            compare(path, shape, given.repeats)


if __name__ == "__main__":
    main()

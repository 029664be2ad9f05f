"""Time the default benchmark on as many generated events as it is ever given.

Needs Linux and a quiet machine.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.generated import DAYS, KEPT, LAST_DAY, skewed_matrix
from benchmarks.night import measure
from recdq.benchmark.plan import benchmark_rows
from recdq.settings import Settings

# Events for each user, and items. `square` leaves EASE its largest exact matrix.
SHAPES = {"wide": (15, 500_000), "square": (40, 25_000)}


def draw(file: Path, shape: str, events: int, seed: int) -> None:
    (per_user, items), rng = SHAPES[shape], np.random.default_rng(seed)
    user, item = skewed_matrix(events // per_user, items, events, seed).nonzero()
    ago = rng.integers(DAYS * 86_400, size=len(user)).astype("timedelta64[s]")
    log = pa.table({"user": user, "item": item, "time": np.datetime64(LAST_DAY, "s") - ago})
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(log, file)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.default_benchmark", description=__doc__
    )
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=[*SHAPES])
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    events = benchmark_rows(Settings(dataset="generated"))
    print("| Shape | Events | Time | Peak memory |\n|---|---|---|---|")
    for shape in options.shapes:
        log = KEPT / f"benchmark-{shape}-{events}-{options.seed}.parquet"
        # In another process, since a child's peak memory starts at its parent's.
        call = f"draw(Path({str(log)!r}), {shape!r}, {events}, {options.seed})"
        script = f"from benchmarks.default_benchmark import *; {call}"
        subprocess.run([sys.executable, "-c", script], check=True)
        with tempfile.TemporaryDirectory() as out:
            command = [sys.executable, "-m", "recdq", "benchmark", log, "--device", "cpu"]
            seconds, peak = measure([*command, "--out", out])
        rows = pq.read_metadata(log).num_rows
        print(f"| {shape} | {rows:,} | {seconds / 60:.0f} min | {peak:.1f} GB |", flush=True)


if __name__ == "__main__":
    main()

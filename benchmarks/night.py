"""Time `recdq run` on a generated Parquet log, beside the same night in pandas, SciPy and LensKit.

Each is a whole process, start-up included. Needs Linux and a quiet machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.generated import LAST_DAY, SHAPES, shaped_log
from benchmarks.models.environments import ROOT, python_of

BENCHMARK = ("--models", "ease", "--recipes", "vanilla,coherent,sc-low", "--protocol", "last-event")
EVERYONE = ("--max-events", "1000000000")  # as the peers train on everyone


def measure(command: list[str | Path]) -> tuple[float, float]:
    """Seconds and peak GB."""
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=ROOT, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed.")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def log_of(shape: str, seed: int) -> Path:
    """Drawn in another process: a child's peak memory starts at its parent's."""
    script = f"from benchmarks.generated import shaped_log; shaped_log({shape!r}, {seed})"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
    return shaped_log(shape, seed)


def stage_seconds(store: str) -> str:
    [record] = Path(store).glob("*/nights/*.json")
    stages = json.loads(record.read_bytes())["stage_seconds"]
    return ", ".join(f"{stage} {seconds:.0f}" for stage, seconds in stages.items())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.night", description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=["small", "dense"])
    parser.add_argument("--seed", type=int, default=2027, help="of the generated logs")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    options = parser.parse_args()
    print("| Shape | Night | Time | Peak memory | Stages |\n|---|---|---|---|---|")
    for shape in options.shapes:
        log = log_of(shape, options.seed)
        run = [sys.executable, "-m", "recdq", "run", log, "--date", LAST_DAY, "--device", "cpu"]
        with tempfile.TemporaryDirectory() as folder:
            nights = {"recdq": [*run, "--store", folder, *BENCHMARK, *EVERYONE]}
            if not options.alone:
                script = "benchmarks.night_with_peers"
                nights["pandas, SciPy, LensKit"] = [python_of("lenskit"), "-m", script, log]
            for name, command in nights.items():
                seconds, peak = measure(command)
                parts = stage_seconds(folder) if name == "recdq" else ""
                print(
                    f"| {shape} | {name} | {seconds:.1f} s | {peak:.2f} GB | {parts} |", flush=True
                )


if __name__ == "__main__":
    main()

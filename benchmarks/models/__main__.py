"""Time recdq's models beside their peers, and print Markdown tables.

All tables but `recbole`, which counts CPU seconds on one core, need a quiet machine.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.models.environments import run_job, run_job_once
from benchmarks.models.floors import FLOORS
from benchmarks.models.logs import GENERATED, LOGS, load_split
from benchmarks.models.tables import TABLES, Row, Table
from recdq.runtime.machine import cores


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.models", description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--models", nargs="+", choices=FLOORS, default=list(FLOORS))
    parser.add_argument("--logs", nargs="+", choices=LOGS, help="by default, each table's own")
    parser.add_argument("--repeats", type=int, default=1, help="`peers` keeps the least time")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="recdq's device")
    parser.add_argument("--cap", type=int, default=60, help="RecBole's CPU seconds for a model")
    options = parser.parse_args()
    if options.logs != [GENERATED] and not os.environ.get("RECDQ_TEST_DATA"):
        parser.error(f"set RECDQ_TEST_DATA to the folder of real logs, or give --logs {GENERATED}")

    print(f"{cores()} cores; recdq on {options.device}")
    for table in (TABLES[name] for name in options.tables):
        models = [model for model in table.models if model in options.models]
        logs = (options.logs or table.logs) if models else ()
        rows = (row for log in logs for row in measure(table, log, models, options))
        for number, row in enumerate(rows):
            if number == 0:
                print(f"\n{table.title}\n\n| {' | '.join(row)} |\n{'|---' * len(row)}|")
            print(f"| {' | '.join(row.values())} |", flush=True)


def measure(
    table: Table, log: str, models: list[str], options: argparse.Namespace
) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        load_split(log, Path(os.environ.get("RECDQ_TEST_DATA", ""))).save(Path(folder))

        def run(contender: str, task: str, model: str, params: dict[str, Any]) -> dict[str, Any]:
            job = {"task": task, "model": model, "params": params, "one_core": table.one_core}
            if contender == "recbole":
                return run_job_once(contender, Path(folder), job | {"log": log, "cap": options.cap})
            job |= {"repeats": options.repeats, "device": options.device}
            return run_job(contender, Path(folder), job)

        for model in models:
            for row in table.rows(run, log, model):
                yield {"Log": log, "Model": f"`{model}`", **row}


if __name__ == "__main__":
    main()

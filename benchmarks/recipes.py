"""Every recipe against tuned vanilla on the real logs, as a Markdown table.

RECDQ_TEST_DATA=FOLDER python -m benchmarks.recipes
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from recdq.benchmark import stages
from recdq.benchmark.recipes import RECIPES, VANILLA
from recdq.benchmark.summary import ArmSummary, BenchmarkSummary, Contrast
from recdq.benchmark.tuning import tune
from recdq.events import read_events
from recdq.matrix.splits import TEST, cut_by_time
from recdq.settings import Settings
from recdq.settings.load import validate

LOGS = {
    "ml-100k.inter": {},
    "ml-1m-half.dat.gz": {},
    "amazon.tsv.gz": {},
    "online-retail": {"user": "CustomerID", "item": "StockCode", "time": "InvoiceDate"},
    "deskdrop.csv.gz": {"user": "personId", "item": "contentId"},
    "grocery.parquet": {},
}


def log_settings(folder: Path, log: str, **benchmark: Any) -> Settings:
    values = {"log": str(folder / log), "columns": LOGS.get(log, {}), "benchmark": benchmark}
    return validate({"dataset": log.split(".")[0], **values})


def tuned_benchmark(settings: Settings, earlier: int) -> BenchmarkSummary:
    events = read_events(settings)
    for _ in range(earlier):
        events = events.take(cut_by_time(events.time, events.day, None) != TEST).compact()
    tuned = tune(events, settings)
    with tempfile.TemporaryDirectory() as scratch:
        for arm in stages.split(events, settings, Path(scratch)):
            stages.train(settings, Path(scratch), [arm], tuned, None)
        return stages.compare(settings, Path(scratch))[1]


def cell(arm: ArmSummary) -> str:
    if arm.error:
        return "failed"
    if arm.verdict is None:
        return f"{arm.metrics['ndcg@10']:.4f}"
    return " / ".join(map(_change, arm.contrasts.values()))


def _change(found: Contrast) -> str:
    change = "n/a" if found.rpa is None else f"{found.rpa:+.0f}%"
    return change if found.verdict == "inconclusive" else f"**{change} {found.verdict}**"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("RECDQ_TEST_DATA"))
    parser.add_argument("--logs", default=",".join(LOGS))
    parser.add_argument("--protocols", default="last-event,time-cut")
    parser.add_argument("--model", default="ease")
    parser.add_argument("--recipes", default=",".join(RECIPES))
    parser.add_argument("--earlier", type=int, default=0, help="test stretches to cut off first")
    parser.add_argument("--trials", type=int, default=8)
    args = parser.parse_args()
    if args.data is None:
        sys.exit("Name the folder of real logs with --data or RECDQ_TEST_DATA.")
    recipes = list(dict.fromkeys([VANILLA, *args.recipes.split(",")]))
    headings = ["Protocol", "Log", "Test users", *recipes]
    print("|", " | ".join(headings), "|\n" + "|---" * len(headings) + "|")
    shared = {"models": [args.model], "recipes": recipes, "tuning": {"trials": args.trials}}
    for protocol in args.protocols.split(","):
        for log in args.logs.split(","):
            settings = log_settings(args.data, log, protocol=protocol, **shared)
            summary = tuned_benchmark(settings, args.earlier)
            cells = {arm.recipe: cell(arm) for arm in summary.arms}
            row = [summary.protocol, settings.dataset, f"{summary.test_users:,}"]
            row += [cells.get(recipe, "") for recipe in recipes]
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()

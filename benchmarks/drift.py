"""False alarms and catches with default settings on the second half of each log.

The defaults were chosen on the first halves, and on other seeds of the generated shop. Evidently's
default drift preset gets the same nights, with the window before each as its reference.
"""

import datetime as dt
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.models.environments import python_of
from recdq.drift.drill import CLEAN, faulty_copies, run_drill
from recdq.drift.readings import Traffic
from recdq.drift.results import Marks
from recdq.events.read import Log, log_from_table, read_log
from recdq.operations.shop import shop_log
from recdq.settings import Settings

FAULTS = {"swapped-users": (0.2, 1), "rekeyed-items": (0.3,), "bots": (0.1,)}
SETTINGS = Settings(dataset="log")
# Evidently takes seconds for each report, so it gets an even sample of the nights.
EVIDENTLY_NIGHTS = 12


def logs() -> Iterator[tuple[str, Log]]:
    shop = pa.Table.from_pandas(shop_log(dt.date(2025, 1, 1), 365, seed=2027))
    yield "generated shop", log_from_table(shop, SETTINGS, "shop")
    folder = os.environ.get("RECDQ_TEST_DATA")
    for name in ("online-retail", "deskdrop.csv.gz") if folder else ():
        yield name.split(".")[0], read_log(SETTINGS.model_copy(update={"log": f"{folder}/{name}"}))


def label(fault: str, strength: float | None) -> str:
    return f"{fault} {strength:.0%}" if strength else fault


def evidently_alarms(log: Log, days: range) -> dict[str, list[bool]]:
    nights = [day for day in days if len(log.night(day, SETTINGS).tonight())]
    with tempfile.TemporaryDirectory() as folder:
        for at in range(EVIDENTLY_NIGHTS):
            day = nights[at * len(nights) // EVIDENTLY_NIGHTS]
            traffic = Traffic.of(log.night(day, SETTINGS), SETTINGS)
            copies = [(CLEAN, None, traffic), *faulty_copies(traffic, SETTINGS.seed, FAULTS)]
            for fault, strength, copy in copies:
                events = copy.events
                ids = {
                    "user": events.user_ids.take(events.user),
                    "item": events.item_ids.take(events.item),
                }
                table = pa.table(ids | {"tonight": copy.is_tonight})
                pq.write_table(table, Path(folder, f"{day}_{label(fault, strength)}.parquet"))
        command = [python_of("evidently"), Path(__file__).with_name("with_evidently.py"), folder]
        return json.loads(subprocess.check_output(command, env=os.environ | {"DO_NOT_TRACK": "1"}))


def main() -> None:
    print("| Log | Night | recdq | Evidently |\n|---|---|---|---|")
    for name, log in logs():
        first, last = log.rows["day"].to_numpy().min(), log.last_day()
        second_half = range((first + last) // 2, last + 1)
        results = run_drill(log, range(first, last + 1), second_half[0], SETTINGS, Marks(), FAULTS)
        theirs = {} if "--alone" in sys.argv else evidently_alarms(log, second_half)
        for result in results:
            night = label(result.fault, result.strength)
            ours = f"{result.alarms / result.nights:.1%} ({result.alarms} of {result.nights})"
            alarms = theirs.get(night)
            peer = (
                f"{sum(alarms) / len(alarms):.0%} ({sum(alarms)} of {len(alarms)})"
                if alarms
                else ""
            )
            print(f"| {name} | {night} | {ours} | {peer} |", flush=True)


if __name__ == "__main__":
    main()

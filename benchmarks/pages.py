"""Time each page of `recdq serve` on 20 datasets of a year each: `python -m benchmarks.pages`.

Every night is a copy of the demo's last, with its benchmark of fifteen arms. Each dataset has an
incident in every month, and one of ten nights that is still open.
"""

import datetime as dt
import os
import statistics
import time
from pathlib import Path

from benchmarks.scrape import filled_store, scrape, serving
from recdq.night.run import store_of
from recdq.operations.demo import run_demo
from recdq.storage.documents import write_document
from recdq.store.folder import DatasetStore
from recdq.store.records import Night
from recdq.store.survey import take_survey

OPEN_NIGHTS, REPEATS = 10, 5


def nights_like(real: Night, count: int) -> list[Night]:
    nights = []
    for back in range(count):
        date = real.date - dt.timedelta(back)
        changes = {"date": date, "ends_at": real.ends_at - back * 86_400}
        if back >= OPEN_NIGHTS and back % 30:
            changes |= {"status": "ok", "incidents": []}
        elif back >= OPEN_NIGHTS:
            own = {"id": f"{date}-changed-item-ids", "since": date}
            changes["incidents"] = [real.incidents[0].model_copy(update=own)]
        nights.append(real.model_copy(update=changes))
    return nights


def fill(folder: Path, datasets: int, count: int) -> None:
    demo = run_demo(folder / "demo", seed=0)
    tables = Path(str(store_of(demo.settings).run_folder(real := demo.nights[-1])))
    for number in range(datasets):
        (store := DatasetStore(folder / "store", f"shop-{number}")).create()
        for night in nights_like(real, count):
            write_document(store.folder / "nights" / f"{night.date}.json", night)
            (run := Path(str(store.run_folder(night)))).mkdir(parents=True)
            for table in night.tables:
                os.link(tables / table, run / table)
        take_survey(store)


def main() -> None:
    with filled_store(__doc__, fill) as store:
        datasets = len([*store.glob("shop-*")])
        night = next(DatasetStore(store, "shop-0").nights())
        incident = f"incidents/{night.incidents[0].id}.html"
        pages = {  # each of another dataset, so that none finds its nights already read
            "incident": incident,
            "night with an incident": f"{night.date}.html",
            "night without one": f"{night.date - dt.timedelta(OPEN_NIGHTS + 1)}.html",
            "over time": "history.html",
            "look-up": "lookup.html?id=p0003",
        }
        paths = {
            name: f"/reports/shop-{at % datasets}/{page}"
            for at, (name, page) in enumerate(pages.items())
        }
        print("| Page | First: wall | CPU | Later, median: wall | CPU | Server's memory |")
        print("|---|---|---|---|---|---|")
        _time(store, {"overview": "/"} | paths | {"metrics": "/metrics"})
        _time(store, {"incident, as a new server's first page": paths["incident"]})


def _time(store: Path, paths: dict[str, str]) -> None:
    with serving(store) as (address, server):
        scrape(f"{address}/healthz", server)
        for name, path in paths.items():
            first = scrape(address + path, server)
            while server.cpu_percent(0.3):  # after its first page, it loads the others' code
                time.sleep(0.1)
            later = [scrape(address + path, server) for _ in range(REPEATS)]
            medians = (statistics.median(each[at] for each in later) for at in (0, 1))
            seconds = " | ".join(f"{value:.2f} s" for value in (*first[:2], *medians))
            print(f"| {name} | {seconds} | {server.memory_info().rss / 1e6:.0f} MB |")


if __name__ == "__main__":
    main()

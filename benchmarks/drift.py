"""Incidents caught and false alarms, with default settings, beside a z-score on daily counts.

The defaults were chosen on the first half of each log, and on other seeds of what is generated.
Each fault is planted, at the size that `FAULTS` calls usual, in nights that were `ok` without it.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.monitored import monitored_log
from recdq.digests.cache import Digests
from recdq.digests.rows import Rows
from recdq.digests.window import Window
from recdq.drift.drill import CLEAN, DrillResult, Trial, drill, summarise
from recdq.drift.faults import FAULTS
from recdq.drift.results import Marks
from recdq.night.sequence import backfill
from recdq.settings import Settings, load_settings
from recdq.sources.files import to_date

LOGS = ("grocery", "shop", "online-retail", "deskdrop", "sessions", "site")
SEEDS = {"first": 1, "second": 2027}
PAST_NIGHTS = 28
ANY_DAY = (0, 30_000)


def counts(rows: Rows) -> list[int]:
    return [len(rows), len(np.unique(rows.user)), len(np.unique(rows.item))]


class ZScore:
    """Alarms when the rows, users or items are three deviations from the last four weeks' mean."""

    def __init__(self, log: Window, days: range) -> None:
        nights = [night for night in log.nights if days[0] - PAST_NIGHTS <= night <= days[-1]]
        self._counts = {night: counts(log.rows([night])) for night in nights}

    def alarms(self, trial: Trial) -> bool:
        day = trial.case.day
        past = np.array([own for n, own in self._counts.items() if day - PAST_NIGHTS <= n < day])
        return bool((abs(counts(trial.case.tonight.rows) - past.mean(0)) > 3 * past.std(0)).any())


def is_clean(log: Window, day: int) -> bool:
    """Real logs have outages and floods of their own, on which an alarm is not false."""

    def rows(days: range) -> list[int]:
        return [log.counts[each].kept for each in days if each != day and each in log.nights]

    neighbours = rows(range(day - 14, day + 15, 7)) or rows(range(day - 3, day + 4)) or [1]
    return 0.5 <= log.counts[day].kept / np.median(neighbours) <= 2.5


def trials(log: Window, days: range, settings: Settings, every: int) -> Iterator[Trial]:
    sizes: dict[str, tuple[float]] = {}
    for trial in drill(log, days, settings, Marks(), sizes):
        if trial.fault == CLEAN:
            sizes.clear()  # the drill reads them once this night's verdict is known
            if not is_clean(log, day := trial.case.day):
                continue
            if every and day % every == 0 and not trial.verdict.incidents:
                sizes |= {name: (fault.usual_size,) for name, fault in FAULTS.items()}
        yield trial


def real_nights(log: Window, days: range, settings: Settings) -> DrillResult:
    """Clean nights as `recdq backfill` judges them, with the window's own signals."""
    result = DrillResult(fault="clean, backfilled", strength=None)
    for night in backfill(settings, to_date(days[0] - PAST_NIGHTS), to_date(days[-1])):
        day = (night.date - to_date(0)).days
        if day in days and night.was_judged and is_clean(log, day):
            result.nights += 1
            result.alarms += night.status != "ok"
            result.rows += log.counts[day].kept
            result.quarantined += sum(incident.quarantined for incident in night.incidents)
            result.leading_signals = Counter(result.leading_signals) + Counter(
                incident.signals[0] if incident.signals else "checks"
                for incident in night.incidents[:1]
            )
    return result


def measure(name: str, half: str, every: int, backfilled: bool) -> list[dict]:
    with tempfile.TemporaryDirectory() as store:
        options = monitored_log(name, SEEDS[half])
        settings = load_settings(**options, store=store, dataset=name, skip="benchmark")
        log = Digests(Path(store, name)).refresh(settings, ANY_DAY, lambda log: log.nights)
        first, last = log.nights[0], log.nights[-1]
        log, middle = log.within(first, last), (first + last) // 2
        days = range(first + PAST_NIGHTS, middle) if half == "first" else range(middle, last + 1)
        peer, theirs = ZScore(log, days), Counter[str]()

        def with_peer() -> Iterator[Trial]:
            for trial in trials(log, days, settings, every):
                theirs[trial.fault] += peer.alarms(trial)
                yield trial

        results = summarise(with_peer())
        results += [real_nights(log, days, settings)] if backfilled else []
    return [result.model_dump() | {"z_score": theirs.get(result.fault)} for result in results]


def show(name: str, results: list[dict]) -> None:
    def share(part: int | None, whole: int) -> str:
        return f"{part / whole:.1%}" if whole and part is not None else ""

    print(f"\n| {name} | Nights | Alarms | z-score | Named | Precision | Recall | Quarantined |")
    print("|---" * 8 + "|")
    planted = [each for each in results if each["fault"] in FAULTS]
    for each in results:
        nights, both = each["nights"], each["bad_and_quarantined"]
        cells = [each["fault"], nights, *(share(each[k], nights) for k in ("alarms", "z_score"))]
        if each in planted:
            cells += [share(each["named_right"], nights), share(both, each["quarantined"])]
            cells += [share(both, each["bad_rows"]), ""]
        else:
            cells += [each["leading_signals"], "", "", share(each["quarantined"], each["rows"])]
        print("| " + " | ".join(map(str, cells)) + " |")
    if planted:
        keys = ("alarms", "z_score", "named_right")
        means = (np.mean([each[key] / each["nights"] for each in planted]) for key in keys)
        print(f"| {len(planted)} faults | | " + " | ".join(f"{m:.1%}" for m in means) + " | | | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", nargs="+", choices=LOGS, default=LOGS)
    parser.add_argument("--half", choices=SEEDS, default="second")
    parser.add_argument("--every", type=int, default=3, help="days between planted nights, or 0")
    parser.add_argument("--backfill", action="store_true", help="also run the clean nights whole")
    arguments = parser.parse_args()
    for name in arguments.logs:
        is_small = name != "site"
        results = measure(
            name, arguments.half, arguments.every * is_small, arguments.backfill and is_small
        )
        show(name, results)


if __name__ == "__main__":
    main()

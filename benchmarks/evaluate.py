"""How often `recdq evaluate` gives a false verdict or finds a planted loss, and how long it takes.

`verdicts` does not depend on the machine. `speed` needs Linux and a quiet one.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.generated import KEPT, skewed_matrix
from benchmarks.night import measure
from recdq.benchmark.evaluate.accuracy import JudgedUsers
from recdq.benchmark.summary import ChallengerSummary
from recdq.events.coded import Events
from recdq.settings import Settings

PLATFORMS = {"android": 0.35, "ios": 0.2, "web": 0.45}
K, TASTES = 20, 10
DATE = "2025-03-31"


class Market:
    """Users with one of ten tastes, each of whom chooses three items after the lists are made."""

    def __init__(self, users: int, seed: int, items: int = 120) -> None:
        self.rng = rng = np.random.default_rng(seed)
        self.liking = rng.normal(0, 1.3, (TASTES, items)).astype("f4")[
            rng.integers(TASTES, size=users)
        ]
        self.platform = rng.choice(len(PLATFORMS), users, p=[*PLATFORMS.values()])
        self.ids = tuple(
            pa.array([f"{p}{n:07}" for n in range(c)]) for p, c in (("u", users), ("i", items))
        )
        history = self._chosen(8)
        history = history.take(history.user % 10 > 0)  # a tenth of the users are cold
        followed = self._chosen(3)
        platform = pa.DictionaryArray.from_arrays(self.platform[followed.user], [*PLATFORMS])
        self.judged = JudgedUsers(
            history, followed, Settings(dataset="market"), {"platform": platform}
        )

    def lists(self) -> np.ndarray:
        """From what users like, seen through noise."""
        return self._best(0.5 * self.rng.standard_normal(self.liking.shape, "f4"), K)

    def spoilt_for_ios(self, lists: np.ndarray, share: float) -> np.ndarray:
        """That share of iOS users get what they like least."""
        is_ios = self.platform == [*PLATFORMS].index("ios")
        unlucky = is_ios & (self.rng.random(len(lists)) < share)
        return np.where(unlucky[:, None], np.argsort(self.liking)[:, :K], lists)

    def compare(
        self, champion: np.ndarray, challenger: np.ndarray
    ) -> tuple[ChallengerSummary, set[str]]:
        """The challenger's summary, and the verdicts anywhere in its table."""
        old, new = (
            self.judged.score(n, self.table(t)) for n, t in (("old", champion), ("new", challenger))
        )
        return self.judged.compare(new, old, 1), {row["verdict"] for row in new.rows.values()}

    def table(self, lists: np.ndarray) -> pa.Table:
        user, place = np.divmod(np.arange(lists.size), K)
        user, item = map(pa.DictionaryArray.from_arrays, (user, lists.ravel()), self.ids)
        return pa.table({"user": user, "item": item, "rank": place + 1})

    def _chosen(self, count: int) -> Events:
        item = self._best(self.rng.gumbel(size=self.liking.shape), count)
        user = np.arange(len(item), dtype=np.int32).repeat(count)
        return Events(user, item.ravel().astype(np.int32), *self.ids)

    def _best(self, noise: np.ndarray, count: int) -> np.ndarray:
        return np.argsort(-(self.liking + noise))[:, :count]


def verdicts(trials: int, users: int, seed: int) -> None:
    counts: Counter[str] = Counter()
    for trial in range(trials):
        market = Market(users, seed + trial)
        champion, retrained = market.lists(), market.lists()
        found, anywhere = market.compare(champion, retrained)
        counts["Noise alone: better or worse for everyone"] += found.overall.verdict in (
            "better",
            "worse",
        )
        counts["Noise alone: better or worse in any row"] += bool(anywhere & {"better", "worse"})
        for name, lists in (
            ("the same lists", champion),
            ("lists with their own noise", retrained),
        ):
            found, _ = market.compare(champion, market.spoilt_for_ios(lists, 0.1))
            named = found.decision == "keep" and "platform=ios" in found.sentence
            counts[f"A 10% loss on iOS, in {name}: named"] += named
    print(f"| Of {trials} trials at {users:,} users | Trials |\n|---|---|")
    for name, count in counts.items():
        print(f"| {name} | {count} |")


def draw(folder: Path, users: int, seed: int) -> None:
    """A month in which every user is active on the last day, and two sets of lists for them all."""
    rng, items = np.random.default_rng(seed), 200_000
    user, item = skewed_matrix(users, items, 12 * users, seed).nonzero()
    user_ids = pa.array([f"{n:016x}" for n in rng.integers(2**63, size=users)])
    item_ids = pa.array([f"sku-{n}" for n in range(items)])
    is_last = (np.diff(user, append=users) > 0) | (rng.random(len(user)) < 0.1)
    days = np.where(is_last, 0, rng.integers(1, 31, len(user)))
    seconds = (rng.integers(86_400, size=len(user)) - 86_400 * days).astype("timedelta64[s]")
    log = {"user": user_ids.take(user), "item": item_ids.take(item)}
    log |= {
        "time": np.datetime64(DATE, "s") + seconds,
        "platform": pa.array([*PLATFORMS]).take(user % 3),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("old", "new"):
        # Popular items, and now and then one of the user's own.
        lists = item[rng.integers(len(item), size=(users, K))]
        lists[user, rng.integers(K, size=len(user))] = np.where(
            rng.random(len(user)) < 0.2, item, rng.integers(items, size=len(user))
        )
        owner, place = np.divmod(np.arange(lists.size), K)
        table = {
            "user": user_ids.take(owner),
            "item": item_ids.take(lists.ravel()),
            "rank": place + 1,
        }
        pq.write_table(pa.table(table), folder / f"{name}.parquet")
    pq.write_table(pa.table(log), folder / "log.parquet")


def speed(users: int, seed: int) -> None:
    folder = KEPT / f"lists-{users}-{seed}"
    if not (
        folder / "log.parquet"
    ).exists():  # in another process, as a child's peak starts at ours
        script = f"from benchmarks.evaluate import *; draw(Path({str(folder)!r}), {users}, {seed})"
        subprocess.run([sys.executable, "-c", script], check=True)
    events = pq.read_metadata(folder / "log.parquet").num_rows
    print(f"| {users:,} users, {events:,} events | Time | Peak memory |\n|---|---|---|")
    for names in (["old"], ["old", "new"]):
        with tempfile.TemporaryDirectory() as out:
            command = [
                sys.executable,
                "-m",
                "recdq",
                "evaluate",
                folder / "log.parquet",
                "--date",
                DATE,
            ]
            command += [f"--lists={folder / name}.parquet" for name in names]
            seconds, peak = measure(
                [*command, "--slices", "platform", "--store", out, "--out", out]
            )
        print(
            f"| {len(names)} × {K} items for each | {seconds:.1f} s | {peak:.1f} GB |", flush=True
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.evaluate", description=__doc__)
    parser.add_argument("what", choices=("verdicts", "speed"))
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--users", type=int, help="[5,000 for verdicts, a million for speed]")
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    if options.what == "verdicts":
        verdicts(options.trials, options.users or 5_000, options.seed)
    else:
        speed(options.users or 1_000_000, options.seed)

"""A generated site of production size, as one Parquet file a day.

It has text ids, visits, skewed activity and popularity, and tastes. Its daily rhythm and its mix of
platforms, countries and event types wander from day to day, and it releases app versions.
"""

import argparse
import datetime as dt
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.generated import KEPT
from recdq.events.keys import mix

# Users who come in 90 days, items, and events a day.
SIZES = {
    "small": (60_000, 8_000, 20_000),
    "million": (3_000_000, 200_000, 1_000_000),
    "billion": (20_000_000, 500_000, 11_200_000),
}
FIRST_DAY = dt.date(2025, 1, 1)
TASTES = 200
WEEKLY_RHYTHM = (1.0, 0.95, 0.95, 1.0, 1.05, 1.0, 1.05)
PLATFORMS = {"web": 0.45, "android": 0.35, "ios": 0.2}
COUNTRIES = {"US": 0.5, "GB": 0.2, "DE": 0.15, "FR": 0.1, "NL": 0.04, "IS": 0.01}
EVENT_TYPES = {"view": 0.75, "cart": 0.17, "purchase": 0.08}
WANDER = 0.1  # the standard deviation, from day to day, of the log of a share
DAYS_BETWEEN_RELEASES = 23
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)


class Site:
    def __init__(self, size: str, seed: int) -> None:
        users, self.items, self.events = SIZES[size]
        rng, self.seed = np.random.default_rng(seed), seed
        self.appetite = np.cumsum(rng.lognormal(0, 0.9, round(1.25 * users)))
        self.popularity = rng.permutation(1 / (np.arange(self.items) + 20.0))
        self.price = rng.lognormal(2.5, 1, self.items).round(2)
        self.item_ids = pa.array([f"sku-{n}" for n in rng.permutation(self.items) + 100_000])

    def day(self, number: int) -> pa.Table:
        rng, date = np.random.default_rng([self.seed, number]), FIRST_DAY + dt.timedelta(number)
        visits = round(self.events / 5 * WEEKLY_RHYTHM[date.weekday()] * rng.lognormal(0, 0.04))
        visitor = np.searchsorted(self.appetite, np.sort(rng.random(visits)) * self.appetite[-1])
        platform, country = (
            _choose(shares, _trait(visitor, trait))
            for trait, shares in enumerate((PLATFORMS, COUNTRIES))
        )
        # A day's mix wanders because some kinds of visitor stay longer than usual, or stay away.
        keenness = rng.lognormal(0, WANDER, 3)[platform] * rng.lognormal(0, WANDER, 6)[country]
        comes = rng.poisson(keenness / keenness.mean())
        visitor, platform, country = (np.repeat(c, comes) for c in (visitor, platform, country))
        visit = np.repeat(np.arange(len(visitor)), rng.geometric(1 / 5, len(visitor)))

        pauses = np.cumsum(rng.lognormal(3.3, 1, len(visit)))
        first = np.searchsorted(visit, np.arange(len(visitor)))
        seconds = (self._starts(len(visitor), date, rng) - pauses[first])[visit] + pauses
        order = np.argsort(seconds := (seconds % 86_400 * 1000).astype(np.int32))
        visit, milliseconds = visit[order], seconds[order]
        item = self._items(visitor[visit], rng)
        since_release = number - 1 - _trait(visitor, 2) ** 2 * 12
        version = (since_release // DAYS_BETWEEN_RELEASES + 1).astype(np.int8)
        types = {name: p * rng.lognormal(0, WANDER) for name, p in EVENT_TYPES.items()}
        columns = {
            "user_id": _user_ids(visitor).take(visit),
            "item_id": self.item_ids.take(item),
            "timestamp": np.datetime64(date, "ms") + milliseconds.astype("timedelta64[ms]"),
            "event_type": pa.array([*types]).take(_choose(types, rng.random(len(visit)))),
            "platform": pa.array([*PLATFORMS]).take(platform[visit]),
            "app_version": pa.array([f"5.{n}.0" for n in range(100)]).take(version[visit]),
            "country": pa.array([*COUNTRIES]).take(country[visit]),
            "price": self.price[item],
        }
        return pa.table(columns)

    def _starts(self, count: int, date: dt.date, rng: np.random.Generator) -> np.ndarray:
        hour = np.arange(0, 24, 1 / 12)
        peak = (15.5 if date.weekday() < 5 else 14) + rng.normal(0, 0.25)
        rate = np.exp(1.3 * np.cos((hour - peak) * np.pi / 12))
        rate *= np.exp(np.interp(hour, np.arange(0, 25, 2), rng.normal(0, WANDER, 13)))
        return 300 * (rng.choice(len(hour), count, p=rate / rate.sum()) + rng.random(count))

    def _items(self, user: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """From the whole site, from one of a user's two tastes, or from their own favourites."""
        mood, place = rng.random(len(user)), rng.random(len(user))
        place = np.where(mood < 0.15, _trait(user, 5 + rng.integers(8, size=len(user))), place)
        taste = (_trait(user, 3 + (mood * 1000).astype(int) % 2) ** 2 * TASTES).astype(int)
        total = np.append(0, np.cumsum(self.popularity * rng.lognormal(0, 0.2, self.items)))
        edges = np.linspace(0, self.items, TASTES + 1).astype(int)
        low, high = (np.where(mood < 0.5, edges[taste + n], n * self.items) for n in (0, 1))
        drawn = np.searchsorted(total, total[low] + place * (total[high] - total[low]), "right") - 1
        favourite = low + (place * (high - low)).astype(int)
        return np.minimum(np.where(mood < 0.15, favourite, drawn), self.items - 1)


def _trait(user: np.ndarray, trait: int | np.ndarray) -> np.ndarray:
    """A number from 0 to 1 that a user keeps."""
    return mix((user * 16 + trait + 1).astype(np.uint64)) / 2.0**64


def _choose(shares: dict[str, float], draws: np.ndarray) -> np.ndarray:
    edges = np.cumsum([*shares.values()])
    return np.minimum(np.searchsorted(edges, draws * edges[-1]), len(edges) - 1)


def _user_ids(user: np.ndarray) -> pa.Array:
    digits = mix(~user.astype(np.uint64))[:, None] >> np.arange(0, 64, 4, dtype=np.uint64)
    return pa.array(_HEX[digits & np.uint64(15)].view("S16").ravel()).cast(pa.string())


def site_log(size: str, days: int, seed: int) -> Path:
    """The folder of the site's first `days` days, which are drawn once and kept."""
    (folder := KEPT / f"site-{size}-{seed}").mkdir(parents=True, exist_ok=True)
    site = Site(size, seed)
    for number in range(days):
        if not (file := folder / f"{FIRST_DAY + dt.timedelta(number)}.parquet").exists():
            pq.write_table(site.day(number), draft := file.with_name("_draft"), compression="zstd")
            draft.rename(file)
    return folder


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.site", description=__doc__)
    parser.add_argument("size", choices=SIZES)
    parser.add_argument("--days", type=int, default=92)
    parser.add_argument("--seed", type=int, default=2027)
    print(site_log(**vars(parser.parse_args())))

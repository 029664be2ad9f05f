"""A small generated shop, and a whole benchmark in one call."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from recdq.benchmark import stages
from recdq.events.coded import Events
from recdq.settings.load import validate

DAY = 86_400_000_000
QUICK_BPR = {"bpr": {"epochs": 6}}


def events_of(user, item, day=None, rating=None, part=None):
    user_ids, user = np.unique(np.asarray(user).astype(str), return_inverse=True)
    item_ids, item = np.unique(np.asarray(item).astype(str), return_inverse=True)
    return Events(
        user.astype(np.int32),
        item.astype(np.int32),
        pa.array(user_ids.tolist(), pa.string()),
        pa.array(item_ids.tolist(), pa.string()),
        time=None if day is None else np.asarray(day, np.int64) * DAY,
        day=None if day is None else np.asarray(day, np.int32),
        rating=None if rating is None else np.asarray(rating, np.float32),
        part=None if part is None else np.asarray(part, np.int8),
    )


def shop_columns(users=300, items=240, per_user=40, seed=0, tastes_change=False, fashions=False):
    """Each user buys mostly from one of eight aisles over 70 days, with repeats and tied times."""
    rng = np.random.default_rng(seed)
    user = np.arange(users).repeat(per_user)
    day = rng.integers(70, size=len(user))
    aisle = user % 8
    if tastes_change:
        aisle = np.where(day < 42, rng.integers(8, size=users)[user], aisle)
    loyal = rng.random(len(user)) < rng.uniform(0.5, 1, users)[user]
    aisle = np.where(loyal, aisle, rng.integers(8, size=len(user)))
    item = aisle + 8 * (rng.random(len(user)) ** 1.5 * (items // 8)).astype(int)
    if fashions:  # each of an aisle's items has its few weeks
        in_fashion = aisle + 8 * (
            (day / 4 + rng.normal(0, 2, len(user))).astype(int) % (items // 8)
        )
        item = np.where(rng.random(len(user)) < 0.4, in_fashion, item)
    rating = rng.choice([2, 4, 5], len(user), p=[0.15, 0.4, 0.45])
    return {"user": user, "item": item, "day": 19_000 + day, "rating": rating}


def shop(**options):
    return events_of(**shop_columns(**options))


def untimed(events):
    return replace(events, time=None, day=None)


def settings_of(seed=0, min_core=5, **benchmark):
    benchmark = {"models": "ease", "recipes": "vanilla"} | benchmark
    values = {"dataset": "shop", "device": "cpu", "seed": seed, "min_core": min_core}
    return validate(values | {"structure": {"rank": 8}, "benchmark": benchmark})


def benchmark(events, settings, folder, tuned=None, keep=None):
    stages.train(settings, folder, stages.split(events, settings, folder), tuned or {}, keep)
    table, summary = stages.compare(settings, folder)
    return table.to_pandas(), summary


def arms_of(summary):
    return {arm.key: arm for arm in summary.arms}


def pairs(entries):
    return set(zip(entries.user.tolist(), entries.item.tolist(), strict=True))

"""A generated shop log, for the demo and for trying the alerts."""

import datetime as dt

import numpy as np
import pandas as pd

AISLES = 30
COUNTRIES = {"UK": 0.55, "DE": 0.25, "FR": 0.15, "NL": 0.05}
WEEKLY_RHYTHM = (0.95, 0.85, 0.85, 0.95, 1.15, 1.35, 0.9)
PLATFORMS = {"web": 0.5, "android": 0.3, "ios": 0.2}
EVENT_TYPES = {"view": 0.7, "cart": 0.2, "purchase": 0.1}
KEEPS_PLATFORM = 0.85  # of a user's days
DAYS_BETWEEN_RELEASES = 30


def shop_log(
    first: dt.date, days: int, seed: int = 0, visitors: int = 330, items: int = 1200
) -> pd.DataFrame:
    """Baskets with a weekly rhythm, growth, busy and slow days, newcomers and new products.

    A shopper picks from their favourites, from two aisles that they like, or from whatever is
    popular, and some shoppers are much more set in their ways than others.
    """
    rng = np.random.default_rng(seed)
    shoppers = visitors * (9 + days // 12)
    joins = np.maximum(rng.uniform(-110, days, shoppers), 0)
    appetite = rng.lognormal(0, 0.9, shoppers)
    habit = rng.beta(4, 2.5, shoppers)
    country = rng.choice(list(COUNTRIES), shoppers, p=list(COUNTRIES.values()))

    popularity = rng.permutation(1 / (np.arange(items) + 15.0))
    launch = np.where(rng.random(items) < 0.15, rng.uniform(0, max(days, 200), items), 0)
    aisle = np.arange(items) * AISLES // items
    likes = rng.integers(AISLES, size=(shoppers, 2))

    def pick(weight: np.ndarray, aisles: np.ndarray) -> np.ndarray:
        """By weight within each given aisle, or in the whole shop for aisle -1."""
        cumulative = np.concatenate(([0], np.cumsum(weight)))
        edges = cumulative[np.searchsorted(aisle, np.arange(AISLES + 1))]
        low = np.where(aisles < 0, 0, edges[aisles])
        high = edges[np.where(aisles < 0, -1, aisles + 1)]
        return np.searchsorted(cumulative, rng.uniform(low, high), side="right") - 1

    favourites = pick(popularity * (launch == 0), np.tile(likes, 5))
    nights = []
    for day in range(days):
        date = first + dt.timedelta(day)
        demand = WEEKLY_RHYTHM[date.weekday()] * (1 + 0.002 * day) * rng.lognormal(0, 0.06)
        keenness = appetite * (joins <= day) * np.exp(-np.maximum(day - joins, 0) / 250)
        chance = np.minimum(keenness * visitors * demand / keenness.sum(), 0.9)
        visiting = np.flatnonzero(rng.random(shoppers) < chance)
        basket = np.ceil(rng.lognormal(1.5, 0.8, len(visiting))).astype(int)
        user = np.repeat(visiting, basket)
        popularity *= rng.lognormal(0, 0.03, items)
        mood = rng.random(len(user)) / habit[user]
        aisles = np.where(mood < 1, likes[user, rng.integers(2, size=len(user))], -1)
        item = pick(popularity * (launch <= day), aisles)
        item = np.where(mood < 0.3, favourites[user, rng.integers(10, size=len(user))], item)
        seconds = np.repeat(rng.integers(6 * 3600, 22 * 3600, len(visiting)), basket)
        guest = np.repeat(rng.random(len(visiting)) < 0.04, basket)
        columns = {
            "user_id": pd.Series(user).map("u{:05d}".format).mask(guest),
            "item_id": pd.Series(item).map("p{:04d}".format),
            "timestamp": pd.Timestamp(date)
            + pd.to_timedelta(seconds + rng.integers(600, size=len(user)), "s"),
            "country": country[user],
        }
        nights.append(pd.DataFrame(columns))
    return pd.concat(nights, ignore_index=True)


def with_tracker_columns(log: pd.DataFrame, user: str, time: str, seed: int) -> pd.DataFrame:
    """A platform that a user mostly keeps, an event type, and an app version that rolls out."""
    rng, users = np.random.default_rng(seed), pd.factorize(log[user])[0]
    day = (log[time] - log[time].min().floor("D")).dt.days.to_numpy()
    visits = pd.factorize(users * 1000 + day)[0]

    def draw(shares: dict[str, float], count: int) -> np.ndarray:
        return rng.choice([*shares], count, p=[*shares.values()])

    own, other = draw(PLATFORMS, users.max() + 1)[users], draw(PLATFORMS, visits.max() + 1)[visits]
    keeps = (rng.random(visits.max() + 1) < KEEPS_PLATFORM)[visits] & (users >= 0)
    release = (
        np.maximum(day - rng.exponential(4, users.max() + 1)[users], 0) // DAYS_BETWEEN_RELEASES
    )
    return log.assign(
        platform=np.where(keeps, own, other),
        event_type=draw(EVENT_TYPES, len(log)),
        app_version=[f"5.{number:.0f}" for number in release],
    )

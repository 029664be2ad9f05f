"""Incidents planted in a day's rows with pandas alone. A bad row's `n` starts with "bad"."""

import numpy as np
import pandas as pd


def spoilt(rows, chosen, **columns):
    changes = {name: rows[name].mask(chosen, values) for name, values in columns.items()}
    return rows.assign(**changes, n=rows["n"].mask(chosen, "bad-" + rows["n"]))


def with_more(rows, more):
    return pd.concat(
        [rows, more.assign(n=[f"bad-{n}" for n in range(len(more))])], ignore_index=True
    )


def hour(rows):
    return rows["timestamp"].dt.hour


def some_users(rows, share):
    users = rows["user_id"].dropna().unique()
    return np.random.default_rng(0).permutation(users)[: round(share * len(users))]


def swapped(rows, share):
    users = some_users(rows, share)
    others = rows["user_id"].map(dict(zip(users, np.roll(users, 1), strict=True)))
    return spoilt(rows, others.notna(), user_id=others)


def retried(rows):
    ios = rows[(rows["platform"] == "ios") & rows["user_id"].notna()]
    return with_more(rows, ios.assign(timestamp=ios["timestamp"] + pd.Timedelta("1s")))


def released(rows):
    updated = (rows["platform"] == "android") & (hour(rows) >= 14)
    return spoilt(rows, updated, item_id="x_" + rows["item_id"], app_version="7.0")


def bots(rows, accounts=4, items=None):
    rng, more = np.random.default_rng(0), rows.sample(len(rows) // 10, random_state=0)
    picks = (
        [f"p{n:04d}" for n in rng.integers(400, size=len(more))]
        if items is None
        else items(len(more))
    )
    return with_more(
        rows, more.assign(user_id=[f"u9999{n % accounts}" for n in range(len(more))], item_id=picks)
    )


def rekeyed(rows):
    items = np.random.default_rng(0).permutation([f"p{n:04d}" for n in range(400)])[:120]
    others = rows["item_id"].map(dict(zip(items, np.roll(items, 1), strict=True)))
    return spoilt(rows, others.notna(), item_id=others)


def spiked(rows):
    rng, quiet = np.random.default_rng(0), rows["item_id"].value_counts().index[-10:]
    return spoilt(
        rows, rng.random(len(rows)) < 0.2, item_id=pd.Series(rng.choice(quiet, len(rows)))
    )


def shilled(rows):
    more = rows.sample(60, random_state=0).assign(user_id=[f"u9{n:04d}" for n in range(60)])
    best = rows["item_id"].value_counts().index
    return with_more(
        rows, pd.concat([more.assign(item_id=item) for item in (best[-1], best[0], best[3])])
    )


def on_ios(rows):
    return rows["platform"] == "ios"


IOS = {"platform": ["ios"]}
# Each one's change, kind, and what its record must say of its place.
INCIDENTS = {
    "the feed stops": (lambda r: r[hour(r) < 15], "missing_events", {"hours": ("15:00", "24:00")}),
    "an outage": (
        lambda r: r[~hour(r).between(10, 13)],
        "missing_events",
        {"hours": ("10:00", "14:00")},
    ),
    "an outage on one platform": (
        lambda r: r[(hour(r) < 13) | (r["platform"] != "web")],
        "missing_events",
        {"where": {"platform": ["web"]}},
    ),
    "rows lost at random": (
        lambda r: r.sample(frac=0.3, random_state=0),
        "missing_events",
        {"where": {}},
    ),
    "a tenth of the rows": (
        lambda r: r.sample(frac=0.12, random_state=0),
        "missing_events",
        {"where": {}},
    ),
    "a platform vanishes": (lambda r: r[~on_ios(r)], "missing_events", {"where": IOS}),
    "a type stops on a platform": (
        lambda r: r[~on_ios(r) | (r["event_type"] != "cart")],
        "missing_events",
        {"where": IOS | {"event_type": ["cart"]}},
    ),
    "times five hours early": (
        lambda r: spoilt(r, hour(r) >= 0, timestamp=r["timestamp"] - pd.Timedelta("5h")),
        "shifted_times",
        {"shift_hours": -5},
    ),
    "times truncated": (
        lambda r: spoilt(r, hour(r) >= 0, timestamp=r["timestamp"].dt.floor("D")),
        "shifted_times",
        {"where": {}},
    ),
    "retries": (retried, "duplicate_events", {"where": IOS}),
    "a join fans out": (lambda r: with_more(r, r.iloc[::4]), "duplicate_events", {"where": {}}),
    "a placeholder user": (
        lambda r: spoilt(r, r["user_id"].isin(some_users(r, 1 / 8)), user_id="0"),
        "placeholder_id",
        {"accounts": 1},
    ),
    "a placeholder item": (
        lambda r: spoilt(r, on_ios(r), item_id="undefined"),
        "placeholder_id",
        {"where": IOS | {"item_id": ["undefined"]}},
    ),
    "prefixed users": (
        lambda r: spoilt(r, on_ios(r) & r["user_id"].notna(), user_id="ios:" + r["user_id"]),
        "changed_user_ids",
        {"where": IOS},
    ),
    "users hashed anew": (
        lambda r: spoilt(r, on_ios(r) & r["user_id"].notna(), user_id="u7" + r["user_id"].str[2:]),
        "changed_user_ids",
        {"where": IOS},
    ),
    "a release prefixes items": (
        released,
        "changed_item_ids",
        {"where": {"app_version": ["7.0"]}, "hours": ("14:00", "24:00")},
    ),
    "items re-keyed": (rekeyed, "changed_item_ids", {"whole_slice": True}),
    "users swapped": (lambda r: swapped(r, 0.2), "wrong_users", {"where": {}}),
    "bots": (bots, "bots", {"accounts": 4}),
    "a scraper": (
        lambda r: bots(r, 1, lambda rows: [f"p{n:04d}" for n in range(rows)]),
        "bots",
        {"accounts": 1},
    ),
    "ten items spike": (spiked, "item_spike", {}),
    "shilling": (shilled, "item_spike", {"accounts": 60}),
    "an empty column": (
        lambda r: spoilt(r, hour(r) >= 0, country=None),
        "changed_column",
        {"where": {"country": [None]}},
    ),
    "a column is gone": (
        lambda r: spoilt(r, hour(r) >= 0).drop(columns="price"),
        "changed_column",
        {"where": {"price": [None]}},
    ),
    "a renamed type": (
        lambda r: spoilt(r, r["event_type"] == "cart", event_type="basket"),
        "changed_column",
        {"where": {"event_type": ["basket"]}},
    ),
    "cents on one platform": (
        lambda r: spoilt(r, on_ios(r), price=100 * r["price"]),
        "changed_column",
        {"where": IOS | {"price": []}},
    ),
    "sign-in fails": (
        lambda r: spoilt(r, on_ios(r), user_id=None),
        "changed_column",
        {"where": IOS | {"user_id": [None]}},
    ),
}
# Those whose bad rows can be told from the good, with the least precision and recall.
TOLD_APART = dict.fromkeys(
    [
        "retries",
        "a join fans out",
        "a placeholder user",
        "prefixed users",
        "a release prefixes items",
        "bots",
        "shilling",
        "a renamed type",
    ],
    (0.95, 0.9),
) | {"users swapped": (0.8, 0.5)}

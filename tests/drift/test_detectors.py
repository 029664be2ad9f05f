"""Each detector's values, beside a plain reading of its definition in pandas."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from recdq.drift.day_shapes import emptiest
from recdq.drift.detectors import detectors, signals
from recdq.drift.monitor import Monitor
from recdq.drift.past import Past
from recdq.drift.tallies import Tallies
from recdq.night.reading import open_night
from tests.drift.planted import bots, released, retried, spoilt, with_more
from tests.site import NIGHT, day


@pytest.fixture
def night(site):
    """A night with a little of every fault, its known users' rows, their history, and its case."""
    old = site.of(day(-1)).dropna().head(90)
    rows = bots(released(retried(site.of(NIGHT))))
    rows = with_more(
        rows,
        pd.concat([rows.head(70), old.assign(timestamp=old["timestamp"] + pd.Timedelta("1D"))]),
    )
    rows = spoilt(
        rows, rows["country"] == "FR", country=None, timestamp=rows["timestamp"].dt.floor("h")
    )
    site.put(NIGHT, rows)
    log = open_night(settings := site.settings(), NIGHT, Past())
    case = Monitor(log, Past(), settings, Tallies(log.place)).tonight()
    rows = rows.sort_values(
        ["user_id", "timestamp"], kind="stable", na_position="first"
    ).reset_index(drop=True)
    user, time = rows["user_id"].fillna(""), rows["timestamp"]
    by_pause = time.diff() > pd.Timedelta("30min")
    by_clock = time.dt.floor("10min").diff() > pd.Timedelta(0)
    visit = ((user != user.shift()) | by_pause.where(user != "", by_clock)).cumsum()
    rows = rows.assign(visit=visit, weight=1 / visit.map(visit.value_counts()))
    history = pd.concat(map(site.of, map(day, range(-28, 0)))).dropna(subset="user_id")
    return rows, rows.dropna(subset="user_id"), history, case


def share(rows, chosen, weight="weight"):
    return np.average(chosen, weights=rows[weight] if isinstance(weight, str) else weight)


def delays(known):
    return known.groupby(["user_id", "item_id"])["timestamp"].diff().dt.total_seconds()


def comings(known):
    return 1 + known.groupby("user_id")["timestamp"].agg(
        lambda times: times.dt.floor("5min").nunique()
    )


def popularity(history):
    """Each item's share of the history's entries, overall and decayed, as a frame."""
    entries = history.assign(date=history["timestamp"].dt.floor("D")).drop_duplicates(
        ["user_id", "item_id", "date"]
    )
    recent = (
        (0.5 ** ((pd.Timestamp(NIGHT) - entries["date"]).dt.days / 2))
        .groupby(entries["item_id"])
        .sum()
    )
    counts = entries["item_id"].value_counts()
    return pd.DataFrame({"all": counts / counts.sum(), "recent": recent / recent.sum()})


def entries_of(known):
    entries = known.drop_duplicates(["user_id", "item_id"])
    return entries.assign(weight=entries.groupby("user_id")["item_id"].transform("size") ** -0.5)


def popularity_fit(rows, known, history):
    usual, entries = popularity(history), entries_of(known)
    entries = entries[entries["item_id"].isin(usual.index)]
    return share(
        entries, np.log(entries["item_id"].map(0.475 * usual.sum(axis=1) * len(usual) + 0.05))
    )


def fresh_surprise(rows, known, history):
    entries, users = entries_of(known), history.groupby("item_id")["user_id"].nunique()
    chance = (entries["item_id"].map(users).fillna(0) + 0.5) / (history["user_id"].nunique() + 1)
    return share(entries, -np.log(chance))


def replayed(rows, known, history):
    def keys(frame):
        return list(
            zip(
                frame["user_id"],
                frame["item_id"],
                frame["timestamp"].dt.strftime("%M:%S"),
                strict=True,
            )
        )

    yesterday = set(keys(history[history["timestamp"].dt.date == day(-1)]))
    return share(known, [key in yesterday for key in keys(known)])


def broken_visits(rows, known, history):
    each = known.groupby("user_id")["visit"].agg(["nunique", "size"]).query("size > 1")
    return ((each["nunique"] - 1) / (each["size"] - 1)).mean()


def newcomers(known, history):
    return known[~known["user_id"].isin(history["user_id"])]


ORACLES = {
    "volume": lambda rows, known, history: len(known),
    "events_per_user": lambda rows, known, history: stats.gmean(known["user_id"].value_counts()),
    "anonymous_share": lambda rows, known, history: rows["user_id"].isna().mean(),
    "repeat_share": lambda rows, known, history: share(
        known, delays(known) == 0, known["weight"] ** 0.5
    ),
    "retry_share": lambda rows, known, history: share(
        known, delays(known) == 1, known["weight"] ** 0.5
    ),
    "replayed_share": replayed,
    "round_time_share": lambda rows, *_: share(
        rows, rows["timestamp"] == rows["timestamp"].dt.floor("15min")
    ),
    "empty_share": lambda rows, known, history: share(rows, rows["country"].isna()),
    "value_share": lambda rows, known, history: known.loc[
        known["country"] == "FR", "user_id"
    ].nunique(),
    "item_form_share": lambda rows, *_: (
        rows["item_id"].drop_duplicates().str.startswith("x_").mean()
    ),
    "top_item_share": lambda rows, known, history: (
        known["item_id"].value_counts(normalize=True).max()
    ),
    "top_account_share": lambda rows, known, history: (
        known["user_id"].value_counts(normalize=True).max()
    ),
    "busiest_account": lambda rows, known, history: comings(known).max(),
    "busiest_new_account": lambda rows, known, history: comings(newcomers(known, history)).max(),
    "unknown_user_share": lambda rows, known, history: (
        newcomers(known, history)["user_id"].nunique() / known["user_id"].nunique()
    ),
    "unknown_item_share": lambda rows, known, history: (
        1 - known["item_id"].drop_duplicates().isin(history["item_id"]).mean()
    ),
    "popularity_fit": popularity_fit,
    "fresh_surprise": fresh_surprise,
    "broken_visit_share": broken_visits,
    "vanished_days": lambda rows, known, history: 0,
}


def readings_of(case):
    judged = (each.judge(case) for name, each in detectors().items() if name != "ratings")
    return {finding.reading.key: finding.reading for findings in judged for finding in findings}


def test_values_follow_their_definitions(night):
    *frames, case = night
    readings = readings_of(case)
    expected = {name: oracle(*frames) for name, oracle in ORACLES.items()}
    assert {name: readings[name].value for name in ORACLES} == pytest.approx(expected, rel=1e-4)
    assert readings.keys() <= signals().keys()


def test_the_gain_of_the_most_risen_item(night):
    _, known, history, case = night
    entries = entries_of(known)
    users = entries["item_id"].value_counts()
    expected = popularity(history).max(axis=1).reindex(users.index, fill_value=0) * len(entries)
    gain = (users - expected - 2 * (expected + 0.5) ** 0.5).max() / known["user_id"].nunique()
    assert case.measured["spikes"][-1, 1] == pytest.approx(gain)


def test_an_account_s_evidence_of_picking_by_chance(night):
    _, known, history, case = night
    entries, usual = entries_of(known), popularity(history)
    others = (entries["item_id"].map(entries["item_id"].value_counts()) - 1) / len(entries)
    popular = (
        0.8 * entries["item_id"].map(0.475 * usual.sum(axis=1) + 0.05 / len(usual)) + 0.2 * others
    )
    each = (
        (-np.log(popular * len(usual)))
        .groupby(entries["user_id"])
        .agg(["sum", "size"])
        .query("size <= 12")
    )
    found = detectors()["random_picks"].evidence_of_chance(case.sample)
    found = pd.Series(found, case.sample.traffic.rows.users.text.to_pylist())
    assert found[each.index].to_numpy() == pytest.approx(each["sum"].to_numpy())


def test_the_odds_that_a_night_is_its_user_s_own_are_honest(night):
    """Of nights that are someone else's, at most a share 1/k can have odds of k or more."""
    from recdq.drift.ownership import log_odds_of_own
    from recdq.drift.tastes import returning_users

    sample = night[-1].sample
    users = np.sort(returning_users(sample))
    own = log_odds_of_own(sample, users)
    sample.past_user[users], _ = np.roll(sample.past_user[users], 1), sample.memo.clear()
    others = log_odds_of_own(sample, users)
    assert np.mean(others > np.log(10)) <= 0.1 < 0.5 < np.mean(own > np.log(10))


def test_the_mean_rating_weighs_each_visit_by_the_root_of_its_size(site):
    for date in map(day, range(-15, 1)):
        rows = site.of(date).dropna().drop_duplicates("user_id", keep="first")
        rows = pd.concat(
            [
                rows.assign(rating=4.0),
                *[rows.head(50).assign(item_id=f"p000{n}", rating=4.0) for n in range(3)],
            ]
        )
        rows.assign(
            rating=rows["rating"].mask(
                (date == NIGHT) & rows["user_id"].duplicated(keep=False), 1.0
            )
        ).to_csv(f"{date}.csv", index=False)
    night, users = site.run(log="2024-*.csv"), rows["user_id"].nunique()
    (reading,) = (reading for reading in night.drift.readings if reading.name == "mean_rating")
    assert reading.value == pytest.approx((50 * 2 * 1 + (users - 50) * 4) / (50 * 2 + users - 50))
    assert reading.drifting and "rating" in night.incidents[0].where


@pytest.mark.parametrize("seed", range(5))
def test_the_emptiest_stretch_is_the_one_that_a_g_test_finds(seed):
    rng = np.random.default_rng(seed)
    shape = rng.dirichlet(np.full(96, 5))
    visits = rng.multinomial(400, shape).astype(float)
    visits[40:52] = rng.binomial(visits[40:52].astype(int), 0.2)
    start, end = np.triu_indices(97, 1)
    seen, usual = (np.append(0, np.cumsum(each)) for each in (visits, shape))
    inside, p, total = seen[end] - seen[start], usual[end] - usual[start], visits.sum()
    thin = (inside * (1 - p) < 0.6 * (total - inside) * p) & (p < 0.999)
    counts = np.array([inside, total - inside])[:, thin]
    expected = total * np.array([p, 1 - p])[:, thin]
    g = stats.power_divergence(counts, expected, lambda_="log-likelihood").statistic
    found = emptiest(visits[None], shape[None], np.array([np.inf]))[0, 1]
    assert found == pytest.approx(
        [g.max(), start[thin][g.argmax()], end[thin][g.argmax()]], abs=0.01
    )

"""Event types, the row filter, and what counts as a positive."""

import datetime as dt
from pathlib import Path

import pandas as pd
import pytest

from recdq.errors import InputError
from recdq.events import read_events
from recdq.events.read import read_log
from recdq.matrix.entries import merge_repeats
from recdq.night.reading import open_window
from recdq.settings import load_settings
from recdq.sources.files import to_date, to_day
from recdq.validation.checks import Context, run_checks

CLICKS = """user,item,eventType,time
ann,liked,LIKE,2024-01-01
ann,seen,VIEW,2024-01-01
ann,seen too,VIEW,2024-01-01
ann,regretted,LIKE,2024-01-01
ann,regretted,UNLIKE,2024-01-02
ann,forgiven,UNLIKE,2024-01-01
ann,forgiven,LIKE,2024-01-02
ann,liked,VIEW,2024-01-02
"""


def positives(content, **options):
    Path("log.csv").write_text(content)
    events = read_events(settings := load_settings(log="log.csv", **options))
    entries = merge_repeats(events).positives(settings.positive_threshold)
    return set(events.item_ids.take(entries.item).to_pylist())


@pytest.mark.parametrize(
    ("options", "items"),
    [
        ({}, {"liked", "seen", "seen too", "regretted", "forgiven"}),
        ({"positive_events": "like"}, {"liked", "regretted", "forgiven"}),
        ({"ignored_events": "view,unlike"}, {"liked", "regretted", "forgiven"}),
        ({"positive_events": "like", "negative_events": "unlike"}, {"liked", "forgiven"}),
        ({"negative_events": "unlike"}, {"liked", "seen", "seen too", "forgiven"}),
    ],
)
def test_the_latest_positive_or_negative_event_stands(options, items):
    assert positives(CLICKS, **options) == items


def test_ratings_counts_and_clicks():
    assert positives("user,item,stars\n1,a,3\n1,b,3.5\n") == {"b"}
    plays = "user,item,plays\n1,a,1\n1,b,250\n"
    assert positives(plays) == {"a", "b"}
    assert positives(plays, rating="plays", positive_above=1) == {"b"}
    mixed = "user,item,action,rating\n1,a,view,\n1,b,rate,2\n1,c,rate,5\n1,d,buy,\n"
    assert positives(mixed, ignored_events="view,buy") == {"c"}
    assert positives(mixed, positive_events="buy") == {"d"}


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"positive_events": "like", "ignored_events": "unlike"}, "not listed.*They are 'VIEW'"),
        ({"positive_events": "buy"}, "left out, and their event types are '(LIKE|VIEW)'"),
        ({"positive_events": "like", "event": "kind"}, "no column 'kind'.*--event"),
        ({"where": "user = bob"}, "None of the 8 rows in log.csv meets `where`"),
        ({"where": "item > 0"}, "8 of 8 rows have text where `where` needs a number"),
        ({"where": "price > 0"}, "no column 'price'"),
    ],
)
def test_a_meaning_that_does_not_fit_the_log_is_refused(options, says):
    with pytest.raises(InputError, match=says):
        positives(CLICKS, **options)


@pytest.mark.parametrize(
    ("renamed", "options", "failed"),
    [
        (0, {}, []),
        (50, {}, ["volume"]),
        (48, {}, ["volume"]),
        (20, {"ignored_events": "view"}, ["event_types"]),
    ],
)
def test_a_renamed_event_type_does_not_pass_for_a_quiet_night(renamed, options, failed):
    rows = ["user,item,event,time"]
    for day in range(1, 11):
        types = ["purchase"] * (day == 10) * renamed + ["buy"] * 50
        rows += [f"{n},{day},{kind},2024-03-{day:02}" for n, kind in enumerate(types[:50])]
        rows += [f",,view,2024-03-{day:02}"] * 500 + ["1,1,view,never", "1,1,view,2999-01-01"] * 50
    Path("log.csv").write_text("\n".join(rows) + "\n")
    settings = load_settings(log="log.csv", positive_events="buy", **options)
    night = to_day(dt.date(2024, 3, 10))
    assert read_log(settings).last_day() == night
    checks = run_checks(open_window(settings, to_date(night)), settings, Context(quiet_night=50))
    assert [check.name for check in checks if not check.passed] == failed


def test_public_logs_agree_with_pandas(real_logs):
    retail = pd.concat(map(pd.read_csv, (real_logs / "online-retail").glob("2011-03-*")))
    sales = load_settings(log=f"{real_logs}/online-retail/2011-03-*", where="Quantity > 0")
    assert len(read_events(sales)) == retail.query("Quantity > 0")["CustomerID"].count()

    clicks = pd.read_csv(path := real_logs / "deskdrop.csv.gz")
    keen = load_settings(log=path, positive_events="like,comment created")
    assert len(read_events(keen)) == clicks["eventType"].isin(["LIKE", "COMMENT CREATED"]).sum()


def test_nights_are_not_compared_across_a_change_of_meaning():
    changes = [{}, {"where": "quantity > 0"}, {"positive_events": "a"}, {"ignored_events": "a"}]
    assert len({load_settings(**change).basis for change in changes}) == len(changes)
    assert len({load_settings(positive_events=names).basis for names in ("a,b", "b,a")}) == 1

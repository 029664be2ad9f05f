import datetime as dt

import numpy as np
import pandas as pd
import pytest
import yaml

from recdq.errors import InputError
from recdq.night.reading import open_window
from recdq.settings import load_settings
from recdq.validation.checks import Context, run_checks

TONIGHT = dt.date(2024, 3, 10)


def day_of_rows(date, rows=400):
    rng = np.random.default_rng(date.day)
    columns = {
        "user": pd.Series(rng.integers(60, size=rows).astype(str)).mask(rng.random(rows) < 0.4),
        "item": rng.integers(40, size=rows).astype(str),
        "rating": rng.integers(1, 6, rows),
        "time": (pd.Timestamp(date) + pd.to_timedelta(rng.integers(24, size=rows), "h")).astype(
            str
        ),
        "price": rng.uniform(1, 9, rows).round(2),
    }
    return pd.DataFrame(columns)


@pytest.fixture
def failures(tmp_path):
    """The failed checks of a folder of ten days, after `change` is made to one of them."""

    def check(change, expectations=(), days_ago=0, closed=False):
        (tmp_path / "log").mkdir(exist_ok=True)
        for age in range(10):
            date = TONIGHT - dt.timedelta(age)
            rows = change(day_of_rows(date)) if age == days_ago else day_of_rows(date)
            rows.to_csv(tmp_path / "log" / f"{date}.csv", index=False)
        (tmp_path / "recdq.yaml").write_text(
            yaml.dump({"checks": {"expectations": list(expectations)}})
        )
        settings = load_settings(log=tmp_path / "log")
        checks = run_checks(
            open_window(settings, TONIGHT), settings, Context(closed, quiet_night=400)
        )
        return {check.name: check.message for check in checks if not check.passed}

    return check


def a_tenth(column, value):
    return lambda rows: rows.assign(**{column: rows[column].mask(rows.index % 10 == 0, value)})


BREAKS = [
    ("columns", lambda rows: rows.drop(columns="item"), "no item column"),
    ("columns", lambda rows: rows.drop(columns="rating"), "no column 'rating'"),
    ("user_ids", lambda rows: rows.assign(user=None), "400 of 400 rows have no id in 'user'"),
    ("item_ids", a_tenth("item", None), "40 of 400 rows have no id in 'item'"),
    ("exact_ids", a_tenth("user", "8.8453E+18"), "40 of 400 rows have an id in 'user' or 'item'"),
    ("ratings", lambda rows: rows.assign(rating=rows["rating"] * 20), "--positive-above"),
    ("times", a_tenth("time", "1970-01-01"), "before 1990 or in the future"),
    ("times", a_tenth("time", "2024-09-10"), "before 1990 or in the future"),
    ("times", lambda rows: rows.assign(time="?"), "no readable time"),
    ("repeats", lambda rows: pd.concat([rows, rows]), "loaded twice"),
    ("volume", lambda rows: rows.head(6), "6 rows for the night"),
]


@pytest.mark.parametrize(("name", "change", "says"), BREAKS)
def test_a_broken_night_fails_its_check_and_no_other(failures, name, change, says):
    failed = failures(change)
    assert list(failed) == [name]
    assert says in failed[name]
    assert "2024-03-10.csv" in failed[name]


@pytest.mark.parametrize("change", [change for _, change, _ in BREAKS])
def test_an_earlier_broken_night_does_not_fail_tonight(failures, change):
    assert failures(change, days_ago=3) == {}


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows,
        lambda rows: rows.head(100),
        lambda rows: pd.concat([rows, rows.head(100)]),
        lambda rows: rows.head(50).assign(item=[None, *rows["item"][1:50]]),
    ],
)
def test_ordinary_untidiness_passes(failures, change):
    assert failures(change) == {}


def test_a_closed_day_may_be_nearly_empty(failures):
    assert failures(lambda rows: rows.head(6), closed=True) == {}


def test_users_expectations_see_the_log_s_own_columns(failures):
    between = {
        "type": "expect_column_values_to_be_between",
        "kwargs": {"column": "price", "min_value": 0},
    }
    pattern = {
        "type": "expect_column_values_to_match_regex",
        "kwargs": {"column": "item", "regex": r"^\d+$"},
    }
    assert failures(lambda rows: rows, [between, pattern]) == {}
    failed = failures(a_tenth("price", -1), [between | {"name": "prices"}, pattern])
    assert list(failed) == ["prices"]
    assert "40 of 400 rows" in failed["prices"]


def test_an_expectation_that_cannot_run_is_never_a_pass(failures):
    mean = {
        "type": "expect_column_mean_to_be_between",
        "kwargs": {"column": "price", "min_value": 0},
    }
    (message,) = failures(lambda rows: rows.assign(price="free"), [mean]).values()
    assert "could not be evaluated" in message
    with pytest.raises(InputError, match="expect_miracles"):
        failures(lambda rows: rows, [{"type": "expect_miracles"}])


@pytest.mark.parametrize(
    "log",
    ["amazon.tsv.gz", "deskdrop.csv.gz", "ml-100k.inter", "ml-1m-half.dat.gz", "online-retail"],
)
def test_public_logs_pass_by_default(real_logs, log):
    settings = load_settings(log=real_logs / log)
    checks = run_checks(open_window(settings, None), settings, Context())
    assert len(checks) >= 7
    assert [check for check in checks if not check.passed] == []

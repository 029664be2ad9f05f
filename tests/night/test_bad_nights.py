"""Bad rows are weighed against their own night, however the log is kept."""

import json
from pathlib import Path

import pandas as pd
import pytest

QUICK = ("--skip", "structure,benchmark", "--store", "store", "--window-days", "14")


def failed_checks(date):
    (record,) = Path("store").glob(f"*/nights/{date}.json")
    return [
        check["name"] for check in json.loads(record.read_text())["checks"] if not check["passed"]
    ]


@pytest.fixture
def rows(shop_rows):
    """With enough earlier days that half of a night is under 1% of the file."""
    earlier = [
        shop_rows.assign(timestamp=shop_rows["timestamp"] - pd.Timedelta(days=26 * n))
        for n in (3, 2, 1)
    ]
    return (
        pd.concat([*earlier, shop_rows])
        .sort_values("timestamp")
        .astype({"timestamp": str})
        .reset_index(drop=True)
    )


@pytest.mark.parametrize("which", ["every other", "the last half", "all"])
@pytest.mark.parametrize("order", [1, -1])
def test_unreadable_times_in_one_file_fail_the_night_of_the_rows_around_them(
    call, rows, which, order
):
    tonight = rows.index[rows["timestamp"] >= "2024-01-26"]
    rows.loc[
        {
            "every other": tonight[::2],
            "the last half": tonight[len(tonight) // 2 :],
            "all": tonight,
        }[which],
        "timestamp",
    ] = "?"
    rows[::order].to_csv("log.csv", index=False)
    call("run", "log.csv", "--date", "2024-01-24", *QUICK)
    call("run", "log.csv", "--date", "2024-01-26", *QUICK, code=3)
    assert "times" in failed_checks("2024-01-26")


def test_so_do_rows_that_cannot_be_split(call, rows):
    lines = rows.to_csv(index=False).splitlines()
    lines[-200::2] = [f"{line},one field too many" for line in lines[-200::2]]
    Path("log.csv").write_text("\n".join(lines) + "\n")
    call("run", "log.csv", "--date", "2024-01-25", *QUICK)
    call("run", "log.csv", "--date", "2024-01-26", *QUICK, code=3)
    assert failed_checks("2024-01-26") == ["fields"]


def test_in_a_file_with_no_order_the_new_ones_are_tonight_s(call, rows):
    rows = rows.sample(frac=1, random_state=0)
    tonight = rows.index[rows["timestamp"] >= "2024-01-26"]
    rows.drop(tonight).to_csv("log.csv", index=False)
    call("run", "log.csv", "--date", "2024-01-25", *QUICK)
    rows.loc[tonight[::2], "timestamp"] = "?"
    rows.to_csv("log.csv", index=False)
    call("run", "log.csv", "--date", "2024-01-26", *QUICK, code=3)
    assert failed_checks("2024-01-26") == ["times"]


@pytest.mark.parametrize(("day", "window"), [(7, 14), (2, 14), (20, 1)])
def test_a_nearly_empty_night_fails_however_few_nights_came_before(call, shop, day, window):
    pd.read_csv(file := f"shop/2024-01-{day:02}.csv").head(22).to_csv(file, index=False)
    call("run", "shop", "--date", f"2024-01-{day:02}", *QUICK[:4], "--window-days", window, code=3)
    assert failed_checks(f"2024-01-{day:02}") == ["volume"]

"""`benchmark` and `evaluate` as users call them: from the command line, and from Python."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import recdq
from recdq.errors import InputError
from recdq.operations.evaluation import names_of
from tests.benchmark.shop import shop_columns
from tests.night.calling import call  # noqa: F401

DATE = "2022-03-18"  # the shop's last day


@pytest.fixture
def log():
    log = pd.DataFrame(shop_columns(users=2000)).drop(columns="rating")
    platform = log.user.mod(2).map({0: "<b>ios", 1: "web"})
    return log.assign(time=pd.to_datetime(log.pop("day"), unit="D"), platform=platform)


@pytest.fixture
def lists(log):
    """Perfect lists, and ones that give iOS items that do not exist."""
    best = log[log.time == DATE].drop_duplicates(["user", "item"])
    best = best.assign(rank=best.groupby("user").cumcount() + 1)
    broken = best.assign(item=best.item + 1000 * (best.platform != "web"))
    return {"live": best[["user", "item", "rank"]], "v2.1": broken[["user", "item", "rank"]]}


def test_the_command_and_the_function_agree_and_name_the_broken_platform(log, lists, call):  # noqa: F811
    log.to_parquet("log.parquet")
    lists["live"].to_parquet("live.parquet")
    lists["v2.1"].to_csv("v2.1.csv.gz", index=False)
    shared = ("evaluate", "log.parquet", "--date", DATE, "--slices", "platform", "--store", "store")
    said = call(*shared, "--lists", "live.parquet", "--lists", "v2.1.csv.gz", "--out", "out")
    assert said.startswith("Keep live: ") and "for platform=<b>ios" in said.splitlines()[0]
    assert "Clicks favour the lists that were shown" in said
    table = pd.read_parquet("out/comparison.parquet")
    ndcg = table[table.metric == "ndcg@10"].set_index(["lists", "segment"])
    assert ndcg.loc["v2.1", "platform=<b>ios"][["value", "verdict"]].tolist() == [0, "worse"]
    assert ndcg.loc["v2.1", "platform=web"][["value", "verdict"]].tolist() == [1, "level"]
    assert ndcg.loc["live"].verdict.isna().all()
    stored = json.loads(Path(f"store/log/evaluations/{DATE}.json").read_text())["summary"]
    assert (stored["metrics"]["ndcg@10"], stored["list_coverage"]) == (1, 1)
    assert stored["users"] == lists["live"].user.nunique()
    assert not [
        file for file in Path("store").rglob("*.parquet") if "user" in pd.read_parquet(file)
    ]

    for source, given in ((log, lists), ("log.parquet", ["live.parquet", Path("v2.1.csv.gz")])):
        found = recdq.evaluate(source, given, date=DATE, slices="platform")
        pd.testing.assert_frame_equal(found.comparison, table)
        pd.testing.assert_frame_equal(found.users, pd.read_parquet("out/users.parquet"))
    assert repr(found).startswith(said.splitlines()[0])
    assert "platform=&lt;b&gt;ios" in found._repr_html_() and "<b>" not in found._repr_html_()
    assert "lowest for platform=<b>ios" in call(*shared, "--lists", "v2.1.csv.gz").splitlines()[0]


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"date": "18/03/2022"}, "like 2011-06-15"),
        ({"days": 0}, "at least 1"),
        ({"lists": []}, "at least one set"),
        ({"lists": pd.DataFrame({"user": [1], "item": [1]})}, "user, item and rank"),
        ({"slice": "platform"}, "no option `slice`"),
    ],
)
def test_the_function_refuses_bad_calls(log, lists, change, says):
    with pytest.raises(InputError, match=says):
        recdq.evaluate(log, **{"lists": lists, "date": DATE} | change)


def test_files_of_one_name_are_told_apart():
    files = ["old/top.csv", "new/top.parquet", "new/top.parquet", "other"]
    assert names_of(files) == ["old/top", "new/top", "new/top#3", "other"]


def test_the_benchmark_function_returns_frames_and_saves_on_request(log):
    found = recdq.benchmark(
        log[log.user < 300], models="mostpop,ease", recipes="coherent", out="out"
    )
    assert found.recommendation.startswith("Keep EASE on all the data.")
    assert found.arms.segment.tolist() == ["all", "decile-1", "all"] * 2
    assert found.models.verdict.tolist()[1:] == ["worse"]
    assert len(found.table) == 4 * 11 * 8
    assert found._repr_html_().count("<table") == 2 and found.recommendation in repr(found)
    assert recdq.load_model("out/models/recommended").name == "ease"


@pytest.mark.parametrize("first", ["pass", "import recdq.benchmark.stages"])
def test_benchmark_is_a_function_and_a_package_in_either_order(first):
    code = f"""{first}
import recdq
from recdq import benchmark
import recdq.benchmark.metrics
print(callable(benchmark), benchmark is recdq.benchmark, recdq.benchmark.metrics.HEADLINE)"""
    said = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert said.split() == ["True", "True", "ndcg@10"]

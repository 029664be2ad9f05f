"""The commands as a user calls them: arguments in; output, files and an exit code out."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import recdq

QUICK = ("--store", "store", "--window-days", "14", "--skip", "structure,benchmark")


def test_score_writes_what_the_python_function_returns(call, shop, shop_rows):
    printed = json.loads(call("score", "shop", "--out", "out", "--json"))
    assert printed == json.loads(Path("out/summary.json").read_text())
    anonymous = shop_rows["user_id"].isna().sum()
    assert (printed["rows_read"], printed["rows_dropped"]) == (len(shop_rows), anonymous)
    assert printed["interactions"] + sum(printed["left_out"].values()) + anonymous == len(shop_rows)

    scores = recdq.score(shop_rows)
    pd.testing.assert_frame_equal(scores.users, pd.read_parquet("out/users.parquet"))
    pd.testing.assert_frame_equal(scores.interactions, pd.read_parquet("out/interactions.parquet"))
    assert scores.summary == printed | {"files": 0}
    assert list(scores.interactions) == ["user", "item", "rmse_sc"]
    assert list(scores.users)[:4] == ["user", "n_items", "surprise", "conditional_surprise"]


def test_init_writes_settings_that_run_needs_no_more_than(call, shop):
    for saturday in (6, 13, 20):
        Path(f"shop/2024-01-{saturday:02}.csv").unlink()
    assert "user = user_id" in call("init", "shop", "--window-days", "14")
    assert "--force" in call("init", "shop", code=2)
    night = json.loads(call("run", "--date", "2024-01-20", "--json"))
    assert (night["dataset"], night["status"], night["closed"]) == ("shop", "no_data", True)
    assert night["settings"]["window_days"] == 14
    assert [entry["date"] for entry in json.loads(call("history", "--json"))] == ["2024-01-20"]


def test_drift_is_explained_listed_and_only_an_error_on_request(call, shop):
    rows = pd.read_csv("shop/2024-01-26.csv")
    users = rows["user_id"].dropna().unique()
    rows["user_id"] = rows["user_id"].map(dict(zip(users, users[::-1], strict=True)))
    rows.to_csv("shop/2024-01-26.csv", index=False)
    assert "1 drift" in call(
        "backfill", "shop", "--from", "2024-01-01", "--to", "2024-01-26", *QUICK
    )
    said = call("run", "shop", "--date", "2024-01-26", *QUICK)
    assert "Wrong users (the whole night)" in said
    assert "Example    user u" in said
    call("run", "shop", "--date", "2024-01-26", "--fail-on-drift", *QUICK, code=4)
    *_, before, last = json.loads(call("history", "--store", "store", "--json"))
    assert (before["status"], before["drifting"], last["status"]) == ("ok", [], "drift")
    assert "history_match" in last["drifting"]
    assert last["signals"]["history_match"] == pytest.approx(0.5, abs=0.15)

    assert "2024-01-25" in call("mark", "2024-01-25", "--note", "sale", "--store", "store")
    assert "2024-01-26" in call("rebaseline", "--store", "store")
    stored = {path: path.read_bytes() for path in Path("store").rglob("*.json")}
    day = ("--from", "2024-01-24", "--to", "2024-01-24")
    results = json.loads(call("drill", "shop", *day, *QUICK[:4], "--json"))
    alarms = {(result["fault"], result["strength"]): result["alarms"] for result in results}
    assert (alarms["clean", None], alarms["swapped-users", 1]) == (0, 1)
    assert {path: path.read_bytes() for path in Path("store").rglob("*.json")} == stored


def test_benchmark_writes_its_table_and_models(call, shop):
    said = call(
        "benchmark",
        "shop",
        "--out",
        "out",
        "--models",
        "ease",
        "--recipes",
        "random",
        "--shares",
        "0.1",
    )
    assert "worse" in said
    table = pd.read_parquet("out/benchmark.parquet").set_index(["recipe", "segment", "metric"])
    assert table.loc["random", "all", "ndcg@10"][["model", "share", "verdict"]].tolist() == [
        "ease",
        0.1,
        "worse",
    ]
    assert len(recdq.load_model("out/models/ease.vanilla").recommend(["u00001"], k=3)) == 3


def test_evaluate_finds_perfect_lists_perfect(call, shop):
    lists = pd.read_csv("shop/2024-01-26.csv")[["user_id", "item_id"]].dropna().drop_duplicates()
    lists.assign(rank=lists.groupby("user_id").cumcount() + 1).to_csv("lists.csv", index=False)
    arguments = ("evaluate", "shop", "--date", "2024-01-26", "--store", "store", "--lists")
    summary = json.loads(call(*arguments, "lists.csv", "--json"))
    assert (summary["users"], summary["metrics"]["ndcg@10"]) == (
        lists["user_id"].nunique(),
        pytest.approx(1),
    )
    assert 'recdq_evaluation_accuracy{dataset="shop",metric="mrr@10"} 1.0' in call(
        "export", "--store", "store"
    )
    assert "user, item and rank" in call(*arguments, "shop/2024-01-26.csv", code=2)


@pytest.mark.parametrize(
    ("arguments", "code", "says"),
    [
        ("run nowhere.csv", 2, "no CSV, TSV or Parquet file at nowhere.csv"),
        ("run", 2, "recdq init"),
        ("run shop --user nobody", 2, "no column 'nobody'"),
        ("run shop --date 26/01/2024", 2, "like 2011-06-15"),
        ("run shop --date 2999-01-01", 2, "still to come"),
        ("run shop --models easy", 2, "ease"),
        ("run shop --skip drift", 2, "'structure' or 'benchmark'"),
        ("run shop --store tiny.csv --skip benchmark", 2, "tiny.csv"),
        ("run tens.csv --skip benchmark", 3, "--positive-above"),
        ("score tens.csv --out out", 2, "--positive-above"),
        ("score tiny.csv --out out", 2, "too small to measure"),
        ("benchmark tiny.csv --out out", 2, ""),
        (
            "backfill tiny.csv --from 2024-01-01 --to 2024-01-02 --skip benchmark",
            2,
            "no time column",
        ),
        ("history --store nowhere", 2, "no store at nowhere"),
        ("demo --out shop", 2, "holds other files"),
    ],
)
def test_bad_input_gets_one_line_and_its_exit_code(call, shop, arguments, code, says):
    Path("tiny.csv").write_text("user,item\n1,2\n3,4\n")
    Path("tens.csv").write_text("user,item,rating\n1,2,9\n3,4,7\n")
    (line,) = call(*arguments.split(), code=code).splitlines()
    assert says in line
    assert not Path("out").exists()


def test_cuda_without_a_gpu_is_refused(call, shop):
    import torch

    if not torch.cuda.is_available():
        assert "no GPU" in call("run", "shop", "--device", "cuda", code=2)
    else:
        call("run", "shop", "--device", "cuda", *QUICK)


def test_the_demo_catches_its_incident_and_spares_real_data(call, monkeypatch, caplog):
    monkeypatch.setenv("RECDQ_STORE", "production")
    monkeypatch.setenv("RECDQ_MODELS", "mostpop,ease")
    said = call("demo")
    assert "1 drift" in said
    assert "Caught: changed_item_ids where app_version = 6.0, from 14:00" in said
    clean = pd.read_parquet("recdq-demo/clean.parquet")
    assert len(clean) > 10_000 and not clean["item_id"].str.startswith("sku:").any()
    assert "recdq serve --store recdq-demo/store" in said
    assert not Path("production").exists()
    assert "never checked" not in caplog.text


@pytest.mark.parametrize("module", ["recdq.cli.app", "recdq.publish.server"])
def test_help_and_the_exporter_import_nothing_heavy(module):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "numba", "pandas", "duckdb", "great_expectations"} & set(loaded)


def test_a_real_night(call, real_logs):
    arguments = (
        "--date",
        "2011-06-15",
        "--window-days",
        "90",
        "--models",
        "mostpop,ease",
        "--json",
    )
    night = json.loads(call("run", real_logs / "online-retail", *arguments))
    days = pd.date_range(end="2011-06-15", periods=90).strftime("%Y-%m-%d.csv.gz")
    files = [file for day in days if (file := real_logs / "online-retail" / day).exists()]
    rows = pd.concat(map(pd.read_csv, files))
    assert night["intake"]["rows_read"] == len(rows)
    assert night["intake"]["dropped"]["missing_user"] == rows["CustomerID"].isna().sum()
    assert night["status"] == "ok"  # an old log needs no warm-up
    assert [arm["error"] for arm in night["benchmark"]["arms"]] == [None] * 10


def test_a_command_s_help_explains_its_shared_options(call):
    words = " ".join(call("run", "--help").split())
    assert "--min-core VALUE Users and items with fewer entries are not scored." in words

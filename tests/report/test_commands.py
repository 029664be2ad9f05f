import json
import subprocess
import sys

import pandas as pd

from tests.report.shop import LAST


def test_analyze_writes_its_files_and_files_its_report(recdq, shop, tmp_path):
    options = "--models", "ease", "--out", "out", "--store", "store", "--date", LAST, "--json"
    summary = json.loads(recdq("analyze", shop.log, *options).stdout)
    effects = pd.read_parquet("out/effects.parquet").query("regression == 'profile'")
    assert [*effects.effect] == [e["value"] for e in summary["regressions"][1]["effects"].values()]
    filed = tmp_path / "store" / "shop" / "reports" / f"{LAST}-analysis.html"
    assert filed.read_bytes() == (tmp_path / "out" / "report.html").read_bytes()


def test_a_tiny_log_gets_one_sentence_and_no_files(recdq, tmp_path):
    (tmp_path / "log.csv").write_text("user,item\na,x\nb,x\n")
    for command in (["analyze"], ["study", "sampling"], ["study", "predictability"]):
        done = recdq(*command, "log.csv", "--out", "out", "--models", "mostpop")
        assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert not [path for path in tmp_path.glob("out/**/*") if path.is_file()]


def test_studies_write_their_tables(recdq, shop, tmp_path):
    shared = shop.log, "--models", "mostpop", "--out", "out"
    assert recdq("study", "sampling", *shared, "--shares", "0.5").returncode == 0
    assert set(pd.read_parquet("out/sampling.parquet").share) == {0.5, 1}
    assert "Inconclusive" in recdq("study", "predictability", *shared, "--entries", 3000).stdout
    assert pd.read_parquet("out/predictability.parquet").entries.max() <= 3000
    assert recdq("study", "sensitivity", *shared, "--entries", 1000).returncode == 0
    assert len(pd.read_parquet("out/sensitivity.parquet")) == 3 * 20
    assert not (tmp_path / "recdq-store").exists()


def test_evaluate_finds_that_users_own_items_reproduce_their_surprise(recdq, shop):
    log = pd.read_parquet(shop.log).dropna()
    lists = log[log.timestamp.dt.date < LAST].drop_duplicates(["user_id", "item_id"])
    lists.assign(rank=lists.groupby("user_id").cumcount()).to_csv("lists.csv", index=False)
    done = recdq("evaluate", shop.log, "--lists", "lists.csv", "--date", LAST, "--json")
    assert json.loads(done.stdout)["reproduction"]["correlations"]["surprise"]["low"] > 0.9


def test_the_command_line_and_the_exporter_import_nothing_heavy():
    code = "import sys, recdq.cli.app, recdq.publish.server; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "statsmodels", "torch", "numba", "pandas", "numpy", "pyarrow"} & set(
        loaded
    )

"""The metrics of real runs, by each way out."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from recdq.errors import RecdqError
from recdq.publish.catalogue import METRICS
from recdq.publish.export import past_nights, scrape, send
from recdq.publish.shipped import MONITORING
from recdq.settings.dataset import Export
from recdq.store.folder import DatasetStore, datasets_in
from recdq.store.marking import mark_dates
from tests.deploy.processes import free_port, wait_for
from tests.publish.stack import get, parse, recdq

pytestmark = pytest.mark.slow

SERIES_BUDGET = 500
# The bcrypt hash of "p@ss word".
HASHED_PASSWORD = "$2b$04$sREKgUR0Czc8suSQidKwo.hu9uQanPABG1iTK4IHcPn1PvDcnenfW"


def current(shop):
    return scrape(datasets_in(shop.store)).decode()


def values(text):
    """Recdq's series, without what a Pushgateway adds."""
    return {
        (s.name, *sorted(p for p in s.labels.items() if p[0] not in ("job", "instance"))): s.value
        for s in parse(text)
        if s.name.startswith("recdq_")
    }


def test_a_full_scrape_is_clean_and_follows_the_catalogue(full_shop, lint_metrics):
    text = current(full_shop)
    assert lint_metrics(text) == (0, "")
    samples = parse(text)
    assert len(values(text)) == len(samples)
    for sample in samples:
        metric = METRICS.get(sample.name) or METRICS[sample.name.rpartition("_")[0]]
        assert sample.labels.keys() - {"quantile"} == {"dataset", *metric.labels}
        assert np.isfinite(sample.value)
    only_in_trouble = {"recdq_run_failed", "recdq_new_normal_timestamp_seconds"}
    assert METRICS.keys() - {sample.name for sample in samples} == only_in_trouble


def test_default_settings_keep_within_the_series_budget(full_shop):
    unsliced = [s for s in parse(current(full_shop)) if s.labels.get("slice", "all") == "all"]
    assert len(unsliced) <= SERIES_BUDGET


def test_no_id_is_in_a_label(full_shop):
    text = current(full_shop)
    log = pd.concat(map(pd.read_csv, (full_shop.folder / "log").iterdir())).dropna()
    assert "recdq_drift_strength{" in text
    assert not {*log["user_id"], *log["item_id"]} & set(re.findall(r"\w+", text))


def test_the_reference_lists_the_catalogue():
    text = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text()
    rows = re.findall(r"^\| `(recdq_\w+)` \|(.*?)\| (.*) \|$", text, re.M)
    listed = {name: (tuple(re.findall(r"\w+", labels)), meaning) for name, labels, meaning in rows}
    assert listed == {
        name: (("quantile",) if metric.type == "summary" else metric.labels, metric.help)
        for name, metric in METRICS.items()
    }


def test_past_nights_are_strictly_valid_openmetrics(full_shop):
    text = past_nights(datasets_in(full_shop.store)).decode()
    rows = next(f for f in text_string_to_metric_families(text) if f.name == "recdq_night_rows")
    days = range(len(rows.samples), 0, -1)
    assert len(days) == len(DatasetStore(full_shop.store, "shop").dates())
    assert [s.value for s in rows.samples] == [len(pd.read_csv(full_shop.file(d))) for d in days]


def test_a_run_writes_the_textfile_and_pushes(shop, stack, tmp_path):
    gateway, textfile = stack.pushgateway(), tmp_path / "new" / "recdq.prom"
    shop.run(2, textfile=textfile, pushgateway=gateway)
    assert textfile.read_text() == current(shop)
    assert values(get(gateway, "/metrics")) == values(current(shop))
    assert values(get(stack.node_exporter(textfile.parent), "/metrics")) == values(current(shop))


def test_a_push_takes_away_series_that_have_ended(full_shop, stack, tmp_path):
    shop, gateway = full_shop.copy(tmp_path / "shop"), stack.pushgateway()
    send(shop.store, Export(pushgateway=gateway))
    assert "recdq_drift_strength" in get(gateway, "/metrics")
    mark_dates(DatasetStore(shop.store, "shop"), [shop.ago(1)], "sale")
    recdq("export", "--store", shop.store, "--pushgateway", f"http://{gateway}/")
    assert "recdq_drift_strength" not in get(gateway, "/metrics")
    assert values(get(gateway, "/metrics")) == values(current(shop))


def test_a_pushgateways_password_is_used_and_never_shown(stopped_shop, stack, tmp_path):
    (tmp_path / "web.yml").write_text(f"basic_auth_users:\n  nightly: {HASHED_PASSWORD}\n")
    gateway = stack.pushgateway(f"--web.config.file={tmp_path / 'web.yml'}")
    send(stopped_shop.store, Export(pushgateway=f"http://nightly:p%40ss%20word@{gateway}"))
    with pytest.raises(RecdqError, match="401") as refusal:
        send(stopped_shop.store, Export(pushgateway=f"http://nightly:mistaken@{gateway}"))
    assert "mistaken" not in str(refusal.value)


@pytest.mark.parametrize("port", [free_port, lambda: "port"], ids=["closed", "misspelt"])
def test_a_pushgateway_that_cannot_be_reached_gives_one_sentence(stopped_shop, port):
    with pytest.raises(RecdqError, match=r"did not take the metrics.*`recdq export`"):
        send(stopped_shop.store, Export(pushgateway=f"127.0.0.1:{port()}"))


def test_export_prints_the_metrics_when_it_has_nowhere_to_send_them(stopped_shop):
    assert recdq("export", "--config", stopped_shop.config).stdout == current(stopped_shop)


def test_rules_and_dashboards_are_copied_out_with_no_store_and_spare_edited_files(tmp_path):
    def contents(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}

    recdq("export", "--rules-and-dashboards", "out")
    assert contents(tmp_path / "out") == contents(MONITORING)
    (tmp_path / "out" / "alertmanager.yml").write_text("mine")
    refusal = recdq("export", "--rules-and-dashboards", "out", code=2)
    assert "alertmanager.yml differs" in refusal.stderr
    assert (tmp_path / "out" / "alertmanager.yml").read_text() == "mine"


def test_prometheus_scrapes_a_night_of_online_retail(real_logs, stack, lint_metrics, tmp_path):
    log, store = real_logs / "online-retail", tmp_path / "store"
    # As many arms as the defaults, with a quick model in LightGCN's place.
    night = ("--date", "2011-06-15", "--window-days", 90, "--models", "mostpop,ease,itemknn")
    recdq("run", log, *night, "--store", store)
    exporter = stack.serve(store)
    assert lint_metrics(get(exporter, "/metrics")) == (0, "")

    prometheus = stack.prometheus({"recdq": [exporter]})
    series = wait_for(lambda: prometheus.query('{__name__=~"recdq_.+"}'), "a scrape")
    assert len(series) <= SERIES_BUDGET
    assert {row["metric"]["dataset"] for row in series} == {"online-retail"}

    def scraped(query):
        (row,) = prometheus.query(query)
        return float(row["value"][1])

    files = [path for path in log.iterdir() if "2011-03-18" <= path.name[:10] <= "2011-06-15"]
    rows = pd.concat(map(pd.read_csv, files))
    assert scraped("recdq_rows_read") == len(rows)
    assert scraped('recdq_rows_dropped{reason="missing_user"}') == rows["CustomerID"].isna().sum()
    users = pd.read_parquet(next(store.rglob("users.parquet")))
    median = users["conditional_surprise"].median()
    assert scraped('recdq_conditional_surprise{quantile="0.5"}') == pytest.approx(median)

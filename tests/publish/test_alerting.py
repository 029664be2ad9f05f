"""From a log to a webhook, through a real Prometheus and a real Alertmanager."""

import shutil

import pandas as pd
import pytest
import yaml

from recdq.errors import InputError
from recdq.publish.export import send
from recdq.settings.dataset import Export
from tests.deploy.processes import wait_for
from tests.publish.stack import recdq

pytestmark = pytest.mark.slow


def watch(stack, jobs, **scrape_options):
    alertmanager, webhook = stack.alertmanager()
    return stack.prometheus(jobs, alertmanager, **scrape_options), webhook


def test_a_planted_fault_pages_once_and_marking_the_night_ends_the_page(shop, stack):
    assert shop.run(2).status == "ok"
    prometheus, webhook = watch(stack, {"recdq": [exporter := stack.serve(shop.store)]})
    prometheus.settle()
    wait_for(lambda: prometheus.query('recdq_night_status{status="ok"} == 1'), "a sound night")
    assert not prometheus.firing()

    recdq("run", "--config", shop.config, "--date", shop.ago(1), "--fail-on-drift", code=4)
    page = ("pager", "RecdqIncident", "shop")
    wait_for(webhook.alerts, "the page")
    said, name = webhook.annotations("RecdqIncident"), f"{shop.ago(1)}-wrong-users"
    assert (said["kind"], said["place"]) == ("wrong_users", "the whole night")
    assert f"`recdq incidents {name} --dataset shop`" in said["summary"]
    assert said["page"] == f"http://{exporter}/reports/shop/incidents/{name}.html"
    # What the rules of version 0.1 page on.
    assert prometheus.query(
        'recdq_drift_strength{family="coherence"} >= 2 and on () recdq_drift_streak_nights == 1'
    )

    recdq("mark", shop.ago(1), "--config", shop.config)
    wait_for(lambda: page in webhook.alerts("resolved"), "the page to end")
    assert webhook.alerts() == [page]


def test_stopped_nights_page_until_a_new_night_comes_and_not_a_rerun(shop, stack):
    exporter = stack.serve(shop.store)
    prometheus, webhook = watch(stack, {"recdq": [exporter]})
    stale = ("pager", "RecdqStale", "shop")
    wait_for(lambda: stale in webhook.alerts(), "the staleness page")

    rerun = shop.run(3)
    stored = f"recdq_last_success_timestamp_seconds >= {int(rerun.stored_at)}"
    wait_for(lambda: prometheus.query(stored), "the rerun to be scraped")
    prometheus.settle()
    assert prometheus.firing() == {("RecdqStale", "shop")}

    shop.run(2)
    wait_for(lambda: stale in webhook.alerts("resolved"), "the page to end")
    webhook.received.clear()
    stack.processes[exporter].kill()
    wait_for(webhook.alerts, "the exporter's page")
    prometheus.settle()
    assert webhook.alerts() == [("pager", "RecdqExporterDown", None)]


def test_a_dataset_that_vanishes_pages_and_so_does_an_empty_store(shop, stack):
    shop.run(2)
    shutil.copytree(shop.store / "shop", shop.store / "other")
    prometheus = stack.prometheus({"recdq": [stack.serve(shop.store)]})
    wait_for(lambda: prometheus.query('recdq_night_rows{dataset="other"}'), "a scrape")
    shutil.rmtree(shop.store / "other")
    wait_for(lambda: prometheus.firing() == {("RecdqDatasetVanished", "other")}, "one alert")
    shutil.rmtree(shop.store / "shop")
    wait_for(lambda: prometheus.firing() == {("RecdqMetricsAbsent", None)}, "one alert")


@pytest.fixture(scope="module")
def troubled_store(stopped_shop, tmp_path_factory):
    """A dataset for each kind of trouble, each made by real runs."""
    shop = stopped_shop.copy(tmp_path_factory.mktemp("troubled") / "shop")
    for name in ("dry", "closed"):
        shutil.copytree(shop.store / "shop", shop.store / name)
    shop.run(2)
    for name in ("invalid", "empty", "crashed", "damaged"):
        shutil.copytree(shop.store / "shop", shop.store / name)
    (shop.store / "damaged" / "nights" / f"{shop.ago(4)}.json").write_text("{")
    with pytest.raises(InputError):
        shop.run(1, "crashed", log=str(shop.folder / "moved"))
    pd.read_csv(shop.file(1)).assign(item_id=None).to_csv(shop.file(1), index=False)
    shop.run(1, "invalid")
    shop.file(1).unlink()
    shop.run(1, "empty")
    shop.file(2).unlink()
    shop.run(2, "dry")
    shop.run(1, "dry")
    config = yaml.safe_load(shop.config.read_text())
    config["drift"]["closed_days"] = [shop.ago(2), shop.ago(1)]
    shop.config.write_text(yaml.safe_dump(config))
    shop.run(2, "closed")
    shop.run(1, "closed")
    return shop.store


@pytest.mark.parametrize("route", ["replicas", "textfile", "pushgateway"])
def test_each_trouble_gives_one_notification_by_every_route(troubled_store, stack, route, tmp_path):
    if route == "replicas":
        jobs = {"recdq": [stack.serve(troubled_store), stack.serve(troubled_store)]}
    elif route == "textfile":
        send(troubled_store, Export(textfile=tmp_path / "textfiles" / "recdq.prom"))
        jobs = {"node": [stack.node_exporter(tmp_path / "textfiles")]}
    else:
        jobs = {"pushgateway": [stack.pushgateway()]}
        send(troubled_store, Export(pushgateway=jobs["pushgateway"][0]))
    prometheus, webhook = watch(stack, jobs, honor_labels=True)
    expected = {
        ("pager", "RecdqIncident", "invalid"),
        ("tickets", "RecdqNoData", "empty"),
        ("pager", "RecdqNoSoundNights", "dry"),
        ("tickets", "RecdqRunFailed", "crashed"),
        ("tickets", "RecdqDamagedRecords", "damaged"),
    }
    wait_for(lambda: expected <= set(webhook.alerts()), "every notification")
    prometheus.settle()
    assert prometheus.firing() == {alert[1:] for alert in expected}
    assert sorted(webhook.alerts()) == sorted(expected)
    assert "in its pull stage" in webhook.annotations("RecdqRunFailed")["summary"]

"""What the chart renders, and the commands in its pods."""

import json
import os
import re
import subprocess
from importlib.metadata import version

import pytest
import yaml

from recdq.settings import Settings
from recdq.store.folder import DatasetStore
from tests.airflow.nights import YESTERDAY, ZONE, write_shop
from tests.deploy.chart import CHART, EVERYTHING, MONITORING, of_kind, pod_of
from tests.deploy.processes import BIN, REPOSITORY, fetch, free_port, output, running, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def render(program):
    def render(*options, chart=CHART):
        printed = output([program("helm"), "template", "recdq", chart, *options])
        return [each for each in yaml.safe_load_all(printed) if each]

    return render


def on_this_machine(workload, objects, root):
    """The pod's command and variables, with each of its mounts a folder under `root`."""
    pod = pod_of(workload)
    (container,) = pod["containers"]
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}

    def moved(text):
        return re.sub(rf"(?<!\S)({'|'.join(mounts.values())})\b", rf"{root}\1", text)

    for volume in pod["volumes"]:
        (folder := root / mounts[volume["name"]].lstrip("/")).mkdir(parents=True, exist_ok=True)
        if name := volume.get("configMap", {}).get("name"):
            for file, text in of_kind(objects, "ConfigMap")[name]["data"].items():
                (folder / file).write_text(moved(text))
    variables = {each["name"]: moved(each["value"]) for each in container["env"]}
    return [BIN / "recdq", *map(moved, container["args"])], os.environ | variables


def test_the_exporter_serves_the_night_that_the_job_stores(render, tmp_path):
    objects = render("--values", EVERYTHING, "--set", f"settings.timezone={ZONE}")
    write_shop(tmp_path / "logs" / "shop")
    exporter, port = of_kind(objects, "Deployment")["recdq"], free_port()
    serve, variables = on_this_machine(exporter, objects, tmp_path)
    (container,) = pod_of(exporter)["containers"]
    assert int(variables["RECDQ_PORT"]) == container["ports"][0]["containerPort"] == 9500
    assert variables["RECDQ_URL"] == "https://recdq.example"
    variables |= {"RECDQ_HOST": "127.0.0.1", "RECDQ_PORT": str(port)}

    with running(serve, tmp_path / "serve.log", variables):
        probe = container["readinessProbe"]["httpGet"]["path"]
        wait_for(lambda: fetch(port, probe), "the exporter to be ready on an empty store")
        job, variables = on_this_machine(
            of_kind(objects, "CronJob")["recdq-shop"], objects, tmp_path
        )
        output(job, env=variables)
        metrics = fetch(port, "/metrics")

    assert DatasetStore(tmp_path / "store", "shop").dates() == [YESTERDAY]
    assert re.search(r'recdq_benchmark_accuracy\{dataset="shop".*model="mostpop"', metrics)


def test_each_dataset_has_a_job_at_its_own_time(render):
    jobs = of_kind(render("--values", EVERYTHING), "CronJob").values()
    times = {
        pod_of(job)["containers"][0]["args"][-1]: (job["spec"]["schedule"], job["spec"]["timeZone"])
        for job in jobs
    }
    defaults = Settings(dataset="shop")
    assert times == {
        "shop": (defaults.schedule, defaults.timezone),
        "Outlet_Store.EU": ("30 4 * * *", "Europe/Paris"),
    }


def test_a_packaged_chart_carries_the_rules_and_dashboards_of_the_source(render, program, tmp_path):
    output([program("helm"), "package", CHART, "--destination", tmp_path])
    objects = render("--values", EVERYTHING, chart=tmp_path / f"recdq-{version('recdq')}.tgz")

    rules = of_kind(objects, "PrometheusRule")["recdq"]["spec"]
    assert rules == yaml.safe_load((MONITORING / "rules.yml").read_text())
    boards = {
        file: json.loads(text)
        for each in of_kind(objects, "ConfigMap").values()
        if "grafana_dashboard" in each["metadata"]["labels"]
        for file, text in each["data"].items()
    }
    assert boards
    assert boards == {f.name: json.loads(f.read_text()) for f in MONITORING.glob("dashboards/*")}


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        ("cronjob.enabled=true", "cronjob"),
        ("cronJob.gpus=0.5", "gpus"),
        ("cronJob.enabled=true", "needs settings.log"),
    ],
)
def test_bad_values_are_refused(program, value, complaint):
    command = [program("helm"), "template", CHART, "--set", value]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode and complaint in done.stderr


def test_airflows_values_mount_what_the_jobs_do(render):
    def sources(volumes, mounts):
        paths = {mount["name"]: mount["mountPath"] for mount in mounts}
        return {paths[v.pop("name")]: v for v in volumes if "emptyDir" not in v}

    values = yaml.safe_load((REPOSITORY / "helm" / "airflow-values.yaml").read_text())
    pod = pod_of(of_kind(render("--values", EVERYTHING), "CronJob")["recdq-shop"])
    (job,) = pod["containers"]

    ours = sources(pod["volumes"], job["volumeMounts"])
    assert sources(values["volumes"], values["volumeMounts"]) == ours
    assert values["env"] == job["env"]
    assert values["airflowVersion"] == version("apache-airflow")
    assert values["defaultAirflowTag"] == version("recdq")


def test_airflows_task_logs_outlive_their_pods():
    """recdq's errors send people to them, and Airflow's chart keeps none unless told to."""
    values = yaml.safe_load((REPOSITORY / "helm" / "airflow-values.yaml").read_text())
    assert values["logs"]["persistence"]["enabled"] is True

"""The chart, the Compose file and the DAGs with a bucket, a token and a retention period."""

import json
import os
import subprocess
from pathlib import Path

import httpx
import pytest
import yaml

from recdq.night.run import store_of
from tests.airflow.cluster import started
from tests.deploy.chart import CHART, of_kind, pod_of
from tests.deploy.processes import BIN, REPOSITORY, fetch, free_port, output, running, wait_for
from tests.deploy.test_kubernetes import kubeconfig  # noqa: F401
from tests.store.shop import configure, in_a_bucket, in_a_folder, january

TOKEN = "a-token-for-these-tests"


@pytest.fixture
def helm(program):
    def template(values):
        Path("values.yaml").write_text(json.dumps(values))
        command = [program("helm"), "template", "recdq", CHART, "--values", "values.yaml"]
        return subprocess.run(command, capture_output=True, text=True)

    return template


def without_bucket_keys():
    """Still with the endpoint and region, so that a client that lacks keys looks nowhere else."""
    keys = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    return {n: v for n, v in os.environ.items() if n not in keys}, {n: os.environ[n] for n in keys}


def serves_reports_for_the_token_alone(command, variables):
    port = free_port()
    variables = variables | {"RECDQ_HOST": "127.0.0.1", "RECDQ_PORT": str(port)}
    with running([BIN / "recdq", *command], Path("serve.log"), variables) as server:
        wait_for(lambda: server.poll() is not None or fetch(port, "/healthz"), "the exporter")
        assert 'recdq_store_bytes{dataset="shop"}' in fetch(port, "/metrics")
        url = f"http://127.0.0.1:{port}/"
        assert httpx.get(url).status_code == 401
        assert "2024-01-20.html" in httpx.get(url, auth=("", TOKEN), timeout=60).text


@pytest.mark.deploy
@in_a_bucket
def test_the_chart_s_pods_share_a_bucket(filled, helm):
    address, files = filled
    values = {
        "settings": {"datasets": {"shop": {"log": "shop", "privacy": {"retention_days": 30}}}},
        "store": {"bucket": address},
        "secrets": ["bucket"],
        "exporter": {"secrets": ["bucket", "token"]},
        "cronJob": {"enabled": True, "gpus": 1},
    }
    objects = [each for each in yaml.safe_load_all(helm(values).stdout) if each]
    jobs = {pod_of(j)["containers"][0]["name"]: j for j in of_kind(objects, "CronJob").values()}
    assert not of_kind(objects, "PersistentVolumeClaim")
    Path("recdq.yaml").write_text(of_kind(objects, "ConfigMap")["recdq"]["data"]["recdq.yaml"])
    inherited, keys = without_bucket_keys()
    secrets = {"bucket": keys, "token": {"RECDQ_TOKEN": TOKEN}}

    def of_container(workload):
        pod = pod_of(workload)
        (container,) = pod["containers"]
        assert "affinity" not in pod and "persistentVolumeClaim" not in str(pod["volumes"])
        assert {m["name"] for m in container["volumeMounts"]} == {v["name"] for v in pod["volumes"]}
        given = [secrets[source["secretRef"]["name"]] for source in container["envFrom"]]
        assert keys in given
        return container["args"], inherited | {n: v for each in given for n, v in each.items()}

    assert of_container(jobs["night"])[0][0] == "run"
    assert "gpu" not in str(pod_of(jobs["prune"]))
    arguments, variables = of_container(jobs["prune"])
    assert "pruned 12 nights" in output([BIN / "recdq", *arguments], env=variables)
    assert files.ending("/users.parquet") == []
    serves_reports_for_the_token_alone(*of_container(of_kind(objects, "Deployment")["recdq"]))


@pytest.mark.deploy
def test_kubernetes_takes_a_release_with_a_bucket_and_pruning(program, kubeconfig, monkeypatch):  # noqa: F811
    monkeypatch.setenv("KUBECACHEDIR", str(Path.cwd()))
    helm, kubectl = ([program(name), f"--kubeconfig={kubeconfig}"] for name in ("helm", "kubectl"))
    values = {
        "settings": {"log": "s3://logs/shop", "privacy": {"retention_days": 30}},
        "store": {"bucket": "s3://nights/recdq"},
        "serviceAccountName": "recdq",
        "exporter": {"secrets": ["token"]},
        "cronJob": {"enabled": True},
        "networkPolicy": {"enabled": True, "egress": [{"ports": [{"port": 443}]}]},
    }
    Path("values.yaml").write_text(json.dumps(values))
    output([*helm, "install", "recdq", CHART, "--values", "values.yaml"])
    names = output([*kubectl, "get", "cronjobs,pvc", "-oname"]).split()
    assert names == ["cronjob.batch/recdq-night", "cronjob.batch/recdq-prune"]


def test_a_network_policy_must_let_the_exporter_reach_its_bucket(helm):
    values = {"store": {"bucket": "s3://nights/recdq"}, "networkPolicy": {"enabled": True}}
    assert "networkPolicy.egress" in helm(values).stderr
    values["networkPolicy"]["egress"] = rules = [{"ports": [{"port": 443}]}]
    objects = [each for each in yaml.safe_load_all(helm(values).stdout) if each]
    assert of_kind(objects, "NetworkPolicy")["recdq"]["spec"]["egress"] == rules


@pytest.mark.deploy
@in_a_bucket
def test_compose_passes_the_bucket_and_the_token_on(filled, program):
    inherited, keys = without_bucket_keys()
    given = {"RECDQ_STORE": filled[0], "RECDQ_TOKEN": TOKEN, "RECDQ_PRIVACY_KEY": "key"} | keys
    given |= {name: os.environ[name] for name in ("AWS_REGION", "AWS_ENDPOINT_URL")}
    lines = [f"{name}='{value}'" for name, value in given.items()]
    Path("env").write_text("\n".join([*lines, "POSTGRES_PASSWORD=a", "GRAFANA_PASSWORD=b"]))
    file = REPOSITORY / "docker" / "compose.yaml"
    command = [
        program("docker-compose"),
        "--env-file",
        "env",
        "-f",
        file,
        "config",
        "--format=json",
    ]
    services = json.loads(output(command, env={}))["services"]
    exporter, scheduler = services["exporter"], services["airflow-scheduler"]["environment"]
    assert given.keys() - exporter["environment"].keys() == {"RECDQ_PRIVACY_KEY"}
    assert {name for name in given if scheduler.get(name) != given[name]} == {"RECDQ_TOKEN"}
    Path("recdq.yaml").unlink()
    serves_reports_for_the_token_alone(exporter["command"][:1], inherited | exporter["environment"])


@in_a_folder
def test_airflow_prunes_only_where_there_is_a_period(empty, monkeypatch, tmp_path):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
    from recdq.airflow import build_dags

    assert [dag.dag_id for dag in build_dags()] == ["recdq_shop_nightly", "recdq_shop_weekly"]
    configure(empty[0], skip=["benchmark"], privacy={"retention_days": 30})
    nightly, pruning = build_dags()
    assert (pruning.dag_id, pruning.task_ids) == ("recdq_shop_prune", ["prune", "finish"])
    assert "prune" not in nightly.task_ids


@pytest.mark.deploy
@in_a_bucket
def test_a_real_airflow_runs_a_night_in_a_bucket_and_prunes(filled, tmp_path):
    address, files = filled
    (home := tmp_path / "airflow" / "dags").mkdir(parents=True)
    privacy = {"retention_days": 30}
    settings = configure(address, log=str(tmp_path / "shop"), privacy=privacy)
    Path("recdq.yaml").rename(home / "recdq.yaml")
    with started(home.parent) as airflow:
        dag = "recdq_shop_prune"
        airflow.unpause(dag)
        assert airflow.ended(dag, airflow.trigger(dag)) == "success"
        assert files.ending("/users.parquet") == []
        airflow.api(f"/dags/{dag}", "PATCH", is_paused=True)
        airflow.unpause(dag := "recdq_shop_nightly")
        assert airflow.ended(dag, airflow.trigger(dag, date="2024-01-20")) == "success"
    night = store_of(settings).night(january(20))
    assert (night.status, [arm.error for arm in night.benchmark.arms]) == ("drift", [None])
    models = [name.split("/")[3:-1] for name in files.ending("weights.safetensors")]
    assert models == [[night.run, "models", name] for name in ("mostpop.vanilla", "recommended")]
    assert not [name for name in files.names() if "/work/" in name]

"""The Compose file, and the monitoring files that it mounts. No container is started."""

import json
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from tests.deploy.chart import MONITORING
from tests.deploy.processes import BIN, REPOSITORY, fetch, free_port, output, running, wait_for

pytestmark = pytest.mark.slow

PASSWORDS = {"POSTGRES_PASSWORD": "first", "GRAFANA_PASSWORD": "second"}


@pytest.fixture
def config(program):
    file = REPOSITORY / "docker" / "compose.yaml"
    return [program("docker-compose"), "--env-file", os.devnull, "-f", file, "config"]


@pytest.fixture
def services(config):
    return json.loads(output([*config, "--format=json"], env=PASSWORDS))["services"]


def mounted(service):
    binds = [volume for volume in service.get("volumes", []) if volume["type"] == "bind"]
    return {volume["target"]: Path(volume["source"]) for volume in binds}


@pytest.mark.parametrize("missing", PASSWORDS)
def test_there_is_no_built_in_password(config, missing):
    done = subprocess.run(config, env=PASSWORDS | {missing: ""}, capture_output=True, text=True)
    assert done.returncode and missing in done.stderr


def test_ports_are_on_loopback_images_are_pinned_and_mounts_exist(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    for service in services.values():
        if build := service.get("build"):
            assert Path(build["context"], build["dockerfile"]).is_file()
        else:
            assert service["image"].partition(":")[2].lstrip("v")[0].isdigit()
        assert all(path.exists() for path in mounted(service).values())


def test_the_mounted_files_are_the_packages_own(services, program):
    assert MONITORING / "rules.yml" in mounted(services["prometheus"]).values()
    (routing,) = mounted(services["alertmanager"]).values()
    assert routing == MONITORING / "alertmanager.yml"
    output([program("amtool"), "check-config", routing])

    grafana = mounted(services["grafana"])
    provider = grafana["/etc/grafana/provisioning"] / "dashboards" / "recdq.yml"
    folder = yaml.safe_load(provider.read_text())["providers"][0]["options"]["path"]
    assert grafana[folder] == MONITORING / "dashboards"


def test_prometheus_scrapes_the_exporter_and_loads_the_rules(services, program, tmp_path):
    files, exporter, port = mounted(services["prometheus"]), free_port(), free_port()
    text = files.pop("/etc/prometheus/prometheus.yml").read_text()
    here = {target: str(source) for target, source in files.items()} | {"30s": "1s"}
    for name, free in (("exporter", exporter), ("alertmanager", free_port())):
        here[f"{name}:{services[name]['ports'][0]['target']}"] = f"127.0.0.1:{free}"
    for in_container, on_this_machine in here.items():
        assert in_container in text
        text = text.replace(in_container, on_this_machine)
    (tmp_path / "prometheus.yml").write_text(text)
    serve = [BIN / "recdq", "serve", "--store", tmp_path, "--port", str(exporter)]
    prometheus = [program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=db"]

    with ExitStack() as stack:
        stack.enter_context(running(serve, tmp_path / "serve.log"))
        listen = f"--web.listen-address=127.0.0.1:{port}"
        stack.enter_context(running([*prometheus, listen], tmp_path / "prometheus.log"))
        wait_for(lambda: '"job":"recdq"' in fetch(port, "/api/v1/query?query=up==1"), "a scrape")
        loaded = json.loads(fetch(port, "/api/v1/rules"))["data"]["groups"]

    shipped = yaml.safe_load((MONITORING / "rules.yml").read_text())["groups"]
    assert {group["name"] for group in loaded} == {group["name"] for group in shipped}

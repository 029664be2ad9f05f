"""Real exporters, Prometheus and Alertmanager on loopback, with the shipped files."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from recdq.publish.shipped import MONITORING
from tests.deploy.processes import free_port, running, wait_for

RECDQ = (sys.executable, "-m", "recdq")


def recdq(*arguments, code=0):
    done = subprocess.run([*RECDQ, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return done


def npm_install(folder, program):
    """What the folder's lock file names. Returns its node_modules."""
    install = [program("npm"), "ci", "--ignore-scripts", "--no-audit", "--prefer-offline"]
    installed = subprocess.run(install, cwd=folder, capture_output=True, text=True)
    if installed.returncode and not os.environ.get("RECDQ_TEST_PROGRAMS_REQUIRED"):
        pytest.skip(f"npm could not fetch {folder.name}: {installed.stderr}")
    assert installed.returncode == 0, installed.stderr
    return folder / "node_modules"


def get(address, path, **query):
    with urlopen(f"http://{address}{path}?{urlencode(query)}", timeout=60) as reply:
        return reply.read().decode()


def parse(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def shipped(name):
    return yaml.safe_load((MONITORING / name).read_text())


def shipped_rules():
    return [rule for group in shipped("rules.yml")["groups"] for rule in group["rules"]]


def _hurried_rules(page_seconds):
    rules = shipped("rules.yml")
    for rule in (rule for group in rules["groups"] for rule in group["rules"]):
        # Both waits outlast a scrape that times out on a busy machine.
        absence = rule["alert"] in ("RecdqExporterDown", "RecdqMetricsAbsent")
        rule |= {"for": "7s" if absence else "1s", "keep_firing_for": "5s"}
        if page_seconds and rule["alert"] == "RecdqIncident":
            rule["expr"] = rule["expr"].replace("12 * 3600", str(page_seconds))
    return rules


class Prometheus:
    def __init__(self, address):
        self.address = address

    def ask(self, endpoint, **query):
        return json.loads(get(self.address, f"/api/v1/{endpoint}", **query))["data"]

    def query(self, expression, **options):
        return self.ask("query", query=expression, **options)["result"]

    def firing(self):
        alerts = self.query('ALERTS{alertstate="firing"}')
        return {(alert["metric"]["alertname"], alert["metric"].get("dataset")) for alert in alerts}

    def settle(self):
        """Waits until every rule has been evaluated for long enough to have fired."""

        def evaluations():
            groups = self.ask("rules")["groups"]
            return [group["lastEvaluation"] for group in groups]

        for _ in range(3):
            before = set(evaluations())
            wait_for(lambda before=before: before.isdisjoint(evaluations()), "an evaluation")


class Webhook(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Receiver)
        self.received = []

    def alerts(self, status="firing"):
        """Each as (receiver, name, dataset), as often as it was sent."""
        return [
            (receiver, alert["labels"]["alertname"], alert["labels"].get("dataset"))
            for receiver, alert in self.received
            if alert["status"] == status
        ]

    def annotations(self, name):
        found = (alert for _, alert in self.received if alert["labels"]["alertname"] == name)
        return next(found)["annotations"]


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.received += [(message["receiver"], alert) for alert in message["alerts"]]
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        """Keeps test output clean."""


class Stack(ExitStack):
    """Everything that it starts stops when it closes."""

    def __init__(self, folder, program):
        super().__init__()
        self.folder, self.program, self.processes = folder, program, {}

    def serve(self, store):
        port = free_port()
        command = [*RECDQ, "serve", "--store", store, "--port", port]
        return self._start(command, f"127.0.0.1:{port}", "/metrics")

    def pushgateway(self, *options):
        return self._listen("prometheus-pushgateway", "--persistence.file=", *options)

    def node_exporter(self, textfiles):
        only_textfiles = ("--collector.disable-defaults", "--collector.textfile")
        folder = f"--collector.textfile.directory={textfiles}"
        return self._listen("prometheus-node-exporter", *only_textfiles, folder, ready="/metrics")

    def alertmanager(self):
        """The shipped file, with only the receivers' address and the waits changed."""
        webhook = self.enter_context(Webhook())
        threading.Thread(target=webhook.serve_forever, daemon=True).start()
        self.callback(webhook.shutdown)
        config = shipped("alertmanager.yml")
        config["route"] |= {"group_wait": "1s", "group_interval": "1s"}
        for receiver in config["receivers"]:
            receiver["webhook_configs"][0]["url"] = f"http://127.0.0.1:{webhook.server_port}/"
        address = self._listen(
            "prometheus-alertmanager",
            f"--config.file={self._write('alertmanager.yml', config)}",
            f"--storage.path={self.folder / 'silences'}",
            "--cluster.listen-address=",
        )
        return address, webhook

    def prometheus(self, jobs, alertmanager=None, page_seconds=None, **scrape_options):
        """`jobs` gives each job's addresses. The shipped rules run with their waits shortened."""
        config = {
            "global": {"scrape_interval": "2s", "evaluation_interval": "1s"},
            "rule_files": [str(self._write("rules.yml", {"groups": []}))],
            "scrape_configs": [
                {"job_name": job, "static_configs": [{"targets": targets}], **scrape_options}
                for job, targets in jobs.items()
            ],
        }
        if alertmanager:
            static = [{"targets": [alertmanager]}]
            config["alerting"] = {"alertmanagers": [{"static_configs": static}]}
        address = self._listen(
            "prometheus",
            f"--config.file={self._write('prometheus.yml', config)}",
            f"--storage.tsdb.path={self.folder / 'tsdb'}",
            "--storage.tsdb.retention.time=1y",
            "--rules.alert.resend-delay=1s",
        )
        prometheus = Prometheus(address)
        # The rules come once every target is up, or a slow start would fire those on absence.
        targets = sum(map(len, jobs.values()))
        wait_for(lambda: len(prometheus.query("up == 1")) == targets, "the first scrapes")
        self._write("rules.yml", _hurried_rules(page_seconds))
        self.processes[address].send_signal(signal.SIGHUP)
        wait_for(lambda: prometheus.ask("rules")["groups"], "the rules to load")
        return prometheus

    def import_history(self, file):
        """Before `prometheus`, which then starts on these blocks."""
        create = (self.program("promtool"), "tsdb", "create-blocks-from", "openmetrics")
        subprocess.run([*create, file, self.folder / "tsdb"], check=True, capture_output=True)

    def _write(self, name, content):
        (self.folder / name).write_text(yaml.safe_dump(content))
        return self.folder / name

    def _listen(self, name, *options, ready="/-/ready"):
        address = f"127.0.0.1:{free_port()}"
        command = [self.program(name), f"--web.listen-address={address}", *options]
        return self._start(command, address, ready)

    def _start(self, command, address, ready):
        log = self.folder / f"{address.partition(':')[2]}.log"
        process = self.enter_context(running(list(map(str, command)), log))
        self.processes[address] = process

        def answers():
            assert process.poll() is None, log.read_text()
            try:
                return get(address, ready)
            except OSError as error:
                return getattr(error, "code", None) == 401

        wait_for(answers, command[0])
        return address

"""The chart against a real Kubernetes API server. It has no nodes, so no pod runs."""

import json
import os
import secrets
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from tests.deploy.chart import CHART, EVERYTHING, of_kind, pod_of
from tests.deploy.processes import free_port, output, running, wait_for

pytestmark = pytest.mark.deploy
OPERATOR = "monitoring.coreos.com"
# A folder with the Operator's own definitions of its two kinds. Without it, stand-ins are used.
DEFINITIONS = os.environ.get("RECDQ_TEST_CRDS") and Path(os.environ["RECDQ_TEST_CRDS"]).resolve()


def definition(kind):
    """A stand-in for one of the Prometheus Operator's kinds, which takes any fields."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{OPERATOR}"},
        "spec": {
            "group": OPERATOR,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


@pytest.fixture(scope="module")
def kubeconfig(program, tmp_path_factory):
    folder, token, port = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex(), free_port()
    clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    server, config = f"https://127.0.0.1:{port}", folder / "kubeconfig"
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    output([program("openssl"), "genrsa", "-out", folder / "accounts.key", "2048"])
    etcd = f"""--listen-client-urls={clients} --advertise-client-urls={clients}
        --listen-peer-urls={peers} --initial-advertise-peer-urls={peers}
        --initial-cluster=default={peers} --unsafe-no-fsync"""
    api = f"""--etcd-servers={clients} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
        --secure-port={port} --endpoint-reconciler-type=none --cert-dir=certs
        --token-auth-file=tokens.csv --authorization-mode=RBAC --service-account-issuer={server}
        --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key
        --service-cluster-ip-range=10.96.0.0/24 --disable-admission-plugins=ServiceAccount"""
    cluster = {"server": server, "certificate-authority": str(folder / "certs" / "apiserver.crt")}
    entries = {
        "cluster": cluster,
        "user": {"token": token},
        "context": {"cluster": "test", "user": "test"},
    }
    lists = {f"{kind}s": [{"name": "test", kind: entry}] for kind, entry in entries.items()}
    config.write_text(json.dumps(lists | {"current-context": "test"}))
    kubectl = [program("kubectl"), f"--kubeconfig={config}", f"--cache-dir={folder}"]

    with ExitStack() as stack:
        for name, flags in (("etcd", etcd), ("kube-apiserver", api)):
            command = [program(name), *flags.split()]
            stack.enter_context(running(command, folder / f"{name}.log", cwd=folder))
        ready = [*kubectl, "get", "--raw=/readyz"]
        wait_for(lambda: not subprocess.run(ready, capture_output=True).returncode, "Kubernetes")
        stand_ins = yaml.safe_dump_all(map(definition, ("ServiceMonitor", "PrometheusRule")))
        output([*kubectl, "create", "-f", DEFINITIONS or "-"], input=stand_ins)
        output([*kubectl, "wait", "crd", "--all", "--for=condition=Established", "--timeout=5m"])
        yield config


@pytest.mark.parametrize("everything_first", [False, True])
def test_it_installs_and_upgrades_in_a_restricted_namespace(
    program, kubeconfig, tmp_path, monkeypatch, everything_first
):
    monkeypatch.setenv("KUBECACHEDIR", str(tmp_path))
    namespace = f"restricted-{everything_first:d}"
    where = [f"--kubeconfig={kubeconfig}", f"--namespace={namespace}"]
    helm, kubectl = ([program(name), *where] for name in ("helm", "kubectl"))
    output([*kubectl, "create", "namespace", namespace])
    output([*kubectl, "label", "ns", namespace, "pod-security.kubernetes.io/enforce=restricted"])

    def admission(spec):
        """Only pods are held to the level, and no controller is here to make them."""
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}, "spec": spec}
        command = [*kubectl, "create", "--dry-run=server", "-f-"]
        done = subprocess.run(command, input=json.dumps(pod), capture_output=True, text=True)
        return done.stdout + done.stderr

    assert "violates PodSecurity" in admission({"containers": [{"name": "a", "image": "a"}]})
    for verb, everything in (("install", everything_first), ("upgrade", not everything_first)):
        values = ["--values", EVERYTHING] if everything else []
        output([*helm, verb, "shop", CHART, *values, *["--reset-values"] * (verb == "upgrade")])

        kinds = "deployments,cronjobs,services,pvc,networkpolicies,servicemonitors,prometheusrules"
        objects = json.loads(output([*kubectl, "get", kinds, "-ojson"]))["items"]
        optional = ["CronJob", "CronJob", "NetworkPolicy", "ServiceMonitor", "PrometheusRule"]
        expected = ["Deployment", "Service", "PersistentVolumeClaim", *optional * everything]
        assert sorted(each["kind"] for each in objects) == sorted(expected)
        jobs = list(of_kind(objects, "CronJob").values())
        for workload in [*of_kind(objects, "Deployment").values(), *jobs]:
            assert admission(pod_of(workload)).startswith("pod/trial created")
        for job in jobs:
            assert pod_of(job)["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "1"

    output([*helm, "uninstall", "shop"])
    assert "shop-recdq-store" in output([*kubectl, "get", "pvc"])


@pytest.mark.skipif(not DEFINITIONS, reason="set RECDQ_TEST_CRDS to the Operator's definitions")
def test_the_operator_s_schemas_keep_every_field(program, kubeconfig, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECACHEDIR", str(tmp_path))
    where = [f"--kubeconfig={kubeconfig}", "--namespace=operator"]
    helm, kubectl = ([program(name), *where] for name in ("helm", "kubectl"))
    output([*helm, "install", "recdq", CHART, "--values", EVERYTHING, "--create-namespace"])
    rendered = [*filter(None, yaml.safe_load_all(output([*helm, "get", "manifest", "recdq"])))]

    for kind, field, misspelt in (
        ("ServiceMonitor", '"targetLabel"', '"target_label"'),
        ("PrometheusRule", '"for"', '"four"'),
    ):
        sent = of_kind(rendered, kind)["recdq"]
        assert (
            json.loads(output([*kubectl, "get", kind, "recdq", "-ojson"]))["spec"] == sent["spec"]
        )
        wrong = json.dumps(sent | {"metadata": {"name": "wrong"}}).replace(field, misspelt)
        done = subprocess.run(
            [*kubectl, "create", "-f-"], input=wrong, capture_output=True, text=True
        )
        assert "unknown field" in done.stderr

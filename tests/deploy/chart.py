"""Where the chart is, and how to find things in what it renders."""

from pathlib import Path

from tests.deploy.processes import REPOSITORY

CHART = REPOSITORY / "helm" / "recdq"
EVERYTHING = Path(__file__).with_name("everything.yaml")
MONITORING = REPOSITORY / "recdq" / "publish" / "monitoring"


def of_kind(objects, kind):
    return {each["metadata"]["name"]: each for each in objects if each["kind"] == kind}


def pod_of(workload):
    spec = workload["spec"]
    return spec.get("jobTemplate", workload)["spec"]["template"]["spec"]

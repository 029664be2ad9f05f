"""Each rule through `promtool test rules`. A case names all the alerts that may fire."""

import re
import subprocess
from pathlib import Path

import pytest
import yaml

from recdq.publish.shipped import MONITORING
from tests.publish.stack import shipped_rules

HOUR, DAY = 3600, 86_400
NOW = 2 * HOUR  # promtool's clock starts at 0
UP, SAMPLES = (f'{name}{{job="recdq",instance="a"}}' for name in ("up", "scrape_samples_scraped"))
OTHER_UP, OTHER_SAMPLES = (name.replace('"a"', '"b"') for name in (UP, SAMPLES))


def metric(name, dataset="shop", instance="a", **labels):
    pairs = {"dataset": dataset, "job": "recdq", "instance": instance, **labels}
    return f"recdq_{name}{{{','.join(f'{key}={value!r}' for key, value in pairs.items())}}}"


DUE, MISSED = metric("next_night_timestamp_seconds"), metric("missed_nights")
CHECKS, STREAK = metric("checks_failed"), metric("drift_streak_nights")
DAMAGED, CRASHED = metric("damaged_records"), metric("run_failed", stage="score")
DROP = metric("benchmark_accuracy_drop", model="ease")
ARM = metric("benchmark_failed", model="ease", recipe="vanilla", share="1")
BY_TIME, BY_USER = (metric("new_normal_timestamp_seconds", by=by) for by in ("time", "user"))
SECOND = metric("next_night_timestamp_seconds", dataset="second")
SECOND_ELSEWHERE = metric("next_night_timestamp_seconds", dataset="second", instance="b")
HEALTHY = {UP: 1, SAMPLES: 300, DUE: DAY, MISSED: 0, CHECKS: 0, STREAK: 0, DAMAGED: 0, DROP: 0.2}
ENDS = "86400x30 stale"
SILENT = dict.fromkeys(HEALTHY.keys() - {UP, SAMPLES}) | {DUE: ENDS}
OVERDUE = {DUE: NOW - 13 * HOUR}


def drift(family, signal="history_match", where="all", **more):
    return metric("drift_strength", family=family, signal=signal, slice=where, cause="x", **more)


def page(name, **labels):
    return {"alertname": f"Recdq{name}", "severity": "page", **(labels or {"dataset": "shop"})}


def ticket(name, **labels):
    return page(name) | {"severity": "ticket", **labels}


DOWN = page("ExporterDown", job="recdq", instance="a")
ABSENT = {"alertname": "RecdqMetricsAbsent", "severity": "page"}
# For each rule: a name, how the series differ from HEALTHY, and every alert that then fires.
CASES = {
    "RecdqExporterDown": [
        ("down", SILENT | {UP: "1x30 0x100", SAMPLES: "300x30 0x100"}, [DOWN]),
        (
            "one of two down",
            {OTHER_UP: "1x30 0x100", SECOND_ELSEWHERE: ENDS},
            [DOWN | {"instance": "b"}],
        ),
        ("a restart", {UP: "1x115 0x10"}, []),
        ("another job down", {'up{job="node"}': 0}, []),
    ],
    "RecdqMetricsAbsent": [
        ("an emptied store", SILENT | {SAMPLES: "300x30 0x100"}, [ABSENT]),
        ("an empty store beside a full one", {OTHER_UP: 1, OTHER_SAMPLES: 0}, [ABSENT]),
        ("never any metrics", dict.fromkeys(HEALTHY), [ABSENT]),
        ("a textfile that is gone", SILENT | {UP: None, SAMPLES: None}, [ABSENT]),
        ("a textfile and no recdq job", {UP: None, SAMPLES: None}, []),
    ],
    "RecdqDatasetVanished": [
        ("gone", {SECOND: ENDS}, [page("DatasetVanished", dataset="second")]),
        ("moved to a new pod", {SECOND: ENDS, SECOND_ELSEWHERE: DAY}, []),
    ],
    "RecdqStale": [
        ("overdue", OVERDUE, [page("Stale")]),
        ("never a night", {DUE: NOW - 50 * 365 * DAY}, [page("Stale")]),
        (
            "a live copy hides no dead one",
            {metric("next_night_timestamp_seconds", instance="b"): OVERDUE[DUE]},
            [page("Stale")],
        ),
        ("late but within the morning", {DUE: NOW - 11 * HOUR}, []),
    ],
    "RecdqNoSoundNights": [
        ("two empty nights", {MISSED: 2}, [page("NoSoundNights")]),
        ("two failed nights", {MISSED: 2, CHECKS: 1}, [page("NoSoundNights")]),
        ("one", {MISSED: 1}, [ticket("NoData")]),
    ],
    "RecdqValidationFailed": [
        ("failed", {MISSED: 1, CHECKS: 3}, [ticket("ValidationFailed")]),
        ("mended", {MISSED: "1x30 0x100", CHECKS: "3x30 0x100"}, []),
    ],
    "RecdqNoData": [
        ("an open day", {MISSED: 1}, [ticket("NoData")]),
        ("a closed day", {metric("night_status", status="no_data"): 1}, []),
    ],
    "RecdqRunFailed": [
        ("failed", {CRASHED: 1}, [ticket("RunFailed", stage="score")]),
        ("a retry is due", {CRASHED: "_x100 1x30"}, []),
        ("left until stale", {CRASHED: 1} | OVERDUE, [page("Stale")]),
    ],
    "RecdqDamagedRecords": [
        ("damaged", {DAMAGED: 2}, [ticket("DamagedRecords")]),
        ("the latest, so stale", {DAMAGED: 1} | OVERDUE, [page("Stale")]),
    ],
    "RecdqNewNormal": [
        ("by time", {BY_TIME: NOW - 2 * DAY}, [ticket("NewNormal")]),
        ("long ago", {BY_TIME: NOW - 8 * DAY}, []),
        ("by the user", {BY_USER: NOW - 2 * DAY}, []),
    ],
    "RecdqBenchmarkFailed": [
        ("two arms", {ARM: 1, ARM.replace("vanilla", "random"): 1}, [ticket("BenchmarkFailed")]),
        ("none", {ARM: 0}, []),
        ("with the run", {ARM: 1, CRASHED: 1}, [ticket("RunFailed", stage="score")]),
    ],
    "RecdqAccuracyDrop": [
        ("two models", {DROP: 3, DROP.replace("ease", "bpr"): 1.2}, [ticket("AccuracyDrop")]),
        ("inside the band", {DROP: 0.99}, []),
        ("from drift", {DROP: 3, drift("coherence"): 3, STREAK: 1}, [page("CoherenceDrift")]),
    ],
}
for family in ("coherence", "complexity", "traffic"):
    name = f"{family.capitalize()}Drift"
    CASES[f"Recdq{name}"] = [
        ("mild", {drift(family): 1.9, STREAK: 1}, [ticket(name)]),
        ("strong", {drift(family): 2, STREAK: 1}, [page(name)]),
        ("repeated", {drift(family): 1.1, STREAK: 2}, [page(name)]),
        ("on two replicas", {drift(family): 3, drift(family, instance="b"): 3}, [page(name)]),
        ("through a missed scrape", {drift(family): "3x117 stale 3x10"}, [page(name)]),
        (
            "as its leading signal changes",
            {drift(family): "3x100 stale", drift(family, "other"): "_x101 3x30"},
            [page(name)],
        ),
        ("over", {drift(family): "3x30 stale", STREAK: "1x30 0x100"}, []),
    ]


def promtool_case(name, changes):
    series = [
        {"series": series, "values": values if isinstance(values, str) else f"{values}+0x130"}
        for series, values in (HEALTHY | changes).items()
        if values is not None
    ]
    return {"name": name, "interval": "1m", "input_series": series}


@pytest.fixture
def promtool_test(program, tmp_path):
    def run(cases):
        tests = {"rule_files": [str(MONITORING / "rules.yml")], "tests": cases}
        (tmp_path / "cases.yml").write_text(yaml.safe_dump(tests))
        command = [program("promtool"), "test", "rules", tmp_path / "cases.yml"]
        return subprocess.run(command, capture_output=True, text=True)

    return run


@pytest.mark.parametrize("alert", sorted({rule["alert"] for rule in shipped_rules()}))
def test_a_rule_fires_alone_when_it_should_and_not_otherwise(alert, promtool_test):
    fires = {alert in [a["alertname"] for a in alerts] for _, _, alerts in CASES[alert]}
    assert fires == {True, False}
    cases = []
    for name, changes, alerts in CASES[alert]:
        labels = (",".join(f'{key}="{value}"' for key, value in a.items()) for a in alerts)
        check = {
            "expr": 'sum without (alertstate) (ALERTS{alertstate="firing"})',
            "eval_time": f"{NOW}s",
            "exp_samples": [{"labels": f"{{{text}}}", "value": 1} for text in labels],
        }
        cases.append(promtool_case(name, changes) | {"promql_expr_test": [check]})
    done = promtool_test(cases)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_drift_summary_names_the_signal_the_slice_and_the_cause(promtool_test):
    annotations = {
        "summary": "shop drifted to 2.5 times the limit, led by volume in country=DE: most likely "
        "x. Run `recdq history --dataset shop`; the night's suspects.parquet lists the users and "
        "items to look at.",
        "runbook": "docs/runbooks.md#recdqtrafficdrift",
    }
    alert = {"exp_labels": {"dataset": "shop", "severity": "page"}, "exp_annotations": annotations}
    check = {"alertname": "RecdqTrafficDrift", "eval_time": "1h", "exp_alerts": [alert]}
    case = promtool_case("a slice", {drift("traffic", "volume", "country=DE"): 2.5})
    done = promtool_test([case | {"alert_rule_test": [check]}])
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_rule_says_what_to_run_and_has_a_whole_runbook():
    text = (Path(__file__).parents[2] / "docs" / "runbooks.md").read_text()
    runbooks = dict(re.findall(r"^## (Recdq\w+)\n(.*?)(?=^## |\Z)", text, re.M | re.S))
    assert runbooks.keys() == {rule["alert"] for rule in shipped_rules()}
    for rule in shipped_rules():
        assert "`recdq " in rule["annotations"]["summary"]
        assert rule["annotations"]["runbook"] == f"docs/runbooks.md#{rule['alert'].lower()}"
        parts = re.findall(r"^- \*\*(\w+)\.\*\* \S", runbooks[rule["alert"]], re.M)
        assert parts == ["Meaning", "Impact", "Diagnosis", "Mitigation"]

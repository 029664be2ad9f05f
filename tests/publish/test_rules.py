"""Each rule through `promtool test rules`. A case names all the alerts that may fire."""

import re
import subprocess
from pathlib import Path

import pytest
import yaml

from recdq.publish.shipped import MONITORING
from tests.publish.stack import shipped, shipped_rules

HOUR, DAY = 3600, 86_400
NOW = 2 * HOUR  # promtool's clock starts at 0
UP, SAMPLES = (f'{name}{{job="recdq",instance="a"}}' for name in ("up", "scrape_samples_scraped"))
OTHER_UP, OTHER_SAMPLES = (name.replace('"a"', '"b"') for name in (UP, SAMPLES))


def metric(name, dataset="shop", instance="a", **labels):
    pairs = {"dataset": dataset, "job": "recdq", "instance": instance, **labels}
    return f"recdq_{name}{{{','.join(f'{key}={value!r}' for key, value in pairs.items())}}}"


DUE, MISSED = metric("next_night_timestamp_seconds"), metric("missed_nights")
CHECKS, EMPTY = metric("checks_failed"), metric("empty_nights")
UNJUDGED, OPEN = metric("unjudged_nights"), metric("open_incidents")
DAMAGED, CRASHED = metric("damaged_records"), metric("run_failed", stage="score")
DROP = metric("benchmark_accuracy_drop", model="ease")
ARM = metric("benchmark_failed", model="ease", recipe="vanilla", share="1")
BY_TIME, BY_USER = (metric("new_normal_timestamp_seconds", by=by) for by in ("time", "user"))
SECOND = metric("next_night_timestamp_seconds", dataset="second")
SECOND_ELSEWHERE = metric("next_night_timestamp_seconds", dataset="second", instance="b")
HEALTHY = {UP: 1, SAMPLES: 300, DUE: DAY, MISSED: 0, CHECKS: 0, DAMAGED: 0, DROP: 0.2}
HEALTHY |= {EMPTY: 0, UNJUDGED: 0, OPEN: 0}
ENDS = "86400x30 stale"
SILENT = dict.fromkeys(HEALTHY.keys() - {UP, SAMPLES}) | {DUE: ENDS}
OVERDUE = {DUE: NOW - 13 * HOUR}


ONE = {"incident": "2024-02-01-bots", "since": "2024-02-01"}
PATH = "/reports/shop/incidents/2024-02-01-bots.html"
NDCG, LISTS, CATALOGUE = (
    metric("evaluation_low", measure=name)
    for name in ("ndcg@10", "list_coverage", "catalogue_coverage")
)


def info(kind="bots", place="4 accounts", page=PATH, **more):
    return metric("incident_info", kind=kind, place=place, page=page, **ONE | more)


def incident(nights=1, hours_old=1, **more):
    """With no age, it is one that never pages."""
    pages_from = None if hours_old is None else NOW - hours_old * HOUR
    return {
        OPEN: 1,
        info(**more): 1,
        metric("incident_nights", **ONE | more): nights,
        metric("incident_page_timestamp_seconds", **ONE | more): pages_from,
    }


def page(name, **labels):
    return {"alertname": f"Recdq{name}", "severity": "page", **(labels or {"dataset": "shop"})}


def ticket(name, **labels):
    return page(name) | {"severity": "ticket", **labels}


DOWN = page("ExporterDown", job="recdq", instance="a")
PAGED = page("Incident") | ONE
TICKETED = ticket("Incident", **ONE)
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
        ("two empty nights", {MISSED: 2, EMPTY: 2}, [page("NoSoundNights")]),
        ("one", {MISSED: 1, EMPTY: 1}, [ticket("NoData")]),
        ("two failed nights", {MISSED: 2, CHECKS: 1} | incident(2, 25), [TICKETED]),
        ("after the feed stopped", {MISSED: 2} | incident(1, 49), [TICKETED, ticket("NoData")]),
        (
            "beside another cause",
            {MISSED: 2, EMPTY: 2} | incident(1, 49),
            [TICKETED, page("NoSoundNights")],
        ),
    ],
    "RecdqNoData": [
        ("an open day", {MISSED: 1, EMPTY: 1}, [ticket("NoData")]),
        ("a closed day", {metric("night_status", status="no_data"): 1}, []),
    ],
    "RecdqNotJudged": [
        ("three nights", {UNJUDGED: 3}, [ticket("NotJudged")]),
        ("a weekend", {UNJUDGED: 2}, []),
    ],
    "RecdqIncident": [
        ("new", incident(), [PAGED]),
        ("a failed night", {MISSED: 1, CHECKS: 3} | incident(), [PAGED]),
        ("half a day later", incident(1, 13), [TICKETED]),
        ("its tenth night", incident(10, 9 * 24 + 1), [TICKETED]),
        ("found by a backfill", incident(3), [PAGED, TICKETED]),
        ("harmless", incident(1, None), [TICKETED]),
        ("harmless and lasting", incident(6, None), [TICKETED]),
        ("on two replicas", incident() | incident(instance="b"), [PAGED]),
        ("through a missed scrape", incident("1x117 stale 1x10"), [PAGED]),
        (
            "as it is worded anew",
            incident() | {info(): "1x115 stale", info("item_spike", "1 item"): "_x116 1x30"},
            [PAGED],
        ),
        (
            "two at once",
            incident() | incident(1, None, incident="2024-02-01-other"),
            [PAGED, TICKETED | {"incident": "2024-02-01-other"}],
        ),
        ("over", incident("1x30 stale"), []),
    ],
    "RecdqProductionAccuracyDrop": [
        ("low", {NDCG: 1, LISTS: 0}, [ticket("ProductionAccuracyDrop")]),
        ("usual", {NDCG: 0, LISTS: 0}, []),
    ],
    "RecdqProductionCoverageDrop": [
        ("users", {NDCG: 1, LISTS: 1}, [ticket("ProductionCoverageDrop")]),
        ("both", {NDCG: 0, LISTS: 1, CATALOGUE: 1}, [ticket("ProductionCoverageDrop")]),
        ("usual", {LISTS: 0, CATALOGUE: 0}, []),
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
    "RecdqGpuUnused": [
        ("left for the CPU", {metric("gpu_unused", work="benchmark"): 1}, [ticket("GpuUnused")]),
        ("in use, or there is none", {metric("gpu_unused", work="benchmark"): 0}, []),
    ],
    "RecdqAccuracyDrop": [
        ("two models", {DROP: 3, DROP.replace("ease", "bpr"): 1.2}, [ticket("AccuracyDrop")]),
        ("inside the band", {DROP: 0.99}, []),
        ("from an incident", {DROP: 3} | incident(), [PAGED]),
    ],
}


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


@pytest.mark.parametrize(
    ("job", "given", "link"),
    [
        ("recdq", f"https://recdq.example{PATH}", f"https://recdq.example{PATH}"),
        ("recdq", PATH, f"http://a{PATH}"),
        ("node", PATH, f"http://127.0.0.1:9464{PATH}"),
    ],
)
def test_an_incidents_alert_says_what_where_since_when_and_leads_to_its_page(
    promtool_test, job, given, link
):
    place = "app_version = {{ 6 }}, from 14:00"
    annotations = {
        "summary": f"shop has had bots ({place}) since 2024-02-01. Run "
        "`recdq incidents 2024-02-01-bots --dataset shop`.",
        "kind": "bots",
        "place": place,
        "page": link,
        "runbook": "docs/runbooks.md#recdqincident",
    }
    labels = {"dataset": "shop", "severity": "page", **ONE}
    alerts = [{"exp_labels": labels, "exp_annotations": annotations}]
    check = {"alertname": "RecdqIncident", "eval_time": f"{NOW}s", "exp_alerts": alerts}
    series = incident() | {info(): None, info(place=place, page=given, job=job): 1}
    done = promtool_test([promtool_case("a link", series) | {"alert_rule_test": [check]}])
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_page_ends_before_alertmanager_would_repeat_it():
    hours = re.findall(r"page_timestamp_seconds < (\d+) \* 3600", str(shipped_rules()))
    [route] = shipped("alertmanager.yml")["route"]["routes"]
    assert route["repeat_interval"] == "1d" and hours == ["12", "12"]


def test_every_rule_says_what_to_run_and_has_a_whole_runbook():
    text = (Path(__file__).parents[2] / "docs" / "runbooks.md").read_text()
    runbooks = dict(re.findall(r"^## (Recdq\w+)\n(.*?)(?=^## |\Z)", text, re.M | re.S))
    assert runbooks.keys() == {rule["alert"] for rule in shipped_rules()}
    for rule in shipped_rules():
        assert "`recdq " in rule["annotations"]["summary"]
        assert rule["annotations"]["runbook"] == f"docs/runbooks.md#{rule['alert'].lower()}"
        parts = re.findall(r"^- \*\*(\w+)\.\*\* \S", runbooks[rule["alert"]], re.M)
        assert parts == ["Meaning", "Impact", "Diagnosis", "Mitigation"]

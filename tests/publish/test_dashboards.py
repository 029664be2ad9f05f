import json
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from recdq.publish.catalogue import METRICS
from recdq.publish.dashboards.__main__ import generated
from recdq.publish.shipped import MONITORING
from recdq.publish.standing import EMPTY_NIGHTS_TO_PAGE, STALE_AFTER_HOURS, UNJUDGED_NIGHTS_TO_ALERT
from tests.deploy.processes import wait_for
from tests.publish.stack import npm_install, recdq, shipped_rules

pytestmark = pytest.mark.slow

FILES = {path.name: path.read_text() for path in (MONITORING / "dashboards").iterdir()}
DASHBOARDS = {name: json.loads(text) for name, text in FILES.items()}
DAY = 86_400


def panels(dashboard):
    return [panel for panel in dashboard["panels"] if panel["type"] != "row"]


def fill(text, values):
    return re.sub(r"\$(\w+)", lambda match: values[match[1]], text)


def choose_variables(prometheus, dashboard, start, end):
    """As Grafana does on opening: the saved value, which must be on offer, or else the first."""
    values = {}
    for variable in dashboard["templating"]["list"][1:]:
        match, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
        query = {"match[]": fill(match, values), "start": start, "end": end}
        offered = prometheus.ask(f"label/{label}/values", **query)
        values[variable["name"]] = variable.get("current", {"value": offered[0]})["value"]
        assert values[variable["name"]] in offered
    return values


def check_every_query(prometheus, end):
    start = end - 30 * DAY
    for dashboard in DASHBOARDS.values():
        values = choose_variables(prometheus, dashboard, start, end)
        for panel in panels(dashboard):
            for target in panel["targets"]:
                query = fill(target["expr"], values)
                if target["instant"]:
                    rows = prometheus.query(query, time=end)
                else:
                    span = {"start": start, "end": end, "step": 3600}
                    rows = prometheus.ask("query_range", query=query, **span)["result"]
                assert rows, panel["title"]
                labels = re.findall(r"{{(\w+)}}", target["legendFormat"])
                legends = {tuple(row["metric"][label] for label in labels) for row in rows}
                assert len(legends) == len(rows), f"{panel['title']} has lines of the same name"


def status_shown(prometheus, at):
    panel = next(p for p in panels(DASHBOARDS["recdq-health.json"]) if p["title"] == "Status")
    rows = prometheus.query(fill(panel["targets"][0]["expr"], {"dataset": "shop"}), time=at)
    return [row["metric"]["status"] for row in rows]


def test_the_shipped_json_is_what_the_code_generates():
    assert generated() == FILES, "run python -m recdq.publish.dashboards"


@pytest.mark.parametrize("name", DASHBOARDS)
def test_panels_are_described_and_do_not_overlap(name):
    dashboard = DASHBOARDS[name]
    assert all(len(panel["description"].split()) > 5 for panel in panels(dashboard))
    assert len({panel["id"] for panel in dashboard["panels"]}) == len(dashboard["panels"])
    cells = [
        (x, y)
        for box in (panel["gridPos"] for panel in dashboard["panels"])
        for x in range(box["x"], box["x"] + box["w"])
        for y in range(box["y"], box["y"] + box["h"])
    ]
    assert len(set(cells)) == len(cells)
    assert max(x for x, _ in cells) == 23


def test_rules_and_dashboards_use_only_the_catalogues_metrics_and_labels():
    queries = [t["expr"] for d in DASHBOARDS.values() for p in panels(d) for t in p["targets"]]
    used = re.findall(r"(recdq_\w+)({[^}]*})?", " ".join([*queries, *map(str, shipped_rules())]))
    assert used
    for name, matchers in used:
        labels = set(re.findall(r"[{ ](\w+)!?=", matchers))
        assert labels <= {"dataset", "job", *METRICS[name].labels}


def test_the_code_and_the_rules_agree_on_their_limits():
    hours = re.findall(r"next_night_timestamp_seconds > (\d+) \* 3600", str(shipped_rules()))
    assert set(hours) == {str(STALE_AFTER_HOURS)}
    assert f"empty_nights >= {EMPTY_NIGHTS_TO_PAGE})" in str(shipped_rules())
    assert f"unjudged_nights >= {UNJUDGED_NIGHTS_TO_ALERT})" in str(shipped_rules())


def test_every_query_has_rows_from_a_scrape(full_shop, stack):
    exporter = stack.serve(full_shop.store)
    prometheus = stack.prometheus({"recdq": [exporter]})
    wait_for(lambda: prometheus.query("up == 1"), "a scrape")
    now = int(time.time()) + 1
    check_every_query(prometheus, now)
    assert status_shown(prometheus, now) == ["drift"]

    stack.processes[exporter].kill()
    wait_for(lambda: prometheus.query("up == 0"), "a failed scrape")
    assert status_shown(prometheus, time.time()) == []


def test_every_query_has_rows_from_imported_nights_alone(full_shop, stack, tmp_path):
    recdq("export", "--store", full_shop.store, "--openmetrics", tmp_path / "nights.om")
    stack.import_history(tmp_path / "nights.om")
    prometheus, now = stack.prometheus({}), int(time.time())
    check_every_query(prometheus, now)
    assert [status_shown(prometheus, now - days * DAY) for days in (1, 0)] == [["ok"], ["drift"]]


def test_a_stopped_dataset_is_not_shown_as_ok(stopped_shop, stack):
    prometheus = stack.prometheus({"recdq": [stack.serve(stopped_shop.store)]})
    wait_for(lambda: prometheus.query('recdq_night_status{status="ok"} == 1'), "a scrape")
    assert status_shown(prometheus, time.time()) == ["stale"]


def test_the_json_passes_grafanas_schema_and_a_spoilt_copy_does_not(program, tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("grafana"), tmp_path / "grafana")
    npm_install(folder, program)

    health = FILES["recdq-health.json"]
    spoilt = {
        "bad-option": health.replace('"graphMode"', '"grafMode"'),
        "bad-enum": health.replace('"stepAfter"', '"steps"'),
        "bad-type": health.replace('"w": 12', '"w": "12"'),
    }
    for name, text in (FILES | spoilt).items():
        header = 'import type { DashboardJson } from "./schema";\nexport const d: DashboardJson = '
        (folder / f"{name}.ts").write_text(header + text)
    options = ["--strict", "--noEmit", "--skipLibCheck", "--module", "preserve", "--lib", "es2022"]
    sources = [path.name for path in folder.glob("*.ts")]
    command = [program("node"), "node_modules/typescript/bin/tsc", *options, *sources]
    output = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    assert set(re.findall(r"^(\S+)\.ts\(", output, re.M)) == spoilt.keys(), output

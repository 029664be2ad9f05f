"""What every dashboard has: its variables, links, rows and JSON."""

import json
from collections.abc import Mapping, Sequence

from grafana_foundation_sdk.builders import dashboard as builders
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as models

from recdq.publish.dashboards.panels import DATASOURCE, Panel


def variable(label: str, metric: str, first: str = "") -> builders.QueryVariable:
    """A choice among a label's values in the chosen dataset, starting at `first`."""
    matcher = "" if label == "dataset" else '{dataset="$dataset"}'
    choice = (
        builders.QueryVariable(label)
        .label(label.capitalize())
        .datasource(DATASOURCE)
        .query(f"label_values(recdq_{metric}{matcher}, {label})")
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.ALPHABETICAL_ASC)
    )
    return choice.current(models.VariableOption(text=first, value=first)) if first else choice


def lay_out(
    name: str,
    title: str,
    rows: Mapping[str, Sequence[Panel]],
    variables: Sequence[builders.QueryVariable] = (),
) -> models.Dashboard:
    others = builders.DashboardLink("recdq").type(models.DashboardLinkType.DASHBOARDS)
    dashboard = (
        builders.Dashboard(f"recdq: {title}")
        .uid(f"recdq-{name}")
        .tags(["recdq"])
        .time("now-30d", "now")
        .refresh("15m")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .link(others.tags(["recdq"]).include_vars(True).keep_time(True))
        .with_variable(
            builders.DatasourceVariable("datasource").label("Prometheus").type("prometheus")
        )
    )
    for choice in (variable("dataset", "night_timestamp_seconds"), *variables):
        dashboard.with_variable(choice)
    for heading, panels in rows.items():
        dashboard.with_row(builders.Row(heading))
        for panel in panels:
            dashboard.with_panel(panel)
    built = dashboard.build()
    for link in built.links or ():
        # The SDK's default hides the other dashboards in a menu.
        link.placement = None  # type: ignore[assignment]
    for model in built.templating.list_val or ():
        model.auto = model.auto_count = model.auto_min = None  # not in Grafana's own schema
    for number, placed in enumerate(built.panels or (), start=1):
        placed.id_val = number
    return built


def as_json(dashboard: models.Dashboard) -> str:
    return json.dumps(dashboard, cls=JSONEncoder, indent=2, sort_keys=True) + "\n"

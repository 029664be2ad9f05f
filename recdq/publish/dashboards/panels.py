"""The kinds of panel that the dashboards use."""

from collections.abc import Mapping
from typing import Any

from grafana_foundation_sdk.builders import bargauge, common, prometheus, stat, timeseries
from grafana_foundation_sdk.builders.dashboard import DashboardLink, FieldColor, ThresholdsConfig
from grafana_foundation_sdk.models import common as kinds
from grafana_foundation_sdk.models.dashboard import (
    DynamicConfigValue,
    FieldColorModeId,
    Threshold,
    ThresholdsMode,
)

Panel = stat.Panel | timeseries.Panel | bargauge.Panel
Queries = Mapping[str, str]  # by legend
Colours = Mapping[float | None, str]  # from each value up; None is the lowest, and no data
DATASOURCE = kinds.DataSourceRef(type_val="prometheus", uid="${datasource}")
NEUTRAL: Colours = {None: "blue"}


def figure(
    title: str,
    description: str,
    queries: Queries,
    unit: str = "short",
    colours: Colours = NEUTRAL,
    width: int = 4,
) -> stat.Panel:
    """The latest value, with its legend if that is made of labels."""
    named = any("{{" in legend for legend in queries)
    panel = (
        stat.Panel()
        .reduce_options(_latest())
        .graph_mode(kinds.BigValueGraphMode.NONE)
        .text_mode(kinds.BigValueTextMode.VALUE_AND_NAME if named else kinds.BigValueTextMode.VALUE)
        .thresholds(_thresholds(colours))
    )
    _fill(panel.span(width).height(4), title, description, queries, unit, instant=True)
    return panel


def bars(
    title: str, description: str, queries: Queries, unit: str = "none", colours: Colours = NEUTRAL
) -> bargauge.Panel:
    """The latest value of each series."""
    panel = (
        bargauge.Panel()
        .reduce_options(_latest())
        .orientation(kinds.VizOrientation.HORIZONTAL)
        .display_mode(kinds.BarGaugeDisplayMode.BASIC)
        .thresholds(_thresholds(colours))
    )
    _fill(panel.span(12).height(9), title, description, queries, unit, instant=True)
    return panel


def chart(
    title: str, description: str, queries: Queries, unit: str = "none", lines: Colours | None = None
) -> timeseries.Panel:
    """In steps, since a value stands until the next night. `lines` marks levels."""
    panel = (
        timeseries.Panel()
        .line_interpolation(kinds.LineInterpolation.STEP_AFTER)
        .legend(
            common.VizLegendOptions()
            .show_legend(True)
            .display_mode(kinds.LegendDisplayMode.LIST)
            .placement(kinds.LegendPlacement.BOTTOM)
        )
        .tooltip(
            common.VizTooltipOptions()
            .mode(kinds.TooltipDisplayMode.MULTI)
            .sort(kinds.SortOrder.DESCENDING)
        )
    )
    if lines:
        style = common.GraphThresholdsStyleConfig().mode(kinds.GraphThresholdsStyleMode.DASHED)
        panel.thresholds(_thresholds({None: "transparent", **lines})).thresholds_style(style)
    _fill(panel.span(12).height(9), title, description, queries, unit, instant=False)
    return panel


def coloured(panel: Panel, by_name: Mapping[str, str]) -> Panel:
    for name, colour in by_name.items():
        fixed = FieldColor().mode(FieldColorModeId.FIXED).fixed_color(colour).build()
        panel.override_by_name(name, [DynamicConfigValue(id_val="color", value=fixed)])
    return panel


def linked(panel: stat.Panel, title: str, url: str) -> stat.Panel:
    """Each value leads to the address, which may use its labels."""
    return panel.data_links([DashboardLink(title).url(url).target_blank(True)])


def _fill(
    panel: Any, title: str, description: str, queries: Queries, unit: str, instant: bool
) -> None:
    panel.title(title).description(description).unit(unit).datasource(DATASOURCE)
    for number, (legend, query) in enumerate(queries.items()):
        target = prometheus.Dataquery().ref_id(chr(ord("A") + number)).expr(query)
        panel.with_target((target.instant() if instant else target.range()).legend_format(legend))


def _latest() -> common.ReduceDataOptions:
    return common.ReduceDataOptions().calcs(["lastNotNull"])


def _thresholds(colours: Colours) -> ThresholdsConfig:
    steps = [Threshold(value=value, color=colour) for value, colour in colours.items()]
    return ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps)

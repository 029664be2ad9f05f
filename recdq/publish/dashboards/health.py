"""Is the pipeline alive, is the data sound, and has it changed?"""

from grafana_foundation_sdk.models.common import BigValueColorMode, BigValueTextMode
from grafana_foundation_sdk.models.dashboard import Dashboard

from recdq.publish.dashboards.layout import lay_out, variable
from recdq.publish.dashboards.panels import Colours, Panel, chart, coloured, figure, linked
from recdq.publish.dashboards.queries import age, labelled, or_zero, series
from recdq.publish.standing import STALE_AFTER_HOURS, UNJUDGED_NIGHTS_TO_ALERT

STATUS_COLOURS = {
    "ok": "green",
    "drift": "orange",
    "warming_up": "blue",
    "too_small": "yellow",
    "closed": "blue",
    "no_data": "purple",
    "failed": "red",
    "stale": "red",
}
TROUBLE: Colours = {None: "text", 0: "green", 1: "orange", 2: "red"}


def dashboard() -> Dashboard:
    rows = {
        "Now": _now(),
        "Incidents": _incidents(),
        "Signals": _signals(),
        "Pipeline": _pipeline(),
    }
    choices = [variable("signal", "signal", "history_match"), variable("slice", "signal", "all")]
    return lay_out("health", "health and drift", rows, choices)


def _status() -> dict[str, str]:
    """A night that is overdue overrides the last one's status, so a dead pipeline is not green."""
    due = series("next_night_timestamp_seconds", pick="min")
    stale = labelled(f"group(time() - {due} > {STALE_AFTER_HOURS} * 3600)", "status", "stale")
    closed = f"{series('night_closed')} == 1 and {series('missed_nights')} == 0"
    latest = f"{series('night_status', 'status')} == 1"
    return {"{{status}}": " or on () ".join((stale, labelled(closed, "status", "closed"), latest))}


def _now() -> list[Panel]:
    status = figure(
        "Status",
        "The latest night's status; `stale` when a night is over 12 hours late, and `closed` on a "
        "closed day. Only `ok` means that the night was judged and found normal.",
        _status(),
        colours={None: "red"},
    )
    status.text_mode(BigValueTextMode.NAME).color_mode(BigValueColorMode.BACKGROUND)
    return [
        coloured(status.no_value("no metrics"), STATUS_COLOURS),
        figure(
            "Since the last sound night",
            "Time since a night with sound data was stored. About a day at most, unless days are "
            "closed.",
            {"age": age("last_success_timestamp_seconds")},
            "s",
            {None: "red", 0: "green", 36 * 3600: "orange"},
        ).no_value("never"),
        figure(
            "Missed nights",
            "Open days in a row that had no data or failed their checks.",
            {"nights": series("missed_nights")},
            colours=TROUBLE,
        ),
        figure(
            "Nights not judged",
            "Nights in a row that passed their checks and got no verdict. The third is a ticket.",
            {"nights": series("unjudged_nights")},
            colours={None: "text", 0: "green", UNJUDGED_NIGHTS_TO_ALERT: "orange"},
        ),
        figure(
            "Failed run",
            "The stage in which a run stopped on an error, until that night or a later is stored.",
            {"{{stage}}": or_zero(series("run_failed", "stage"), "stage", "none")},
            colours=TROUBLE,
        ),
        figure(
            "Damaged records",
            "Nights and other records that cannot be read. `recdq history` names the nights.",
            {"records": series("damaged_records")},
            colours=TROUBLE,
        ),
    ]


def _incidents() -> list[Panel]:
    about = series("incident_info", "incident, since, kind, place, page")
    nights = f"{about} * on (incident) group_left () {series('incident_nights', 'incident')}"
    listed = figure(
        "Open incidents",
        "Each one's kind, place and first date, and the nights that it has lasted. Click it for "
        "its page, once RECDQ_URL says where `recdq serve` is.",
        {"{{kind}} {{place}} {{since}}": or_zero(nights, "kind", "none")},
        "suffix: nights",
        {None: "text", 1: "red"},
        width=24,
    )
    return [
        linked(listed, "The incident's page", "${__field.labels.page:raw}"),
        chart(
            "Rows of each incident",
            "The night's bad rows, or an estimate of those that are missing.",
            {"{{incident}}": or_zero(series("incident_rows", "incident"), "incident", "none")},
            "short",
        ).min(0),
        chart(
            "Quarantined rows in the window",
            "Rows that are kept out of scores, training and `recdq clean`. They leave with their "
            "night, or when it is mended or accepted.",
            {"rows": series("rows_quarantined")},
            "short",
        ).min(0),
    ]


def _signals() -> list[Panel]:
    chosen = 'signal="$signal", slice="all"'
    limits = (labelled(series(f"signal_{s}", where=chosen), "limit", s) for s in ("low", "high"))
    band = chart(
        "$signal against its forecast",
        "The chosen signal in the whole log, its forecast from its own recent nights, and the "
        "limits past which it drifts. A side that is no incident has no limit, and a signal that "
        "is warming up has no forecast.",
        {
            "value": series("signal", where=chosen),
            "expected": series("signal_expected", where=chosen),
            "{{limit}} limit": " or ".join(limits),
        },
    )
    statuses = chart("Status by night", "Each night's status, as in the Status panel.", _status())
    return [
        chart(
            "Strength of each signal in $slice",
            "How far each signal is from its forecast. Above 1, it opens an incident.",
            {"{{signal}}": series("signal_strength", "signal", 'slice="$slice"')},
            lines={1: "red"},
        ).axis_soft_max(2),
        coloured(
            band, {"value": "blue", "expected": "text", "low limit": "red", "high limit": "red"}
        ),
        chart(
            "Strongest signal in each slice",
            "Shows whether drift is everywhere or in one slice; `all` is the whole log.",
            {"{{slice}}": series("signal_strength", "slice")},
            lines={1: "red"},
        ).axis_soft_max(2),
        chart(
            "History match in each slice",
            "How well the night's items fit the histories of the users who picked them. It falls "
            "towards 0.5 when events are filed under the wrong users or items.",
            {"{{slice}}": series("signal", "slice", 'signal="history_match"')},
        ),
        chart(
            "Events in each slice",
            "The night's usable events. One slice falling alone points to a lost partition.",
            {"{{slice}}": series("signal", "slice", 'signal="volume"')},
            "short",
        ).min(0),
        coloured(statuses.fill_opacity(70).line_width(0).min(0).max(1).decimals(0), STATUS_COLOURS),
    ]


def _pipeline() -> list[Panel]:
    return [
        chart(
            "Rows of the night",
            "Rows whose time falls on the night itself, usable or not.",
            {"rows": series("night_rows")},
            "short",
        ).min(0),
        chart(
            "Rows dropped from the window",
            "The share of the window's rows that could not be used, by reason. Rows with no user "
            "are usual where guests can shop.",
            {
                "{{reason}}": f"{series('rows_dropped', 'reason')} / on () group_left () "
                f"clamp_min({series('rows_read')}, 1)"
            },
            "percentunit",
        ),
        chart(
            "Failed checks",
            "1 for each check that the night failed. A failed night is not scored or benchmarked.",
            {"{{check}}": series("check_failed", "check")},
        )
        .min(0)
        .max(1)
        .decimals(0),
        chart(
            "Time in each stage",
            "Seconds that the night spent in each stage; `train` is the sum over the arms.",
            {"{{stage}}": series("stage_duration_seconds", "stage")},
            "s",
        ),
    ]

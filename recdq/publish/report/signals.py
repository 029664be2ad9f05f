"""The section on a night's drift signals."""

from recdq.drift.detectors import signals
from recdq.drift.results import Reading
from recdq.drift.signals import Signal
from recdq.drift.trends import TRENDS
from recdq.publish.report import charts
from recdq.publish.report.page import Chart, Section, Table
from recdq.publish.report.wording import UNKNOWN, capital
from recdq.store.records import Night

MOST_CHARTS = 6
MOST_DRIFTING_SLICES = 10
# Drawn when there is room beside those that drift.
_USUAL = (
    *("history_match", "volume", "unknown_user_share"),
    *("fresh_conditional_surprise", "window_conditional_surprise", "rmse_sc"),
)
SIGNALS: dict[str, Signal] = {**TRENDS, **signals()}


def signals_section(night: Night, earlier: list[Night]) -> Section | None:
    """`earlier` has the latest night first. A night with no readings still shows their past."""
    measured = [(n.date, n.drift.readings) for n in (*reversed(earlier), night) if n.drift]
    if not measured:
        return None
    past: dict[str, dict] = {}
    for date, readings in measured:
        for reading in readings:
            past.setdefault(reading.key, {})[date] = reading
    tonight = [r for r in night.drift.readings if r.name in SIGNALS] if night.drift else []
    leads = [(alert.signal, alert.slice) for alert in night.drift.alerts] if night.drift else []
    drifting = sorted(
        (reading for reading in tonight if reading.drifting),
        key=lambda r: ((r.name, r.slice) not in leads, bool(r.slice), -(r.strength or 0)),
    )
    keys = dict.fromkeys([*(reading.key for reading in drifting), *_USUAL])
    drawn = [_chart(past[key]) for key in [k for k in keys if k in past][:MOST_CHARTS]]
    listed = [
        *(reading for reading in drifting if not reading.slice),
        *[reading for reading in drifting if reading.slice][:MOST_DRIFTING_SLICES],
        *(reading for reading in tonight if not (reading.slice or reading.drifting)),
    ]
    header = ("Signal", "State", "Tonight", "Expected", "Expected band")
    table = Table(
        "Every signal tonight",
        header,
        [_row(reading) for reading in listed],
        "A slice's readings are listed only if they drift." * any(r.slice for r in tonight),
        flagged=sum(reading.drifting for reading in listed),
    )
    text = (
        f"{len(drifting)} of tonight's {len(tonight)} readings are outside their expected band."
        if any(reading.strength is not None for reading in tonight)
        else "No signal was judged tonight, so there is no expected band for it."
    )
    return Section("Signals over time", [text], drawn, [table])


def _title(reading: Reading) -> str:
    title = capital(SIGNALS[reading.name].title.removeprefix("the "))
    return f"{title} in {reading.slice}" if reading.slice else title


def _chart(nights: dict) -> Chart:
    latest = next(reversed(nights.values()))
    scale = SIGNALS[latest.name].scale
    unit = "Share" if scale == "share" else SIGNALS[latest.name].unit
    return Chart(_title(latest), charts.signal(nights, unit, scale))


def _row(reading: Reading) -> tuple[str, ...]:
    signal = SIGNALS[reading.name]
    state = "✖ drifts" if reading.drifting else "not judged" if reading.strength is None else "ok"
    values = (signal.spell(value) or UNKNOWN for value in (reading.value, reading.expected))
    return _title(reading), state, *values, _band(signal, reading)


def _band(signal: Signal, reading: Reading) -> str:
    low, high = signal.spell(reading.low), signal.spell(reading.high)
    if low and high:
        return f"{low} to {high}"
    return f"above {low}" if low else f"below {high}" if high else UNKNOWN

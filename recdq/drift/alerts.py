"""Drifting readings in words: one alert for the whole log, and one for a slice that differs."""

from recdq.drift.results import Alert, Reading
from recdq.drift.signals import ACCURACY, ALL_SIGNALS, Signal

# A signal with less than this share of the strongest one's strength is a side effect.
LEADS_FROM = 0.25


def explain(readings: list[Reading]) -> list[Alert]:
    order = list(ALL_SIGNALS)
    drifting: dict[str | None, list[Reading]] = {}
    for reading in sorted(readings, key=lambda reading: order.index(reading.name)):
        if reading.drifting:
            drifting.setdefault(reading.slice, []).append(reading)
    everywhere = {reading.name for reading in drifting.get(None, ())}
    alerts = []
    for slice_, moved in sorted(drifting.items(), key=lambda pair: pair[0] or ""):
        strongest = max(reading.strength or 0 for reading in moved)
        lead = next(r for r in moved if (r.strength or 0) >= LEADS_FROM * strongest)
        others = [reading for reading in moved if reading is not lead]
        if slice_ and lead.name in everywhere:
            continue
        where = f"{'For' if lead.name == ACCURACY.name else 'In'} {slice_ or 'the whole log'}"
        also = [r.slice for r in readings if r.drifting and r.name == lead.name and r.slice]
        if also and not slice_:
            where += f" (and in {', '.join(also)})"
        alerts.append(_alert(where, lead, others))
    return alerts


def _alert(where: str, lead: Reading, others: list[Reading]) -> Alert:
    signal = ALL_SIGNALS[lead.name]
    assert lead.expected is not None
    rose = lead.value > lead.expected
    edge, cause = (lead.high, signal.if_high) if rose else (lead.low, signal.if_low)
    moved = f", and {len(others)} more signal{'s' * (len(others) > 1)} moved" if others else ""
    message = (
        f"{where}, {signal.title} {'rose' if rose else 'fell'} to {spell(signal, lead.value)} "
        f"where {spell(signal, lead.expected)} was expected (the limit is {spell(signal, edge)})"
        f"{moved}; most likely {cause}."
    )
    return Alert(signal=lead.name, slice=lead.slice, cause=str(cause), message=message)


def spell(signal: Signal, value: float | None) -> str:
    if value is None:
        return ""
    if signal.scale == "share":
        return f"{value:.1%}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

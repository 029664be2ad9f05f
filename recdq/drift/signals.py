"""A signal: one thing that is measured each night and has an expected band."""

from dataclasses import dataclass
from typing import Literal

from recdq.drift.results import Reading

Scale = Literal["linear", "log", "share"]
_ABOUT_COHERENCE = ("history", "fresh", "unseen", "popularity", "window", "visit_match", "whose")


@dataclass(frozen=True)
class Signal:
    name: str
    title: str  # as the subject of "rose" or "fell"
    scale: Scale
    unit: str = ""  # of its axis in a chart
    weight: float = 1  # its part of the night's budget of false alarms
    # Degrees of freedom of its wander from night to night: few if one customer or one holiday
    # can throw it.
    tails: float = 20

    def spell(self, value: float | None) -> str:
        if value is None:
            return ""
        if self.scale == "share":
            return f"{value:z.1%}"
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

    def movement(self, reading: Reading) -> str:
        """Such as "history match fell to 0.7 where 0.88 was expected (the limit is 0.85)"."""
        rose = reading.value > (reading.expected or 0)
        edge = reading.high if rose else reading.low
        return (
            f"{self.title} {'rose' if rose else 'fell'} to {self.spell(reading.value)} where "
            f"{self.spell(reading.expected)} was expected (the limit is {self.spell(edge)})"
        )


def family_of(signal: str) -> str:
    """The label that groups signals in Prometheus."""
    if signal == "rmse_sc":
        return "complexity"
    return "coherence" if signal.startswith(_ABOUT_COHERENCE) else "traffic"

"""Axes and marks as inline SVG. The page's style sheet colours them, in either theme.

A page of twenty charts must be drawn within a request, and a plotting library takes seconds.
"""

import datetime as dt
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

Point = tuple[float, float]
WIDTH, RIGHT, LETTER, LINE = 380, 16, 7, 17  # in the drawing's units, with text of size 12
COLOURS = 7  # the classes c0 to c6
# A circle, a square, a triangle, a diamond and another triangle, as paths from their middle.
SHAPES = (
    "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
    "m-3-3h6v6h-6z",
    "m0-4l4 7h-8z",
    "m0-4l4 4-4 4-4-4z",
    "m0 4l4-7h-8z",
)
DOT, CROSS = "m-1.8 0a1.8 1.8 0 1 0 3.6 0a1.8 1.8 0 1 0-3.6 0", "m-4-4l8 8m0-8l-8 8"


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    log: bool = False

    def share(self, value: float) -> float:
        """How far along it a value is. One beyond an end is drawn at that end."""
        scale = math.log if self.log else float
        value = min(max(value, min(self.low, self.high)), max(self.low, self.high))
        return (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))


def known(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None and math.isfinite(value)]


def numbers(
    title: str, values: Iterable[float | None], percent: bool = False, least_step: float = 0
) -> Axis:
    """An axis with round ticks that holds the values, and stops at zero if they do."""
    low, high = min(found := known(values) or [0.0]), max(found)
    margin = 0.06 * (high - low) or 0.05 * abs(high) or (0.01 if percent else 1)
    low, high = (max(low - margin, 0) if low >= 0 else low - margin), high + margin
    power = 10 ** math.floor(math.log10((high - low) / 5))
    step = max(
        next(k * power for k in (1, 2, 5, 10) if (high - low) / (k * power) <= 5.5), least_step
    )
    digits = max(-math.floor(math.log10(step * (100 if percent else 1)) + 1e-9), 0)
    ticks = (at * step for at in range(math.ceil(low / step), math.floor(high / step) + 1))
    form = f"z,.{digits}{'%' if percent else 'f'}"
    return Axis(title, low, high, [(tick, format(tick, form)) for tick in ticks])


def logarithms(title: str, values: Iterable[float]) -> Axis:
    """With ticks such as 20, 50 and 100: more where the range is short, and fewer where long."""
    low, high = min(found := known(values)) / 1.1, max(found) * 1.1
    digits = range(1, 10) if high < 4 * low else (1, 2, 5) if high < 100 * low else (1,)
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    ticks = [tick for p in powers for k in digits if low <= (tick := k * 10.0**p) <= high]
    return Axis(title, low, high, [(tick, f"{tick:,.10g}") for tick in ticks], log=True)


def days(dates: Iterable[dt.date]) -> Axis:
    """Its values are dates' ordinals."""
    first, last = min(found := [date.toordinal() for date in dates]), max(found)
    ticks = sorted({round(first + (last - first) * third / 3) for third in range(4)})
    margin = max(0.8, 0.03 * (last - first))
    labels = [(at, f"{(date := dt.date.fromordinal(at)).day} {date:%b}") for at in ticks]
    return Axis("", first - margin, last + margin, labels)


def short(label: str) -> str:
    return label if len(label) <= 24 else f"{label[:23]}…"


class Plot:
    """A `look` is the classes of a mark: a colour, and perhaps `hollow`, `thin` or `faint`."""

    def __init__(self, x: Axis, y: Axis, height: float = 150) -> None:
        self.x, self.y, self.height = x, y, height
        self.left = 10 + LETTER * max([2, *(len(label) for _, label in y.ticks)])
        self._marks: list[str] = []
        self._keys: dict[str, str] = {}  # what the legend draws for each label

    def line(self, points: Sequence[Point], look: str, label: str = "") -> None:
        self._add("line", look, self._through(points), label, "M0 0h14")

    def marks(self, points: Sequence[Point], look: str, shape: str, label: str = "") -> None:
        path = "".join(f"M{self._at(point)}{shape}" for point in points)
        self._add("cross" if shape == CROSS else "mark", look, path, label, f"M7 0{shape}")

    def area(self, outlines: Iterable[Sequence[Point]], look: str, label: str = "") -> None:
        path = "".join(f"{self._through(outline)}z" for outline in outlines if outline)
        self._add("area", look, path, label, "M0-5h14v10h-14z")

    def boxes(
        self, corners: Iterable[tuple[float, float, float, float]], look: str, label: str = ""
    ) -> None:
        """Each from its left, right, bottom and top."""
        outlines = ([(a, c), (b, c), (b, d), (a, d)] for a, b, c, d in corners)
        self.area(outlines, look, label)

    def svg(self) -> str:
        grid, texts = "", ""
        for value, label in self.y.ticks:
            grid += f"M{self.left} {(y := self._down(value)):.1f}H{WIDTH - RIGHT}"
            texts += _text(self.left - 6, y + 4, label, "end")
        for value, label in self.x.ticks:
            grid += f"M{(x := self._across(value)):.1f} 0V{self.height + 3}"
            texts += _text(min(x, WIDTH - LETTER * len(label) / 2), self.height + LINE, label)
        bottom = self.height + LINE * (1 + bool(self.x.title)) + 6
        texts += _text(WIDTH / 2 + min(self.left / 2, 40), bottom - 5, self.x.title)
        texts += _text(0, -10, self.y.title, "start")
        legend, rows = self._legend()
        top = -8 - LINE * (bool(self.y.title) + rows)
        return (
            f'<svg viewBox="0 {top} {WIDTH} {bottom - top}" aria-hidden="true">'
            f'<path class="grid" d="{grid}"/><g class="data">{"".join(self._marks)}</g>{texts}'
            f'<g transform="translate(0 {top + 8})">{legend}</g></svg>'
        )

    def _legend(self) -> tuple[str, int]:
        drawn, x, row = "", 0, 0
        for label, key in self._keys.items():
            if x and x + 20 + LETTER * len(label) > WIDTH:
                x, row = 0, row + 1
            drawn += f'<g transform="translate({x + 1} {row * LINE})">{key}'
            drawn += f"{_text(19, 4, label, 'start')}</g>"
            x += 28 + LETTER * len(label)
        return drawn, row + bool(self._keys)

    def _add(self, kind: str, look: str, path: str, label: str, key: str) -> None:
        if path:
            self._marks.append(f'<path class="{kind} {look}" d="{path}"/>')
            if label := short(label):
                key = f'<path class="{kind} {look}" d="{key}"/>'
                self._keys[label] = self._keys.get(label, "") + key

    def _through(self, points: Sequence[Point]) -> str:
        return "M" + "L".join(map(self._at, points)) if points else ""

    def _at(self, point: Point) -> str:
        return f"{self._across(point[0]):.1f} {self._down(point[1]):.1f}"

    def _across(self, value: float) -> float:
        return self.left + self.x.share(value) * (WIDTH - RIGHT - self.left)

    def _down(self, value: float) -> float:
        return self.height * (1 - self.y.share(value))


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f"<text {place}>{escape(text)}</text>" if text else ""

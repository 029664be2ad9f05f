"""Matplotlib figures as inline SVG, all in one style."""

import functools
import io
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Concatenate, ParamSpec

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers differ as well.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#000000")
MARKERS = "os^DvPX"
BLUE, RED, GREY = COLOURS[0], COLOURS[4], "#6b7684"
_STYLE: dict = {
    "svg.fonttype": "none",
    "svg.hashsalt": "recdq",  # the same data gives the same file
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8ebef",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
}
_STYLE_IS_GLOBAL = threading.Lock()  # and the server draws from many threads
Arguments = ParamSpec("Arguments")


def drawing(draw: Callable[Concatenate[Axes, Arguments], None]) -> Callable[Arguments, str]:
    """Turns a function that draws on axes into one that returns an <svg> element."""

    @functools.wraps(draw)
    def svg(*args: Arguments.args, **kwargs: Arguments.kwargs) -> str:
        with _STYLE_IS_GLOBAL, rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text
            figure, file = Figure((4.2, 2.6), layout="constrained"), io.StringIO()
            draw(figure.add_subplot(), *args, **kwargs)
            metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            figure.savefig(file, format="svg", metadata=metadata)
        text = file.getvalue()
        return text[text.index("<svg") :]

    return svg


def legend(axes: Axes, labels: Sequence[str]) -> None:
    """Above the chart, which grows to make room."""
    figure = axes.get_figure(root=True)
    if labels and figure:
        longest = max(len(short(label)) for label in labels)
        columns = 4 if longest <= 8 else 3 if longest <= 13 else 2
        figure.legend(loc="outside upper center", ncols=columns, columnspacing=1, handlelength=1.5)
        set_height(axes, figure.get_figheight() + 0.2 * -(-len(labels) // columns))


def plain_log_ticks(axis: Axis) -> None:
    """Such as 200, 500 and 1,000, with more where the range is short and fewer where long."""

    def label(value: float, _: float) -> str:
        low, high = axis.get_view_interval()
        digits = "123456789" if high < 4 * low else "125" if high < 100 * low else "1"
        return f"{value:,.10g}" if f"{value:e}"[0] in digits else ""

    axis.set_major_formatter(label)
    axis.set_minor_formatter(label)


def set_height(axes: Axes, inches: float) -> None:
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.set_figheight(inches)


def short(label: str) -> str:
    return label if len(label) <= 24 else f"{label[:23]}…"

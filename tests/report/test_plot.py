import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recdq.analysis.summary import Interval
from recdq.publish.report import charts, plot

VALUES = st.lists(st.floats(-1e9, 1e9, width=32).map(lambda v: round(v, 6)), min_size=1, max_size=5)


@given(VALUES, st.booleans())
def test_an_axis_holds_its_values_and_each_tick_says_where_it_is(values, percent):
    axis = plot.numbers("", values, percent)
    assert axis.low <= min(values) and max(values) <= axis.high
    assert 2 <= len(axis.ticks) <= 6
    for at, label in axis.ticks:
        said = float(label.replace(",", "").rstrip("%")) / (100 if percent else 1)
        assert said == pytest.approx(at, abs=(axis.high - axis.low) / 1000)


@given(VALUES, st.text("<>&\"' a", max_size=5))
def test_any_values_and_names_make_a_well_formed_chart(values, name):
    rows = {
        f"{name}{at}": Interval(value=v, low=v - 1, high=v + 1e4) for at, v in enumerate(values)
    }
    curve = {name: [*enumerate(rows.values())]}
    for svg in (charts.intervals(rows, name), charts.curves(curve, name, name)):
        assert {each.tag for each in ElementTree.fromstring(svg).iter()} == {
            "svg",
            "g",
            "path",
            "text",
        }
        assert not re.search("nan|inf", svg)


def test_a_mark_stands_where_the_ticks_say():
    svg = ElementTree.fromstring(charts.groups({"a": [(0, 0), (10, 100), (4, 60)]}, "", ""))
    ticks = {text.text: text for text in svg.findall("text")}
    x, y = re.findall(r"M([\d.]+) ([\d.]+)", svg.find("g/path").get("d"))[2]
    assert float(x) == float(ticks["4"].get("x"))
    assert float(y) == pytest.approx(float(ticks["60"].get("y")), abs=5)  # text stands on its base

"""Figures from plain NumPy readings of the coherence paper, on public logs."""

import pytest

from benchmarks.recipes import log_settings
from recdq.analysis.analyze import analyze
from recdq.events import read_events
from tests.benchmark.test_real_logs import EASE_200, last_event_out


@pytest.mark.parametrize(
    ("log", "expected"), [("ml-1m-half.dat.gz", (0.27, 0.09)), ("amazon.tsv.gz", (0.25, 0.06))]
)
def test_recall_falls_from_the_first_decile_to_the_last(real_logs, log, expected):
    settings = log_settings(real_logs, log, **EASE_200)
    first, *_, last = analyze(last_event_out(settings), settings).recalls[0].deciles
    print(log, first.recall, last.recall)
    for decile, reference in zip((first, last), expected, strict=True):
        assert decile.recall.low < reference < decile.recall.high
    assert first.recall.low > last.recall.high


def test_ml_1m_gives_the_papers_line_of_cs_on_s(real_logs):
    settings = log_settings(real_logs, "ml-1m-half.dat.gz", models="mostpop")
    found = analyze(read_events(settings), settings).description
    # The paper's figures are for all the users, and this file has half.
    assert (found.slope.value, found.r2) == pytest.approx((0.58, 0.79), abs=0.04)

"""The coherence paper's regressions on a night's window, filed beside the nights' reports."""

import datetime as dt

from recdq.analysis.analyze import analyze
from recdq.night.run import reporting_failure, store_of
from recdq.night.training_data import sound_window, training_events
from recdq.publish.report.analysis import analysis_page
from recdq.publish.report.index import file_report
from recdq.settings import Settings


def analyze_window(settings: Settings, date: dt.date) -> None:
    with reporting_failure("analyze", settings, date):
        events, _ = training_events(sound_window(settings, date), settings, date)
        page = analysis_page(analyze(events, settings))
        file_report(store_of(settings), date, "analysis", page.html().encode())

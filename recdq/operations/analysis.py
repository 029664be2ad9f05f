"""The coherence paper's regressions on a night's window, filed beside the nights' reports."""

import datetime as dt

from recdq.analysis.analyze import analyze
from recdq.events.read import read_window, require_sound
from recdq.events.rows import to_events
from recdq.night.privacy import without_forgotten
from recdq.night.run import reporting_failure, store_of
from recdq.publish.report.analysis import analysis_page
from recdq.publish.report.index import file_report
from recdq.settings import Settings
from recdq.sources.files import to_day


def analyze_window(settings: Settings, date: dt.date) -> None:
    with reporting_failure("analyze", settings, date):
        log = require_sound(read_window(settings, to_day(date)), settings)
        page = analysis_page(analyze(to_events(without_forgotten(log, settings).rows), settings))
        file_report(store_of(settings), date, "analysis", page.html().encode())

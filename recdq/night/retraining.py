"""The stages after a night is published: split, train and compare. And tuning, which they reuse."""

import datetime as dt
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from recdq.analysis.explain import explain_benchmark
from recdq.benchmark import stages
from recdq.benchmark.summary import BenchmarkSummary
from recdq.drift.results import Reading
from recdq.drift.signals import ACCURACY
from recdq.errors import TooSmallError
from recdq.logs.events import Events
from recdq.logs.files import to_date, to_day
from recdq.logs.read import read_window, require_sound
from recdq.logs.rows import to_events
from recdq.night.monitoring import judge
from recdq.night.run import Run, reporting_failure, stage, store_of
from recdq.progress import each, step
from recdq.settings import Settings
from recdq.store.folder import BENCHMARK
from recdq.store.records import Night, Tuning

MODELS = "models"


def split(settings: Settings, folder: Path) -> list[str]:
    """The arms to train: none if the benchmark is skipped or the night has too little for it."""
    if "benchmark" in settings.skip or not Run(folder).draft().scores:
        return []
    with stage("split", settings, folder) as run, step("Splitting"):
        try:
            return stages.split(to_events(run.log().rows), settings, _scratch(run))
        except TooSmallError as error:
            run.save_draft(run.draft(), benchmark_note=str(error))
            return []


def train(settings: Settings, folder: Path, arm: str) -> None:
    with stage("train", settings, folder) as run:
        tuning = store_of(settings).tuning(run.date)
        keep = folder / MODELS if settings.benchmark.keep_models else None
        stages.train(settings, _scratch(run), arm, tuning.params if tuning else {}, keep)


def compare(settings: Settings, folder: Path) -> Night:
    """Add the benchmark, if there is one, to the published night, and end the run."""
    with stage("compare", settings, folder) as run:
        night, store = run.draft(), store_of(settings)
        if (_scratch(run) / stages.PLAN).exists():
            table, night.benchmark = stages.compare(settings, _scratch(run))
            pq.write_table(table, folder / BENCHMARK)
            users = night.benchmark.test_users
            readings = [
                Reading(name=ACCURACY.name, slice=arm.model, value=ndcg, sample=users)
                for arm in night.benchmark.arms
                if arm.recipe == "vanilla" and (ndcg := arm.metrics.get("ndcg@10")) is not None
            ]
            night.accuracy = judge(settings, night, readings, lambda earlier: earlier.accuracy)
            night.explanation = explain_benchmark(settings, _scratch(run))
            store.drop_old_models(settings.benchmark.keep_models)
        if night.benchmark or night.benchmark_note:
            night.stage_seconds = run.stage_seconds()
            store.amend(night)
            run.announce(night, settings)
        run.clean_up()
    return night


def tune(settings: Settings, date: dt.date | None) -> Tuning:
    """Search on a night's window, for that night and the later ones to use."""
    from recdq.benchmark import tuning

    with reporting_failure("tune", settings, date):
        log = require_sound(read_window(settings, to_day(date) if date else None), settings)
        last = log.last_day()
        date = date or (settings.today() if last is None else to_date(last))
        found = Tuning(date=date, params=tuning.tune(to_events(log.rows), settings))
        store_of(settings).save(found)
    return found


def benchmark_events(
    events: Events, settings: Settings, tuned: bool, keep: Path
) -> tuple[pa.Table, BenchmarkSummary]:
    """The same three stages with no store."""
    from recdq.benchmark import tuning

    params = tuning.tune(events, settings) if tuned else {}
    with tempfile.TemporaryDirectory() as scratch:
        with step("Splitting"):
            arms = stages.split(events, settings, Path(scratch))
        for arm in each(arms, "Training"):
            stages.train(settings, Path(scratch), arm, params, keep)
        return stages.compare(settings, Path(scratch))


def _scratch(run: Run) -> Path:
    return run.work / "benchmark"

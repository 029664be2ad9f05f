"""The stages after a night is published: split, train and compare. And tuning, which they reuse."""

import datetime as dt
import shutil
import tempfile
from pathlib import Path

import pyarrow as pa

from recdq.analysis.explain import explain_benchmark
from recdq.benchmark import stages
from recdq.benchmark.summary import BenchmarkSummary
from recdq.drift.results import Reading
from recdq.drift.signals import ACCURACY
from recdq.errors import TooSmallError
from recdq.events.coded import Events
from recdq.events.read import read_window, require_sound
from recdq.events.rows import to_events
from recdq.night.monitoring import judge
from recdq.night.privacy import without_forgotten
from recdq.night.run import Run, reporting_failure, stage, store_of
from recdq.runtime.progress import step
from recdq.settings import Settings
from recdq.sources.files import to_date, to_day
from recdq.storage.paths import Place, on_disk, remove_tree
from recdq.storage.tables import write_table
from recdq.store.folder import BENCHMARK, MODELS
from recdq.store.records import Night, Tuning


def split(settings: Settings, folder: Place) -> list[str]:
    """The arms to train: none if the benchmark is skipped or the night has too little for it."""
    if "benchmark" in settings.skip:
        return []
    with stage("split", settings, folder) as run, step("Splitting"):
        if not run.draft().scores:
            return []
        remove_tree(_scratch(run))  # of an earlier try
        try:
            with on_disk(_scratch(run)) as scratch:
                return stages.split(to_events(run.log().rows), settings, scratch)
        except TooSmallError as error:
            run.save_draft(run.draft(), benchmark_note=str(error))
            return []


def train(settings: Settings, folder: Place, *arms: str) -> None:
    with stage("train", settings, folder) as run:
        tuning = store_of(settings).tuning(run.date)
        with on_disk(_scratch(run), fetch=True) as scratch, on_disk(folder / MODELS) as models:
            (scratch / stages.RESULTS).mkdir(exist_ok=True)  # a bucket keeps no empty folder
            keep = models if settings.benchmark.keep_models else None
            stages.train(settings, scratch, arms, tuning.params if tuning else {}, keep)


def compare(settings: Settings, folder: Place) -> Night:
    """Add the benchmark, if there is one, to the published night, and end the run."""
    with stage("compare", settings, folder) as run:
        night, store = run.stored(settings) or run.draft(), store_of(settings)
        night = night.model_copy(update={"benchmark_note": run.draft().benchmark_note})
        if (_scratch(run) / stages.PLAN).exists():
            with on_disk(_scratch(run), fetch=True) as scratch:
                table, night.benchmark = stages.compare(settings, scratch)
                night.explanation = explain_benchmark(settings, scratch)
            write_table(folder / BENCHMARK, table)
            users = night.benchmark.test_users
            readings = [
                Reading(name=ACCURACY.name, slice=arm.model, value=ndcg, sample=users)
                for arm in night.benchmark.arms
                if arm.recipe == "vanilla" and (ndcg := arm.metrics.get("ndcg@10")) is not None
            ]
            night.accuracy = judge(settings, night, readings, lambda earlier: earlier.accuracy)
            store.drop_old_models(settings.benchmark.keep_models)
        if night.benchmark or night.benchmark_note:
            night.stage_seconds = run.stage_seconds()
            night = store.amend(night)
            run.announce(night, settings)
        run.clean_up()
    return night


def tune(settings: Settings, date: dt.date | None) -> Tuning:
    """Search on a night's window, for that night and the later ones to use."""
    from recdq.benchmark import tuning

    with reporting_failure("tune", settings, date):
        log = require_sound(read_window(settings, to_day(date) if date else None), settings)
        log = without_forgotten(log, settings)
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
        for earlier in keep.glob("*/model.json"):  # or they would pass for this call's
            shutil.rmtree(earlier.parent)
        stages.train(settings, Path(scratch), arms, params, keep)
        return stages.compare(settings, Path(scratch))


def _scratch(run: Run) -> Place:
    return run.work / "benchmark"

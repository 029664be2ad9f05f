"""The stages after a night is published: split, train and compare. And tuning, which they reuse."""

import datetime as dt

from recdq.analysis.explain import explain_benchmark
from recdq.benchmark import stages
from recdq.drift.results import Reading
from recdq.drift.trends import ACCURACY
from recdq.errors import TooSmallError
from recdq.events.nights import NO_DAY
from recdq.night.judging import judge_trends
from recdq.night.run import Run, reporting_failure, stage, store_of
from recdq.night.training_data import sound_window, training_events
from recdq.runtime.progress import step
from recdq.settings import Settings
from recdq.sources.files import to_date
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
                date = None if run.draft().whole_log else run.date
                events, share = training_events(run.window(settings), settings, date)
                return stages.split(events, settings, scratch, share)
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
            with on_disk(_scratch(run), fetch=True) as scratch, on_disk(folder / MODELS) as models:
                keep = models if settings.benchmark.keep_models else None
                table, night.benchmark = stages.compare(settings, scratch, keep)
                night.explanation = explain_benchmark(settings, scratch)
            write_table(folder / BENCHMARK, table)
            users = night.benchmark.test_users
            readings = [
                Reading(name=ACCURACY.name, slice=arm.model, value=ndcg, sample=users)
                for arm in night.benchmark.arms
                if arm.recipe == "vanilla" and (ndcg := arm.metrics.get("ndcg@10")) is not None
            ]
            night.accuracy = judge_trends(
                settings, night, readings, lambda earlier: earlier.accuracy
            )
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
        window = sound_window(settings, date)
        events, _ = training_events(window, settings, date)
        last = max(window.nights, default=NO_DAY)
        date = date or (settings.today() if last == NO_DAY else to_date(last))
        found = Tuning(date=date, params=tuning.tune(events, settings))
        store_of(settings).save(found)
    return found


def _scratch(run: Run) -> Place:
    return run.work / "benchmark"

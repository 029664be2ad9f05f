"""The stages one after another in this process: a night, or a backfill of many."""

import datetime as dt
import errno
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256

from pydantic import BaseModel

from recdq.benchmark.stages import check_names
from recdq.errors import ChecksFailedError, InputError
from recdq.events.read import Log, read_log
from recdq.night import monitoring, retraining
from recdq.night.run import ErasedError, Run, report_failure, store_of
from recdq.publish.export import send
from recdq.publish.report.index import write_night_report
from recdq.runtime.machine import resolve_device
from recdq.runtime.progress import each
from recdq.settings import Settings
from recdq.sources.files import to_date, to_day
from recdq.storage.documents import DamagedError, read_document, write_document
from recdq.store.records import Night
from recdq.store.survey import take_survey

TRIES = 3  # of a night that `recdq forget` stops


class _Checkpoint(BaseModel):
    job: str
    done: dt.date


def check_call(settings: Settings) -> None:
    """Refuse a bad name or a missing GPU before any work, and not after the night is stored."""
    if settings.device == "cuda":
        resolve_device(settings.device)
    if "benchmark" not in settings.skip:
        check_names(settings)


def run_night(settings: Settings, date: dt.date | None, read: Log | None = None) -> Night:
    """Returns the stored night, a failed one too. Raises if the log could not be read."""
    check_call(settings)
    for _ in range(TRIES - 1):
        with suppress(ErasedError):
            return _run_stages(settings, date, read)
    return _run_stages(settings, date, read)


def _run_stages(settings: Settings, date: dt.date | None, read: Log | None) -> Night:
    run = Run(monitoring.pull(settings, date, read))
    try:
        for monitor in (
            monitoring.validate,
            monitoring.score,
            monitoring.drift,
            monitoring.publish,
        ):
            monitor(settings, run.folder)
        if arms := retraining.split(settings, run.folder):
            retraining.train(settings, run.folder, *arms)
        return retraining.compare(settings, run.folder)
    except ChecksFailedError:
        return _stored(settings, run.date)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            run.end(settings)  # which makes room to say so
            report_failure("store", settings, run.date, "The disk is full.")
        raise
    finally:
        run.end(settings)


def backfill(settings: Settings, first: dt.date, last: dt.date) -> Iterator[Night]:
    """Each night as it is stored. The same call after an interruption takes up where it stopped."""
    if first > last:
        raise InputError(f"--from {first} is after --to {last}.")
    if last >= settings.today():
        raise InputError(f"The end of {last} is still to come; give --to a day that is over.")
    check_call(settings)
    store_of(settings).check_format()
    log = read_log(settings, to_day(first) - settings.window_days + 1, to_day(last))
    if not log.dated:
        raise InputError(
            f"{settings.log} has no time column, so it has no nights; name one with --time, "
            "or use `recdq run` on the whole log."
        )
    job = sha256(
        f"{first} {last} {settings.model_dump_json(exclude={'export'})}".encode()
    ).hexdigest()
    path = store_of(settings).folder / "backfill.json"
    done = dt.date.min
    with suppress(DamagedError):
        checkpoint = read_document(path, _Checkpoint)
        done = checkpoint.done if checkpoint and checkpoint.job == job else done
    for date in map(to_date, each(range(to_day(first), to_day(last) + 1), "Nights")):
        stored = store_of(settings).readable_night(date)
        # Once a log is rotated, the stored nights are all that is left of its old days.
        rotated = (
            stored and stored.succeeded and not len(log.night(to_day(date), settings).tonight())
        )
        if not stored or (date > done and not rotated):
            with suppress(monitoring.UnreadableNightError):
                run_night(settings, date, log)
            write_document(path, _Checkpoint(job=job, done=date))
        yield _stored(settings, date)
    with store_of(settings).between_erasures():
        write_night_report(store_of(settings), _stored(settings, last))
    path.unlink(missing_ok=True)
    take_survey(store_of(settings))
    send(settings.store, settings.export)


def _stored(settings: Settings, date: dt.date) -> Night:
    night = store_of(settings).night(date)
    assert night is not None
    return night

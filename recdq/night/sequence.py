"""The stages one after another in this process: a night, or a backfill of many."""

import datetime as dt
import errno
import logging
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256

from pydantic import BaseModel

from recdq.benchmark.stages import check_names
from recdq.digests.segments import DigestLostError
from recdq.errors import ChecksFailedError, InputError, RecdqError
from recdq.night import monitoring, retraining
from recdq.night.reading import ReadAhead, open_night, trim_digests
from recdq.night.reruns import WouldLoseError
from recdq.night.run import (
    IN_BACKFILL,
    IN_ONE_PROCESS,
    REPLACING,
    ErasedError,
    Run,
    report_failure,
    store_of,
)
from recdq.publish.export import send
from recdq.publish.report.index import write_night_report
from recdq.runtime.machine import resolve_device
from recdq.runtime.progress import each
from recdq.settings import Settings
from recdq.sources.files import to_date, to_day
from recdq.storage.documents import DamagedError, read_document, write_document
from recdq.store.liveness import heartbeat
from recdq.store.records import Night
from recdq.store.survey import take_survey

logger = logging.getLogger(__name__)
TRIES = 3  # of a night that `recdq forget` stops, or that loses a digest


class _Checkpoint(BaseModel):
    job: str
    done: dt.date


def check_call(settings: Settings) -> None:
    """Refuse a bad name or a missing GPU before any work, and not after the night is stored."""
    if settings.device == "cuda":
        resolve_device(settings.device)
    if "benchmark" not in settings.skip:
        check_names(settings)


def run_night(settings: Settings, date: dt.date | None, replace: bool = False) -> Night:
    """Returns the stored night, a failed one too. Raises if the log could not be read.

    A stored night that has more than this run can give it is kept, unless `replace` is set.
    """
    check_call(settings)
    try:
        return _run(settings, date, open_night, [REPLACING] * replace)
    finally:
        tidy_up(settings)


def tidy_up(settings: Settings) -> None:
    """Delete the digests that are no longer needed. What cannot go now, the next run deletes."""
    with suppress(OSError, RecdqError):
        if (store := store_of(settings)).check_format() and trim_digests(settings):
            take_survey(store)
            send(settings.store, settings.export)


def _run(
    settings: Settings, date: dt.date | None, open_log: monitoring.Opener, flags: list[str]
) -> Night:
    for _ in range(TRIES - 1):
        with suppress(ErasedError, DigestLostError):
            return _run_stages(settings, date, open_log, flags)
        if isinstance(open_log, ReadAhead):
            open_log.forget()
    return _run_stages(settings, date, open_log, flags)


def _run_stages(
    settings: Settings, date: dt.date | None, open_log: monitoring.Opener, flags: list[str]
) -> Night:
    run = None
    try:
        run = Run(monitoring.pull(settings, date, open_log, IN_ONE_PROCESS, *flags))
        with heartbeat(run.folder):
            for monitor in monitoring.MONITORING:
                monitor(settings, run.folder)
            if arms := retraining.split(settings, run.folder):
                retraining.train(settings, run.folder, *arms)
            return retraining.compare(settings, run.folder)
    except ChecksFailedError:
        assert run is not None
        return _stored(settings, run.date)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            if run:
                run.end(settings)
            tidy_up(settings)  # which makes room to say so
            report_failure(
                "store",
                settings,
                run.date if run else date or settings.today(),
                "The disk is full.",
            )
        raise
    finally:
        if run:
            run.end(settings)


def backfill(
    settings: Settings, first: dt.date, last: dt.date, replace: bool = False
) -> Iterator[Night]:
    """Each night as it is stored. The same call after an interruption takes up where it stopped."""
    if first > last:
        raise InputError(f"--from {first} is after --to {last}.")
    if last >= settings.today():
        raise InputError(f"The end of {last} is still to come; give --to a day that is over.")
    check_call(settings)
    (store := store_of(settings)).check_format()
    job = sha256(
        f"{first} {last} {settings.model_dump_json(exclude={'export'})}".encode()
    ).hexdigest()
    path, done, kept = store.folder / "backfill.json", dt.date.min, []
    with suppress(DamagedError):
        checkpoint = read_document(path, _Checkpoint)
        done = checkpoint.done if checkpoint and checkpoint.job == job else done
    ahead, flags = ReadAhead(last), [IN_BACKFILL, *[REPLACING] * replace]
    try:
        for date in map(to_date, each(range(to_day(first), to_day(last) + 1), "Nights")):
            if date > done or not store.readable_night(date):
                try:
                    _run(settings, date, ahead, flags)
                except WouldLoseError as refusal:
                    kept.append(refusal)
                except monitoring.UnreadableNightError:
                    pass  # it is stored as failed
                write_document(path, _Checkpoint(job=job, done=date))
            yield _stored(settings, date)
    finally:
        tidy_up(settings)
    if kept:
        logger.warning("%d stored nights were kept. The first: %s", len(kept), kept[0])
    with store.between_erasures():
        write_night_report(store, _stored(settings, last))
    path.unlink(missing_ok=True)
    take_survey(store)
    send(settings.store, settings.export)


def _stored(settings: Settings, date: dt.date) -> Night:
    night = store_of(settings).night(date)
    assert night is not None
    return night

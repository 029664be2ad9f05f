"""The stages that judge a night's data: pull, validate, score, drift and publish."""

import datetime as dt
import time
import uuid
from collections.abc import Callable
from importlib.metadata import version
from itertools import islice
from zoneinfo import ZoneInfo

import pyarrow.compute as pc

from recdq.drift.readings import Traffic, history_of, read_night
from recdq.drift.results import Judgement, Reading
from recdq.drift.suspects import find_suspects
from recdq.drift.verdict import QUARANTINE, judge_night
from recdq.errors import ChecksFailedError, InputError, TooSmallError
from recdq.events.intake import Check
from recdq.events.read import Log, read_window
from recdq.events.rows import to_events
from recdq.night.privacy import for_the_store
from recdq.night.run import RefusedError, Run, reporting_failure, stage, store_of
from recdq.night.scoring import score_events
from recdq.runtime.progress import step
from recdq.settings import Settings
from recdq.sources.files import to_date, to_day
from recdq.storage.paths import Place, on_disk
from recdq.storage.tables import read_table, write_table
from recdq.store.folder import SUSPECTS, USERS
from recdq.store.records import Night, Scores
from recdq.validation.checks import run_checks

_VERSION = version("recdq")


class UnreadableNightError(InputError):
    """One of the night's files could not be read, though others could."""


def pull(settings: Settings, date: dt.date | None, read: Log | None = None) -> Place:
    """Start a run, and return its folder. A backfill passes the log that it has `read`."""
    start = time.perf_counter()
    if date and date > settings.today():
        raise InputError(f"{date} is still to come; --date is the day whose events are judged.")
    with reporting_failure("pull", settings, date):
        (store := store_of(settings)).check_format()
        day = to_day(date) if date else None
        log = (
            read_window(settings, day) if read is None or day is None else read.night(day, settings)
        )
        if log.days is None and not len(log.rows) and not any(log.malformed.values()):
            raise TooSmallError(f"{log.source} has a header but no rows; export it again.")
        if log.dated:
            _refuse_misleading_night(settings, date)
        if date is None:
            last = log.last_day()
            date = settings.today() if last is None else min(to_date(last), settings.today())
        erasures, rows = store.privacy().erasures, len(log.rows)
        log = for_the_store(log, settings)
        night = _new_night(settings, date, log)
        run = Run(store.run_folder(night))
        store.create()
        try:
            run.save_log(log)
            if read is not None:
                run.forgo_report()
            run.save_draft(night, erasures=erasures, rows_forgotten=rows - len(log.rows))
        except BaseException:
            run.end(settings)  # nobody else knows of the folder, and the disk may be full
            raise
        finally:
            run.stop_if_erased(settings, erasures)
    run.note_seconds("pull", time.perf_counter() - start)
    return run.folder


def validate(settings: Settings, folder: Place) -> None:
    """A night that fails is published as failed, and the error ends the run."""
    with stage("validate", settings, folder) as run, step("Validating"):
        night, log = run.draft(), run.log()
        checks = _unreported_damage(settings, log) or run_checks(log, settings, night.closed)
        failed = [check for check in checks if not check.passed]
        reason = " ".join(str(check.message) for check in failed)
        if failed:
            run.save_draft(night, checks=checks, status="failed", reason=reason)
        elif night.rows_tonight:
            run.save_draft(night, checks=checks)
        else:
            reason = f"{log.source} has no rows for {night.date}" + ", a closed day" * night.closed
            run.save_draft(night, checks=checks, status="no_data", reason=f"{reason}.")
    if not failed:
        return
    unreadable = any(check.name == "readable" for check in failed)
    # A file that has rotted since says nothing against the night that was made from it.
    earlier = next(store_of(settings).nights(night.date + dt.timedelta(1)), None)
    if not (unreadable and earlier and earlier.date == night.date and earlier.succeeded):
        publish(settings, folder)
    run.clean_up()
    raise UnreadableNightError(reason) if unreadable else ChecksFailedError(reason)


def score(settings: Settings, folder: Place) -> None:
    with stage("score", settings, folder) as run:
        if (night := run.draft()).succeeded:
            try:
                scored = score_events(to_events(run.log().rows), settings)
            except TooSmallError as error:
                run.save_draft(night, reason=str(error))
                return
            if night.whole_log and (since := _unchanged_since(settings, night, scored.scores)):
                reason = f"{run.log().source} has not changed since the night of {since}."
                run.save_draft(night, status="no_data", reason=reason)
                return
            with on_disk(folder) as tables:
                scored.write(tables)
            run.save_draft(night, scores=scored.scores)


def drift(settings: Settings, folder: Place) -> None:
    with stage("drift", settings, folder) as run, step("Drift"):
        if not (night := run.draft()).succeeded:
            return
        traffic = Traffic.of(run.log(), settings)
        history, users = history_of(traffic, settings), None
        if night.scores:
            table = read_table(folder / USERS, ["user", "surprise", "conditional_surprise"])
            users = {name: table[name].to_numpy() for name in table.column_names[1:]}
            users["user"] = pc.index_in(table["user"], traffic.events.user_ids).to_numpy()
        readings = read_night(traffic, history, users, settings)
        if night.scores and night.scores.rmse_sc is not None:
            # The forecast has this error too, so a difference has √2 times it.
            noise, sample = 2**0.5 * (night.scores.rmse_sc_error or 0), night.scores.users
            readings += [
                Reading(name="rmse_sc", value=night.scores.rmse_sc, sample=sample, noise=noise)
            ]
        verdict = judge(settings, night, readings, lambda earlier: earlier.drift)
        if verdict.alerts:
            suspects = find_suspects(verdict.alerts, traffic, history, settings)
            write_table(folder / SUSPECTS, suspects)
            run.save_draft(night, drift=verdict, status="drift", reason=verdict.alerts[0].message)
        elif night.scores:
            run.save_draft(night, drift=verdict, status=verdict.status, reason=verdict.reason)
        else:
            run.save_draft(night, drift=verdict, status="too_small")


def publish(settings: Settings, folder: Place) -> None:
    with stage("publish", settings, folder) as run:
        night = run.save_draft(
            run.draft(), stored_at=time.time(), stage_seconds=run.stage_seconds()
        )
        run.announce(store_of(settings).publish(night), settings)


def judge(
    settings: Settings,
    night: Night,
    readings: list[Reading],
    earlier_verdict: Callable[[Night], Judgement | None],
) -> Judgement:
    """Judge readings against the stored nights before this one."""
    store = store_of(settings)
    comparable = (n for n in store.nights(before=night.date) if n.basis == night.basis)
    verdicts = ((n.date, verdict) for n in comparable if (verdict := earlier_verdict(n)))
    past = dict(islice(verdicts, nights_needed(settings)))
    return judge_night(night.date, readings, past, store.marks(), settings.drift)


def nights_needed(settings: Settings) -> int:
    return settings.drift.baseline_nights + QUARANTINE.days


def _refuse_misleading_night(settings: Settings, date: dt.date | None) -> None:
    if date == settings.today():
        raise RefusedError(
            f"{date} has not ended in {settings.timezone}, and part of a day looks like lost data; "
            "use --date yesterday."
        )
    if date is None and not all(
        night.whole_log for night in islice(store_of(settings).nights(), 1)
    ):
        raise RefusedError(
            f"{settings.dataset} is judged night by night, and a run on the whole log would hide "
            "the latest night from alerts; pass --date, or another --store."
        )


def _unchanged_since(settings: Settings, night: Night, scores: Scores) -> dt.date | None:
    """A log without times has no empty night to show that its export has stopped."""
    earlier = next((n for n in store_of(settings).nights(before=night.date) if n.scores), None)
    if earlier is None or earlier.scores is None or earlier.settings != night.settings:
        return None
    before, now = (
        (n.intake.rows_read, s.mean_surprise, s.mean_conditional_surprise)
        for n, s in ((earlier, earlier.scores), (night, scores))
    )
    return earlier.date if before == now else None


def _new_night(settings: Settings, date: dt.date, log: Log) -> Night:
    whole = log.days is None
    window = "whole log" if whole else f"{settings.window_days} days"
    midnight = dt.datetime.combine(date + dt.timedelta(1), dt.time(), ZoneInfo(settings.timezone))
    return Night(
        recdq_version=_VERSION,
        dataset=settings.dataset,
        date=date,
        run=uuid.uuid4().hex[:12],
        # A Pushgateway's address can hold a password.
        settings=settings.model_dump(mode="json", exclude={"export"}),
        seed=settings.seed,
        basis=f"{window}, {settings.basis}",
        whole_log=whole,
        closed=not whole and settings.drift.is_closed(date),
        ends_at=midnight.timestamp(),
        intake=log.intake(),
        rows_tonight=len(log.tonight()),
    )


def _unreported_damage(settings: Settings, log: Log) -> list[Check]:
    """An earlier night's bad file is passed over only once that night has failed because of it."""
    for file, problem in log.broken.items():
        if file.day is not None and not log.is_tonights(file):
            its_night = store_of(settings).readable_night(to_date(file.day))
            if not its_night or its_night.status != "failed":
                return [Check(name="readable", passed=False, message=problem.message)]
    return []

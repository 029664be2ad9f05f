"""The stages that judge a night, in order: pull, validate, drift, publish and score."""

import datetime as dt
import time
import uuid
from collections.abc import Callable
from importlib.metadata import version
from itertools import islice
from zoneinfo import ZoneInfo

from recdq.digests.cache import DIGESTS
from recdq.digests.shards import shards_of
from recdq.digests.window import Window, total
from recdq.drift.past import Past
from recdq.errors import ChecksFailedError, InputError, TooSmallError
from recdq.events.intake import Check
from recdq.events.nights import NO_DAY
from recdq.night import judging, reruns
from recdq.night.past import earlier_nights, past_of, with_quarantine
from recdq.night.reading import note_in_use, open_night
from recdq.night.run import (
    REPLACING,
    RefusedError,
    ReplacedError,
    Run,
    reporting_failure,
    stage,
    store_of,
    window_in,
)
from recdq.night.scoring import SHARD_ROWS, score_window
from recdq.publish.export import send
from recdq.runtime.progress import step
from recdq.settings import Settings
from recdq.sources.columns import is_named
from recdq.sources.files import to_date, to_day
from recdq.storage.paths import Place, names_in, remove_tree
from recdq.store.keys import bind_key
from recdq.store.records import Night
from recdq.store.retention import clear_dead_runs
from recdq.validation.checks import run_checks, strays

_VERSION = version("recdq")
Opener = Callable[[Settings, dt.date | None, Past], Window]


class UnreadableNightError(InputError):
    """One of the night's files could not be read, though others could."""


def pull(
    settings: Settings, date: dt.date | None, open_log: Opener = open_night, *flags: str
) -> Place:
    """Read what is new in the log, start a run with those `flags`, and return its folder."""
    start = time.perf_counter()
    if date and date > settings.today():
        raise InputError(f"{date} is still to come; --date is the day whose events are judged.")
    with reporting_failure("pull", settings, date):
        (store := store_of(settings)).check_format()
        erasures, earlier = store.privacy().erasures, earlier_nights(settings, date) if date else []
        try:
            log = open_log(settings, date, past_of(earlier, settings))
            night = _new_night(settings, date, log).model_copy(update={"erasures": erasures})
        except BaseException:
            # A mistyped call must not make up a dataset.
            if all(DIGESTS in name for name in names_in(store.folder)):
                remove_tree(store.folder)
            raise
        run = Run(store.run_folder(night))
        store.create()
        if settings.privacy.hash_ids:
            bind_key(store)
        clear_dead_runs(store)
        try:
            run.begin(night, log, flags)
            if not run.has(REPLACING) and not run.window(settings).broken:
                reruns.refuse_loss(night, reruns.replaced_by(run, settings))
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
        night, window = run.draft(), run.window(settings)
        earlier = earlier_nights(settings, night.date)
        past = past_of(earlier, settings)
        context = judging.context_of(night, run.log(), earlier, past, settings)
        checks = unreported_damage(settings, window) or run_checks(window, settings, context)
        failed = [check for check in checks if not check.passed]
        reason = " ".join(str(check.message) for check in failed)
        if failed:
            incidents = judging.incidents_of_checks(night, failed, past)
            run.save_draft(
                night, checks=checks, status="failed", reason=reason, incidents=incidents
            )
        elif why := _why_no_data(night, window, settings):
            run.save_draft(night, checks=checks, status="no_data", reason=why)
        else:
            run.save_draft(night, checks=checks)
    if not failed:
        return
    unreadable = any(check.name == "readable" for check in failed)
    # A file that has rotted since says nothing against the night that was made from it.
    stored = reruns.replaced_by(run, settings)
    if not (unreadable and stored and stored.succeeded and not run.has(REPLACING)):
        with stage("publish", settings, folder):
            run.announce(_publish(run, settings), settings)
    run.clean_up()
    raise UnreadableNightError(reason) if unreadable else ChecksFailedError(reason)


def drift(settings: Settings, folder: Place) -> None:
    with stage("drift", settings, folder) as run, step("Looking for incidents"):
        if (night := run.draft()).succeeded:
            night = judging.judge(run, night, settings)
            run.save_draft(
                reruns.keep_alarm(run, night, reruns.replaced_by(run, settings), settings)
            )


def publish(settings: Settings, folder: Place) -> None:
    """The verdict, before the window is scored. A rerun waits, so as not to take scores away."""
    with stage("publish", settings, folder) as run:
        stored = reruns.replaced_by(run, settings)
        if not (stored and stored.scores):
            _publish(run, settings)
            send(settings.store, settings.export)


def score(settings: Settings, folder: Place) -> None:
    """Score the window without its quarantined rows, and add that to the published night."""
    with stage("score", settings, folder) as run:
        start, night = time.perf_counter(), run.draft()
        if night.succeeded:
            night = _scored(run, night, settings)
        night = run.save_draft(
            reruns.with_skipped_stages(run, night, reruns.replaced_by(run, settings), settings)
        )
        run.announce(_publish(run, settings, {"score": time.perf_counter() - start}), settings)
        store_of(settings).drop_old_interactions(settings.structure.keep_nights, run.folder)


MONITORING = (validate, drift, publish, score)


def _scored(run: Run, night: Night, settings: Settings) -> Night:
    window, nights = run.window(settings), [night, *earlier_nights(settings, night.date)]
    past = with_quarantine(past_of(nights, settings), nights, window, settings)
    shards, items = shards_of(window, past.quarantine, settings, SHARD_ROWS)
    held = sum(
        window.counts[day].kept if q.events is None else len(q.rows)
        for day, q in past.quarantine.items()
        if day in window.counts
    )
    night = night.model_copy(update={"rows_quarantined": held})
    try:
        with run.writing_tables() as tables:
            scores = score_window(
                shards, items, settings, tables, window.days[1] if window.days else None
            )
    except TooSmallError as error:
        return night.model_copy(
            update={"scores_note": str(error), "reason": night.reason or str(error)}
        )
    return judging.judge_window(run, night.model_copy(update={"scores": scores}), settings)


def _publish(run: Run, settings: Settings, seconds: dict[str, float] | None = None) -> Night:
    """Make the draft visible, or bring the night up to date if it already is."""
    store, night = store_of(settings), run.draft()
    night = night.model_copy(update={"stage_seconds": run.stage_seconds() | (seconds or {})})
    if night.stored_at:
        if not run.stored(settings):
            raise ReplacedError(f"A later run of {run.date} has replaced this one.")
        return store.amend(run.save_draft(reruns.with_history_of(night, night)))
    stored = reruns.replaced_by(run, settings)
    if not run.has(REPLACING):
        reruns.refuse_loss(night, stored)
    night = store.publish(
        reruns.with_history_of(night.model_copy(update={"stored_at": time.time()}), stored)
    )
    reruns.keep_acceptances(night, stored, settings)
    note_in_use(settings, run, run.tallies())
    return run.save_draft(night)


def unreported_damage(settings: Settings, window: Window) -> list[Check]:
    """An earlier night's bad file is passed over only once that night has failed because of it."""
    for file, problem in window.broken.items():
        if file.day is not None and not window.is_tonights(file):
            its_night = store_of(settings).readable_night(to_date(file.day))
            if not its_night or its_night.status != "failed":
                return [Check(name="readable", passed=False, message=problem.message)]
    return []


def _why_no_data(night: Night, window: Window, settings: Settings) -> str | None:
    if not night.rows_tonight:
        return f"{window.source} has no rows for {night.date}{', a closed day' * night.closed}."
    # A log without times has no empty night to show that its export has stopped.
    if night.whole_log:
        earlier = next(
            (n for n in store_of(settings).nights(before=night.date) if n.succeeded), None
        )
        if (
            earlier
            and earlier.is_of(window.tonight().content, night.rows_tonight)
            and not reruns.changed_settings(night, earlier)
        ):
            return f"{window.source} has not changed since the night of {earlier.date}."
    return None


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


def _new_night(settings: Settings, date: dt.date | None, log: Window) -> Night:
    window = window_in(log, settings)
    if is_named(window.columns["user"], settings.drift.slices):
        raise InputError(
            "The user column cannot be a slice, because a slice's values go into metrics and "
            "records; take it out of drift.slices."
        )
    whole, everything = window.days is None, total(window.counts.values(), NO_DAY)
    if whole and not everything.rows:
        raise TooSmallError(f"{log.source} has a header but no rows; export it again.")
    if log.dated:
        _refuse_misleading_night(settings, date)
    if date is None:
        last = max(log.nights, default=NO_DAY)
        date = settings.today() if last == NO_DAY else min(to_date(last), settings.today())
    days = [] if whole else [day for day in window.counts if day != NO_DAY]
    counts = [window.counts.get(day) for day in range(days[0], to_day(date) + 1)] if days else []
    midnight = dt.datetime.combine(date + dt.timedelta(1), dt.time(), ZoneInfo(settings.timezone))
    return Night(
        recdq_version=_VERSION,
        dataset=settings.dataset,
        date=date,
        run=uuid.uuid4().hex[:12],
        # A Pushgateway's address can hold a password.
        settings=settings.model_dump(mode="json", exclude={"export"}),
        seed=settings.seed,
        basis=f"{'whole log' if whole else f'{settings.window_days} days'}, {settings.basis}",
        whole_log=whole,
        closed=not whole and settings.drift.is_closed(date),
        ends_at=midnight.timestamp(),
        intake=window.intake(),
        rows_tonight=window.tonight().read,
        rows_forgotten=everything.forgotten,
        rows_of_no_night=sum(strays(window).values()),
        window_rows=[count.rows + count.forgotten if count else 0 for count in counts],
        content=f"{window.tonight().content:016x}",
    )

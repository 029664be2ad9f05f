"""A run in progress: what its stages hand to each other, and what happens when one fails."""

import datetime as dt
import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from recdq.digests.cache import DIGESTS
from recdq.digests.window import Window
from recdq.errors import ChecksFailedError, InputError, RecdqError
from recdq.publish.export import send
from recdq.publish.report.index import write_night_report
from recdq.settings import Settings
from recdq.storage.documents import DamagedError, write_document
from recdq.storage.paths import Place, names_in, on_disk, remove_tree
from recdq.store.folder import DRAFT, MODELS, REPORT, WORK, DatasetStore
from recdq.store.liveness import sign
from recdq.store.records import Failure, Night
from recdq.store.survey import take_survey

logger = logging.getLogger(__name__)
_will_retry = ContextVar("will_retry", default=False)


WINDOW = f"{WORK}/window.json"
# What a run may be flagged as.
IN_ONE_PROCESS = "alive"
IN_BACKFILL = "in-backfill"  # a report would slow it, and `recdq serve` draws any on request
REPLACING = "replacing"  # the stored night, whatever is lost


@dataclass(frozen=True)
class Run:
    """Stages may run on different machines, so all that they share is in this folder."""

    folder: Place

    @property
    def work(self) -> Place:
        return self.folder / WORK

    @property
    def date(self) -> dt.date:
        return dt.date.fromisoformat(self.folder.parent.name)

    def is_under_way(self) -> bool:
        return (self.folder / DRAFT).exists()

    def draft(self) -> Night:
        return Night.model_validate_json((self.folder / DRAFT).read_bytes())

    def save_draft(self, night: Night, **changes: object) -> Night:
        write_document(self.folder / DRAFT, night := night.model_copy(update=changes))
        return night

    def begin(self, night: Night, log: Window, flags: Sequence[str]) -> None:
        if isinstance(self.work, Path):
            self.work.mkdir(parents=True)
        for flag in flags:
            sign(self.folder) if flag == IN_ONE_PROCESS else (self.work / flag).write_bytes(b"")
        write_document(self.folder / WINDOW, log)
        self.save_draft(night)

    def has(self, flag: str) -> bool:
        return (self.work / flag).exists()

    def log(self) -> Window:
        """The nights of the window and of the reference, as they were pulled."""
        return _read_log(self.folder)

    def window(self, settings: Settings) -> Window:
        return window_in(self.log(), settings)

    def note_tallies(self, names: Iterable[str]) -> None:
        (self.work / "tallies").write_bytes(" ".join(names).encode())

    def tallies(self) -> list[str] | None:
        """Those that the night was judged with."""
        return (
            (self.work / "tallies").read_bytes().decode().split() if self.has("tallies") else None
        )

    @contextmanager
    def writing_tables(self) -> Iterator[Path]:
        """A folder whose files join the run's, each whole, as the night may be published."""
        if not isinstance(self.folder, Path):
            with on_disk(self.folder) as tables:
                yield tables
            return
        (tables := self.folder / WORK / "tables").mkdir(exist_ok=True)
        yield tables
        for file in tables.iterdir():
            file.replace(self.folder / file.name)

    def note_seconds(self, stage: str, seconds: float) -> None:
        """A file each, since training tasks run at the same time. Its name says it all."""
        with suppress(FileNotFoundError):  # the run has ended
            (self.work / f"{time.time_ns()}_{stage}_{seconds}_seconds").write_bytes(b"")

    def stage_seconds(self) -> dict[str, float]:
        seconds: dict[str, float] = defaultdict(float)
        for name in sorted(name for name in names_in(self.work) if name.endswith("_seconds")):
            _, stage, spent, _ = name.split("_")
            seconds[stage] += float(spent)
        return dict(seconds)

    def announce(self, night: Night, settings: Settings) -> None:
        """Send a stored night's metrics, which are the more urgent, and then write its report."""
        in_full = not self.has(IN_BACKFILL)
        try:
            send(settings.store, settings.export)
        finally:
            if in_full:
                write_night_report(store_of(settings), night)
                take_survey(store_of(settings), f"runs/{night.date}/{night.run}/{WORK}/")
        if in_full:
            send(settings.store, settings.export)  # now with the store's size

    def clean_up(self) -> None:
        remove_tree(self.work)

    def stored(self, settings: Settings) -> Night | None:
        """Its night, if it was published and has not been replaced."""
        night = store_of(settings).night(self.date)
        return night if night and night.run == self.folder.name else None

    def end(self, settings: Settings) -> None:
        """Leave only the tables of a stored night. What cannot go now, the next run deletes."""
        with suppress(OSError, DamagedError, InputError):
            self.clean_up()
            if not self.stored(settings):
                remove_tree(self.folder)

    def stop_if_erased(self, settings: Settings, erasures: int) -> None:
        """`recdq forget` cannot reach the rows in this run's memory, so what they gave must go."""
        if store_of(settings).privacy().erasures != erasures:
            remove_tree(self.folder / MODELS)
            (self.folder / REPORT).unlink(missing_ok=True)
            self.end(settings)
            raise ErasedError(f"A user was forgotten while {self.date} ran; run it again.")


@lru_cache(maxsize=2)
def _read_log(run: Place) -> Window:
    return Window.model_validate_json((run / WINDOW).read_bytes()).model_copy(
        update={"folder": str(run.parent.parent.parent / DIGESTS)}
    )


def window_in(log: Window, settings: Settings) -> Window:
    return log.within(log.days[1] - settings.window_days + 1, log.days[1]) if log.days else log


class RefusedError(InputError):
    """A call that would spoil the history. Nothing was started."""


class ReplacedError(RecdqError):
    pass


class ErasedError(ReplacedError):
    pass


def store_of(settings: Settings) -> DatasetStore:
    return DatasetStore(settings.store, settings.dataset)


@contextmanager
def stage(name: str, settings: Settings, folder: Place) -> Iterator[Run]:
    """Time a stage, and let Prometheus know if it fails."""
    run, start = Run(folder), time.perf_counter()
    with reporting_failure(name, settings, run.date):
        try:
            erasures = run.draft().erasures
            try:
                yield run
            finally:
                run.stop_if_erased(settings, erasures)
        except (OSError, DamagedError):
            if run.is_under_way():
                raise
            if (night := store_of(settings).night(run.date)) and night.run != folder.name:
                raise ReplacedError(f"A later run of {run.date} has replaced this one.") from None
            raise ErasedError(
                f"The files of this run of {run.date} are gone; run it again."
            ) from None
    if run.is_under_way():
        run.note_seconds(name, time.perf_counter() - start)


@contextmanager
def reporting_failure(name: str, settings: Settings, date: dt.date | None) -> Iterator[None]:
    try:
        yield
    except (ChecksFailedError, ReplacedError, RefusedError):
        raise  # the night's own record tells of these, or there is nothing to tell
    except Exception as error:
        store = store_of(settings)
        # A mistyped call is no outage, and must not make up a dataset that then looks dead.
        mistyped = isinstance(error, InputError) and (date is None or date in store.dates())
        may_pass = _will_retry.get() and not isinstance(error, InputError)
        if not mistyped and not may_pass and store.exists():
            message = str(error) if isinstance(error, RecdqError) else repr(error)
            report_failure(name, settings, date or settings.today(), message)
        raise


def report_failure(name: str, settings: Settings, date: dt.date, message: str) -> None:
    failure = Failure(date=date, stage=name, message=message, at=time.time())
    try:
        store_of(settings).record_failure(failure)
        send(settings.store, settings.export)
    except (OSError, RecdqError) as second:
        logger.warning("The failure could not be reported: %s", second)


@contextmanager
def retrying(again: bool) -> Iterator[None]:
    """An outage is not reported while a scheduler has another try to make."""
    token = _will_retry.set(again)
    try:
        yield
    finally:
        _will_retry.reset(token)

"""A run in progress: what its stages hand to each other, and what happens when one fails."""

import datetime as dt
import logging
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from pydantic import BaseModel

from recdq.errors import ChecksFailedError, InputError, RecdqError
from recdq.logs.files import LogFile
from recdq.logs.read import Log, Problem
from recdq.publish.export import send
from recdq.publish.report.shelf import write_night_report
from recdq.settings import Settings
from recdq.store.folder import DamagedError, DatasetStore
from recdq.store.records import Failure, Night

logger = logging.getLogger(__name__)
_will_retry = ContextVar("will_retry", default=False)


class _LogFacts(BaseModel):
    """A `Log` without its rows."""

    source: str
    columns: dict[str, str]
    malformed: list[tuple[LogFile, int]]
    broken: list[tuple[LogFile, Problem]]
    days: tuple[int, int] | None
    rows_outside: int


@dataclass(frozen=True)
class Run:
    """Stages may run on different machines, so all that they share is in this folder."""

    folder: Path

    @property
    def work(self) -> Path:
        return self.folder / "work"

    @property
    def date(self) -> dt.date:
        return dt.date.fromisoformat(self.folder.parent.name)

    def draft(self) -> Night:
        return Night.model_validate_json((self.work / "night.json").read_bytes())

    def save_draft(self, night: Night, **changes: object) -> Night:
        night = night.model_copy(update=changes)
        (self.work / "night.json").write_text(night.model_dump_json(), encoding="utf-8")
        return night

    def save_log(self, log: Log) -> None:
        with pa.ipc.new_file(self.work / "rows.arrow", log.rows.schema) as file:
            file.write_table(log.rows)
        files = {name: list(getattr(log, name).items()) for name in ("malformed", "broken")}
        facts = _LogFacts.model_validate(vars(log) | files)
        (self.work / "log.json").write_text(facts.model_dump_json(), encoding="utf-8")

    def log(self) -> Log:
        facts = _LogFacts.model_validate_json((self.work / "log.json").read_bytes())
        rows = pa.ipc.open_file(pa.memory_map(str(self.work / "rows.arrow"))).read_all()
        files = (dict(facts.malformed), dict(facts.broken))
        return Log(rows, facts.source, facts.columns, *files, facts.days, facts.rows_outside)

    def note_seconds(self, stage: str, seconds: float) -> None:
        """A file each, since training tasks run at the same time."""
        (self.work / f"{time.monotonic_ns()}.{stage}.seconds").write_text(str(seconds))

    def stage_seconds(self) -> dict[str, float]:
        seconds: dict[str, float] = defaultdict(float)
        for file in sorted(self.work.glob("*.seconds")):
            seconds[file.name.split(".")[1]] += float(file.read_text() or 0)
        return dict(seconds)

    def forgo_report(self) -> None:
        """It would slow a backfill, and `recdq serve` draws any night's on request."""
        (self.work / "no-report").touch()

    def announce(self, night: Night, settings: Settings) -> None:
        """Send a stored night's metrics, which are the more urgent, and then write its report."""
        try:
            send(settings.store, settings.export)
        finally:
            if not (self.work / "no-report").exists():
                write_night_report(store_of(settings), night)

    def clean_up(self) -> None:
        shutil.rmtree(self.work, ignore_errors=True)

    def stored(self, settings: Settings) -> Night | None:
        """Its night, if it was published and has not been replaced."""
        night = store_of(settings).night(self.date)
        return night if night and night.run == self.folder.name else None

    def end(self, settings: Settings) -> None:
        """Leave only the tables of a stored night."""
        self.clean_up()
        with suppress(DamagedError, InputError):
            if not self.stored(settings):
                shutil.rmtree(self.folder, ignore_errors=True)


def store_of(settings: Settings) -> DatasetStore:
    return DatasetStore(settings.store, settings.dataset)


@contextmanager
def stage(name: str, settings: Settings, folder: Path) -> Iterator[Run]:
    """Time a stage, and let Prometheus know if it fails."""
    run, start = Run(folder), time.perf_counter()
    with reporting_failure(name, settings, run.date):
        try:
            yield run
        except FileNotFoundError:
            if folder.exists():
                raise
            raise ReplacedError(f"A later run of {run.date} has replaced this one.") from None
    if run.work.exists():
        run.note_seconds(name, time.perf_counter() - start)


class ReplacedError(RecdqError):
    pass


@contextmanager
def reporting_failure(name: str, settings: Settings, date: dt.date | None) -> Iterator[None]:
    try:
        yield
    except (ChecksFailedError, ReplacedError):
        raise  # the night's own record tells of these
    except Exception as error:
        store = store_of(settings)
        # A mistyped call is no outage, and must not make up a dataset that then looks dead.
        mistyped = isinstance(error, InputError) and (date is None or date in store.dates())
        may_pass = _will_retry.get() and not isinstance(error, InputError)
        if store.exists() and not mistyped and not may_pass:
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

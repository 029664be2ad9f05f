"""A whole log, or the window of one night, with an account of every row."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from recdq.errors import InputError, TooSmallError
from recdq.logs.columns import EXTRA, MissingColumnError
from recdq.logs.files import LogFile, list_files
from recdq.logs.formats import Raw, read_file, read_table
from recdq.logs.intake import Intake, advice, tolerated
from recdq.logs.rows import (
    FAULTS,
    NO_DAY,
    SOUND,
    clean_rows,
    has_fault,
    nights_of,
    with_faults,
)
from recdq.machine import in_threads
from recdq.progress import step
from recdq.settings import Settings


@dataclass(frozen=True)
class Problem:
    """Why a file was left out."""

    message: str
    lacks_column: bool


@dataclass(frozen=True)
class Log:
    rows: pa.Table
    source: str
    columns: dict[str, str]
    malformed: dict[LogFile, int] = field(default_factory=dict)  # every file that was read
    broken: dict[LogFile, Problem] = field(default_factory=dict)
    days: tuple[int, int] | None = None  # the window, unless this is a whole log
    rows_outside: int = 0  # rows of other nights in files that have no day of their own

    @property
    def dated(self) -> bool:
        """Whether rows can be told apart by night, from their times or their files' names."""
        return "time" in self.columns or any(file.day is not None for file in self.malformed)

    def window(self, first: int, last: int) -> "Log":
        """The rows of those nights, and those that belong to no night."""
        nights, file_day = nights_of(self.rows), self.rows["file_day"].to_numpy()
        in_reach = (file_day == NO_DAY) | ((file_day >= first - 1) & (file_day <= last + 1))
        keep = in_reach & ((nights == NO_DAY) | ((nights >= first) & (nights <= last)))

        def inside(files: dict) -> dict:
            return {f: v for f, v in files.items() if f.day is None or first <= f.day <= last}

        return replace(
            self,
            rows=self.rows.filter(keep),
            malformed=inside(self.malformed),
            broken=inside(self.broken),
            days=(first, last),
            rows_outside=int((~keep & (file_day == NO_DAY)).sum()),
        )

    def night(self, day: int, settings: Settings) -> "Log":
        """The window that ends on `day`. A log that cannot be told apart by night stays whole."""
        return self.window(day - settings.window_days + 1, day) if self.dated else self

    def last_day(self) -> int | None:
        day = int(nights_of(self.rows).max(initial=NO_DAY))
        return None if day == NO_DAY else day

    def tonight(self) -> pa.Table:
        """The rows of the window's last night; of a whole log, all of them."""
        return self.rows.filter(nights_of(self.rows) == self.days[1]) if self.days else self.rows

    def is_tonights(self, file: LogFile) -> bool:
        return self.days is None or file.day in (None, self.days[1])

    def intake(self) -> Intake:
        counts = np.bincount(self.rows["fault"].to_numpy() - SOUND, minlength=len(FAULTS) + 1)
        malformed = sum(self.malformed.values())
        dropped = {"malformed": malformed} | dict(zip(FAULTS, counts[1:].tolist(), strict=True))
        return Intake(
            columns=self.columns,
            files=len(self.malformed),
            broken_files=[str(file.path) for file in self.broken],
            rows_read=len(self.rows) + malformed,
            rows_dropped=sum(dropped.values()),
            dropped=dropped,
        )


def read_log(settings: Settings, first: int | None = None, last: int | None = None) -> Log:
    """Read the files that days `first` to `last` need. A bad file among good ones is noted."""
    files = list_files(settings.log, first, last)
    with step("Reading", len(files)) as advance:

        def attempt(file: LogFile) -> Raw | InputError | None:
            try:
                return read_file(file.path, settings)
            except InputError as error:
                return error
            finally:
                advance()

        results = dict(zip(files, in_threads(attempt, files), strict=True))
    broken = {file: result for file, result in results.items() if isinstance(result, InputError)}
    read = {file: result for file, result in results.items() if isinstance(result, Raw)}
    if not read:
        raise next(
            iter(broken.values()), TooSmallError(f"{settings.log} is empty; export it again.")
        )

    # The columns that most files have. A file that lost its time column is broken, not untimed.
    counts = Counter(role for raw in read.values() for role in raw.names)
    roles = [role for role, count in counts.items() if 2 * count >= len(read)]
    names = {role: raw.names[role] for raw in read.values() for role in roles if role in raw.names}
    for file, raw in list(read.items()):
        if lost := [names[role] for role in roles if role not in raw.names]:
            broken[file] = MissingColumnError(
                f"{file.path} has no column {lost[0]!r}, which the others have; export it again."
            )
            del read[file]
    if not read:
        raise next(iter(broken.values()))
    source = str(settings.log)
    tables = [raw.table.select(roles) for raw in read.values()]
    rows = clean_rows(tables, [file.day for file in read], settings, source)
    malformed = {file: raw.malformed for file, raw in read.items()}
    problems = {f: Problem(str(e), isinstance(e, MissingColumnError)) for f, e in broken.items()}
    return Log(rows, source, _main(names), malformed, problems)


def read_window(settings: Settings, day: int | None) -> Log:
    """The window that ends on `day`, or the whole log."""
    if day is None:
        return read_log(settings)
    return read_log(settings, day - settings.window_days + 1, day).night(day, settings)


def log_from_table(table: pa.Table, settings: Settings, source: str) -> Log:
    raw = read_table(table, settings, source)
    return Log(clean_rows([raw.table], [None], settings, source), source, _main(raw.names))


def _main(names: dict[str, str]) -> dict[str, str]:
    return {role: name for role, name in names.items() if not role.startswith(EXTRA)}


def require_sound(log: Log, settings: Settings) -> Log:
    """For commands that run no checks: refuse a log of which too much would be dropped."""
    if log.broken:
        raise InputError(next(iter(log.broken.values())).message)
    out_of_range = has_fault(log.rows, "time_out_of_range")
    if len(log.rows) and out_of_range.all():
        # Times such as 1, 2, 3 give an order, which is all that these commands need.
        rows = log.rows.drop_columns("fault")
        log = replace(log, rows=with_faults(rows, settings, dates_matter=False))
    intake = log.intake()
    for fault, count in intake.dropped.items():
        if count > tolerated(fault, intake.rows_read, settings):
            raise InputError(
                advice(fault, count, intake.rows_read, log.source, log.columns, settings)
            )
    return log

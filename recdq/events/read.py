"""A whole log, or the window of one night, with an account of every row."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from recdq.errors import InputError, TooSmallError
from recdq.events.intake import Intake, advice, tolerated
from recdq.events.rows import (
    FAULTS,
    NO_DAY,
    RARE,
    UNWANTED,
    clean_rows,
    has_fault,
    nights_of,
    nothing_wanted,
    unknown_types,
    with_faults,
)
from recdq.runtime.sizing import require_memory_to_read
from recdq.settings import Settings
from recdq.sources.columns import EXTRA, MissingColumnError
from recdq.sources.files import LogFile
from recdq.sources.parts import describe, read_parts
from recdq.sources.plugin import as_stream
from recdq.sources.raw import Raw, read_stream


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
            rows=self.rows if keep.all() else self.rows.filter(keep),
            malformed=inside(self.malformed),
            broken=inside(self.broken),
            days=(first, last),
            rows_outside=self.rows_outside + int((~keep & (file_day == NO_DAY)).sum()),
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
        counts = {name: int(np.count_nonzero(has_fault(self.rows, name))) for name in FAULTS}
        malformed = sum(self.malformed.values())
        dropped = {"malformed": malformed} | {
            name: count for name, count in counts.items() if count or name not in UNWANTED + RARE
        }
        return Intake(
            columns=self.columns,
            files=len(self.malformed),
            broken_files=[file.path for file in self.broken],
            rows_read=len(self.rows) + malformed,
            rows_dropped=sum(dropped.values()),
            dropped=dropped,
        )


def read_log(settings: Settings, first: int | None = None, last: int | None = None) -> Log:
    """Read the files that days `first` to `last` need. A bad file among good ones is noted."""
    source, results = describe(settings), read_parts(settings, first, last)
    broken = {file: result for file, result in results.items() if isinstance(result, InputError)}
    read = {file: result for file, result in results.items() if isinstance(result, Raw)}
    if not read:
        raise next(iter(broken.values()), TooSmallError(f"{source} is empty; export it again."))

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
    require_memory_to_read(sum(raw.rows for raw in read.values()), source)
    rows = clean_rows([*read.values()], roles, [file.day for file in read], settings, source)
    malformed = {file: raw.malformed for file, raw in read.items()}
    problems = {f: Problem(str(e), isinstance(e, MissingColumnError)) for f, e in broken.items()}
    outside = sum(raw.rows_outside for raw in read.values())
    return Log(rows, source, _main(names), malformed, problems, rows_outside=outside)


def read_window(settings: Settings, day: int | None) -> Log:
    """The window that ends on `day`, or the whole log."""
    if day is None:
        return read_log(settings)
    return read_log(settings, day - settings.window_days + 1, day).night(day, settings)


def log_from_table(table: Any, settings: Settings, source: str) -> Log:
    """From an Arrow table or stream, or a data frame."""
    raw = read_stream(as_stream(table, source), settings, source)
    return Log(clean_rows([raw], [*raw.names], [None], settings, source), source, _main(raw.names))


def _main(names: dict[str, str]) -> dict[str, str]:
    return {role: name for role, name in names.items() if not role.startswith(EXTRA)}


def require_sound(log: Log, settings: Settings) -> Log:
    """For commands that run no checks: refuse a log of which too much would be dropped."""
    if log.broken:
        raise InputError(next(iter(log.broken.values())).message)
    out_of_range = has_fault(log.rows, "time_out_of_range")
    if out_of_range.any() and (out_of_range | has_fault(log.rows, *UNWANTED)).all():
        # Times such as 1, 2, 3 give an order, which is all that these commands need.
        rows = log.rows.drop_columns("fault")
        log = replace(log, rows=with_faults(rows, settings, dates_matter=False))
    intake = log.intake()
    wanted = intake.rows_read - sum(intake.dropped.get(name, 0) for name in UNWANTED)
    if intake.rows_read and not wanted:
        raise TooSmallError(nothing_wanted(log.rows, log.source))
    for fault, count in intake.dropped.items():
        if fault not in UNWANTED and count > tolerated(fault, wanted, settings):
            message = advice(fault, count, wanted, log.source, log.columns, settings)
            raise InputError(message + unknown_types(log.rows) * (fault == "unknown_event"))
    return log

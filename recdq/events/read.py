"""A whole log, or one window of it, in memory, with an account of every row."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from recdq.errors import InputError, TooSmallError
from recdq.events.intake import (
    Intake,
    advice,
    dropped_by_reason,
    nothing_wanted,
    tolerated,
    unknown_types,
)
from recdq.events.nights import NO_DAY
from recdq.events.raw import Raw, gather, request_for
from recdq.events.reasons import ABSENT, REASONS, TIMELESS, UNWANTED
from recdq.events.rows import (
    Cleaner,
    as_mere_order,
    commonest_types,
    dropped_for,
    nights_of,
    with_kinds,
)
from recdq.runtime.machine import in_threads
from recdq.runtime.progress import step
from recdq.runtime.sizing import require_memory_to_read
from recdq.settings import Settings
from recdq.sources.access import OutageError
from recdq.sources.columns import MissingColumnError, main_roles
from recdq.sources.files import LogFile
from recdq.sources.parts import describe, list_parts
from recdq.sources.plugin import as_stream
from recdq.sources.typed import read_stream

Part = TypeVar("Part")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Problem:
    """Why a file was left out."""

    message: str
    lacks_column: bool

    @classmethod
    def of(cls, error: InputError) -> "Problem":
        return cls(str(error), isinstance(error, MissingColumnError))

    def error(self) -> InputError:
        return (MissingColumnError if self.lacks_column else InputError)(self.message)


@dataclass(frozen=True)
class Log:
    rows: pa.Table
    source: str
    columns: dict[str, str]
    malformed: dict[LogFile, int] = field(default_factory=dict)  # every file that was read
    broken: dict[LogFile, Problem] = field(default_factory=dict)
    days: tuple[int, int] | None = None  # the window, unless this is a whole log
    snapshot: str | None = None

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
        )

    def last_day(self) -> int | None:
        timed = ~dropped_for(self.rows, *TIMELESS)
        day = int(nights_of(self.rows).max(initial=NO_DAY, where=timed))
        return None if day == NO_DAY else day

    def intake(self) -> Intake:
        counts = {name: int(np.count_nonzero(dropped_for(self.rows, name))) for name in REASONS}
        dropped = dropped_by_reason(counts | {"malformed": sum(self.malformed.values())})
        return Intake(
            columns=self.columns,
            files=len(self.malformed),
            broken_files=[file.path for file in self.broken],
            rows_read=len(self.rows) + dropped["malformed"],
            rows_dropped=sum(dropped.values()),
            dropped=dropped,
            snapshot=self.snapshot,
        )


def read_log(
    settings: Settings, first: int | None = None, last: int | None = None, watched: bool = False
) -> Log:
    """Read the files that days `first` to `last` need. A bad file among good ones is noted.

    With `watched`, the columns that sort rows into a few kinds come too, as extra columns.
    """
    days = None if first is None or last is None else (first, last)
    source, listing = describe(settings), list_parts(settings, days)
    request, cleaner = request_for(settings, watched), Cleaner(settings, source)
    read: dict[LogFile, Raw] = {}
    broken: dict[LogFile, Problem] = {}

    def read_part(part: LogFile) -> Raw | InputError | None:
        try:
            return next(gather(listing.read(part, request, days), part), None)
        except InputError as error:
            return error

    for part, result in zip(listing.parts, read_each(read_part, listing.parts), strict=True):
        if isinstance(result, InputError):
            broken[part] = Problem.of(result)
        elif result:
            read[part] = result
    names = common_columns({part: raw.needed for part, raw in read.items()}, broken, source)
    raws = [raw for part, raw in read.items() if part not in broken]
    require_memory_to_read(sum(raw.rows for raw in raws), source)
    rows = _present(with_kinds(cleaner.clean(raws, [*names]), raws))
    malformed = {raw.file: len(raw.malformed) for raw in raws}
    return Log(rows, source, main_roles(names), malformed, broken, snapshot=listing.snapshot)


def read_each(read: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result | None]:
    """Read parts side by side, and stop at an outage, or each would wait out its own retries."""
    outages: list[OutageError] = []
    with step("Reading", len(parts)) as advance:

        def attempt(part: Part) -> Result | None:
            try:
                return None if outages else read(part)
            except OutageError as error:
                outages.append(error)
                return None
            finally:
                advance()

        results = in_threads(attempt, parts)
    if outages:
        raise outages[0]
    return results


def common_columns(
    names: Mapping[LogFile, dict[str, str]], broken: dict[LogFile, Problem], source: str
) -> dict[str, str]:
    """The columns that most files have, by role. A file that lacks one is added to `broken`.

    So a file that has lost its time column is broken, and not a file of a log without times.
    """
    counts = Counter(role for own in names.values() for role in own)
    roles = [role for role, count in counts.items() if 2 * count >= len(names)]
    common = {role: own[role] for own in names.values() for role in roles if role in own}
    for file, own in names.items():
        if lost := [name for role, name in common.items() if role not in own]:
            message = (
                f"{file.path} has no column {lost[0]!r}, which the others have; export it again."
            )
            broken[file] = Problem(message, lacks_column=True)
    if all(file in broken for file in names):
        problem = next(iter(broken.values()), None)
        raise problem.error() if problem else TooSmallError(f"{source} is empty; export it again.")
    return common


def read_window(settings: Settings, day: int | None) -> Log:
    """The window that ends on `day`. With no day, or no way to tell nights apart, the whole log."""
    if day is None:
        return read_log(settings)
    log = read_log(settings, first := day - settings.window_days + 1, day)
    return log.window(first, day) if log.dated else log


def last_day_of(settings: Settings) -> int | None:
    """The latest day that has a row. Of daily files, only the last few are read."""
    named = [part.day for part in list_parts(settings, None).parts]
    if None not in named:
        latest = max(filter(None, named))
        if last := read_log(settings, latest, latest).last_day():
            return last
    return read_log(settings).last_day()


def log_from_table(table: Any, settings: Settings, source: str) -> Log:
    """The log in an Arrow table or stream, or in a data frame."""
    batches = read_stream(as_stream(table, source), request_for(settings), source)
    [raw] = gather(batches, LogFile(source, None))
    rows = _present(with_kinds(Cleaner(settings, source).clean([raw], [*raw.needed]), [raw]))
    return Log(rows, source, main_roles(raw.names))


def _present(rows: pa.Table) -> pa.Table:
    absent = dropped_for(rows, *ABSENT)
    return rows.filter(~absent) if absent.any() else rows


def require_sound(log: Log, settings: Settings) -> Log:
    """For commands that run no checks: refuse a log of which too much would be dropped."""
    if log.broken:
        raise InputError(next(iter(log.broken.values())).message)
    out_of_range = dropped_for(log.rows, "time_out_of_range")
    if out_of_range.any() and (out_of_range | dropped_for(log.rows, *UNWANTED)).all():
        log = replace(log, rows=as_mere_order(log.rows, settings))  # all that these commands need
    intake = log.intake()
    wanted = intake.rows_read - sum(intake.dropped.get(name, 0) for name in UNWANTED)
    if intake.rows_read and not wanted:
        ignored = commonest_types(log.rows, "ignored_event")
        raise TooSmallError(nothing_wanted(len(log.rows), log.source, ignored))
    for reason, count in intake.dropped.items():
        if reason not in UNWANTED and count > tolerated(reason, wanted, settings):
            message = advice(reason, count, wanted, log.source, log.columns, settings)
            types = commonest_types(log.rows, reason) if reason == "unknown_event" else ()
            raise InputError(message + unknown_types(types))
    return log

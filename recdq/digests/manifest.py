"""What a digest says about the files that it was made from."""

import datetime as dt

from pydantic import BaseModel

from recdq.events.read import Problem
from recdq.events.reasons import UNWANTED
from recdq.sources.files import LogFile


class Count(BaseModel):
    """The rows of one file on one night."""

    night: int
    kept: int = 0  # the sound rows and the anonymous ones
    dropped: dict[str, int] = {}  # by reason; the anonymous rows count here too
    forgotten: int = 0  # they are in none of the other counts
    content: int = 0  # a hash of the kept rows, which adds up whatever their order

    @property
    def sound(self) -> int:
        return self.kept - self.dropped.get("missing_user", 0)

    @property
    def rows(self) -> int:
        return self.sound + sum(self.dropped.values())

    @property
    def read(self) -> int:
        """The rows that could be split into fields."""
        return self.rows - self.dropped.get("malformed", 0)

    @property
    def wanted(self) -> int:
        """Of those, the ones that the settings do not leave out."""
        return self.read - sum(self.dropped.get(reason, 0) for reason in UNWANTED)


class FileDigest(BaseModel):
    path: str
    day: int | None
    names: dict[str, str] = {}  # the column for each role; none if the file is empty or broken
    time_form: str = "local"  # or "zoned", or the unit in which it counts from 1970
    problem: Problem | None = None
    counts: list[Count] = []
    types: dict[str, list[str]] = {}  # the commonest event types of dropped rows, by reason

    @property
    def file(self) -> LogFile:
        return LogFile(self.path, self.day)


class Segment(BaseModel):
    """A Parquet file of rows in order of their users' keys, and one of their items."""

    name: str
    nights: list[int]
    rows: int
    groups: list[int]  # the first bucket of keys in each row group
    sizes: dict[str, int]  # of its files, by name


class Digest(BaseModel):
    """One day's files, one file that has no day, or one day of a database."""

    name: str
    forgotten: str  # the version of the list of forgotten users that it respects
    files: list[FileDigest]
    segments: list[Segment]
    days: tuple[int, int] | None  # the nights whose rows were kept; None is all
    good_on: dt.date | None = None  # set if it has rows of the future, whose day may come

    def nights(self) -> set[int]:
        return {count.night for file in self.files for count in file.counts if count.kept}

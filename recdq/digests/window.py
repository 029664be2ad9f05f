"""Some nights of a log as its digests hold them: their counts, their rows and their shards."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from pydantic import BaseModel

from recdq.digests.manifest import Count, Digest, FileDigest, Segment
from recdq.digests.rows import Rows, concat
from recdq.digests.segments import ALL_KEYS, Keys, read_rows
from recdq.events.intake import Intake, dropped_by_reason
from recdq.events.nights import NO_DAY
from recdq.events.read import Problem, common_columns
from recdq.sources.columns import main_roles
from recdq.sources.files import LogFile
from recdq.sources.listing import Days
from recdq.storage.paths import Place, locate

Placed = tuple[Segment, np.ndarray]  # with each of its digest's files' place in `files`, or -1


class Window(BaseModel):
    folder: str
    source: str
    digests: list[Digest]
    days: Days | None  # None is the whole log
    rows_elsewhere: int = 0  # rows of other nights, which the source has counted but not sent
    snapshot: str | None = None

    def within(self, first: int, last: int) -> "Window":
        """Those nights alone. A log that cannot be told apart by night stays whole."""
        if not self.dated:
            return self._view(self.digests, None)
        # A day's file may hold the edges of its neighbours' nights.
        near = [
            d
            for d in self.digests
            if (day := d.files[0].day) is None or first - 1 <= day <= last + 1
        ]
        if not any(file.names or file.problem for digest in near for file in digest.files):
            known = next(f for d in self.digests for f in d.files if f.names)
            near = [_naming_columns(known)]
        return self._view(near, (first, last))

    def _view(self, digests: list[Digest], days: Days | None) -> "Window":
        """A copy would keep what has been worked out for these nights."""
        fields = {name: getattr(self, name) for name in Window.model_fields}
        return Window(**fields | {"digests": digests, "days": days})

    @property
    def place(self) -> Place:
        return locate(self.folder)

    @cached_property
    def _checked(self) -> tuple[dict[str, str], dict[LogFile, Problem]]:
        files = [file for digest in self.digests for file in digest.files]
        broken = {file.file: file.problem for file in files if file.problem}
        names = common_columns({f.file: f.names for f in files if f.names}, broken, self.source)
        return main_roles(names), broken

    @property
    def columns(self) -> dict[str, str]:
        return self._checked[0]

    @cached_property
    def broken(self) -> dict[LogFile, Problem]:
        return {file: problem for file, problem in self._checked[1].items() if self._owns(file.day)}

    @cached_property
    def files(self) -> list[FileDigest]:
        """Those whose rows count. A row's `file` is an index into this list."""
        broken = self._checked[1]
        return [f for d in self.digests for f in d.files if f.names and f.file not in broken]

    @cached_property
    def dated(self) -> bool:
        """Whether rows can be told apart by night, from their times or their files' names."""
        return "time" in self.columns or any(file.day is not None for file in self.files)

    @cached_property
    def counts(self) -> dict[int, Count]:
        """By night, oldest first. Rows that belong to no night are under NO_DAY."""
        found = defaultdict(list)
        for count in (count for file in self.files for count in file.counts):
            if count.night == NO_DAY or self._owns(count.night):
                found[count.night].append(count)
        return {night: total(found[night], night) for night in sorted(found)}

    @cached_property
    def nights(self) -> list[int]:
        """Those that have usable rows, oldest first."""
        return [night for night, count in self.counts.items() if count.kept]

    def tonight(self) -> Count:
        """The last night's rows; of a whole log, all of them."""
        if self.days is None:
            return total(self.counts.values(), NO_DAY)
        return self.counts.get(self.days[1]) or Count(night=self.days[1])

    def is_tonights(self, file: LogFile | FileDigest) -> bool:
        return self.days is None or file.day in (None, self.days[1])

    def intake(self) -> Intake:
        everything = total(self.counts.values(), NO_DAY)
        return Intake(
            columns=self.columns,
            files=len({file.path for file in self.files if self._owns(file.day)}),
            broken_files=[file.path for file in self.broken],
            rows_read=everything.rows,
            rows_dropped=sum(everything.dropped.values()),
            dropped=dropped_by_reason(everything.dropped),
            snapshot=self.snapshot,
        )

    def rows(self, nights: Collection[int], keys: Keys = ALL_KEYS) -> Rows:
        """The usable rows of a range of users on those nights, in the source's order by user."""
        placed, wanted = self.segments(nights), set(nights)
        return concat(
            [own(read_rows(self.place, s, keys), s, files, wanted) for s, files in placed]
        )

    def segments(self, nights: Collection[int]) -> Iterator[Placed]:
        places, wanted = {id(file): at for at, file in enumerate(self.files)}, set(nights)
        for digest in self.digests:
            for segment in digest.segments:
                if not wanted.isdisjoint(segment.nights):
                    yield segment, np.array([places.get(id(f), -1) for f in digest.files], np.int32)

    def file_names(self, first_night: int = NO_DAY) -> set[str]:
        """Of its manifests, and of the segments that have rows from that night on."""
        nights = [night for night in self.nights if night >= first_night or night == NO_DAY]
        if self.days:  # its file has been read for the last night's edge, and is the next to come
            nights.append(self.days[1] + 1)
        names = {name for segment, _ in self.segments(nights) for name in segment.sizes}
        return names | {f"{digest.name}.json" for digest in self.digests}

    def _owns(self, day: int | None) -> bool:
        return day is None or self.days is None or self.days[0] <= day <= self.days[1]


def own(rows: Rows, segment: Segment, files: np.ndarray, nights: Collection[int]) -> Rows:
    """A segment's rows without those of other nights and of broken files."""
    rows = replace(rows, file=files[rows.file])
    if (files < 0).any():
        rows = rows.take(np.asarray(rows.file) >= 0)
    if others := [night for night in segment.nights if night not in nights]:
        rows = rows.take(~np.isin(rows.night, others))
    return rows


def total(counts: Collection[Count], night: int) -> Count:
    if len(counts) == 1:
        return next(iter(counts))
    return Count(
        night=night,
        kept=sum(count.kept for count in counts),
        dropped=sum((Counter(count.dropped) for count in counts), Counter()),
        forgotten=sum(count.forgotten for count in counts),
        content=sum(count.content for count in counts) % 2**64,
    )


def _naming_columns(file: FileDigest) -> Digest:
    """For a window with no file of its own, which still has columns."""
    file = file.model_copy(update={"counts": []})
    return Digest(name="", forgotten="", files=[file], segments=[], days=None)

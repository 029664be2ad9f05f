"""Keeping a dataset's digests in step with its log."""

import datetime as dt
import hashlib
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from importlib.metadata import version
from itertools import groupby
from pathlib import Path

import pyarrow as pa

from recdq.digests.digesting import Digester
from recdq.digests.manifest import Digest, Segment
from recdq.digests.segments import DigestLostError, holds_users, write_cached
from recdq.digests.window import Window
from recdq.events.nights import NO_DAY
from recdq.events.read import read_each
from recdq.settings import Settings
from recdq.sources.columns import extra_columns
from recdq.sources.files import LogFile
from recdq.sources.listing import Days, DayVersions
from recdq.sources.parts import describe, list_parts
from recdq.storage import paths
from recdq.storage.documents import DamagedError, read_document
from recdq.storage.locks import locked
from recdq.storage.paths import Place, files_under

DIGESTS = "digests"
TALLY_SUFFIX = ".safetensors"
IN_USE = "in-use"  # lists the files that the latest night needs
_VERSION = version("recdq")
FORM = 2  # raise it whenever a digest of the same rows would differ
_READING = {"table", "query", "columns", "events", "where", "timezone", "time_format", "encoding"}
Nights = Callable[[Window], Iterable[int]]


class Digests:
    """The folder of a dataset's digests. Deleting any of it changes no result."""

    def __init__(self, dataset: Place) -> None:
        self.dataset, self.folder = dataset, dataset / DIGESTS

    def refresh(self, settings: Settings, days: Days | None, needed: Nights) -> Window:
        """Read what has changed in those days, and whatever else the `needed` nights lack."""
        listing = list_parts(settings, days)
        # `forget` waits for this lock, so it sees every digest that its list came too late for.
        with self._locked():
            return self._refresh(Digester(settings, listing, days), needed)

    def _refresh(self, digester: Digester, needed: Nights) -> Window:
        settings, listing, days = digester.settings, digester.listing, digester.days
        by_day = listing.day_versions(digester.request, days) if days else None
        if by_day and not by_day.by_day:
            parts = [replace(listing.parts[0], version=by_day.versions.get(None))]
            digester.listing, by_day = replace(listing, parts=parts), None
        units = (
            _Days(digester, self.folder, days, by_day)
            if by_day and days
            else _Files(digester, self.folder, days)
        )

        def window() -> Window:
            return Window(
                folder=str(self.folder),
                source=describe(settings),
                digests=[found[name] for name in units.names],
                days=days,
                rows_elsewhere=by_day.rows_outside if by_day else 0,
                snapshot=listing.snapshot,
            )

        def make(names: list[str]) -> None:
            for digest in units.read(names) if names else ():
                # What was wrong with a file may pass, so it is tried again each time.
                is_sound = not any(file.problem for file in digest.files)
                found[digest.name] = self._save(digest) if is_sound else digest

        sizes = {file.name: file.size for file in files_under(self.folder)}
        listed = [name for name in units.names if f"{name}.json" in sizes]
        stored = paths.read_each(self.folder, self._load, listed)
        found = {d.name: d for d in stored if d and _is_good(d, digester)}
        reused = dict(found)
        make([name for name in units.names if name not in found])
        nights = set(needed(window()))
        make([name for name, digest in reused.items() if _lacks(digest, nights, sizes)])
        return window()

    def trim(self, in_use: Callable[[], Collection[str]]) -> bool:
        """Delete every file but those `in_use`, by their names. Returns whether there was any."""
        with self._locked():
            keep = in_use()
            for name in (
                unused := [f.name for f in files_under(self.folder) if f.name not in keep]
            ):
                (self.folder / name).unlink(missing_ok=True)
        return bool(unused)

    def manifests(self) -> list[Digest]:
        names = [
            name.removesuffix(".json")
            for name in paths.names_in(self.folder)
            if name.endswith(".json")
        ]
        return [digest for digest in paths.read_each(self.folder, self._load, names) if digest]

    def forget(self, ids: pa.Array, old_list: str, new_list: str) -> None:
        """Keep only the digests that never had those users, which thus respect the new list."""
        keep: set[str] = set()

        def without_them() -> set[str]:
            sizes = {file.name: file.size for file in files_under(self.folder)}
            for digest in self.manifests():
                if digest.forgotten in (old_list, new_list) and self._is_free_of(
                    digest, ids, sizes
                ):
                    self._save(digest.model_copy(update={"forgotten": new_list}))
                    keep.update(
                        [f"{digest.name}.json", *(f for s in digest.segments for f in s.sizes)]
                    )
            # A tally names no user, and is found by the content of the rows that it counts.
            return keep | {name for name in sizes if name.endswith(TALLY_SUFFIX)} | {IN_USE}

        self.trim(without_them)

    def drop_before(self, first_night: int, everything: bool) -> None:
        """Delete the rows of earlier nights, and those of no night if `everything` is that old."""

        def young() -> set[str]:
            segments = [segment for digest in self.manifests() for segment in digest.segments]
            kept = [
                s
                for s in segments
                if (s.nights[0] >= first_night if s.nights[0] != NO_DAY else not everything)
            ]
            without_rows = {
                name for name in paths.names_in(self.folder) if not name.endswith(".parquet")
            }
            return without_rows | {name for segment in kept for name in segment.sizes}

        self.trim(young)

    def _is_free_of(self, digest: Digest, ids: pa.Array, sizes: dict[str, int]) -> bool:
        if _lacks(digest, digest.nights(), sizes):
            return False  # its counts may have them
        with suppress(DigestLostError):
            return not any(holds_users(self.folder, each, ids) for each in digest.segments)
        return False

    def _load(self, name: str) -> Digest | None:
        with suppress(DamagedError):
            return read_document(self.folder / f"{name}.json", Digest)
        return None

    def _save(self, digest: Digest) -> Digest:
        write_cached(self.folder / f"{digest.name}.json", digest.model_dump_json().encode())
        return digest

    def _locked(self) -> AbstractContextManager[None]:
        if isinstance(self.dataset, Path):
            self.dataset.mkdir(parents=True, exist_ok=True)
        return locked(self.dataset / ".digests-lock")


def _is_good(digest: Digest, digester: Digester) -> bool:
    return digest.forgotten == digester.cleaner.forgotten.version and digest.good_on in (
        None,
        dt.date.today(),
    )


def _lacks(digest: Digest, nights: set[int], sizes: dict[str, int]) -> bool:
    def is_whole(segment: Segment) -> bool:
        return segment.sizes.items() <= sizes.items()

    held = {night for segment in digest.segments for night in segment.nights}
    lost = {
        night for segment in digest.segments if not is_whole(segment) for night in segment.nights
    }
    return bool((digest.nights() & nights) - (held - lost))


def _name(digester: Digester, *versions: tuple[object, str | None]) -> str:
    """The same for the same rows read in the same way."""
    if any(version is None for _, version in versions):
        return uuid.uuid4().hex
    settings = digester.settings
    reading = (
        settings.model_dump_json(include=_READING),
        settings.rating_range,
        extra_columns(settings),
        digester.days is None,  # a whole log's digest is not cut by night
    )
    described = (FORM, _VERSION, reading, settings.drift.slices, digester.salt, versions)
    return hashlib.sha256(repr(described).encode()).hexdigest()[:32]


class _Files:
    """A digest for each day's files, and for each file that has no day."""

    def __init__(self, digester: Digester, folder: Place, days: Days | None) -> None:
        self._digester, self._folder, self._days = digester, folder, days
        groups: dict[object, list[LogFile]] = defaultdict(list)
        for part in digester.listing.parts:
            groups[part.path if part.day is None else part.day].append(part)
        self._parts = {
            _name(digester, *((p, p.version) for p in own)): own for own in groups.values()
        }
        self.names = [*self._parts]

    def read(self, names: list[str]) -> list[Digest]:
        def read(name: str) -> Digest:
            return self._digester.digest(self._folder, name, self._parts[name], self._days)

        return [digest for digest in read_each(read, names) if digest]


class _Days:
    """A digest for each day of a database, and one that counts its rows without a usable time."""

    def __init__(self, digester: Digester, folder: Place, days: Days, found: DayVersions) -> None:
        self._digester, self._folder, self._last = digester, folder, days[1]
        [part] = digester.listing.parts
        versions = {NO_DAY if day is None else day: text for day, text in found.versions.items()}
        versions = versions or {NO_DAY: None}  # type: ignore[dict-item]
        self._days = {_name(digester, ((part, day), text)): day for day, text in versions.items()}
        self.names = [*self._days]

    def read(self, names: list[str]) -> list[Digest]:
        """Days in a row are fetched together, since each query may scan the table."""
        name_of, digests = {self._days[name]: name for name in names}, []
        days = sorted(name_of.keys() - {NO_DAY}) or [self._last]
        for _, run in groupby(enumerate(days), lambda pair: pair[1] - pair[0]):
            own = [day for _, day in run]
            whole = self._digester.digest(
                self._folder, "", self._digester.listing.parts, (own[0], own[-1])
            )
            digests += [_one_day(whole, name_of.pop(d), d) for d in (*own, NO_DAY) if d in name_of]
        return digests


def _one_day(whole: Digest, name: str, day: int) -> Digest:
    [file] = whole.files
    file = file.model_copy(update={"counts": [c for c in file.counts if c.night == day]})
    segments = [segment for segment in whole.segments if segment.nights == [day]]
    good_on = whole.good_on if day == NO_DAY else None
    changes = {"name": name, "files": [file], "segments": segments, "good_on": good_on}
    return whole.model_copy(update=changes)

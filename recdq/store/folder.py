"""One dataset's folder in a store.

A run writes its tables in a folder of its own, and the night appears when one small record that
names that folder replaces the last. So a reader sees the old night or the new, and never a mix.
"""

import datetime as dt
import functools
import json
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from recdq.drift.results import Marks
from recdq.errors import InputError, RecdqError
from recdq.store.records import FORMAT_VERSION, Evaluation, Failure, Night, Tuning

Document = TypeVar("Document", bound=BaseModel)
ABANDONED_AFTER_SECONDS = 2 * 86_400
# The files of a run's folder.
USERS, INTERACTIONS = "users.parquet", "interactions.parquet"
SUSPECTS, BENCHMARK, REPORT = "suspects.parquet", "benchmark.parquet", "report.html"


class DamagedError(RecdqError):
    pass


class DatasetStore:
    def __init__(self, store: Path, name: str) -> None:
        self.name = name
        self.folder = store / name

    def exists(self) -> bool:
        return (self.folder / "nights").is_dir()

    def create(self) -> None:
        (self.folder / "nights").mkdir(parents=True, exist_ok=True)

    def dates(self, kind: str = "nights") -> list[dt.date]:
        """Oldest first."""
        dates = []
        for path in (self.folder / kind).glob("????-??-??.json"):
            with suppress(ValueError):
                dates.append(dt.date.fromisoformat(path.stem))
        return sorted(dates)

    def night(self, date: dt.date) -> Night | None:
        return read_document(self._record(date), Night)

    def nights(
        self, before: dt.date = dt.date.max, damaged: list[str] | None = None
    ) -> Iterator[Night]:
        """Latest first. What is wrong with each unreadable record is added to `damaged`."""
        for date in reversed(self.dates()):
            try:
                if date < before and (night := self.night(date)):
                    yield night
            except DamagedError as error:
                if damaged is not None:
                    damaged.append(str(error))

    def run_folder(self, night: Night) -> Path:
        return self.folder / "runs" / str(night.date) / night.run

    def publish(self, night: Night) -> None:
        """Make the night visible in place of any other of its date."""
        own = self.run_folder(night)
        for table in own.glob("*.parquet"):
            with table.open("rb") as file:
                os.fsync(file.fileno())
        with self._locked():
            replaced = self._readable_night(night.date)
            write_document(self._record(night.date), night)
            if (failure := self.failure()) and failure.date <= night.date:
                (self.folder / "failure.json").unlink()
        for run in own.parent.iterdir():
            with suppress(FileNotFoundError):
                abandoned = time.time() - run.stat().st_mtime > ABANDONED_AFTER_SECONDS
                if run != own and (abandoned or (replaced and run.name == replaced.run)):
                    shutil.rmtree(run, ignore_errors=True)

    def amend(self, night: Night) -> None:
        """Rewrite a published night, unless another run has replaced it since."""
        with self._locked():
            if (current := self._readable_night(night.date)) and current.run == night.run:
                write_document(self._record(night.date), night)

    def drop_old_models(self, keep: int) -> None:
        folders = sorted(self.folder.glob("runs/*/*/models"), reverse=True)
        for folder in folders[keep:]:
            shutil.rmtree(folder, ignore_errors=True)

    def failure(self) -> Failure | None:
        with suppress(DamagedError):
            return read_document(self.folder / "failure.json", Failure)
        return None

    def record_failure(self, failure: Failure) -> None:
        with self._locked():
            write_document(self.folder / "failure.json", failure)

    def marks(self) -> Marks:
        return read_document(self.folder / "marks.json", Marks) or Marks()

    def change_marks(self, change: Callable[[Marks], None]) -> None:
        with self._locked():
            marks = self.marks().model_copy(deep=True)
            change(marks)
            write_document(self.folder / "marks.json", marks)

    def tuning(self, date: dt.date) -> Tuning | None:
        """The latest that saw nothing after `date`, so no night learns from its future."""
        return self._latest("tuning", Tuning, date)

    def evaluation(self, date: dt.date = dt.date.max) -> Evaluation | None:
        return self._latest("evaluations", Evaluation, date)

    def save(self, document: Tuning | Evaluation) -> Path:
        kind = "tuning" if isinstance(document, Tuning) else "evaluations"
        self.create()
        write_document(path := self.folder / kind / f"{document.date}.json", document)
        return path

    def _latest(self, kind: str, model: type[Document], date: dt.date) -> Document | None:
        latest = max((d for d in self.dates(kind) if d <= date), default=None)
        return read_document(self.folder / kind / f"{latest}.json", model) if latest else None

    def _record(self, date: dt.date) -> Path:
        return self.folder / "nights" / f"{date}.json"

    def _readable_night(self, date: dt.date) -> Night | None:
        with suppress(DamagedError):
            return self.night(date)
        return None

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock

        self.create()
        with FileLock(self.folder / ".lock"):
            yield


def datasets_in(store: Path) -> list[DatasetStore]:
    return [DatasetStore(store, nights.parent.name) for nights in sorted(store.glob("*/nights"))]


def write_document(path: Path, document: BaseModel) -> None:
    write_whole(path, document.model_dump_json().encode())


def write_whole(path: Path, content: bytes) -> None:
    """The file has its old content or all of the new, whatever happens."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_document(path: Path, model: type[Document]) -> Document | None:
    """None if there is none. The result is shared between callers, who must not change it."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return None
    try:
        return _parse(content, model)  # type: ignore[return-value]
    except _NewerFormatError as newer:
        raise InputError(
            f"{path} is in store format {newer}, and this recdq reads up to {FORMAT_VERSION}; "
            "upgrade recdq."
        ) from None
    except ValueError:
        raise DamagedError(f"{path} is damaged; delete it, or run that night again.") from None


class _NewerFormatError(Exception):
    pass


@functools.lru_cache(maxsize=1024)  # a backfill and the exporter read the same nights many times
def _parse(content: bytes, model: type[BaseModel]) -> BaseModel:
    values = json.loads(content)
    version = values.get("format_version") if isinstance(values, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise _NewerFormatError(version)
    return model.model_validate(values)

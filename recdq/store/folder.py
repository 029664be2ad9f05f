"""One dataset's folder in a store.

A run writes its tables in a folder of its own, and the night appears when one small record that
names that folder replaces the last. So a reader sees the old night or the new, and never a mix,
and nothing depends on renaming, which a bucket cannot do.
"""

import datetime as dt
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from recdq.drift.results import Marks
from recdq.storage.documents import (
    DamagedError,
    Document,
    Format,
    noting,
    read_document,
    skim_document,
    write_document,
)
from recdq.storage.locks import locked
from recdq.storage.paths import Place, children, files_under, flush, locate, names_in, remove_tree
from recdq.storage.privacy import PRIVACY, Privacy, read_privacy
from recdq.store.records import Evaluation, Failure, Night, Tuning
from recdq.store.tables import ITEMS, NIGHT_INTERACTIONS

# The contents of a run's folder.
USERS, INTERACTIONS = "users.parquet", "interactions.parquet"
SUSPECTS, BENCHMARK, REPORT = "suspects.parquet", "benchmark.parquet", "report.html"
MODELS, WORK = "models", "work"
DRAFT = f"{WORK}/night.json"  # a run is under way for as long as it has one
QUARANTINE = "quarantine.parquet"
USER_TABLES = (USERS, INTERACTIONS, NIGHT_INTERACTIONS, SUSPECTS, QUARANTINE)
AGGREGATE_TABLES = (BENCHMARK, ITEMS)
_DATED = re.compile(r"\d{4}-\d\d-\d\d\.json")


class DatasetStore:
    def __init__(self, store: Place | str, name: str) -> None:
        self.name = name
        self.folder = locate(store) / name

    def exists(self) -> bool:
        return (self.folder / "format.json").exists() or (self.folder / "nights").exists()

    def check_format(self) -> bool:
        """Refuses a newer format. Returns whether the dataset says which it has."""
        with suppress(DamagedError):  # each night says so too
            return read_document(self.folder / "format.json", Format) is not None
        return False

    def create(self) -> None:
        """Everything that writes comes through here, so a newer store is never changed."""
        if not self.check_format():
            write_document(self.folder / "format.json", Format())
        if isinstance(self.folder, Path):
            (self.folder / "nights").mkdir(exist_ok=True)

    def dates(self, kind: str = "nights") -> list[dt.date]:
        """Oldest first."""
        return sorted(filter(None, map(_date_of, names_in(self.folder / kind))))

    def night(self, date: dt.date) -> Night | None:
        return read_document(self._record(date), Night)

    def nights(
        self, before: dt.date = dt.date.max, damaged: list[str] | None = None
    ) -> Iterator[Night]:
        """Latest first. What is wrong with each unreadable record is added to `damaged`."""
        self.check_format()
        for _, record in self.records(before):
            with noting([] if damaged is None else damaged, DamagedError):
                yield from filter(None, [read_document(record, Night)])

    def benchmarked(self, since: dt.date, before: dt.date, damaged: list[str]) -> list[dt.date]:
        """Latest first."""
        dates = []
        for date, record in takewhile(lambda dated: dated[0] >= since, self.records(before)):
            with noting(damaged, DamagedError):
                dates += [date] * ("benchmark" in skim_document(record, Night))
        return dates

    def readable_night(self, date: dt.date) -> Night | None:
        with suppress(DamagedError):
            return self.night(date)
        return None

    def run_folder(self, night: Night) -> Place:
        return self.folder / "runs" / str(night.date) / night.run

    def runs(self) -> dict[Place, dict[str, float]]:
        """Every run's folder, published or not, with its files and when each was changed."""
        runs: dict[Place, dict[str, float]] = {}
        for file in files_under(self.folder / "runs"):
            if len(parts := file.name.split("/", 2)) == 3 and _date_of(f"{parts[0]}.json"):
                folder = self.folder / "runs" / parts[0] / parts[1]
                runs.setdefault(folder, {})[parts[2]] = file.changed_at
        return runs

    def publish(self, night: Night) -> Night:
        """Make the night visible in place of any other of its date."""
        with self._locked():
            replaced = self.readable_night(night.date)
            night = self._write_with_tables(night)
            if (failure := self.failure()) and failure.date <= night.date:
                (self.folder / "failure.json").unlink(missing_ok=True)
        if replaced and replaced.run != night.run:
            with suppress(OSError):  # its run may still be writing, and then cleans up itself
                # First, so that a run that then misses a file knows that it has been ended.
                (self.run_folder(replaced) / DRAFT).unlink(missing_ok=True)
                remove_tree(self.run_folder(replaced))
        return night

    def amend(self, night: Night) -> Night:
        """Rewrite a published night, unless another run has replaced it since."""
        with self._locked():
            if (current := self.readable_night(night.date)) and current.run == night.run:
                return self._write_with_tables(night)
        return night

    def release_tables(self, run: Place, names: tuple[str, ...]) -> None:
        """Have the run's night, if it is published, no longer count on these tables."""
        with self._locked():
            night = self.readable_night(dt.date.fromisoformat(run.parent.name))
            if night and night.run == run.name:
                kept = [name for name in night.tables if name not in names]
                write_document(self._record(night.date), night.model_copy(update={"tables": kept}))

    def drop_old_models(self, keep: int) -> None:
        runs = self.runs().items()
        saved = [run for run, files in runs if any(f.startswith(f"{MODELS}/") for f in files)]
        latest = sorted({run.parent.name for run in saved}, reverse=True)[:keep]
        for run in saved:
            if run.parent.name not in latest:
                remove_tree(run / MODELS)

    def drop_old_interactions(self, keep: int, own: Place) -> None:
        """The whole window's table goes only from a night that also has one of its own entries."""
        whole = [
            run
            for run, files in self.runs().items()
            if {INTERACTIONS, NIGHT_INTERACTIONS} <= {*files}
        ]
        latest = sorted({run.parent.name for run in whole}, reverse=True)[:keep]
        for run in (run for run in whole if run != own and run.parent.name not in latest):
            if (
                (night := self.readable_night(dt.date.fromisoformat(run.parent.name)))
                and night.run == run.name
                and night.scores
            ):
                self.release_tables(run, (INTERACTIONS,))
                (run / INTERACTIONS).unlink(missing_ok=True)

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
        self._change("marks.json", self.marks, change)

    def privacy(self) -> Privacy:
        return read_privacy(self.folder)

    def change_privacy(self, change: Callable[[Privacy], None]) -> None:
        self._change(PRIVACY, self.privacy, change)
        flush(self.folder)

    def between_erasures(self) -> AbstractContextManager[None]:
        """Two who rewrite a table or a report at once could each put back the other's user."""
        return locked(self.folder / ".forget-lock")

    def tuning(self, date: dt.date) -> Tuning | None:
        """The latest that saw nothing after `date`, so no night learns from its future."""
        return self._latest("tuning", Tuning, date)

    def evaluation(self, date: dt.date = dt.date.max) -> Evaluation | None:
        return self._latest("evaluations", Evaluation, date)

    def evaluations(self, date: dt.date, damaged: list[str]) -> Iterator[Evaluation]:
        """Latest first, from `date` back."""
        for name, record in children(self.folder / "evaluations"):
            if (own := _date_of(name)) and own <= date:
                with noting(damaged, DamagedError):
                    yield from filter(None, [read_document(record, Evaluation)])

    def save(self, document: Tuning | Evaluation) -> Place:
        kind = "tuning" if isinstance(document, Tuning) else "evaluations"
        self.create()
        write_document(place := self.folder / kind / f"{document.date}.json", document)
        return place

    def _write_with_tables(self, night: Night) -> Night:
        """The tables reach the disk before the record, and the record before any deletion."""
        own = self.run_folder(night)
        if not (names := names_in(own)):
            raise FileNotFoundError(f"{own} has been deleted")
        tables = [name for name in (*USER_TABLES, *AGGREGATE_TABLES) if name in names]
        flush(*(own / name for name in tables), own, own.parent)
        night = night.model_copy(update={"tables": tables})
        write_document(record := self._record(night.date), night)
        flush(record.parent)
        return night

    def _change(
        self, name: str, read: Callable[[], Document], change: Callable[[Document], None]
    ) -> None:
        with self._locked():
            change(document := read().model_copy(deep=True))
            write_document(self.folder / name, document)

    def _latest(self, kind: str, model: type[Document], date: dt.date) -> Document | None:
        latest = max((d for d in self.dates(kind) if d <= date), default=None)
        return read_document(self.folder / kind / f"{latest}.json", model) if latest else None

    def records(self, before: dt.date = dt.date.max) -> Iterator[tuple[dt.date, Place]]:
        for name, record in children(self.folder / "nights"):
            if (date := _date_of(name)) and date < before:
                yield date, record

    def _record(self, date: dt.date) -> Place:
        return self.folder / "nights" / f"{date}.json"

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.create()
        with locked(self.folder / ".lock"):
            yield


def datasets_in(store: Place | str) -> list[DatasetStore]:
    found = (DatasetStore(store, name) for name in sorted(names_in(locate(store))))
    return [dataset for dataset in found if dataset.exists()]


def _date_of(name: str) -> dt.date | None:
    with suppress(ValueError):
        return dt.date.fromisoformat(name[:10]) if _DATED.fullmatch(name) else None
    return None

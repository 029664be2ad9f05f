"""A dataset's size and damage. Runs look at all of it, so that a scrape need look at little."""

import datetime as dt
from contextlib import suppress

from recdq.storage.bucket import rereading
from recdq.storage.documents import DamagedError, read_document, write_document
from recdq.storage.paths import Place, files_under, read_each
from recdq.store.folder import DatasetStore
from recdq.store.records import Survey

_PARQUET_END = b"PAR1"
_SURVEY = "survey.json"


def take_survey(store: DatasetStore, *leaving_out: str) -> None:
    """`leaving_out` are the folders, named from the dataset's, that are about to go."""
    files = files_under(store.folder)
    size = sum(file.size for file in files if not file.name.startswith((_SURVEY, *leaving_out)))
    problems = read_each(store.folder, lambda date: _problem(store, date), dates := store.dates())
    damaged = [date for date, problem in zip(dates, problems, strict=True) if problem]
    write_document(store.folder / _SURVEY, Survey(size=size, damaged=damaged))


def last_survey(store: DatasetStore) -> Survey | None:
    with suppress(DamagedError):  # the next run writes another
        return read_document(store.folder / _SURVEY, Survey)
    return None


def known_damage(store: DatasetStore, survey: Survey | None, latest: dt.date | None) -> list[str]:
    """What is wrong with the latest night, and still with those that the survey found."""
    dates = {latest, *(survey.damaged if survey else ())}
    return [problem for date in dates if date and (problem := _problem(store, date))]


def _problem(store: DatasetStore, date: dt.date) -> str | None:
    try:
        if not (night := store.night(date)):
            return None
        for table in (store.run_folder(night) / name for name in night.tables):
            # A rerun or `recdq prune` may have taken it away since the record was read.
            if not _is_whole(table) and store.night(date) == night:
                return f"{table} is missing or damaged; run that night again."
    except DamagedError as error:
        return str(error)
    return None


@rereading
def _is_whole(table: Place) -> bool:
    with suppress(FileNotFoundError), table.open("rb") as file:
        file.seek(max(file.seek(0, 2) - len(_PARQUET_END), 0))
        return file.read() == _PARQUET_END
    return False

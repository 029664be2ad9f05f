"""A dataset's size and damage. Runs look at all of it, so that a scrape need look at little."""

from collections.abc import Iterator
from contextlib import suppress

from recdq.store.documents import DamagedError, read_document, write_document
from recdq.store.folder import DatasetStore
from recdq.store.places import Place, files_under
from recdq.store.records import Night, Survey

_PARQUET_END = b"PAR1"


def take_survey(store: DatasetStore, leaving_out: str | None = None) -> None:
    """`leaving_out` is the start of the names of files that are about to go."""
    files = files_under(store.folder)
    sizes = {f.name: f.size for f in files if not (leaving_out and f.name.startswith(leaving_out))}
    sizes.pop("survey.json", None)
    sound = {
        night.date
        for night in store.nights()
        if all(sizes.get(f"runs/{night.date}/{night.run}/{table}") for table in night.tables)
    }
    damaged = [date for date in store.dates() if date not in sound]
    write_document(store.folder / "survey.json", Survey(size=sum(sizes.values()), damaged=damaged))


def last_survey(store: DatasetStore) -> Survey | None:
    with suppress(DamagedError):  # the next run writes another
        return read_document(store.folder / "survey.json", Survey)
    return None


def known_damage(store: DatasetStore) -> Iterator[str]:
    """What is wrong with the latest night, and still with those that the last survey found."""
    survey = last_survey(store)
    for date in {*store.dates()[-1:], *(survey.damaged if survey else ())}:
        try:
            night = store.night(date)
            # A rerun or `recdq prune` may have taken the tables away since the record was read.
            if night and (table := _damaged_table(store, night)) and store.night(date) == night:
                yield f"{table} is missing or damaged; run that night again."
        except DamagedError as error:
            yield str(error)


def _damaged_table(store: DatasetStore, night: Night) -> Place | None:
    tables = (store.run_folder(night) / name for name in night.tables)
    return next((table for table in tables if not _is_whole(table)), None)


def _is_whole(table: Place) -> bool:
    with suppress(FileNotFoundError), table.open("rb") as file:
        file.seek(max(file.seek(0, 2) - len(_PARQUET_END), 0))
        return file.read() == _PARQUET_END
    return False

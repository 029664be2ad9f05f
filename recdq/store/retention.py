"""`recdq prune`: old nights' per-user files go, and their aggregates stay."""

import datetime as dt
from dataclasses import dataclass

from recdq.storage.documents import DamagedError
from recdq.storage.paths import DRAFT_SUFFIX, Place, files_under, remove_tree
from recdq.store.folder import BENCHMARK, MODELS, USER_TABLES, WORK, DatasetStore, is_abandoned
from recdq.store.survey import take_survey


@dataclass
class Pruned:
    nights: int = 0
    abandoned_runs: int = 0
    bytes: int = 0


def prune_before(store: DatasetStore, first_kept: dt.date) -> Pruned:
    """Also deletes what killed runs left behind. A run that may be under way is left alone."""
    store.create()
    pruned, before = Pruned(), _size(store)
    for run, files in store.runs().items():
        abandoned = is_abandoned(*files.values())
        has_work = any(file.startswith(f"{WORK}/") for file in files)
        if has_work and not abandoned:
            continue
        if abandoned and _is_unpublished(store, run):
            remove_tree(run)
            pruned.abandoned_runs += 1
        elif run.parent.name < str(first_kept) and {*files} - {BENCHMARK}:
            store.release_tables(run, USER_TABLES)
            for name in {file.partition("/")[0] for file in files} - {BENCHMARK}:
                if name in (MODELS, WORK):
                    remove_tree(run / name)
                else:
                    (run / name).unlink(missing_ok=True)
            pruned.nights += 1
        elif has_work:
            remove_tree(run / WORK)
            pruned.abandoned_runs += 1
    for file in files_under(store.folder):
        if file.name.endswith(DRAFT_SUFFIX) and is_abandoned(file.changed_at):
            (store.folder / file.name).unlink(missing_ok=True)
    pruned.bytes = max(before - _size(store), 0)
    take_survey(store)
    return pruned


def _is_unpublished(store: DatasetStore, run: Place) -> bool:
    """A damaged record may yet be restored, and will then want its tables."""
    try:
        night = store.night(dt.date.fromisoformat(run.parent.name))
    except DamagedError:
        return False
    return not night or night.run != run.name


def _size(store: DatasetStore) -> int:
    return sum(file.size for file in files_under(store.folder))

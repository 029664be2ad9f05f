"""`recdq prune`: old nights' per-user files go, and their aggregates stay."""

import datetime as dt
from collections import Counter
from dataclasses import dataclass

from recdq.digests.cache import Digests
from recdq.sources.files import to_day
from recdq.storage.documents import DamagedError
from recdq.storage.paths import DRAFT_SUFFIX, Place, files_under, remove_tree
from recdq.store.folder import AGGREGATE_TABLES, MODELS, QUARANTINE, USER_TABLES, WORK, DatasetStore
from recdq.store.liveness import is_abandoned, is_dead
from recdq.store.survey import take_survey


@dataclass
class Pruned:
    nights: int = 0
    abandoned_runs: int = 0
    bytes: int = 0


def clear_dead_runs(store: DatasetStore) -> int:
    """Delete what killed runs left behind, and return how many they were."""
    cleared, runs = 0, store.runs()
    surplus = Counter(run.parent.name for run in runs) - Counter(map(str, store.dates()))
    for run, files in runs.items():
        has_work = any(file.startswith(f"{WORK}/") for file in files)
        if has_work and not is_dead(run, files):
            continue
        # A replaced run is deleted just after the new record is written, unless killed between.
        if (has_work or surplus[run.parent.name]) and _is_unpublished(store, run):
            remove_tree(run)
        elif has_work:
            remove_tree(run / WORK)
            for draft in (file for file in files if file.endswith(DRAFT_SUFFIX)):
                (run / draft).unlink(missing_ok=True)
        else:
            continue
        cleared += 1
    return cleared


def prune_before(store: DatasetStore, first_kept: dt.date, window_days: int) -> Pruned:
    """Also deletes what killed runs left behind. A run that may be under way is left alone."""
    store.create()
    before = _size(store)
    pruned = Pruned(abandoned_runs=clear_dead_runs(store))
    # A kept night's window reaches this far back, and so its digests and its quarantine do.
    first_event = to_day(first_kept) - window_days + 1
    for run, files in store.runs().items():
        names = {file.partition("/")[0] for file in files}
        in_a_window = to_day(dt.date.fromisoformat(run.parent.name)) >= first_event
        kept = {*AGGREGATE_TABLES, *[QUARANTINE] * in_a_window}
        if WORK not in names and run.parent.name < str(first_kept) and names - kept:
            store.release_tables(run, tuple({*USER_TABLES} - kept))
            for name in names - kept:
                if name == MODELS:
                    remove_tree(run / name)
                else:
                    (run / name).unlink(missing_ok=True)
            pruned.nights += 1
    Digests(store.folder).drop_before(
        first_event, max(store.dates(), default=dt.date.min) < first_kept
    )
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

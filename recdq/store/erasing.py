"""`recdq forget`: users out of every file of a dataset."""

import mmap
import re
import tempfile
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from recdq.digests.cache import Digests
from recdq.storage.documents import DamagedError
from recdq.storage.paths import DRAFT_SUFFIX, Place, remove_tree, write_whole
from recdq.storage.privacy import keyed_hashes, list_version
from recdq.storage.tables import open_table
from recdq.store.folder import DRAFT, MODELS, REPORT, USER_TABLES, USERS, WORK, DatasetStore
from recdq.store.keys import add_forgotten
from recdq.store.survey import take_survey

BATCH_ROWS = 2**20


@dataclass
class Erased:
    rows: int = 0
    tables: int = 0
    models: int = 0
    reports: int = 0
    unfinished_runs: int = 0


def forget_users(store: DatasetStore, ids: list[str]) -> Erased:
    """The list is written first. So a run under way either sees it, or has its files seen here."""
    erased, (before, after, key) = Erased(), add_forgotten(store, ids)
    forms = _forms(ids, key)
    with store.between_erasures():
        Digests(store.folder).forget(
            pa.array(forms, pa.string()), list_version(before), list_version(after)
        )
        # Version 0.1 stored the bytes of a database that is not in UTF-8 as they came.
        spelt = {form.encode() for form in forms}
        spelt |= {
            form.encode("cp1252")
            for form in forms
            if form.encode("cp1252", "ignore").decode("cp1252") == form
        }
        for run, files in store.runs().items():
            _erase_from_run(run, [*files], pa.array(spelt, pa.binary()), erased)
    failure = store.failure()
    if failure and any(re.search(rf"(?<!\w){re.escape(i)}(?!\w)", failure.message) for i in forms):
        message = "Its message named a user who has been forgotten."
        store.record_failure(failure.model_copy(update={"message": message}))
    take_survey(store)
    return erased


def _erase_from_run(run: Place, files: list[str], ids: pa.Array, erased: Erased) -> None:
    """The tables go last, because they are how a second try knows what else is to go."""
    unfinished = any(file.startswith(f"{WORK}/") for file in files)
    tables = [run / name for name in USER_TABLES if name in files and _may_hold(run / name, ids)]
    saved = [file for file in files if file.startswith(f"{MODELS}/")]
    for draft in (file for file in files if file.endswith(DRAFT_SUFFIX)):
        (run / draft).unlink(missing_ok=True)
    # Every arm's training rows were chosen with scores that all the users went into.
    trained = (_may_hold(run / file, ids) for file in saved if file.endswith(".parquet"))
    if saved and (unfinished or tables or any(trained)):
        for weights in (file for file in saved if not file.endswith(".parquet")):
            (run / weights).unlink(missing_ok=True)
        remove_tree(run / MODELS)
        erased.models += len({file.split("/")[1] for file in saved})
    if unfinished:
        (run / DRAFT).unlink(missing_ok=True)
        remove_tree(run / WORK)
        erased.unfinished_runs += 1
    # A report is kept only on the word of the tables that it was drawn from.
    if REPORT in files and (tables or unfinished or USERS not in files):
        (run / REPORT).unlink(missing_ok=True)
        erased.reports += 1
    for table in tables:
        erased.rows += _erase_from_table(table, ids)
        erased.tables += 1


def _may_hold(place: Place, ids: pa.Array) -> bool:
    try:
        with open_table(place) as table:
            columns = [c for c in ("user", "kind", "id") if c in table.schema_arrow.names]
            batches = table.iter_batches(BATCH_ROWS, columns=columns) if columns else ()
            return any(pc.any(_theirs(batch, ids)).as_py() for batch in batches)
    except FileNotFoundError:
        return False
    except DamagedError:
        return True


def _erase_from_table(place: Place, ids: pa.Array) -> int:
    """A table that cannot be read cannot be mended, so it is deleted."""
    erased = 0
    with tempfile.TemporaryFile() as copy:
        try:
            with open_table(place) as table:
                # A dictionary would keep the id that no row uses any more.
                plain = pa.schema(
                    [(f.name, getattr(f.type, "value_type", f.type)) for f in table.schema_arrow]
                )
                with pq.ParquetWriter(copy, plain, compression="zstd") as writer:
                    for batch in table.iter_batches(BATCH_ROWS):
                        kept = batch.filter(pc.invert(_theirs(batch, ids)))
                        writer.write_batch(kept.cast(plain))
                        erased += len(batch) - len(kept)
        except (DamagedError, FileNotFoundError):
            place.unlink(missing_ok=True)
            return 0
        copy.flush()
        with mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ) as content:
            write_whole(place, content)
    return erased


def _theirs(rows: pa.RecordBatch, ids: pa.Array) -> pa.Array:
    if "user" in rows.column_names:
        return pc.is_in(rows["user"].cast(pa.binary()), ids)
    # The suspects' table has users and items in one column.
    return pc.and_(pc.equal(rows["kind"], "user"), pc.is_in(rows["id"].cast(pa.binary()), ids))


def _forms(ids: list[str], key: str | None) -> list[str]:
    """Every way in which a table may hold those ids. Version 0.1 kept a decimal's zeros."""
    numbers = [each for each in ids if re.fullmatch(r"-?\d+", each)]
    forms = [*ids, *(f"{number}.{'0' * zeros}" for number in numbers for zeros in range(2, 39))]
    return [*forms, *(keyed_hashes(forms, key) if key else ())]

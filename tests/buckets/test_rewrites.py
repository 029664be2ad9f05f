"""An object is read with several requests, and may be rewritten between them."""

import itertools

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recdq.drift.results import Marks
from recdq.storage.documents import read_document
from recdq.storage.paths import on_disk
from recdq.storage.tables import open_table, read_table
from tests.store.shop import january


def rewrite_once_open(remote, name, contents):
    """Each time that the object has been opened, the next of the contents takes its place."""
    contents = iter(contents)

    def rewrite(method, key):
        if method == "open_input_file" and (content := next(contents, None)) is not None:
            remote.files.write(name, content)

    remote.after = rewrite


def parquet(rows):
    pq.write_table(pa.table({"n": range(rows)}), content := pa.BufferOutputStream())
    return content.getvalue()


def test_a_record_that_grows_is_neither_cut_short_nor_missing(remote):
    marks = Marks(dates={january(1): "a sale"})
    remote.files.write("marks.json", b"{}")
    rewrite_once_open(remote, "marks.json", [marks.model_dump_json().encode()])
    assert read_document(remote.folder / "marks.json", Marks) == marks


def test_a_fetched_file_is_whole(remote):
    remote.files.write("weights", b"old")
    rewrite_once_open(remote, "weights", [b"new and longer"])
    with on_disk(remote.folder, fetch=True) as copy:
        assert (copy / "weights").read_bytes() == b"new and longer"


@pytest.mark.parametrize("rows", [10, 30_000])
def test_a_table_that_is_rewritten_is_not_taken_for_damaged(remote, rows):
    remote.files.write("table", parquet(20_000))
    rewrite_once_open(remote, "table", [parquet(rows)])
    assert read_table(remote.folder / "table")["n"].to_pylist() == [*range(rows)]
    with pytest.raises(OSError, match="rewritten"), open_table(remote.folder / "table") as table:
        remote.files.write("table", parquet(20_000))
        table.read()


def test_an_object_that_never_rests_is_an_error(remote):
    remote.files.write("busy", b"x")
    rewrite_once_open(remote, "busy", (b"x" * size for size in itertools.count(2)))
    with pytest.raises(OSError, match="rewritten"):
        (remote.folder / "busy").read_bytes()

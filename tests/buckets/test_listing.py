"""A bucket has no folders, only names with slashes in them."""

import time

import pytest

from recdq.sources.buckets import connect, list_objects
from recdq.storage.paths import children, files_under, names_in, remove_tree

NAMES = ["a/b/c/deep", "a/b/file", "a/empty", "ab/file", "top"]


@pytest.mark.parametrize("ending", ["", "/*.csv", "/a.csv"])
def test_a_listing_gives_each_object_s_size_and_time(remote, ending):
    log, before = f"{remote.address}/log{ending}", time.time_ns()
    remote.files.write("log/a.csv", b"12345")
    root, objects, _ = list_objects(log, connect(log))
    assert (root, [*objects]) == (f"{remote.address}/log", ["a.csv"])
    size, changed_at = objects["a.csv"]
    assert size == 5
    assert before - 10**9 <= changed_at <= time.time_ns()  # S3 counts whole seconds


def test_a_prefix_has_the_folders_that_its_objects_names_imply(remote):
    for name in NAMES:
        remote.files.write(name, b"" if "empty" in name else b"12")
    remote.files.filesystem.create_dir(f"{remote.files.root}/ab")  # as a console's button does
    folder = remote.folder
    assert sorted(names_in(folder)) == ["a", "ab", "top"]
    assert [*children(folder / "a")] == [("empty", folder / "a/empty"), ("b", folder / "a/b")]
    assert names_in(folder / "missing") == []
    assert sorted(file.name for file in files_under(folder)) == NAMES
    remove_tree(folder / "a")
    assert remote.files.names() == ["ab/file", "top"]

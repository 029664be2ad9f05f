import gc
import os
import pickle
import resource
import signal
import tempfile
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pytest

from recdq.errors import RecdqError
from recdq.runtime import scratch
from recdq.runtime.cluster import Threads


@pytest.fixture(autouse=True)
def no_room_in_memory(monkeypatch, tmp_path):
    monkeypatch.setattr(scratch, "BYTES_IN_MEMORY", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def test_a_value_comes_back_whole_also_in_a_copy():
    value = [np.empty(0), np.arange(5, dtype="i1"), pa.array(["a", "zoë"]), np.eye(3), np.empty(0)]
    room = scratch.Scratch()
    kept = [room.keep(value), room.keep(value)]
    for each in (*kept, pickle.loads(pickle.dumps(kept[1]))):
        assert [part.tolist() for part in each.load()] == [part.tolist() for part in value]


def test_many_results_take_no_memory_and_one_file_that_has_no_name_and_goes_with_them(tmp_path):
    process = psutil.Process()
    gc.collect()
    files, memory = process.num_fds(), process.memory_info().rss
    kept = Threads(2).keep(lambda n: np.full(250_000, n), range(100))
    assert [total for _, total in Threads(2).map(np.sum, kept)] == [250_000 * n for n in range(100)]
    assert process.memory_info().rss - memory < 50e6
    assert process.num_fds() == files + 1 and not list(tmp_path.iterdir())
    del kept
    assert process.num_fds() == files


def test_a_disk_with_no_room_is_named(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(RecdqError, match=f"in {tmp_path} .* set TMPDIR"):
            scratch.Scratch().keep(np.zeros(1000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_files_go_in_the_given_folder_unless_tmpdir_is_set(tmp_path, monkeypatch):
    (folder := tmp_path / "run").mkdir()

    def folder_used():
        kept = Threads(1, folder).keep(np.ones, [10])
        links = [Path(os.path.realpath(link)) for link in Path("/proc/self/fd").iterdir()]
        return kept and [link.parent for link in links if link.is_relative_to(tmp_path)]

    monkeypatch.delenv("TMPDIR", raising=False)
    assert folder_used() == [folder]
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert folder_used() == [tmp_path]


def test_few_results_wait_for_a_slow_taker():
    started = []
    for index, _ in Threads(2).map(started.append, range(50)):
        assert len(started) <= index + 4

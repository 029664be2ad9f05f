"""A lock in a bucket lasts only while its holder can renew it."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from recdq.errors import RecdqError
from recdq.storage import locks
from recdq.storage.paths import remove_tree, write_whole

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize(
        "remote", ["s3", pytest.param("gs", marks=pytest.mark.deploy)], indirect=True
    ),
]


@pytest.fixture(autouse=True)
def short_leases(monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 2.0)


def refuse(*names):
    def before(method, key):
        if method == "open_output_stream" and key.endswith(names):
            raise OSError("the bucket does not answer")

    return before


def write_locked(folder, content):
    with locks.locked(folder / "lock"):
        write_whole(folder / "data/record", content)


def test_a_holder_that_could_not_renew_does_not_undo_the_next_one_s_work(remote):
    folder = remote.folder
    with locks.locked(folder / "lock"):
        remote.before = refuse(*remote.files.names())  # its ticket
        with ThreadPoolExecutor() as pool:
            pool.submit(write_locked, folder, b"second").result()
        del remote.before
        time.sleep(locks.LEASE_SECONDS / 3)  # a renewal that works again comes too late
        for change in (
            lambda: write_whole(folder / "data/record", b"first"),
            lambda: (folder / "data/record").unlink(missing_ok=True),
            lambda: remove_tree(folder / "data"),
        ):
            with pytest.raises(RecdqError, match="lost its lock"):
                change()
    assert remote.files.contents() == {"data/record": b"second"}
    write_locked(folder, b"again")
    assert remote.files.contents() == {"data/record": b"again"}


def test_one_failed_renewal_costs_nothing(remote):
    def refuse_once(method, key):
        del remote.before
        assert "/lock/" in key
        raise OSError("the bucket does not answer")

    with locks.locked(remote.folder / "lock"):
        remote.before = refuse_once
        time.sleep(1.1 * locks.LEASE_SECONDS)
        write_whole(remote.folder / "record", b"kept")
    assert remote.files.contents() == {"record": b"kept"}


@pytest.mark.parametrize("slow", ["/lock/", "/record"])
def test_a_request_that_outlasts_the_lease_does_not_count(remote, slow):
    def delay(method, key):
        if method == "open_output_stream" and "/lock/" in key and slow == "/record":
            raise OSError("the bucket does not answer")
        if method == "open_output_stream" and slow in key:
            time.sleep(0.6 * locks.LEASE_SECONDS)

    with pytest.raises(RecdqError, match="lost its lock"), locks.locked(remote.folder / "lock"):
        remote.before = delay
        time.sleep((0.8 if slow == "/lock/" else 0.2) * locks.LEASE_SECONDS)
        write_whole(remote.folder / "record", b"late")

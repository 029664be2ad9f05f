from dataclasses import dataclass

import pytest

from recdq.storage.bucket import BucketPath
from recdq.storage.paths import locate
from tests.gcs import gcs_bucket, gcs_filesystem, gcs_server  # noqa: F401
from tests.night.calling import call  # noqa: F401
from tests.s3 import bucket, s3_server  # noqa: F401
from tests.store.shop import Files


@dataclass
class Remote:
    address: str
    files: Files

    @property
    def folder(self):
        return locate(self.address)

    def before(self, method, key):
        """A test's chance to act before each of the store's calls to its filesystem."""

    def after(self, method, key):
        """The same, after each."""


@dataclass
class Watched:
    filesystem: object
    remote: Remote

    def __getattr__(self, name):
        def call_real(key, *arguments, **options):
            self.remote.before(name, key)
            result = real(key, *arguments, **options)
            self.remote.after(name, key)
            return result

        return call_real if callable(real := getattr(self.filesystem, name)) else real


@pytest.fixture(params=["s3", "gs"])
def remote(request, monkeypatch):
    """An empty prefix in a bucket of each kind."""
    fixture, connect = request.getfixturevalue, BucketPath.filesystem.fget
    if request.param == "s3":
        files = Files(fixture("s3_server").filesystem(), f"{fixture('bucket')}/team a")
    else:
        files = Files(gcs_filesystem(fixture("gcs_server")), f"{fixture('gcs_bucket')}/team a")
    remote = Remote(f"{request.param}://{files.root}", files)
    monkeypatch.setattr(BucketPath, "filesystem", property(lambda at: Watched(connect(at), remote)))
    return remote

"""An S3 server on loopback. A test module imports the fixtures: `s3_server` and `bucket`."""

import os
import socket
import time
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest
from pyarrow import fs

from tests.deploy.processes import BIN, free_port, running

KEY, SECRET, REGION = "test-key-id", "test-secret-Zq81x", "us-east-1"


@dataclass(frozen=True)
class S3Server:
    port: int
    process: object
    log: Path

    def requests(self):
        return self.log.read_text()

    @property
    def environment(self):
        """With all of these set, no client asks any other host for a region or for keys."""
        return {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": REGION,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def filesystem(self):
        return fs.S3FileSystem(
            access_key=KEY,
            secret_key=SECRET,
            region=REGION,
            endpoint_override=self.environment["AWS_ENDPOINT_URL"],
            allow_bucket_creation=True,
        )

    def new_bucket(self, monkeypatch):
        """Its name. The environment then points every S3 client at this server."""
        for name, value in self.environment.items():
            monkeypatch.setenv(name, value)
        name = f"test-{uuid.uuid4().hex[:12]}"
        self.filesystem().create_dir(name)
        return name


@contextmanager
def running_s3(folder):
    """A server of one's own, for a test that stops it. Requests are listed in `folder/s3.log`."""
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # Arrow reads it once, so it is never unset
    port = free_port()
    command = [BIN / "moto_server", "-H", "127.0.0.1", "-p", str(port)]
    with running(command, folder / "s3.log") as process:
        wait_until_listening(port, folder / "s3.log")
        yield S3Server(port, process, folder / "s3.log")


def wait_until_listening(port, log):
    deadline = time.monotonic() + 120
    while not _listens(port):
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.1)


def _listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with running_s3(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """The name of a new, empty bucket."""
    return s3_server.new_bucket(monkeypatch)

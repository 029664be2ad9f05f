"""A GCS emulator on loopback. A test module imports the fixtures: `gcs_server` and `gcs_bucket`."""

import select
import socket
import sys
import uuid
from http import HTTPStatus

import httpx
import pytest
from pyarrow import fs

from tests.deploy.processes import REPOSITORY, free_port, running
from tests.s3 import wait_until_listening


def gcs_filesystem(port):
    return fs.GcsFileSystem(anonymous=True, scheme="http", endpoint_override=f"127.0.0.1:{port}")


@pytest.fixture(scope="session")
def gcs_server(tmp_path_factory):
    """Its port."""
    port, folder = free_port(), tmp_path_factory.mktemp("gcs")
    with running([sys.executable, "-m", "tests.gcs", str(port)], folder / "log", cwd=REPOSITORY):
        wait_until_listening(port, folder / "log")
        yield port


@pytest.fixture
def gcs_bucket(gcs_server, monkeypatch, tmp_path):
    """The name of a new, empty bucket. The test fails if a client looks for credentials."""
    name, emulator = f"test-{uuid.uuid4().hex[:12]}", f"http://127.0.0.1:{gcs_server}"
    httpx.post(f"{emulator}/storage/v1/b", json={"name": name}).raise_for_status()
    with socket.create_server(("127.0.0.1", 0)) as metadata:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", emulator)
        # Default credentials would fail on the missing file, or else come to this socket.
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "missing.json"))
        monkeypatch.setenv("GCE_METADATA_ROOT", f"127.0.0.1:{metadata.getsockname()[1]}")
        yield name
        assert not select.select([metadata], [], [], 0)[0]


def serve(port):
    """The emulator, taught that a generation which was replaced is gone, as it is in GCS."""
    from gcp_storage_emulator.handlers import objects
    from gcp_storage_emulator.server import create_server

    download = objects.download

    def download_generation(request, response, storage):
        files, _ = storage.get_file_list(request.params["bucket_name"], request.params["object_id"])
        if {*request.query.get("generation", ())} <= {file["generation"] for file in files}:
            download(request, response, storage)
        else:
            response.status = HTTPStatus.NOT_FOUND

    objects.download = download_generation
    create_server("127.0.0.1", port, in_memory=True).run()


if __name__ == "__main__":
    serve(int(sys.argv[1]))

"""A PostgreSQL server on loopback that asks for a password."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

import pytest
from adbc_driver_postgresql import dbapi

from tests.deploy.processes import free_port, output

USER, PASSWORD = "reader", "s3cr@t/Zq81x"


@dataclass(frozen=True)
class Postgres:
    port: int

    @property
    def address(self):
        return f"postgresql://{USER}@127.0.0.1:{self.port}/postgres"

    @contextmanager
    def cursor(self, database="postgres"):
        options = urlencode({"password": PASSWORD, "dbname": database, "client_encoding": "UTF8"})
        with (
            dbapi.connect(f"{self.address}?{options}", autocommit=True) as connection,
            connection.cursor() as cursor,
        ):
            yield cursor

    def load(self, name, table, *statements):
        with self.cursor() as cursor:
            cursor.adbc_ingest(name, table, "replace")
            for statement in statements:
                cursor.execute(statement)


@pytest.fixture(scope="session")
def postgres_server(program):
    in_debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs = Path(in_debian[-1] if in_debian else program("initdb")).resolve().parent
    owner = {"user": "postgres"} if os.geteuid() == 0 else {}  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if owner:
            shutil.chown(folder, **owner)
        login = ["-U", USER, "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8"]
        output([programs / "initdb", "-D", "data", "--no-sync", *login], cwd=folder, **owner)
        port, control = free_port(), [programs / "pg_ctl", "-D", "data", "-l", "log"]
        options = f"-h 127.0.0.1 -p {port} -k '' -F"
        output([*control, "-o", options, "start"], cwd=folder, **owner)
        try:
            yield Postgres(port)
        finally:
            subprocess.run([*control, "-s", "-m", "immediate", "stop"], cwd=folder, **owner)


@pytest.fixture
def postgres(postgres_server, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    return postgres_server

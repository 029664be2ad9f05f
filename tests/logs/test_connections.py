"""Credentials from an Airflow connection, and none of them in what a run leaves behind."""

import json
from pathlib import Path

import pytest
from pyarrow import fs

from recdq.errors import InputError
from recdq.events.read import read_log
from recdq.settings import Settings
from recdq.sources.buckets import connect
from tests.deploy.processes import free_port
from tests.logs.postgres import PASSWORD, USER
from tests.logs.shop import LAST, QUICK, as_arrow, events_in, expected_events, shop_rows


@pytest.fixture
def through(monkeypatch, tmp_path):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
    from recdq.airflow.common import connected

    def settings_and_context(connection, **values):
        monkeypatch.setenv("AIRFLOW_CONN_SHOP", json.dumps(connection))
        settings = Settings(dataset="shop", airflow={"connection": "shop"}, **values)
        return settings, connected(settings)

    return settings_and_context


def test_postgres_through_a_connection(through, postgres_server):
    postgres_server.load("connected", as_arrow(shop_rows()))
    place = {"host": "127.0.0.1", "port": postgres_server.port, "schema": "postgres"}
    connection = {"conn_type": "postgres", "login": USER, "password": PASSWORD, **place}
    settings, context = through(connection, log="postgresql://", table="connected")
    with context:
        assert events_in(read_log(settings)) == expected_events()


def test_a_bucket_through_a_connection(through, s3_server, bucket, monkeypatch):
    shop_rows().to_parquet("log.parquet")
    fs.copy_files("log.parquet", f"{bucket}/log", destination_filesystem=s3_server.filesystem())
    extra = {"endpoint_url": s3_server.environment["AWS_ENDPOINT_URL"], "region_name": "us-east-1"}
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")  # nothing is there
    connection = {"conn_type": "aws", "login": "own-key", "password": "own-secret", "extra": extra}
    settings, context = through(connection, log=f"s3://{bucket}/log")
    with context:
        assert events_in(read_log(settings)) == expected_events()
        (options,) = connect(settings.log).__reduce__()[1]  # the test server takes any key
    assert (options["access_key"], options["secret_key"]) == ("own-key", "own-secret")


def test_keys_in_a_bucket_s_address_are_refused_unseen(bucket):
    with pytest.raises(InputError, match="come from the environment") as refusal:
        read_log(Settings(dataset="shop", log=f"s3://key:Zq8/1x@{bucket}/log"))
    assert "Zq8" not in str(refusal.value)


def test_a_password_in_the_address_reaches_no_file_and_no_output(
    call, postgres_server, monkeypatch
):
    postgres_server.load("private", as_arrow(shop_rows()))
    log = postgres_server.address.replace("@", f":{PASSWORD}@")
    printed = call("init", log, "--table", "private")
    monkeypatch.setenv("RECDQ_LOG", log)
    printed += call("run", *QUICK, "--date", LAST, "--textfile", "metrics.prom", "--json")
    files = {path.name: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert {"recdq.yaml", "report.html", "metrics.prom"} <= files.keys()
    assert "Zq81x" in PASSWORD and "Zq81x" not in printed
    assert [name for name, content in files.items() if b"Zq81x" in content] == []

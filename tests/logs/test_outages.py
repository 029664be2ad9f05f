"""A source that is down, a missing partition and one cut short: none is a quiet night."""

import datetime as dt
import shutil
import socket
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from pyarrow import fs

from recdq.night.run import store_of
from recdq.night.waiting import is_awaited
from recdq.settings import load_settings
from tests.deploy.processes import free_port
from tests.logs.postgres import PASSWORD, USER
from tests.logs.shop import LAST, QUICK, ZONE, as_arrow, by_day, shop_rows, write_daily
from tests.s3 import SECRET

pytestmark = pytest.mark.slow

PLAIN = ("csv", "jsonl")
EVE = LAST - dt.timedelta(1)


@pytest.fixture
def night(call):
    def run(log, date, *flags, code=0):
        usual = (*QUICK, "--dataset", "shop", "--timezone", ZONE, "--date", date)
        return call("run", log, *usual, *flags, code=code)

    return run


def store():
    return store_of(load_settings(dataset="shop", store="store"))


def stored_files():
    folder = store().run_folder(store().night(EVE))
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def lossy_link(port):
    """A relay on loopback. Once `budget` has a number, it passes so many bytes and then dies."""
    listener, budget = socket.create_server(("127.0.0.1", 0)), []

    def relay(source, target, counted):
        with suppress(OSError):
            while data := source.recv(4096):
                if counted and budget:
                    budget[0] -= len(data)
                    if budget[0] < 0:
                        break
                target.sendall(data)
        for end in (source, target):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        source.close()

    def accept():
        with suppress(OSError):
            while client := listener.accept()[0]:
                server = socket.create_connection(("127.0.0.1", port))
                for ends in ((client, server, False), (server, client, True)):
                    threading.Thread(target=relay, args=ends, daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    with listener:
        yield listener.getsockname()[1], budget
        listener.shutdown(socket.SHUT_RDWR)


def survives(night, log, *flags, die, mend, dead_log=None):
    """The night before stays as it was, the outage is on record, and a rerun completes."""
    printed = night(log, EVE, *flags)
    before = (store().night(EVE), stored_files())
    die()
    printed += (said := night(dead_log or log, LAST, *flags, code=1))
    assert "run again when it is back" in said
    printed += night(dead_log or log, EVE, *flags, code=1)
    assert store().dates() == [EVE]
    assert (store().night(EVE), stored_files()) == before
    assert store().failure().stage == "pull"
    in_store = b"".join(path.read_bytes() for path in Path("store").rglob("*") if path.is_file())
    assert "Zq81x" in PASSWORD and "Zq81x" in SECRET
    assert "Zq81x" not in printed and b"Zq81x" not in in_store

    mend()
    night(log, LAST, *flags)
    assert store().night(LAST).rows_tonight == len(dict(list(by_day(shop_rows())))[LAST])
    return said


def test_postgres_dies_in_the_middle_of_the_rows(night, postgres_server):
    postgres_server.load("dying", as_arrow(shop_rows()))
    with lossy_link(postgres_server.port) as (port, budget):
        log = f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{port}/postgres"
        # The driver first reads the catalogue, so find out how much a whole read takes.
        budget.append(10**9)
        night(log, LAST, "--table", "dying", "--store", "trial")
        nearly_all = 10**9 - budget.pop() - 20_000

        def die():
            shutil.rmtree("store/shop/digests")  # or only the new day would be fetched
            budget.append(nearly_all)

        survives(night, log, "--table", "dying", die=die, mend=budget.clear)


@pytest.mark.parametrize("name", ["log.csv", "log.parquet"])
def test_a_bucket_dies_in_the_middle_of_an_object(night, s3_server, bucket, monkeypatch, name):
    write = shop_rows().to_csv if name == "log.csv" else shop_rows().to_parquet
    write(name, index=False)
    fs.copy_files(name, f"{bucket}/{name}", destination_filesystem=s3_server.filesystem())
    with lossy_link(s3_server.port) as (port, budget):
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        half = Path(name).stat().st_size // 2
        said = survives(
            night, f"s3://{bucket}/{name}", die=lambda: budget.append(half), mend=budget.clear
        )
    assert "GetObject" in said


def test_a_function_dies_in_the_middle_of_its_stream(night, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_TOKEN", "tok-Zq81x")
    log, dead = (f"python://tests.logs.shop:from_{n}" for n in ("warehouse", "dying_warehouse"))
    said = survives(night, log, die=lambda: None, mend=lambda: None, dead_log=dead)
    assert "lost https://etl:***@warehouse with token ***" in said


def test_a_server_that_is_down_or_refuses_the_password_is_an_outage(call, postgres_server):
    closed = f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{free_port()}/shop"
    refused = f"{postgres_server.address}?password=wrong-Zq81x"
    for log, says in ((closed, "refused"), (refused, "authentication failed")):
        said = call("score", log, "--table", "events", "--out", "out", code=1)
        assert says in said and "Zq81x" not in said
        settings = load_settings(log=log, table="events")
        assert not is_awaited(settings, settings.yesterday())  # so that pull retries and reports


def test_a_missing_partition_is_no_data(night, s3_server, bucket):
    write_daily(shop_rows(), "log/dt={0}/0.parquet")
    Path(f"log/dt={EVE}/0.parquet").unlink()
    fs.copy_files("log", f"{bucket}/log", destination_filesystem=s3_server.filesystem())
    for log in ("log", f"s3://{bucket}/log"):
        assert f"{EVE} (7-day window): no_data" in night(log, EVE)


def test_a_database_with_no_rows_in_the_window_is_no_data(night, postgres):
    postgres.load("stopped", as_arrow(shop_rows()))
    later, options = LAST + dt.timedelta(30), ("--table", "stopped", "--where", "country != FR")
    for log in (postgres.address, "python://tests.logs.shop:from_warehouse"):
        assert "no_data" in night(log, later, *options, "--slices", "country")


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "csv.zst", "parquet", "jsonl"])
def test_a_partition_that_is_cut_short_fails_its_night(night, suffix):
    write_daily(shop_rows(), f"log/{{0}}.{suffix}")
    content = (path := Path(f"log/{LAST}.{suffix}")).read_bytes()
    path.write_bytes(content[: content.index(b"\n", 3000) + 9 if suffix in PLAIN else -200])
    assert str(path) in night("log", LAST, code=2)
    assert store().night(LAST).status == "failed"

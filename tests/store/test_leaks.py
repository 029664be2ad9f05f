"""A forgotten user stays forgotten, by every road."""

import json
import os
import signal
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

from tests.deploy.processes import REPOSITORY
from tests.logs.postgres import postgres, postgres_server  # noqa: F401
from tests.store.shop import KEY, Files, configure, in_a_folder

QUICK = {"skip": ["structure", "benchmark"]}


def files_in(folder):
    return Files(fs.LocalFileSystem(), str(Path(folder).resolve()))


@pytest.fixture
def key(away_from_user_settings, monkeypatch):
    monkeypatch.setenv("RECDQ_PRIVACY_KEY", KEY)


@in_a_folder
@pytest.mark.usefixtures("key", "no_reports")
def test_no_command_reads_them_from_the_log_again(filled, rows, call):
    user = rows["user_id"].mode()[0]
    call("forget", user)
    commands = [
        "score",
        "benchmark",
        "analyze --models mostpop",
        "study sampling --models mostpop --shares 0.5",
    ]
    for at, command in enumerate(commands):
        call(*command.split(), "--out", f"out/{at}")
    call("run", "--date", "2024-01-20", "--store", "out/store")
    call("score", "shop/2024-01-1*.csv", "--out", "out/glob", "--skip", "structure")
    call("run", "shop/*.csv", "--date", "2024-01-20", "--skip", "structure,benchmark")
    assert files_in("out").holding(user) == files_in("recdq-trials").holding(user) == []
    # Their rows change the figures too, which is all that shows in an analysis.
    for file in Path("shop").iterdir():
        pd.read_csv(file).query("user_id != @user").to_csv(file, index=False)
    call(*commands[2].split(), "--out", "without")
    assert pd.read_parquet("without/effects.parquet").equals(
        pd.read_parquet("out/2/effects.parquet")
    )


@pytest.mark.usefixtures("key", "no_reports")
@pytest.mark.parametrize("log", ["log.parquet", "log.csv"])
def test_decimal_ids_are_the_numbers_that_they_hold(rows, call, log):
    rows = rows.dropna()
    ids = pa.array(
        [Decimal(7_700_000 + int(user[1:])) for user in rows["user_id"]], pa.decimal128(38, 9)
    )
    table = pa.Table.from_pandas(rows, preserve_index=False).set_column(0, "user_id", ids)
    pq.write_table(table, "log.parquet")
    table.to_pandas().to_csv("log.csv", index=False)
    configure("store", log=log, **QUICK)
    user = str(7_700_000 + int(rows["user_id"].mode()[0][1:]))
    call("run", "--date", "2024-01-15")
    assert json.loads(call("forget", user, "--json"))["shop"]["rows"] == 1
    assert json.loads(call("run", "--date", "2024-01-16", "--json"))["rows_forgotten"]
    assert files_in("store").holding(user) == []


@in_a_folder
@pytest.mark.usefixtures("key", "no_reports")
def test_ids_that_version_0_1_stored_oddly_are_found_too(filled, call):
    address, files = filled
    name = files.ending("/users.parquet")[0]
    odd = pa.array([b"100.000000000", "rené1".encode("latin-1"), b"other"]).view(pa.string())
    pq.write_table(pa.table({"user": odd}), address / name)
    call("forget", "100", "rené1")
    assert files.table(name)["user"].tolist() == ["other"]


@pytest.mark.usefixtures("key", "no_reports")
def test_a_database_that_is_not_in_utf_8(rows, call, postgres):  # noqa: F811
    user = rows["user_id"].mode()[0]
    rows = rows.dropna().replace({"user_id": {user: "rené1"}})
    values = ", ".join(str((r.user_id, r.item_id, str(r.timestamp))) for r in rows.itertuples())
    with postgres.cursor() as cursor:
        cursor.execute("CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    with postgres.cursor("latin") as cursor:
        cursor.execute("CREATE TABLE events (user_id text, item_id text, ts timestamp)")
        cursor.execute(f"INSERT INTO events VALUES {values}")
    configure(
        "store", log=postgres.address.removesuffix("postgres") + "latin", table="events", **QUICK
    )
    night = json.loads(call("run", "--date", "2024-01-15", "--json"))
    assert "rené1" in pd.read_parquet(Path(night["folder"], "users.parquet"))["user"].tolist()
    call("forget", "rené1")
    assert json.loads(call("run", "--date", "2024-01-16", "--json"))["rows_forgotten"]
    assert files_in("store").holding("rené1") == []


@in_a_folder
def test_no_key_is_ever_written_into_the_store(filled, rows, call):
    _, files = filled
    before = files.contents()
    assert "RECDQ_PRIVACY_KEY" in call("forget", rows["user_id"].mode()[0], code=2)
    assert files.contents() == before


@in_a_folder
@pytest.mark.parametrize("stage", ["validate", "score"])
def test_the_next_run_clears_what_a_killed_one_left(filled, call, stage):
    _, files = filled
    killed_in = f"""
import os, sys
from recdq.cli import main

def kill(frame, event, argument):
    code = frame.f_code
    if event == "call" and code.co_name == {stage!r} and "monitoring" in code.co_filename:
        os.kill(os.getpid(), 9)

sys.argv = "recdq run --date 2024-01-08 --skip structure,benchmark".split()
sys.settrace(kill)
main()"""
    done = subprocess.run(
        [sys.executable, "-c", killed_in], env=os.environ | {"PYTHONPATH": str(REPOSITORY)}
    )
    assert done.returncode == -signal.SIGKILL and [
        name for name in files.names() if "/work/" in name
    ]
    call("run", "--date", "2024-01-19", "--skip", "structure,benchmark")
    assert [name for name in files.names() if "/work/" in name] == []

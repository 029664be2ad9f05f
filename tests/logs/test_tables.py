"""Delta and Iceberg tables give the nights of the same rows in plain Parquet."""

import datetime as dt
import json
import shutil
import struct
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg import manifest
from pyiceberg.catalog import load_catalog
from pyiceberg.transforms import DayTransform
from pyiceberg.typedef import Record
from pyroaring import BitMap

from recdq.digests.digesting import Digester
from recdq.errors import InputError
from recdq.events.read import read_log
from recdq.night.reading import open_window
from recdq.settings import load_settings
from recdq.sources.access import Credentials, OutageError, credentials_from
from tests.deploy.processes import free_port
from tests.logs.shop import LAST, QUICK, ZONE, as_arrow, by_day, events_in, shop_rows, write
from tests.s3 import KEY, REGION, SECRET

NIGHT = LAST - dt.timedelta(1)
GONE = shop_rows()["user_id"].mode()[0]


class Delta:
    def __init__(self, folder, endpoint):
        self.log, self.options = f"{folder}/events", None
        if endpoint:
            self.options = {"aws_endpoint": endpoint, "aws_region": REGION, "allow_http": "true"}
            self.options |= {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET}

    @property
    def table(self):
        return DeltaTable(self.log, storage_options=self.options)

    @property
    def snapshot(self):
        return f"Delta version {self.table.version()}"

    def append(self, rows):
        write_deltalake(self.log, as_arrow(rows), mode="append", storage_options=self.options)

    def update(self, rows):
        self.table.update({"rating": "1.0"}, predicate="country = 'FR'")

    def delete(self, condition):
        self.table.delete(condition)

    def compact(self):
        self.table.optimize.compact()


class Iceberg:
    def __init__(self, folder, endpoint):
        self.log = f"{folder}/shop/events"
        self.properties = {"uri": f"sqlite:///{Path.cwd()}/catalogue.db", "warehouse": folder}
        keys = {"s3.access-key-id": KEY, "s3.secret-access-key": SECRET, "s3.region": REGION}
        keys |= {"s3.endpoint": endpoint, "py-io-impl": "pyiceberg.io.pyarrow.PyArrowFileIO"}
        catalogue = load_catalog("lake", **self.properties, **(keys if endpoint else {}))
        catalogue.create_namespace("shop")
        self.table = catalogue.create_table("shop.events", as_arrow(shop_rows()).schema)

    @property
    def snapshot(self):
        return f"Iceberg snapshot {self.table.current_snapshot().snapshot_id}"

    def append(self, rows):
        self.table.append(as_arrow(rows))

    def update(self, rows):
        self.table.overwrite(as_arrow(rows[rows["country"] == "FR"]), "country = 'FR'")

    def delete(self, condition):
        self.table.delete(condition)

    def compact(self):
        self.table.overwrite(self.table.scan().to_arrow())

    def in_catalogue(self, monkeypatch):
        monkeypatch.setenv("PYICEBERG_CATALOG__LAKE__URI", self.properties["uri"])
        return {"log": "iceberg://lake", "table": "shop.events"}


@pytest.fixture
def lake(request):
    def make(kind, place="disk"):
        if place == "disk":
            return kind(f"{Path.cwd()}/lake", None)
        endpoint = request.getfixturevalue("s3_server").environment["AWS_ENDPOINT_URL"]
        return kind(f"s3://{request.getfixturevalue('bucket')}/lake", endpoint)

    return make


def nights(**options):
    """Each night's counts, which include a hash of its rows, and the window's snapshot."""
    window = open_window(load_settings(**options, timezone=ZONE, window_days=7), NIGHT)
    return window.counts, window.snapshot


def in_parquet(rows):
    rows.to_parquet("plain.parquet", index=False)
    return nights(log="plain.parquet")[0]


@pytest.mark.parametrize("place", ["disk", "S3"])
@pytest.mark.parametrize("kind", [Delta, Iceberg])
def test_a_table_gives_the_nights_of_its_rows_through_every_change(lake, kind, place, monkeypatch):
    table, rows = lake(kind, place), shop_rows().copy()
    ways = [{"log": table.log}] + ([table.in_catalogue(monkeypatch)] if kind is Iceberg else [])

    def check():
        assert [nights(**way) for way in ways] == [(in_parquet(rows), table.snapshot)] * len(ways)

    days = rows["timestamp"].dt.date
    for part in (rows[days < NIGHT], rows[days == NIGHT], rows[days > NIGHT]):
        table.append(part)
    check()
    rows.loc[rows["country"] == "FR", "rating"] = 1.0
    table.update(rows)
    check()
    rows = rows[rows["user_id"].ne(GONE).fillna(True)]
    table.delete(f"user_id = {GONE}")
    check()
    table.compact()
    check()


@pytest.mark.parametrize("kind", [Delta, Iceberg])
def test_a_night_is_judged_as_parquet_s_is_and_records_its_snapshot(lake, kind, call):
    (table := lake(kind)).append(shop_rows())
    shop_rows().to_parquet("plain.parquet", index=False)
    ours, plain = (
        json.loads(call("run", log, *QUICK, "--date", NIGHT, "--json"))
        for log in (table.log, "plain.parquet")
    )
    assert (ours["intake"].pop("snapshot"), plain["intake"].pop("snapshot")) == (
        table.snapshot,
        None,
    )
    kept = ("status", "intake", "checks", "scores", "drift", "signals")
    assert [ours[key] for key in kept] == [plain[key] for key in kept]
    assert "no_data" in call("run", table.log, *QUICK, "--date", "2024-06-01")


@pytest.mark.parametrize("kind", [Delta, Iceberg])
def test_a_night_reads_only_its_days_and_then_only_what_changed(lake, kind, monkeypatch):
    table, days, read = lake(kind), dict(list(by_day(shop_rows()))), []
    digest = Digester.digest

    def noting(self, folder, name, parts, span):
        read.extend(part.day for part in parts)
        return digest(self, folder, name, parts, span)

    monkeypatch.setattr(Digester, "digest", noting)
    for rows in days.values():
        table.append(rows[1:])
    nights(log=table.log)
    night = (NIGHT - dt.date(1970, 1, 1)).days
    assert sorted(read) == list(range(night - 6, night + 1))
    read.clear()
    table.append(days[NIGHT - dt.timedelta(2)][:1])
    nights(log=table.log)
    assert set(read) == {night - 2}


def test_delta_s_partitions_mapped_names_and_added_columns_are_read():
    rows = shop_rows().assign(country=shop_rows()["country"] + " /x")
    nested = as_arrow(rows.drop(columns="user_id"))
    nested = nested.append_column(
        "user", pa.StructArray.from_arrays([pa.array(rows["user_id"])], ["id"])
    )
    mapped = {"delta.columnMapping.mode": "name"}
    write_deltalake("mapped", nested, partition_by="country", configuration=mapped)
    write_deltalake("grown", as_arrow(rows[:99].drop(columns="rating")), partition_by="country")
    write_deltalake("grown", as_arrow(rows[99:]), mode="append", schema_mode="merge")
    for log, same in (("mapped", rows), ("grown", rows[99:])):
        same.query("country == 'FR /x'").to_parquet("plain.parquet")
        found = events_in(read_log(load_settings(log=log, where="country = 'FR /x'")))
        assert found == events_in(read_log(load_settings(log="plain.parquet"))) != []


def z85(content):
    letters = (
        "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
    )
    words = struct.iter_unpack(">I", content + bytes(-len(content) % 4))
    return "".join(letters[word // 85**n % 85] for (word,) in words for n in range(4, -1, -1))


def test_rows_in_delta_s_deletion_vectors_are_gone(monkeypatch):
    """Spark writes them and `deltalake` does not, so this follows Delta's protocol by hand."""
    monkeypatch.setattr("recdq.sources.formats.PARQUET_BATCH_ROWS", 500)
    rows, deleted = shop_rows(), [*range(3, 2000, 3)]
    write_deltalake("a log", as_arrow(rows), configuration={"delta.enableDeletionVectors": "true"})
    before = nights(log="a log")[0]
    actions = map(json.loads, Path(f"a log/_delta_log/{0:020}.json").read_text().splitlines())
    [added] = [action["add"] for action in actions if "add" in action]
    bitmap = struct.pack("<IQI", 1681511377, 1, 0) + BitMap(deleted).serialize()
    vector = {"storageType": "i", "pathOrInlineDv": z85(bitmap), "sizeInBytes": len(bitmap)}
    commit = [
        {"remove": {"path": added["path"], "dataChange": True, "deletionTimestamp": 1}},
        {"add": added | {"deletionVector": vector | {"cardinality": len(deleted)}}},
    ]
    write(f"a log/_delta_log/{1:020}.json", "\n".join(map(json.dumps, commit)))
    assert len(pa.table(DeltaTable("a log").scan())) == len(rows) - len(deleted)
    assert nights(log="a log")[0] == in_parquet(rows.drop(index=deleted)) != before


def add_deletes(table, content, rows):
    """Spark and Flink write delete files and PyIceberg does not, so its writer is bent to."""
    pq.write_table(rows, path := f"{table.location()}/data/deletes.parquet")
    file = manifest.DataFile.from_args(
        content=content,
        file_path=path,
        file_format=manifest.FileFormat.PARQUET,
        partition=Record(),
        record_count=len(rows),
        file_size_in_bytes=Path(path).stat().st_size,
    )
    file.spec_id = 0
    with pytest.MonkeyPatch.context() as patch, table.transaction() as transaction:
        patch.setattr(
            manifest.ManifestWriterV2, "content", lambda _: manifest.ManifestContent.DELETES
        )
        with transaction.update_snapshot().fast_append() as update:
            update.append_data_file(file)


def test_iceberg_s_position_deletes_are_applied_and_equality_deletes_refused(lake):
    (iceberg := lake(Iceberg)).append(shop_rows())
    before, deleted = nights(log=iceberg.log)[0], [*range(3, 2000, 3)]
    [task] = iceberg.table.scan().plan_files()
    positions = pa.table({"file_path": [task.file.file_path] * len(deleted), "pos": deleted})
    add_deletes(iceberg.table, manifest.DataFileContent.POSITION_DELETES, positions)
    assert nights(log=iceberg.log)[0] == in_parquet(shop_rows().drop(index=deleted)) != before
    add_deletes(
        iceberg.table, manifest.DataFileContent.EQUALITY_DELETES, pa.table({"user_id": [1]})
    )
    with pytest.raises(InputError, match="has equality deletes"):
        nights(log=iceberg.log)


def test_iceberg_s_partitions_and_renamed_columns_are_read(lake):
    iceberg = lake(Iceberg)
    with iceberg.table.update_spec() as spec:
        spec.add_field("timestamp", DayTransform(), "day")
    iceberg.append(shop_rows())
    with iceberg.table.update_schema() as schema:
        schema.rename_column("item_id", "sku")
    for log in (iceberg.log, iceberg.table.metadata_location):
        assert nights(log=log)[0] == in_parquet(shop_rows())
    shutil.copytree(iceberg.log, "copy")
    with pytest.raises(InputError, match="is a copy of the Iceberg table"):
        nights(log="copy")


@pytest.mark.parametrize("place", ["disk", "S3"])
@pytest.mark.parametrize("kind", [Delta, Iceberg])
def test_a_table_s_files_are_never_read_as_plain_ones(lake, kind, place, monkeypatch):
    (table := lake(kind, place)).append(shop_rows())
    parts = ["/**/*.parquet", "/data" if kind is Iceberg else "/*.parquet"]
    for log in (table.log.rpartition("/")[0], *(table.log + part for part in parts)):
        with pytest.raises(InputError, match=f"has files of the {kind.__name__} table"):
            read_log(load_settings(log=log))
    monkeypatch.setitem(sys.modules, "deltalake" if kind is Delta else "pyiceberg", None)
    with pytest.raises(InputError, match=rf"pip install 'recdq\[{kind.__name__.lower()}\]'"):
        read_log(load_settings(log=table.log))


def test_a_hudi_table_is_refused_by_name():
    write("log/.hoodie/hoodie.properties", "")
    write("log/dt=2024-03-22/0.parquet", shop_rows().to_parquet())
    for log in ("log", "log/dt=2024-03-22"):
        with pytest.raises(InputError, match="log is a Hudi table"):
            read_log(load_settings(log=log))


@pytest.mark.parametrize("kind", [Delta, Iceberg])
def test_a_table_in_s3_is_reached_through_the_scheduler_s_connection(
    lake, kind, s3_server, monkeypatch
):
    (table := lake(kind, "S3")).append(shop_rows())
    options = table.in_catalogue(monkeypatch) if kind is Iceberg else {"log": table.log}
    connection = Credentials(
        KEY, SECRET, extra={"endpoint_url": f"http://127.0.0.1:{s3_server.port}"}
    )
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    with credentials_from(lambda: connection):
        assert nights(**options)[0] == in_parquet(shop_rows())


def test_a_catalogue_that_is_down_is_an_outage_and_a_wrong_name_is_not(lake, monkeypatch):
    options = lake(Iceberg).in_catalogue(monkeypatch)
    for wrong in ({"table": "shop.nothing"}, {"log": "iceberg://sea"}, {"table": None}):
        with pytest.raises(InputError, match=r"does not exist|No Iceberg catalogue|--table"):
            nights(**options | wrong)
    monkeypatch.setenv("PYICEBERG_CATALOG__LAKE__URI", f"http://127.0.0.1:{free_port()}")
    with pytest.raises(OutageError):
        nights(**options)

"""Iceberg tables, in a folder or through a catalogue, read with `pyiceberg`."""

import functools
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from recdq.errors import InputError, RecdqError
from recdq.settings import Settings
from recdq.sources.access import cause_of, outage
from recdq.sources.tables import DataFile, s3_options

METADATA_FILE = re.compile(r"v?(\d+)(-[\w-]+)?(\.gz)?\.metadata\.json")


class IcebergSnapshot:
    def __init__(self, table: Any, source: str) -> None:
        from pyiceberg.io.pyarrow import schema_to_pyarrow

        self._table, snapshot = table, table.current_snapshot()
        self.name = f"Iceberg snapshot {snapshot.snapshot_id if snapshot else 'none'}"
        # With its fields' ids, since a column that is dropped and added again is another.
        self.schema = schema_to_pyarrow(table.schema())
        with _asking(source):
            self.files = [self._file(task) for task in table.scan().plan_files()]

    def _file(self, task: Any) -> DataFile:
        deletes = sorted(
            f"{each.file_path} {each.file_size_in_bytes}" for each in task.delete_files
        )
        return DataFile(
            task.file.file_path.removeprefix("file://"),
            " ".join([str(task.file.file_size_in_bytes), *deletes]),
            functools.partial(self._bounds, task.file),
            functools.partial(self._rows, task),
        )

    def _bounds(self, file: Any, name: str) -> tuple[object, object]:
        from pyiceberg.conversions import from_bytes
        from pyiceberg.io.pyarrow import schema_to_pyarrow

        try:
            field = self._table.schema().find_field(name)
            kind = schema_to_pyarrow(field.field_type)
            least, greatest = (
                pa.scalar(from_bytes(field.field_type, bounds[field.field_id]), kind).as_py()
                for bounds in (file.lower_bounds or {}, file.upper_bounds or {})
            )
        except (KeyError, ValueError, OverflowError):
            return None, None
        return least, greatest

    def _rows(self, task: Any, names: list[str]) -> Iterator[list[pa.Array]]:
        from pyiceberg.expressions import AlwaysTrue
        from pyiceberg.io.pyarrow import ArrowScan, _read_all_delete_files

        table = self._table
        scan = ArrowScan(table.metadata, table.io, table.schema().select(*names), AlwaysTrue())
        # Its public methods hold a whole file in memory.
        deletes = _read_all_delete_files(table.io, [task])
        for batch in scan._record_batches_from_scan_tasks_and_deletes([task], deletes):
            yield [batch[name].cast(self.schema.field(name).type) for name in names]


def from_catalogue(settings: Settings, source: str) -> IcebergSnapshot:
    """`iceberg://NAME` is a catalogue of `.pyiceberg.yaml`, or of PyIceberg's variables."""
    _require_pyiceberg(source)
    from pyiceberg.catalog import load_catalog
    from pyiceberg.utils.config import Config

    name = str(settings.log).partition("://")[2].strip("/") or "default"
    if not settings.table:
        raise InputError(f"{settings.log} is a catalogue; name the log with --table shop.events.")
    if (configured := Config().get_catalog_config(name)) is None:
        raise InputError(
            f"No Iceberg catalogue is called {name!r}; describe it in ~/.pyiceberg.yaml, or in "
            f"PYICEBERG_CATALOG__{name.upper()}__URI and its like."
        )
    defaults = {f"s3.{key.replace('_', '-')}": value for key, value in s3_options().items()}
    defaults |= {"py-io-impl": "pyiceberg.io.pyarrow.PyArrowFileIO", "init_catalog_tables": "false"}
    with _asking(source):
        properties: dict[str, Any] = defaults | configured
        return IcebergSnapshot(load_catalog(name, **properties).load_table(settings.table), source)


def from_folder(log: str, bucket: Any) -> IcebergSnapshot:
    """`log` is the table's folder, or one of its metadata files."""
    _require_pyiceberg(log)
    from pyarrow import fs
    from pyiceberg.catalog.noop import NoopCatalog
    from pyiceberg.io.pyarrow import PyArrowFileIO
    from pyiceberg.serializers import FromInputFile
    from pyiceberg.table import StaticTable

    filesystem, io = bucket or fs.LocalFileSystem(), PyArrowFileIO()
    # The table's own properties have no say in where recdq connects to.
    io.fs_by_scheme = lambda scheme, netloc=None: filesystem  # type: ignore[misc]
    place = log.rstrip("/") if bucket else str(Path(log).expanduser().resolve())
    with _asking(log):
        if not METADATA_FILE.fullmatch(place.rpartition("/")[2]):
            place += f"/metadata/{_latest(filesystem, place.split('://')[-1] + '/metadata', log)}"
        metadata = FromInputFile.table_metadata(io.new_input(place))
    # Its files are listed by their full addresses, so a copy would be read from the original.
    home = metadata.location.removeprefix("file:").split("://")[-1].rstrip("/")
    home = home if bucket else os.path.realpath("/" + home.lstrip("/"))
    if not place.split("://")[-1].startswith(f"{home}/"):
        raise InputError(f"{log} is a copy of the Iceberg table at {metadata.location}; name that.")
    table = StaticTable((log,), metadata, place, io, NoopCatalog("folder"))
    return IcebergSnapshot(table, log)


def _latest(filesystem: Any, folder: str, log: str) -> str:
    """Without a catalogue, the metadata file with the highest number is the table."""
    from pyarrow import fs

    names = [info.base_name for info in filesystem.get_file_info(fs.FileSelector(folder))]
    numbered = {name: int(found[1]) for name in names if (found := METADATA_FILE.fullmatch(name))}
    highest = max(numbered.values(), default=None)
    if len(latest := [name for name, number in numbered.items() if number == highest]) != 1:
        raise InputError(
            f"{log} does not show which of its Iceberg metadata files is current; read it through "
            "its catalogue, with iceberg://NAME and --table."
        )
    return latest[0]


def _require_pyiceberg(source: str) -> None:
    try:
        import pyiceberg  # noqa: F401
    except ImportError:
        raise InputError(
            f"{source} is an Iceberg table; reading it needs `pip install 'recdq[iceberg]'`."
        ) from None


@contextmanager
def _asking(source: str) -> Iterator[None]:
    """Each kind of catalogue has errors of its own, so all but a few count as outages."""
    from pyiceberg import exceptions as raised

    mistakes = (raised.NoSuchTableError, raised.NoSuchNamespaceError, raised.NotInstalledError)
    try:
        yield
    except RecdqError:
        raise
    except (*mistakes, raised.ValidationError, ValueError, NotImplementedError) as error:
        if "equality deletes" in str(error):
            raise InputError(
                f"{source} has equality deletes, which PyIceberg cannot apply; compact the table, "
                "or read it through your query engine, with python://."
            ) from None
        raise InputError(f"{source} cannot be read ({cause_of(error)}).") from None
    except Exception as error:
        raise outage(source, cause_of(error)) from None

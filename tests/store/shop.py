"""A small shop, and ways to look into its store that use none of recdq's code."""

import datetime as dt
import io
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors.numpy
from pyarrow import fs

from recdq.operations.shop import shop_log
from recdq.publish.export import scrape
from recdq.settings import load_settings
from recdq.store.folder import datasets_in
from tests.publish.stack import parse

KEY = "a key that only these tests use"
SLOW_BUCKET = pytest.param("bucket", marks=pytest.mark.deploy)
in_both = pytest.mark.parametrize("empty", ["folder", "bucket"], indirect=True)
in_a_folder = pytest.mark.parametrize("empty", ["folder"], indirect=True)
in_a_bucket = pytest.mark.parametrize("empty", ["bucket"], indirect=True)
CONFIG = {
    "dataset": "shop",
    "log": "shop",
    "window_days": 10,
    "structure": {"rank": 5},
    "drift": {"min_baseline_nights": 7},
    "benchmark": {"models": ["mostpop"], "recipes": ["vanilla"]},
}


def january(day):
    return dt.date(2024, 1, day)


def write_shop(folder):
    """Daily files for 2024-01-01 to 2024-01-20. The last has half of its rows twice."""
    rows = shop_log(january(1), 20, seed=3, visitors=60, items=100)
    (folder / "shop").mkdir()
    for date, own in rows.groupby(rows["timestamp"].dt.date):
        own.to_csv(folder / "shop" / f"{date}.csv", index=False)
    own.iloc[::2].to_csv(folder / "shop" / f"{date}.csv", index=False, header=False, mode="a")
    return rows


def configure(store, **changes):
    """Write recdq.yaml in the current folder, and return its settings."""
    Path("recdq.yaml").write_text(json.dumps(CONFIG | {"store": str(store)} | changes))
    return load_settings()


def results(night):
    kept = night.model_dump(include={"status", "reason", "intake", "checks", "scores", "drift"})
    return kept, [arm.metrics for arm in night.benchmark.arms] if night.benchmark else None


def metric(store, name, dataset="shop"):
    found = parse(scrape(datasets_in(store)).decode())
    return next(
        (s.value for s in found if (s.name, s.labels["dataset"]) == (f"recdq_{name}", dataset)),
        None,
    )


class Files:
    """Every file of a store in a folder or a bucket, by its name from the store."""

    def __init__(self, filesystem, root):
        self.filesystem, self.root = filesystem, root

    def names(self):
        found = self.filesystem.get_file_info(fs.FileSelector(self.root, True, recursive=True))
        return sorted(info.path[len(self.root) + 1 :] for info in found if info.is_file)

    def read(self, name):
        with self.filesystem.open_input_stream(f"{self.root}/{name}") as file:
            return file.read()

    def write(self, name, content):
        with self.filesystem.open_output_stream(f"{self.root}/{name}") as file:
            file.write(content)

    def contents(self):
        return {name: self.read(name) for name in self.names()}

    def table(self, name):
        return pq.read_table(pa.BufferReader(self.read(name))).to_pandas()

    def ending(self, end):
        return [name for name in self.names() if name.endswith(end)]

    def holding(self, *texts):
        """The files that have any of these in their name, their bytes or their decoded values."""
        return [
            name
            for name, content in self.contents().items()
            if (whole := f"{name} {content.decode('latin-1')} {_decoded(name, content)}")
            and any(text in whole for text in texts)
        ]


def _decoded(name, content):
    """A kind of file that is not known here fails, so that none can hide an id."""
    kind = Path(name).suffix
    if kind == ".parquet":
        file = pq.ParquetFile(pa.BufferReader(content))
        # As dictionaries, so that a value that no row uses is seen too.
        text = [c.path for c in file.schema if c.physical_type == "BYTE_ARRAY"]
        table = pq.ParquetFile(pa.BufferReader(content), read_dictionary=text).read()
        return f"{_values(table)} {file.metadata.to_dict()}"
    if kind == ".arrow":
        return _values(pa.ipc.open_file(content).read_all())
    if kind == ".npz":
        return str([array.tolist() for array in np.load(io.BytesIO(content)).values()])
    if kind == ".safetensors":
        arrays = safetensors.numpy.load(content)
        return str([(name, array.tobytes()[: 10**5]) for name, array in arrays.items()])
    if kind == ".json" or name.endswith("in-use"):
        return str(json.loads(content))
    assert kind == ".html" or name.endswith(("/alive", "/tallies")) or not content, name
    return content.decode()


def _values(table):
    chunks = [chunk for column in table.columns for chunk in column.chunks]
    return str([getattr(chunk, "dictionary", chunk).to_pylist() for chunk in chunks])

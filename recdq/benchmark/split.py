"""All that the arms share: the split, and what is measured on its training rows."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self, get_type_hints

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recdq.benchmark.protocols import Parts, among
from recdq.benchmark.segments import Segments
from recdq.benchmark.ties import Ties
from recdq.errors import TooSmallError
from recdq.events.coded import Events
from recdq.matrix.entries import Entries
from recdq.measures.window import decompose
from recdq.settings import Settings

MIN_TRAINING_USERS = 10  # one for each decile
MIN_TEST_USERS = 10


@dataclass(frozen=True)
class TrainingData:
    """In the events' codes. The test entries are kept apart, so that no recipe can read them."""

    user_ids: pa.Array
    item_ids: pa.Array
    ties: Ties
    training_rows: Entries
    validation_rows: Entries
    train: Entries
    validation: Entries
    segments: Segments
    errors: np.ndarray | None = None  # RMSE_SC of each entry of `train`

    @classmethod
    def of(cls, events: Events, parts: Parts, ties: Ties, cluster: str | None = None) -> Self:
        rows = parts.training_rows, parts.validation_rows, parts.train, parts.validation
        segments = Segments.of(parts.train, ties, cluster)
        return cls(events.user_ids, events.item_ids, ties, *rows, segments)

    def save(self, folder: Path) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, pa.Array | pa.ChunkedArray):
                pq.write_table(pa.table({"id": value}), folder / f"{field.name}.parquet")
            elif field.name != "errors":
                save_arrays(folder / field.name, vars(value))
        save_arrays(folder / "errors", {"errors": self.errors})

    @classmethod
    def load(cls, folder: Path) -> Self:
        values = load_arrays(folder / "errors")
        for name, kind in get_type_hints(cls).items():
            if kind is pa.Array:
                values[name] = pq.read_table(folder / f"{name}.parquet")["id"].combine_chunks()
            elif name != "errors":
                values[name] = kind(**load_arrays(folder / name))
        return cls(**values)


Prepared = TrainingData  # the name that recdq.analysis imports


def save_arrays(stem: Path, arrays: dict[str, Any]) -> None:
    np.savez(f"{stem}.npz", **{name: a for name, a in arrays.items() if a is not None})


def load_arrays(stem: Path) -> dict[str, Any]:
    with np.load(f"{stem}.npz", allow_pickle=False) as file:
        return {name: tuple(a.tolist()) if name == "shape" else a for name, a in file.items()}


def check_size(parts: Parts, settings: Settings) -> None:
    training_users, test_users = (len(users_of(part)) for part in (parts.train, parts.test))
    if training_users < MIN_TRAINING_USERS:
        raise TooSmallError(
            f"A benchmark needs {MIN_TRAINING_USERS} users in the {settings.min_core}-core of "
            f"the training rows, and there are {training_users}; use more data or a lower "
            "--min-core."
        )
    known = np.count_nonzero(np.isin(users_of(parts.test), users_of(parts.train)))
    if known < MIN_TEST_USERS:
        raise TooSmallError(
            f"A benchmark needs {MIN_TEST_USERS} users with both training rows and a positive "
            f"test row, and the {parts.protocol} split has {known} of {test_users} test users; "
            "use more data, a lower --min-core or another benchmark.protocol."
        )


def interaction_errors(parts: Parts, settings: Settings) -> np.ndarray:
    """From the training rows' rating matrix: their own k-core, and every row that vanilla fits."""
    rows = parts.training_rows
    fitted = among(rows, parts.train)
    rated = fitted | among(rows, rows.core(settings.min_core))
    matrix = rows.take(rated).to_matrix(rated=True).csr
    structure = decompose(matrix, settings)
    return structure.interactions(settings.seed, settings.structure.repeats)[fitted[rated]]


def users_of(entries: Entries) -> np.ndarray:
    return entries.user[np.diff(entries.user, prepend=-1) > 0]

"""What the arms learn from: a split's training rows, and what is measured on them."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recdq.benchmark.protocols import DAY, MIN_TEST_USERS, Parts, among, users_of
from recdq.benchmark.segments import Segments
from recdq.benchmark.ties import Ties
from recdq.errors import TooSmallError
from recdq.events.coded import Events
from recdq.matrix.entries import Entries
from recdq.measures.window import decompose
from recdq.settings import Settings

MIN_TRAINING_USERS = 10  # one for each decile
_ENTRIES = ("training_rows", "validation_rows", "train", "validation")
_OTHERS = ("sales", "horizon", "errors")
_EARLIER = "earlier."


@dataclass(frozen=True)
class TrainingData:
    """The rows that a model may see, in the events' codes. No test entry is among them."""

    user_ids: pa.Array
    item_ids: pa.Array
    ties: Ties
    training_rows: Entries
    validation_rows: Entries
    train: Entries
    validation: Entries
    segments: Segments
    sales: np.ndarray
    events: Events | None  # those behind `training_rows`, unless repeats were merged first
    horizon: float  # the days that the validation rows span, which is how far ahead models look
    errors: np.ndarray | None = None  # RMSE_SC of each entry of `train`
    earlier: "TrainingData | None" = (
        None  # without the validation rows, if these have taken them in
    )

    @classmethod
    def of(
        cls,
        events: Events,
        parts: Parts,
        ties: Ties,
        settings: Settings,
        with_errors: bool,
        earlier: "TrainingData | None" = None,
    ) -> Self:
        if (users := len(users_of(parts.train))) < MIN_TRAINING_USERS:
            raise TooSmallError(
                f"Training needs {MIN_TRAINING_USERS} users in the {settings.min_core}-core of "
                f"the training rows, and there are {users}; use more data or a lower --min-core."
            )
        errors = None
        if with_errors:
            with suppress(TooSmallError):  # the arms that need them say so, and the others run
                errors = interaction_errors(parts, settings)
        times = parts.validation_rows.time
        horizon = float(np.ptp(times)) / DAY if times is not None and len(times) else 0.0
        return cls(
            events.user_ids,
            events.item_ids,
            ties,
            **{name: getattr(parts, name) for name in _ENTRIES},
            segments=Segments.of(parts.train, ties, settings.cluster),
            sales=parts.sales,
            events=parts.events,
            horizon=earlier.horizon if earlier else horizon,
            errors=errors,
            earlier=earlier,
        )

    @property
    def choosing(self) -> "TrainingData":
        """The rows on which choices are made, which have validation rows to check them."""
        return self.earlier or self

    def save(self, folder: Path) -> None:
        for name in ("user_ids", "item_ids"):
            pq.write_table(pa.table({"id": getattr(self, name)}), folder / f"{name}.parquet")
        save_arrays(folder / "ties", vars(self.ties))
        for prefix, data in {"": self, _EARLIER: self.earlier}.items():
            if data is not None:
                for name in (*_ENTRIES, "segments"):
                    save_arrays(folder / f"{prefix}{name}", vars(getattr(data, name)))
                if data.events is not None:
                    save_events(folder / f"{prefix}events", data.events)
                measured = {name: getattr(data, name) for name in _OTHERS}
                measured |= {"refits": bool(data.earlier), "has_events": data.events is not None}
                save_arrays(folder / f"{prefix}measured", measured)

    @classmethod
    def load(cls, folder: Path) -> "TrainingData":
        user_ids, item_ids = (
            pq.read_table(folder / f"{name}.parquet")["id"].combine_chunks()
            for name in ("user_ids", "item_ids")
        )
        ties = Ties(**load_arrays(folder / "ties"))

        def load(prefix: str) -> TrainingData:
            values = load_arrays(folder / f"{prefix}measured")
            values |= {
                name: Entries(**load_arrays(folder / f"{prefix}{name}")) for name in _ENTRIES
            }
            values["segments"] = Segments(**load_arrays(folder / f"{prefix}segments"))
            stem = folder / f"{prefix}events"
            has_events = values.pop("has_events")
            values["events"] = load_events(stem, user_ids, item_ids) if has_events else None
            values["earlier"] = load(_EARLIER) if values.pop("refits") else None
            return cls(user_ids, item_ids, ties, **values)

        return load("")


def save_arrays(stem: Path, arrays: dict[str, Any]) -> None:
    np.savez(f"{stem}.npz", **{name: a for name, a in arrays.items() if a is not None})


def load_arrays(stem: Path) -> dict[str, Any]:
    with np.load(f"{stem}.npz", allow_pickle=False) as file:
        arrays = {name: a if a.ndim else a.item() for name, a in file.items()}
    return {name: tuple(a.tolist()) if name == "shape" else a for name, a in arrays.items()}


def save_events(stem: Path, events: Events) -> None:
    save_arrays(stem, {name: getattr(events, name) for name in ("user", "item", "time", "rating")})


def load_events(stem: Path, user_ids: pa.Array, item_ids: pa.Array) -> Events:
    return Events(user_ids=user_ids, item_ids=item_ids, **load_arrays(stem))


def require_test_users(parts: Parts) -> None:
    testers = users_of(parts.test)
    if (known := np.count_nonzero(np.isin(testers, users_of(parts.train)))) < MIN_TEST_USERS:
        raise TooSmallError(
            f"A benchmark needs {MIN_TEST_USERS} users with both training rows and a positive "
            f"test row, and the {parts.protocol} split has {known} of {len(testers)} test users; "
            "use more data, a lower --min-core or another benchmark.protocol."
        )


def interaction_errors(parts: Parts, settings: Settings) -> np.ndarray:
    """RMSE_SC in the training rows' rating matrix: their own k-core, and all that vanilla fits."""
    rows = parts.training_rows
    fitted = among(rows, parts.train)
    rated = fitted | among(rows, rows.core(settings.min_core))
    matrix = rows.take(rated).to_matrix(rated=True).csr
    structure = decompose(matrix, settings)
    return structure.interactions(settings.seed, settings.structure.repeats)[fitted[rated]]

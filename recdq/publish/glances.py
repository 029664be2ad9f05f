"""The little of each night that calendars and charts over time need, kept between requests."""

import datetime as dt
import time
from contextlib import suppress
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Any, Self

from pydantic import AliasPath, BaseModel, Field, ValidationError, field_validator

from recdq.drift.results import Alert, Incident, NewNormal
from recdq.errors import RecdqError
from recdq.storage import bucket
from recdq.storage.documents import FORMAT_VERSION, read_document
from recdq.storage.paths import Place, read_each
from recdq.store.folder import DatasetStore
from recdq.store.records import Night, Status


def _at(*path: str, default: Any = None) -> Any:
    return Field(default, validation_alias=AliasPath(path[0], *path[1:]))


class _Arm(BaseModel):
    model: str
    recipe: str
    ndcg: float | None = _at("metrics", "ndcg@10")


class Glance(BaseModel):
    """Part of a night's record. It takes a quarter of the time to read, and holds no user."""

    format_version: int = FORMAT_VERSION
    date: dt.date
    status: Status | None  # None if the record cannot be read
    damage: str | None = None  # and then why
    closed: bool = False
    content: str | None = None
    rows_tonight: int = 0
    incidents: tuple[Incident, ...] = ()
    mended: tuple[Incident, ...] = ()
    new_normal: NewNormal | None = _at("drift", "new_normal")
    accuracy_alerts: tuple[Alert, ...] = _at("accuracy", "alerts", default=())
    users: int | None = _at("scores", "users")
    items: int | None = _at("scores", "items")
    surprise: float | None = _at("scores", "mean_surprise")
    conditional_surprise: float | None = _at("scores", "mean_conditional_surprise")
    rmse_sc: float | None = _at("scores", "rmse_sc")
    vanillas: tuple[_Arm, ...] = _at("benchmark", "arms", default=())
    advice: str | None = _at("benchmark", "recommendation", "advice")

    @field_validator("vanillas")
    @classmethod
    def _keep_vanillas(cls, arms: tuple[_Arm, ...]) -> tuple[_Arm, ...]:
        return tuple(arm for arm in arms if arm.recipe == "vanilla" and arm.ndcg is not None)

    @classmethod
    def of(cls, night: Night) -> Self:
        return cls.model_validate_json(night.model_dump_json())


def glances(
    store: DatasetStore, first: dt.date = dt.date.min, last: dt.date = dt.date.max
) -> dict[dt.date, Glance]:
    """Latest first, with the damaged nights too."""
    recent = takewhile(lambda dated: dated[0] >= first, store.records())
    records = [(date, record) for date, record in recent if date <= last]
    return {g.date: g for g in read_each(store.folder, lambda each: _glance(*each), records) if g}


def _glance(date: dt.date, record: Place) -> Glance | None:
    with suppress(FileNotFoundError):
        if isinstance(record, Path):
            stat = record.stat()
            return _read_once(date, record, (stat.st_ino, stat.st_size, stat.st_mtime_ns))
        if record.listed and time.time() - record.listed[1] > bucket.SETTLED_AFTER_SECONDS:
            return _read_once(date, record, record.listed)
        return _read(date, record)
    return None


@lru_cache(maxsize=2**14)  # about 50 MB
def _read_once(date: dt.date, record: Place, version: object) -> Glance | None:
    return _read(date, record)


def _read(date: dt.date, record: Place) -> Glance | None:
    try:
        with suppress(ValidationError):
            glance = Glance.model_validate_json(record.read_bytes())
            # Version 0.1's bad nights get their incident only as a whole record.
            is_whole = glance.content or glance.status not in ("drift", "failed")
            if is_whole and glance.format_version <= FORMAT_VERSION and glance.date == date:
                return glance
        night = read_document(record, Night)
    except (RecdqError, PermissionError, IsADirectoryError) as error:
        return Glance(date=date, status=None, damage=str(error))
    return Glance.of(night).model_copy(update={"date": date}) if night else None

"""What the drift stage leaves in a night's record."""

import datetime as dt
from typing import Literal

from pydantic import BaseModel


class Reading(BaseModel):
    """One signal on one night, for the whole log or a slice. The rest is set once it is judged."""

    name: str
    slice: str | None = None  # such as "country=DE"
    value: float
    sample: float  # the number of users behind the value
    noise: float = 0.0  # a standard error that is known tonight, such as RMSE_SC's between seeds
    expected: float | None = None
    low: float | None = None  # None on a side that is no incident
    high: float | None = None
    strength: float | None = None  # 0 as expected, 1 at the edge of the band

    @property
    def key(self) -> str:
        return f"{self.name}[{self.slice}]" if self.slice else self.name

    @property
    def drifting(self) -> bool:
        return self.strength is not None and self.strength > 1


class Alert(BaseModel):
    signal: str  # the one that points best to the cause
    slice: str | None
    cause: str
    message: str


class NewNormal(BaseModel):
    """Levels start afresh at `since`, and nights that drifted up to `until` count as normal."""

    since: dt.date
    until: dt.date
    by: Literal["user", "time"]


class Marks(BaseModel):
    """What the user said about a dataset's history."""

    dates: dict[dt.date, str] = {}  # left out of baselines, each with a note
    new_normals: list[NewNormal] = []


class Judgement(BaseModel):
    status: Literal["ok", "drift", "warming_up", "too_small"]
    reason: str | None = None
    readings: list[Reading] = []
    alerts: list[Alert] = []
    streak: int = 0  # drifting nights in a row, this one included
    new_normal: NewNormal | None = None

    @property
    def strength(self) -> float:
        return max((reading.strength or 0.0 for reading in self.readings), default=0.0)

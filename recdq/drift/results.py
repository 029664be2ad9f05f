"""What judging a night leaves in its record. None of it names a user."""

import datetime as dt
from collections.abc import Iterable, Sequence
from typing import Literal

from pydantic import BaseModel

Kind = Literal[
    "missing_events",
    "duplicate_events",
    "shifted_times",
    "placeholder_id",
    "changed_user_ids",
    "changed_item_ids",
    "wrong_users",
    "bots",
    "item_spike",
    "changed_column",
    "other",
]
Where = dict[str, list[str | None]]  # values by column; None is a missing value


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

    def unjudged(self) -> "Reading":
        return Reading(
            name=self.name, slice=self.slice, value=self.value, sample=self.sample, noise=self.noise
        )

    @property
    def drifting(self) -> bool:
        return self.strength is not None and self.strength > 1


class Alert(BaseModel):
    signal: str  # the one that points best to the cause
    slice: str | None
    cause: str
    message: str


class Incident(BaseModel):
    """An incident as one night saw it. Each of its nights has one with the same `id`."""

    id: str = ""
    kind: Kind
    since: dt.date
    nights: int = 1  # so far
    opened_at: float | None = None  # when its first night was stored, as Unix time
    message: str  # what, where, how many rows, what moved, and the likely cause
    cause: str = ""
    signals: list[str] = []  # those that it explains, the leading one first
    strength: float = 1.0
    limits: tuple[float | None, float | None] = (None, None)  # the leading signal's last band
    rows: int = 0  # tonight's bad rows, or an estimate of those that are missing
    quarantined: int = 0
    whole_slice: bool = False  # bad rows could not be told from good, so their slice is held
    where: Where = {}
    hours: tuple[str, str] | None = None  # from and to, by the dataset's clock
    shift_hours: float | None = None
    days: list[dt.date] = []  # earlier days that have vanished
    accounts: int = 0  # that stand out; the night's suspects.parquet names them
    place: str = ""  # all of that in a few words
    condition: str | None = None  # and as SQL on the source's columns

    @property
    def is_established(self) -> bool:
        """Whether a signal has shown it beyond doubt, or for more than a night."""
        return bool(self.signals) and (self.strength > 1.5 or self.nights > 1)

    def is_ended_by(self, reading: Reading) -> bool:
        """Whether the leading signal is back in its last band, once no new band can be drawn."""
        low, high = self.limits
        if [reading.name] != self.signals[:1] or reading.slice or not reading.sample:
            return False
        inside = (low is None or reading.value > low) and (high is None or reading.value < high)
        return inside and self.limits != (None, None) and reading.value != 0


class NewNormal(BaseModel):
    """A change that was accepted: the nights from `since` to `until` count as normal."""

    since: dt.date
    until: dt.date
    by: Literal["user", "time"]
    incident: str | None = None  # if only this one was accepted, and not all of those nights'
    note: str = ""

    def covers(self, incident: Incident, date: dt.date) -> bool:
        return self.incident == incident.id if self.incident else self.since <= date <= self.until


class Marks(BaseModel):
    """What the user said about a dataset's history."""

    dates: dict[dt.date, str] = {}  # left out of baselines, each with a note
    new_normals: list[NewNormal] = []

    def accepts(self, incident: Incident, date: dt.date) -> bool:
        return any(normal.covers(incident, date) for normal in self.new_normals)


def still_open(
    nights: Iterable[tuple[dt.date, Sequence[Incident]]], marks: Marks
) -> list[Incident]:
    """The incidents of the latest judged night. One that failed its checks ends none before it."""
    found: dict[str, Incident] = {}
    for date, incidents in nights:
        for incident in incidents:
            if not marks.accepts(incident, date) and (incident.signals or not found):
                found.setdefault(incident.id, incident)
        if not incidents or incidents[0].signals:
            break
    return [*found.values()]


class Judgement(BaseModel):
    status: Literal["ok", "drift", "warming_up", "too_small"]
    reason: str | None = None
    readings: list[Reading] = []
    alerts: list[Alert] = []
    streak: int = 0  # drifting nights in a row, this one included
    new_normal: NewNormal | None = None
    not_judged: dict[str, str] = {}  # why, by detector
    hours: list[tuple[float, float]] = []  # each half hour's visits, and those that were expected

    @property
    def strength(self) -> float:
        return max((reading.strength or 0.0 for reading in self.readings), default=0.0)

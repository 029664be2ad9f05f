"""All that a detector is given to judge a night, and what it hands back."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from recdq.digests.rows import Rows
from recdq.drift.bands import RECENT_NIGHTS, Baseline, median
from recdq.drift.history import Sample
from recdq.drift.past import Past
from recdq.drift.results import Kind, Reading
from recdq.drift.traffic import Tally, Traffic, Value
from recdq.settings import Settings

MIN_USERS = 5
# Columns whose values come and go as a matter of course.
_RELEASED = re.compile("version|build|release|experiment|variant|campaign|(^|_)ver($|_)", re.I)
_CALENDAR = re.compile("date|day|week|month|year|quarter|season|batch|partition|^d[st]$", re.I)
_VERSION = re.compile(r"v?\d+\.\d+\.\d+|v\d+", re.I)


class NotJudgedError(Exception):
    """A detector does not apply to this log or night. The message says why."""


@dataclass
class Evidence:
    """Where an incident is. Whatever is left unset is searched for, or does not apply."""

    suspects: np.ndarray | None = None  # a mask of tonight's rows that show it
    usual: float = 0.0  # the share of rows that look like that on a sound night
    # Whether the suspects are the bad rows. If not, they only lead to the slice that holds those.
    exact: bool = True
    search: bool = True  # whether to look for columns and hours that describe the suspects
    missing: float = 0  # an estimate of the rows that are absent
    within: list[Value] = field(default_factory=list)
    quarters: tuple[int, int] | None = None  # of an hour, without the last
    column: str | None = None  # the one that is at fault
    values: list[str | None] = field(default_factory=list)  # and what it now holds
    accounts: np.ndarray | None = None  # user codes
    items: np.ndarray | None = None
    shift_hours: float | None = None
    days: list[int] = field(default_factory=list)
    kind: Kind | None = None  # if a closer look points to another than the finding's
    cause: str | None = None


@dataclass(frozen=True)
class Finding:
    """A judged signal, and the incident that it points to if it has left its band."""

    reading: Reading
    kind: Kind
    cause: str  # to follow "most likely"
    rank: int  # of findings that one fault sets off together, the lowest names it
    evidence: Callable[[], Evidence] = Evidence
    is_about_tonight: bool = True  # if not, it neither explains another nor is explained by one


class Series:
    """Tallies of earlier nights, oldest first, and then tonight's."""

    def __init__(self, tallies: Sequence[Tally], baseline: Baseline) -> None:
        self.tallies, self.baseline, self.band = tallies, baseline, baseline.band

    def __getitem__(self, name: str) -> np.ndarray:
        """A row for each night, of NaN where it was not counted."""
        if name not in self.tallies[-1]:
            raise KeyError(name)
        unknown = np.full(self.tallies[-1][name].shape, np.nan)
        return np.array([tally.get(name, unknown) for tally in self.tallies], float)

    def by_key(self, keys: str, counts: str, wanted: np.ndarray, absent: float = 0) -> np.ndarray:
        """Counts that each night lists under its own keys, for the sorted keys that are wanted."""
        listed = [at for at, tally in enumerate(self.tallies) if keys in tally and len(tally[keys])]
        shape = self.tallies[listed[0]][counts].shape[1:] if listed else ()
        table = np.full((len(self.tallies), len(wanted), *shape), absent, float)
        for night in listed if len(wanted) else ():
            own = self.tallies[night][keys]
            at = np.minimum(np.searchsorted(wanted, own), len(wanted) - 1)
            table[night, at[wanted[at] == own]] = self.tallies[night][counts][wanted[at] == own]
        return table

    def keys(self, name: str, nights: int = 14) -> np.ndarray:
        """Those of tonight and the latest nights, sorted."""
        own = [tally[name] for tally in self.tallies[-nights:] if name in tally]
        return np.unique(np.concatenate([np.empty(0, np.uint64), *own]))


class Values:
    """The common values of the watched columns, and their users on each night."""

    def __init__(self, counted: Series) -> None:
        self.keys = counted.keys("value_keys")
        self.users = counted.by_key("value_keys", "value_users", self.keys)
        self.share = self.users / np.maximum(counted["size"][:, 1:2], 1)
        self.rows = counted.by_key("value_keys", "value_rows", self.keys)
        about = [json.loads(tally["about"].tobytes()) for tally in counted.tallies[-14:]]
        found: dict[int, Value] = {}
        for tally, own in zip(counted.tallies[-14:], about, strict=True):
            for key, value in zip(tally["value_keys"].tolist(), own["values"], strict=True):
                if value[2] is not None or key not in found:
                    found[key] = Value(*value)
        self.all = [found[key] for key in self.keys.tolist()]
        self.column = np.array([value.column for value in self.all], object)
        self.unwatched = {name for own in about for name in own["unwatched"]}
        names = sorted(set(self.column) - self.unwatched)
        covered = {n: np.median([own["covered"].get(n, 1) for own in about]) for n in names}
        self.names, self.few = names, {name for name in names if covered[name] > 0.97}
        self.of_calendar = {name for name in names if self._follows_calendar(name)}
        self.changing = self.of_calendar | {name for name in names if self._comes_and_goes(name)}

    def among(self, columns: set[str]) -> np.ndarray:
        return np.array([value.column in columns for value in self.all], bool)

    def _follows_calendar(self, name: str) -> bool:
        share = self.share[:-1, self.column == name]
        one_a_night = median((share > 0.05).sum(1).astype(float)) <= 2
        return bool(one_a_night and (_CALENDAR.search(name) or (share > 0.5).any(0).sum() > 2))

    def _comes_and_goes(self, name: str) -> bool:
        own = self.column == name
        labels = [value.label for value in np.array(self.all, object)[own] if value.label]
        if (
            is_version(name)
            or "agent" in name.lower()
            or (labels and all(map(_VERSION.match, labels)))
        ):
            return True
        share = self.share[:-1, own]
        return bool(((share[:5].sum(0) == 0) & (share.max(0, initial=0) > 0.25)).sum() >= 2)


@dataclass
class Case:
    day: int
    tonight: Traffic
    counted: Series  # of every row of each night
    # Of a sample of users, beside their history. None where the window is too short for that.
    measured: Series | None
    sample: Sample | None
    # Tonight's rows beside their history, some users at a time, with their places in `tonight`.
    everyone: Callable[[Traffic], Iterator[tuple[np.ndarray, Sample]]]
    earlier_rows: Callable[[int], Rows]  # of any night in the window
    window_rows: Mapping[int, int]  # by night, from the window's first
    past: Past
    slices: Mapping[int, Value]  # those that get readings of their own, by key
    time_form: str
    names: Mapping[str, str]  # the source's column for each role
    settings: Settings

    @cached_property
    def values(self) -> Values:
        return Values(self.counted)

    @property
    def is_large_enough(self) -> bool:
        """Whether the night has enough in it for the tests of its shape."""
        return (
            len(self.tonight.rows) >= self.settings.drift.min_events
            and self.tonight.users >= MIN_USERS
        )

    def shortfall(self, own: np.ndarray) -> float:
        """The rows that a slice lacks tonight, given its rows on each night, beside the rest."""
        rows = self.counted["size"][:, 0]
        usual = min(float(median((own / np.maximum(rows, 1))[:-1][-RECENT_NIGHTS:])), 0.99)
        return max(usual / (1 - usual) * (rows - own)[-1] - own[-1], 0)

    def with_history(self) -> tuple[Series, Sample]:
        if self.measured is None or self.sample is None:
            raise NotJudgedError("the window has too few earlier nights")
        return self.measured, self.sample

    def for_everyone(self, judge: Callable[[Sample], np.ndarray], others: float = 0) -> np.ndarray:
        """A value for each of tonight's rows, from a function that needs their users' history."""
        found = np.full(len(self.tonight.rows), others, float)
        for rows, sample in self.everyone(self.tonight):
            found[rows] = judge(sample)
        return found


def is_version(column: str) -> bool:
    """Whether a column's name says that its values are rolled out and withdrawn."""
    return bool(_RELEASED.search(column))

"""A copy of a night to plant a fault in, and the tools that faults share."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from recdq.digests.rows import Ids, Rows, concat, recode
from recdq.drift.case import Case
from recdq.drift.results import Incident
from recdq.drift.traffic import Value
from recdq.events.keys import id_keys
from recdq.events.times import DAY_MICROSECONDS, local_clock


class InapplicableError(Exception):
    """The log lacks what a fault needs, such as times or a column of platforms."""


@dataclass(frozen=True)
class Planted:
    rows: Rows
    bad: np.ndarray | None = None  # a mask of the rows that should be quarantined
    is_place: Callable[[Incident], bool] = lambda incident: True
    lost_days: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Ground:
    """A night to plant in."""

    case: Case
    rng: np.random.Generator

    @property
    def rows(self) -> Rows:
        return self.case.tonight.rows

    @cached_property
    def clock(self) -> np.ndarray:
        """Each row's microseconds since midnight."""
        if self.rows.time is None or len(np.unique(self.rows.time)) < 3:
            raise InapplicableError
        return local_clock(self.rows.time, self.case.settings.timezone) % DAY_MICROSECONDS

    def some(self, values: np.ndarray, share: float) -> np.ndarray:
        return self.rng.permutation(values)[: max(round(share * len(values)), 2)]

    def users(self, share: float) -> np.ndarray:
        return self.some(np.flatnonzero(self.case.tonight.user_rows), share)

    def value(self, share: float, names: str, kept_by_users: bool) -> tuple[Value, np.ndarray]:
        """The value of a column of few whose rows are nearest that share, and those rows."""
        traffic, options = self.case.tonight, []
        for name, column in traffic.columns.items():
            is_kept = column.users.sum() < 1.15 * traffic.users
            if is_kept == kept_by_users and column.covered > 0.9 and 1 < len(column.values) <= 12:
                shares = np.bincount(column.index, minlength=len(column.values)) / len(self.rows)
                fitting = [
                    at for at, v in enumerate(column.values) if v.label and 0.03 < shares[at] < 0.7
                ]
                unusual = not any(word in name.lower() for word in names.split())
                if "version" in names or name not in self.case.values.changing:
                    options += [(unusual, abs(shares[at] - share), name, at) for at in fitting]
        if not options:
            raise InapplicableError
        *_, name, at = min(options)
        return traffic.columns[name].values[at], traffic.columns[name].index == at

    def platform(self, share: float) -> tuple[Value, np.ndarray]:
        return self.value(share, "platform", True)

    def event_type(self, share: float) -> tuple[Value, np.ndarray]:
        return self.value(share, "type event action", False)

    def renamed(self, rows: Rows, role: str, chosen: np.ndarray, text: pa.Array) -> Rows:
        """With `text` as the ids of the chosen rows."""
        ids, codes = getattr(rows, f"{role}s"), getattr(rows, role).copy()
        codes[chosen] = len(ids) + np.arange(len(text))
        united, table = Ids.of(pa.concat_arrays([ids.text, text]))
        changes: dict = {role: recode(codes, table), f"{role}s": united}
        return replace(rows, **changes)

    def new_accounts(self, count: int) -> pa.Array:
        """Ids like the log's own, so that their form gives nothing away."""
        like = self.rows.users.text.take(
            self.rng.integers(len(self.rows.users), size=count)
        ).to_pylist()
        known = self.history.users
        spelt = [
            "".join(str(self.rng.integers(1, 10)) if c.isdigit() else c for c in each)
            for each in like
        ]
        spelt = [
            each if any(map(str.isdigit, each)) else f"{each}{self.rng.integers(999)}"
            for each in spelt
        ]
        keys = id_keys(pa.array(spelt))
        taken = (known.find(keys) >= 0) | (self.rows.users.find(keys) >= 0)
        return pa.array(
            [each + str(n) * int(t) for n, (each, t) in enumerate(zip(spelt, taken, strict=True))]
        )

    @property
    def history(self) -> Rows:
        if self.case.sample is None:
            raise InapplicableError
        return self.case.sample.history.rows

    def adding(
        self, extra: Rows, is_place: Callable[[Incident], bool] = Planted.is_place
    ) -> Planted:
        rows = concat([self.rows, extra])
        return Planted(rows, np.arange(len(rows)) >= len(self.rows), is_place)

    def accounts_picking(self, accounts: int, items: pa.Array) -> Rows:
        """New accounts that take those items in turn, at the times of other events."""
        known = np.flatnonzero(self.case.tonight.known)
        owner = np.arange(len(items)) % accounts
        rows = self.rows.take(self.rng.choice(known, len(items)))
        like = self.rng.choice(known, accounts)[owner]
        kept = {
            n: self.rows.columns[n][like]
            for n, c in self.case.tonight.columns.items()
            if c.users.sum() < 1.15 * self.case.tonight.users
        }
        rows, everything = replace(rows, columns=rows.columns | kept), np.ones(len(rows), bool)
        rows = self.renamed(rows, "user", everything, self.new_accounts(accounts).take(owner))
        return self.renamed(rows, "item", everything, items)

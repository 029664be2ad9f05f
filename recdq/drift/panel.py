"""A stable sample of the window's users, with all their rows: on a small log, everyone."""

from functools import cached_property

import numpy as np

from recdq.digests.quarantine import FREE
from recdq.digests.rows import ANONYMOUS, Rows, distinct, order_by, starts_run
from recdq.digests.segments import Keys, key_ranges
from recdq.digests.window import Window
from recdq.drift.history import BAD_ITEM, BAD_PAIR, SPOILS, History
from recdq.drift.past import Past
from recdq.drift.traffic import Value, value_keys
from recdq.events.watch import MIN_USERS_TO_NAME, MISSING
from recdq.settings.dataset import DriftSettings
from recdq.sources.columns import is_named

ROWS_A_NIGHT = 20_000  # at most, on a usual night
SHORT_LIFE_DAYS = 2


def sampled_keys(window: Window) -> Keys:
    usual = int(np.median([window.counts[night].kept for night in window.nights] or [0]))
    usual = usual if window.days else sum(count.kept for count in window.counts.values()) // 100
    return key_ranges(usual, ROWS_A_NIGHT)[0]


class Panel:
    def __init__(self, window: Window, keys: Keys, past: Past, nights: list[int]) -> None:
        self._window, self._keys, self._past, self._nights = window, keys, past, nights

    @cached_property
    def rows(self) -> Rows:
        """Of known users, by night and then as the source has each user's."""
        rows = self._window.rows(self._nights, self._keys)
        rows = rows.take(rows.user != ANONYMOUS)
        return (
            rows
            if (np.diff(rows.night) >= 0).all()
            else rows.take(np.argsort(rows.night, kind="stable"))
        )

    def _between(self, first: int, end: int) -> slice:
        return slice(*np.searchsorted(self.rows.night, [first, end]))

    @cached_property
    def _first_of_pair(self) -> np.ndarray:
        rows = self.rows
        order = order_by(rows.night - rows.night[:1], rows.user.astype(np.int64) << 32 | rows.item)
        first = np.empty(len(rows), bool)
        first[order] = starts_run(rows.night[order], rows.user[order], rows.item[order])
        return first

    @cached_property
    def _spoilt(self) -> np.ndarray:
        spoilt = np.zeros(len(self.rows), np.uint8)
        for night, held in self._past.quarantine.items():
            own = self._between(night, night + 1)
            kinds = {incident.id: incident.kind for incident in self._past.incidents.get(night, ())}
            # A night that failed its checks may be wrong in any way, but its ids did occur.
            spoils = [BAD_PAIR if held.events is None else SPOILS[kinds[i]] for i in held.incidents]
            found = held.find(self.rows.take(own).event_keys())
            spoilt[own] = np.where(found == FREE, 0, np.array([*spoils, 0])[found])
        # Where items live for days, last week's tell nothing, so even doubtful ones must serve.
        return (
            spoilt & ~np.uint8(BAD_ITEM) if spoilt.any() and self.has_short_lived_items else spoilt
        )

    @cached_property
    def has_short_lived_items(self) -> bool:
        rows = self.rows
        born = np.zeros(len(rows.items), np.int32)
        born[rows.item[::-1]] = rows.night[::-1]
        sound = ~np.isin(rows.night, [*self._past.quarantine]) & (rows.night >= rows.night[:1] + 7)
        young = (rows.night - born[rows.item] < SHORT_LIFE_DAYS)[sound]
        users = np.bincount(rows.item)[rows.item][sound]
        # The long tail of a large catalogue is new to a sample too, but never popular.
        return bool(len(young)) and bool(np.mean(young & (users >= 10)) > 0.2)

    def history(self, day: int, first: int) -> History:
        own = self._between(first, day)
        return History(day, self.rows.take(own), self._spoilt[own], self._first_of_pair[own])

    def slices(self, settings: DriftSettings) -> dict[int, Value]:
        """The largest values of the columns that are exported by slice, by their keys."""
        found, rows = {}, self.rows if settings.slices else None
        for name in (n for n in rows.columns if is_named(n, settings.slices)) if rows else ():
            assert rows is not None
            pairs = distinct(rows.user.astype(np.int64) << 32 | rows.columns[name])
            codes, users = np.unique_counts(pairs.astype(np.int32))
            shared = codes[users >= MIN_USERS_TO_NAME]
            sizes = np.bincount(np.searchsorted(codes, rows.columns[name]))[
                users >= MIN_USERS_TO_NAME
            ]
            labels = rows.labels[name]
            largest = [
                c
                for c in shared[np.argsort(-sizes, kind="stable")].tolist()
                if c != MISSING and c in labels
            ]
            for code in largest[: settings.max_slices]:
                found[int(value_keys(name, np.array([code]))[0])] = Value(name, code, labels[code])
        return found

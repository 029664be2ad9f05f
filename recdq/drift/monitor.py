"""Gathering a night's case: its rows, and what the nights before it were like."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from recdq.digests.rows import Rows
from recdq.digests.segments import ALL_KEYS, Keys
from recdq.digests.window import Window
from recdq.drift import detectors
from recdq.drift.bands import Baseline
from recdq.drift.case import Case, Series
from recdq.drift.history import History, Sample
from recdq.drift.panel import Panel, sampled_keys
from recdq.drift.past import Past
from recdq.drift.tallies import Tallies, tally_name
from recdq.drift.traffic import Tally, Traffic
from recdq.runtime.machine import in_threads
from recdq.settings import Settings

MEASURED_NIGHTS = 24  # the latest of the reference, which are also set beside their own history
ROOM_FOR_THEM = 28  # days at the window's end, so that each has as long a history as tonight
MIN_HISTORY_DAYS = 7
TRENDS_PART = 0.06  # of the budget of false alarms, for the window's own signals
PANELS_AT_ONCE = 2  # when every user's history is needed


def counted_name(log: Window, night: int, settings: Settings) -> str:
    count = log.counts[night]
    return tally_name(count.kept, count.content, settings.timezone, settings.drift.slices)


class Monitor:
    """`log` has the digests of the window and of the reference, and ends on the night."""

    def __init__(self, log: Window, past: Past, settings: Settings, tallies: Tallies) -> None:
        assert log.days is not None
        self.day, self.past, self.settings, self._tallies = log.days[1], past, settings, tallies
        self._first = self.day - settings.window_days + 1
        self._log, self.window = log, log.within(self._first, self.day)
        first = past.first_reference_day(self.day, settings)
        sound = [
            night
            for night in log.nights
            if first <= night < self.day and past.is_sound(night, settings)
        ]
        self.reference = sound[-settings.drift.baseline_nights :]
        days = settings.window_days
        self._history_days = max(days - ROOM_FOR_THEM, min(days - 1, ROOM_FOR_THEM))
        self._keys = sampled_keys(self.window)
        self.panel = Panel(
            self.window, self._keys, past, [n for n in self.window.nights if n < self.day]
        )
        self.tally_names: set[str] = set()

    def tonight(self) -> Case:
        """The night as the log has it."""
        traffic = self._traffic(self.day)
        counted = self._count(self.day, traffic) if len(traffic.rows) else detectors.count(traffic)
        sample = self._sample(traffic)
        return self._case(
            traffic, counted, sample, self._measure(self.day, sample) if sample else None
        )

    def with_rows(self, rows: Rows) -> Case:
        """The night if it had other rows, which are in order."""
        sample = self._sample(traffic := Traffic(rows, self.settings.timezone))
        return self._case(
            traffic, detectors.count(traffic), sample, detectors.measure(sample) if sample else None
        )

    def _case(
        self, traffic: Traffic, counted: Tally, sample: Sample | None, measured: Tally | None
    ) -> Case:
        nights, earlier = self._measured
        return Case(
            day=self.day,
            tonight=traffic,
            counted=Series([*self._counted, counted], self._baseline(self.reference)),
            measured=Series([*earlier, measured], self._baseline(nights)) if measured else None,
            sample=sample,
            everyone=self._everyone,
            earlier_rows=lambda night: self.window.rows([night]),
            window_rows={
                night: count.kept + count.forgotten
                if (count := self.window.counts.get(night))
                else 0
                for night in range(self._first, self.day + 1)
            },
            past=self.past,
            slices=self._slices,
            time_form=self.window.files[-1].time_form,
            names=self.window.columns,
            settings=self.settings,
        )

    def _baseline(self, nights: list[int]) -> Baseline:
        weights = sum(signal.weight for signal in detectors.signals().values())
        rate = self.settings.drift.false_alarm_rate * (1 - TRENDS_PART) / weights
        return Baseline(np.array(nights, int), self.day, self.past.accepted_since(self.day), rate)

    def _traffic(self, night: int, keys: Keys = ALL_KEYS) -> Traffic:
        return Traffic(self._log.rows([night], keys).compact().in_order(), self.settings.timezone)

    @cached_property
    def _slices(self) -> dict:
        return self.panel.slices(self.settings.drift)

    @cached_property
    def _counted(self) -> list[Tally]:
        missing = [
            n
            for n in self.reference
            if not self._tallies.has(counted_name(self._log, n, self.settings))
        ]
        in_threads(self._count, missing)
        return [self._count(night) for night in self.reference]

    def _count(self, night: int, traffic: Traffic | None = None) -> Tally:
        self.tally_names.add(name := counted_name(self._log, night, self.settings))
        return self._tallies.get(name, lambda: detectors.count(traffic or self._traffic(night)))

    @cached_property
    def _measured(self) -> tuple[list[int], list[Tally]]:
        nights = [night for night in self.reference if self._has_history(night)][-MEASURED_NIGHTS:]
        return nights, [self._measure(night) for night in nights]

    def _measure(self, night: int, sample: Sample | None = None) -> Tally:
        first, counts, held = self._history_from(night), self.window.counts, self.past.quarantine
        rows = [(n, c.kept, c.content) for n, c in counts.items() if first <= n <= night and c.kept]
        doubts = [
            (n, h.incidents, len(h.rows)) for n, h in sorted(held.items()) if first <= n < night
        ]
        lives = bool(doubts) and self.panel.has_short_lived_items
        ways = (self._keys, self.settings.seed, self.settings.timezone, self.settings.drift.slices)
        self.tally_names.add(name := tally_name(rows, doubts, lives, ways))

        def measure() -> Tally:
            own = sample or self._beside(
                self._traffic(night, self._keys), self.panel.history(night, first)
            )
            return detectors.measure(own)

        return self._tallies.get(name, measure)

    def _history_from(self, night: int) -> int:
        return max(night - self._history_days, self._first)

    def _has_history(self, night: int) -> bool:
        began = next((each for each in self.window.nights if each >= self._first), night)
        return night - began >= max(min(MIN_HISTORY_DAYS, self.settings.window_days // 4), 1)

    @cached_property
    def _history(self) -> History:
        return self.panel.history(self.day, self._history_from(self.day))

    def _sample(self, traffic: Traffic) -> Sample | None:
        if not self._has_history(self.day):
            return None
        return self._beside(_of_users(traffic, self._keys)[1], self._history)

    def _beside(self, traffic: Traffic, history: History) -> Sample:
        return Sample(traffic, history, self.settings.seed, self.settings.drift.slices)

    def _everyone(self, traffic: Traffic) -> Iterator[tuple[np.ndarray, Sample]]:
        """Shard by shard, so that no more of the window is held than a few panels."""
        size, first = min(self._keys[1] * PANELS_AT_ONCE, 2**64), self._history_from(self.day)
        nights = [night for night in self.window.nights if first <= night < self.day]
        for keys in ((start, start + size) for start in range(0, 2**64, size)):
            whole = self._keys == ALL_KEYS
            history = (
                self._history
                if whole
                else Panel(self.window, keys, self.past, nights).history(self.day, first)
            )
            places, own = _of_users(traffic, keys)
            if own.users:
                yield places, self._beside(own, history)


def _of_users(traffic: Traffic, keys: Keys) -> tuple[np.ndarray, Traffic]:
    """The places of a range of users' rows, and those rows."""
    if keys == ALL_KEYS:
        return np.arange(len(traffic.rows)), traffic
    own = traffic.rows.user_keys()
    places = np.flatnonzero((own >= np.uint64(keys[0])) & (own <= np.uint64(keys[1] - 1)))
    return places, Traffic(traffic.rows.take(places).compact(), traffic.timezone)

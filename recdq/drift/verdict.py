"""A night's status, from its readings and the nights before it."""

import datetime as dt
from collections import defaultdict
from collections.abc import Mapping

from recdq.drift.alerts import explain
from recdq.drift.baseline import judge_reading
from recdq.drift.results import Judgement, Marks, NewNormal, Reading
from recdq.drift.signals import ALL_SIGNALS, SIGNALS
from recdq.settings.dataset import DriftSettings

# A drifting night is kept out of baselines for this long. After that the medians can bear it,
# and a change that comes back every week is in time learnt as that weekday's own.
QUARANTINE = dt.timedelta(days=28)
SLICES_PART_OF_BUDGET = 0.3
MIN_USUAL_USERS = 5
CALM = 0.6  # a night nearer than this to the edge of a band does not end an incident
_TOTAL_WEIGHT = sum(signal.weight for signal in SIGNALS.values())

Past = Mapping[dt.date, Judgement]


def judge_night(
    date: dt.date, readings: list[Reading], past: Past, marks: Marks, settings: DriftSettings
) -> Judgement:
    """`past` holds earlier nights that were measured in the same way."""
    if date in marks.dates or settings.is_closed(date):
        why = "is marked" if date in marks.dates else "is a closed day"
        reason = f"{date} {why}, so it is measured but not judged."
        return Judgement(status="too_small", reason=reason, readings=readings)
    nights = {
        night: past[night]
        for night in sorted(past)
        if night < date and night not in marks.dates and not settings.is_closed(night)
    }
    new_normal = _new_normal(date, nights, marks, settings)
    history: dict[str, list[tuple[int, Reading]]] = defaultdict(list)
    for night, judgement in nights.items():
        accepted = new_normal and new_normal.since <= night <= new_normal.until
        usable = judgement.status != "drift" or accepted or date - night > QUARANTINE
        for reading in judgement.readings:
            if usable or (reading.name in SIGNALS and SIGNALS[reading.name].cumulative):
                history[reading.key].append((night.toordinal(), reading))

    slices = len({reading.slice for reading in readings if reading.name in SIGNALS} - {None})
    since = new_normal.since.toordinal() if new_normal else None

    def judge(reading: Reading) -> Reading:
        baseline = history[reading.key][-settings.baseline_nights :]
        if len(baseline) < settings.min_baseline_nights or (
            reading.name == "volume" and reading.sample < MIN_USUAL_USERS
        ):
            return reading
        # Bonferroni with weights: the parts of all signals in all slices add up to the night's.
        signal = ALL_SIGNALS[reading.name]
        part = signal.weight / _TOTAL_WEIGHT
        if slices:
            part *= SLICES_PART_OF_BUDGET / slices if reading.slice else 1 - SLICES_PART_OF_BUDGET
        rate = settings.false_alarm_rate * part
        return judge_reading(signal, reading, date.toordinal(), baseline, since, rate)

    judged = [judge(reading) for reading in readings]
    verdict = Judgement(status="ok", readings=judged, new_normal=new_normal)
    if any(reading.drifting for reading in judged):
        streak = len(_streak(nights, new_normal)) + 1
        update: dict = {"status": "drift", "alerts": explain(judged), "streak": streak}
    else:
        update = _short_of_ok(judged, history, settings)
    return verdict.model_copy(update=update)


def _short_of_ok(readings: list[Reading], history: Mapping, settings: DriftSettings) -> dict:
    """A night is only `ok` when its most telling signal could be judged."""
    whole = {reading.name: reading for reading in readings if reading.slice is None}
    nightly = "unknown_user_share" in whole or "unknown_user_share" in history
    key = "history_match" if nightly or "events_per_user" not in whole else "events_per_user"
    if key in whole and whole[key].strength is not None:
        return {}
    nights = len(history.get(key if key in whole else "volume", ()))
    if key in whole or nights < settings.min_baseline_nights:
        needed = settings.min_baseline_nights
        reason = f"Drift needs {needed} earlier nights to compare with, and there are {nights}."
        if nights >= needed:
            reason = "Drift is judged again from the second night of the new normal."
        return {"status": "warming_up", "reason": reason}
    reason = "The night has too few events or returning users for history match to be judged."
    return {"status": "too_small", "reason": reason}


def _streak(nights: Past, new_normal: NewNormal | None) -> list[dt.date]:
    """The drifting nights since the last calm one, latest first."""
    streak = []
    for night in reversed(list(nights)):
        calm = nights[night].status == "ok" and nights[night].strength < CALM
        if calm or (new_normal and night <= new_normal.until):
            break
        if nights[night].status == "drift":
            streak.append(night)
    return streak


def _new_normal(
    date: dt.date, nights: Past, marks: Marks, settings: DriftSettings
) -> NewNormal | None:
    known = [judgement.new_normal for judgement in nights.values() if judgement.new_normal]
    known += [normal for normal in marks.new_normals if normal.since <= date]
    latest = max(known, key=lambda normal: (normal.until, normal.since), default=None)
    streak = _streak(nights, latest)
    if len(streak) >= settings.accept_after_nights:
        return NewNormal(since=streak[-1], until=streak[0], by="time")
    return latest

"""Signals that only stored nights have: the window's, a whole log's, and models' accuracy."""

import datetime as dt
from collections import defaultdict
from collections.abc import Mapping

from recdq.drift.results import Alert, Incident, Judgement, Marks, NewNormal, Reading
from recdq.drift.trend_bands import Trend, judge_reading
from recdq.settings.dataset import DriftSettings

# A harmless drifting night is kept out of baselines for this long. After that the medians can bear
# it, and a change that comes back every week is in time learnt as that weekday's own.
LEFT_OUT_FOR = dt.timedelta(days=28)
LONGEST_STEP = 3  # nights for which a step in the window still shows
CALM = 0.6  # a night nearer than this to the edge of a band does not end a streak
PART_OF_BUDGET = 0.03  # of the false alarms, for a trend of weight 1
# A signal with less than this share of the strongest one's strength is a side effect.
LEADS_FROM = 0.25
_WINDOW = "the window's users or catalogue changed, or older days were rewritten"
_SCALE = "the rating scale or the rating widget changed"
Verdicts = Mapping[dt.date, Judgement]

ACCURACY = Trend(
    "vanilla_ndcg",
    "vanilla's NDCG@10",
    "log",
    tails=8,
    if_low="the data became harder to predict, or the model's settings no longer suit it",
    unit_noise=1,
    anchored=True,
)
# A signal that names its cause more surely stands earlier, and leads the alert.
TRENDS = {
    trend.name: trend
    for trend in (
        Trend(
            "repeat_share",
            "the share of events that repeat another exactly",
            "share",
            tails=5,
            if_high="events were loaded or sent twice",
            unit_noise=0.35,
            kind="duplicate_events",
        ),
        Trend(
            "top_item_share",
            "the most popular item's share of events",
            "share",
            tails=5,
            if_high="one item was promoted, or is being logged as a default",
            unit_noise=0.35,
            kind="item_spike",
        ),
        Trend(
            "mean_rating",
            "the mean rating",
            "linear",
            "Rating",
            tails=8,
            if_low=_SCALE,
            if_high=_SCALE,
            unit_noise=0,
            kind="changed_column",
        ),
        Trend(
            "anonymous_share",
            "the share of rows with no user id",
            "share",
            tails=5,
            if_high="sign-in or the join that adds user ids is failing",
            kind="changed_column",
        ),
        Trend(
            "volume",
            "the number of events",
            "log",
            "Events",
            tails=4,
            if_low="part of the data is missing or late",
            floor=0.04,
            unit_noise=1,
            memory=7,
            kind="missing_events",
        ),
        Trend(
            "events_per_user",
            "the number of events for each user",
            "log",
            "Events",
            tails=5,
            if_low="some events are being lost",
            if_high="extra events are being logged, such as impressions or retries",
        ),
        *(
            Trend(
                f"window_{name}",
                f"the window's {title}",
                "linear",
                "Nats",
                0.25,
                5,
                if_low=_WINDOW,
                if_high=_WINDOW,
                memory=1,
                cumulative=True,
            )
            for name, title in (
                ("surprise", "mean Surprise"),
                ("surprise_spread", "spread of Surprise"),
                ("conditional_surprise", "mean Conditional Surprise"),
                ("conditional_surprise_spread", "spread of Conditional Surprise"),
            )
        ),
        Trend(
            "rmse_sc",
            "the dataset's RMSE_SC",
            "linear",
            "Ratio",
            tails=8,
            if_low="the window became more regular, as with copied or synthetic profiles",
            if_high="the window lost structure, as with noise in ratings or ids",
            floor=0.002,
            unit_noise=0,
            memory=3,
            cumulative=True,
        ),
        ACCURACY,
    )
}


def judge_trends(
    date: dt.date, readings: list[Reading], past: Verdicts, marks: Marks, settings: DriftSettings
) -> Judgement:
    """`past` holds earlier nights that were measured in the same way."""
    if date in marks.dates or settings.is_closed(date):
        why = "is marked" if date in marks.dates else "is a closed day"
        return Judgement(
            status="too_small",
            reason=f"{date} {why}, so it is measured but not judged.",
            readings=readings,
        )
    nights = {
        n: past[n]
        for n in sorted(past)
        if n < date and n not in marks.dates and not settings.is_closed(n)
    }
    new_normal = _new_normal(date, nights, marks, settings)
    history: dict[str, list[tuple[int, Reading]]] = defaultdict(list)
    for night, judgement in nights.items():
        accepted = new_normal and new_normal.since <= night <= new_normal.until
        forgiven = date - night > LEFT_OUT_FOR and _is_harmless(judgement)
        for reading in (reading for reading in judgement.readings if reading.name in TRENDS):
            if (
                judgement.status != "drift"
                or accepted
                or forgiven
                or TRENDS[reading.name].cumulative
            ):
                history[reading.key].append((night.toordinal(), reading))
    since = new_normal.since.toordinal() if new_normal else None

    def judge(reading: Reading) -> Reading:
        trend, baseline = TRENDS[reading.name], history[reading.key][-settings.baseline_nights :]
        if len(baseline) < settings.min_baseline_nights:
            return reading
        rate = settings.false_alarm_rate * PART_OF_BUDGET * trend.weight
        return judge_reading(trend, reading, date.toordinal(), baseline, since, rate)

    verdict = Judgement(
        status="ok", readings=[judge(reading) for reading in readings], new_normal=new_normal
    )
    if alerts := _alerts(verdict.readings):
        verdict.status, verdict.alerts, verdict.reason = "drift", alerts, alerts[0].message
        verdict.streak = len(_streak(nights, new_normal)) + 1
    elif all(reading.strength is None for reading in verdict.readings):
        needed = settings.min_baseline_nights
        there = max((len(history[r.key]) for r in readings), default=0)
        verdict.status = "warming_up"
        verdict.reason = (
            f"Drift needs {needed} earlier nights to compare with, and there are {there}."
        )
        if there >= needed:
            verdict.reason = "Drift is judged again from the second night of the new normal."
    return verdict


def incident_of(judgement: Judgement, date: dt.date) -> Incident:
    lead = judgement.alerts[0]
    return Incident(
        kind=TRENDS[lead.signal].kind,
        since=date,
        message=lead.message,
        cause=lead.cause,
        signals=[
            *dict.fromkeys([lead.signal, *(r.name for r in judgement.readings if r.drifting)])
        ],
        strength=judgement.strength,
        place="the whole window",
    )


def _alerts(readings: list[Reading]) -> list[Alert]:
    """One for the whole log, or one for each model."""
    drifting, alerts = [reading for reading in readings if reading.drifting], []
    for slice_ in dict.fromkeys(reading.slice for reading in drifting):
        moved = sorted(
            (r for r in drifting if r.slice == slice_), key=lambda r: [*TRENDS].index(r.name)
        )
        strongest = max(reading.strength or 0 for reading in moved)
        lead = next(r for r in moved if (r.strength or 0) >= LEADS_FROM * strongest)
        trend = TRENDS[lead.name]
        cause = str(trend.if_high if lead.value > (lead.expected or 0) else trend.if_low)
        where = f"For {slice_}" if slice_ else "In the whole log"
        message = f"{where}, {trend.movement(lead)}; most likely {cause}."
        alerts.append(Alert(signal=lead.name, slice=slice_, cause=cause, message=message))
    return alerts


def _is_harmless(judgement: Judgement) -> bool:
    return all(
        alert.signal in TRENDS and TRENDS[alert.signal].kind == "other"
        for alert in judgement.alerts
    )


def _streak(nights: Verdicts, new_normal: NewNormal | None) -> list[dt.date]:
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
    date: dt.date, nights: Verdicts, marks: Marks, settings: DriftSettings
) -> NewNormal | None:
    known = [
        each.new_normal
        for each in nights.values()
        if each.new_normal and each.new_normal.by == "time"
    ]
    known += [normal for normal in marks.new_normals if normal.since <= date]
    latest = max(known, key=lambda normal: (normal.until, normal.since), default=None)
    streak = _streak(nights, latest)
    if len(streak) >= settings.accept_after_nights and all(
        _is_harmless(nights[night]) for night in streak
    ):
        return NewNormal(since=streak[-1], until=streak[0], by="time")
    return latest

"""The signals of a log that is judged whole, because it has no nights."""

from recdq.digests.window import Window
from recdq.drift import detectors
from recdq.drift.panel import sampled_keys
from recdq.drift.results import Reading
from recdq.drift.traffic import Traffic
from recdq.settings import Settings


def read_whole_log(log: Window, settings: Settings) -> list[Reading]:
    """The counts are of every row, and the rest of a sample of users if the log is large."""
    everything = log.tonight()
    traffic = Traffic(log.rows(log.nights, sampled_keys(log)).in_order(), settings.timezone)
    values = {"volume": float(everything.sound)}
    if len(traffic.rows) >= settings.drift.min_events and traffic.users:
        tally = detectors.count(traffic)
        names = {
            "events_per_user": "per_user",
            "top_item_share": "top_item",
            "repeat_share": "repeats",
            "mean_rating": "rating",
        }
        values |= {name: float(tally[key][0]) for name, key in names.items() if key in tally}
        values["anonymous_share"] = 1 - everything.sound / everything.kept
    return [Reading(name=name, value=value, sample=traffic.users) for name, value in values.items()]

"""`trending`: vanilla's model, with a boost for the items that are gaining users."""

import numpy as np

from recdq.benchmark.protocols import DAY
from recdq.benchmark.recipes.base import Recipe, Variant, every_row
from recdq.benchmark.split import TrainingData
from recdq.events.coded import Events

HALF_LIVES = (4, 1, 1 / 4, 1 / 16)  # in lengths of the validation stretch
POWERS = (1, 2)
PRIOR_VISITS = 10  # added to both counts, so that a few visits do not make a trend
SHORTEST_HORIZON_DAYS = 1 / 24


def visits(events: Events) -> tuple[np.ndarray, np.ndarray]:
    """The item and time of each user's first event on an item in a day.

    Repeat purchases show a trend too, but one user's burst of clicks does not.
    """
    assert events.time is not None
    pair = events.user.astype(np.int64) * events.shape[1] + events.item
    order = np.lexsort((events.time, pair))
    pair, time = pair[order], events.time[order]
    first = np.append(True, (np.diff(pair) != 0) | (np.diff(time // DAY) != 0))
    return events.item[order][first], time[first]


def trend(item: np.ndarray, time: np.ndarray, items: int, half_life_days: float) -> np.ndarray:
    """Each item's count with older visits fading, over what it would be at the log's own pace."""
    weights = 0.5 ** ((time.max() - time) / (half_life_days * DAY))
    faded, plain = (np.bincount(item, each, items) for each in (weights, None))
    return ((faded + PRIOR_VISITS) / (plain * weights.mean() + PRIOR_VISITS)).astype(np.float32)


def _variants(data: TrainingData, *_: object) -> list[Variant]:
    assert data.events is not None
    rows, (item, time) = every_row(data), visits(data.events)
    half_lives = [max(data.horizon, SHORTEST_HORIZON_DAYS) * part for part in HALF_LIVES]
    trends = [(days, trend(item, time, len(data.item_ids), days)) for days in half_lives]
    return [Variant(rows, choice="no boost")] + [
        Variant(
            rows,
            boost=rise**power,
            choice=f"half-life of {float(f'{days:.2g}'):g} days, power {power:g}",
        )
        for power in POWERS
        for days, rise in trends
    ]


RECIPES = {
    "trending": Recipe(_variants, needs_times=True, needs_time_cut=True, tuned_as_vanilla=True)
}

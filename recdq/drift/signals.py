"""What each signal means and how it is judged. `readings.py` measures them."""

from dataclasses import dataclass
from typing import Literal

Scale = Literal["linear", "log", "share"]


@dataclass(frozen=True)
class Signal:
    name: str
    title: str
    family: Literal["coherence", "complexity", "traffic", "accuracy"]
    scale: Scale
    if_low: str | None = None  # the likely cause; None when that direction is no incident
    if_high: str | None = None
    # On the signal's scale, its noise is never taken to be less than `floor`, so that a huge,
    # steady log does not alarm on trifles, nor less than `unit_noise` over the root of its sample.
    floor: float = 0.02
    unit_noise: float = 0.5
    memory: int = 10  # recent nights whose median is the current level
    # A slow slide in this signal is an incident too, so it is held to its last five weeks' level.
    anchored: bool = False
    # A change stays in the window, so the step is the incident and the next night starts there.
    cumulative: bool = False
    # Degrees of freedom of its errors' t-distribution: lower for signals that one customer or one
    # holiday can throw. And its part of the night's budget of false alarms.
    tails: float = 5
    weight: float = 1


_SWAPPED = "events were filed under the wrong users, or item ids changed meaning"
_WINDOW = "the window's users or catalogue changed, or older days were rewritten"

# A signal that names its cause more surely stands earlier, and leads the alert.
SIGNALS = {
    signal.name: signal
    for signal in (
        Signal(
            "repeat_share",
            "the share of events that repeat another exactly",
            "traffic",
            "share",
            if_high="events were loaded or sent twice",
            unit_noise=0.35,
        ),
        Signal(
            "random_pick_share",
            "the share of entries from accounts that pick items at random",
            "traffic",
            "share",
            if_high="bots or test accounts are in the log",
            floor=0.055,
            unit_noise=1,
            weight=2,
        ),
        Signal(
            "unknown_item_share",
            "the share of events on items with no history",
            "traffic",
            "share",
            if_high="item ids changed form, or a new catalogue was launched",
            unit_noise=0.35,
        ),
        Signal(
            "top_item_share",
            "the most popular item's share of events",
            "traffic",
            "share",
            if_high="one item was promoted, or is being logged as a default",
            unit_noise=0.35,
        ),
        Signal(
            "mean_rating",
            "the mean rating",
            "traffic",
            "linear",
            if_low="the rating scale or the rating widget changed",
            if_high="the rating scale or the rating widget changed",
            unit_noise=0,
            tails=8,
        ),
        Signal(
            "anonymous_share",
            "the share of rows with no user id",
            "traffic",
            "share",
            if_high="sign-in or the join that adds user ids is failing",
        ),
        Signal(
            "unknown_user_share",
            "the share of events from users with no history",
            "traffic",
            "share",
            if_high="user ids changed form, or bots or a campaign brought new accounts",
            unit_noise=0.7,
            weight=2,
        ),
        Signal(
            "events_per_user",
            "the number of events for each user",
            "traffic",
            "log",
            if_low="some events are being lost",
            if_high="extra events are being logged, such as impressions or retries",
            floor=0.02,
        ),
        Signal(
            "popularity_match",
            "the match of items' popularity with their past",
            "coherence",
            "linear",
            if_low="item ids changed meaning, or what is on show changed sharply",
            unit_noise=0,
            tails=8,
            weight=3,
        ),
        Signal(
            "fresh_surprise",
            "tonight's Surprise",
            "coherence",
            "linear",
            if_low="traffic narrowed to popular items, as when a fallback list is served",
            if_high="item ids changed meaning, or traffic moved to obscure items",
            unit_noise=0,
            tails=8,
        ),
        Signal(
            "history_match",
            "history match",
            "coherence",
            "linear",
            if_low=_SWAPPED,
            floor=0.004,
            unit_noise=0.15,
            anchored=True,
            tails=40,
            weight=12,
        ),
        Signal(
            "history_affinity",
            "history affinity",
            "coherence",
            "linear",
            if_low=_SWAPPED,
            unit_noise=0,
            tails=6,
        ),
        Signal(
            "fresh_conditional_surprise",
            "tonight's Conditional Surprise",
            "coherence",
            "linear",
            if_high=_SWAPPED,
            unit_noise=0,
            tails=8,
        ),
        Signal(
            "unseen_pair_share",
            "the share of item pairs never seen together",
            "coherence",
            "share",
            if_high=_SWAPPED,
            floor=0.08,
            tails=8,
        ),
        Signal(
            "volume",
            "the number of events",
            "traffic",
            "log",
            if_low="part of the data is missing or late",
            if_high="a campaign, bots or a second load added traffic",
            floor=0.04,
            unit_noise=1,
            memory=7,
            tails=4,
        ),
        *(
            Signal(
                f"window_{name}",
                f"the window's {title}",
                "coherence",
                "linear",
                if_low=_WINDOW,
                if_high=_WINDOW,
                memory=1,
                cumulative=True,
                weight=0.25,
            )
            for name, title in (
                ("surprise", "mean Surprise"),
                ("surprise_spread", "spread of Surprise"),
                ("conditional_surprise", "mean Conditional Surprise"),
                ("conditional_surprise_spread", "spread of Conditional Surprise"),
            )
        ),
        Signal(
            "rmse_sc",
            "the dataset's RMSE_SC",
            "complexity",
            "linear",
            if_low="the window became more regular, as with copied or synthetic profiles",
            if_high="the window lost structure, as with noise in ratings or ids",
            floor=0.002,
            unit_noise=0,
            memory=3,
            cumulative=True,
            tails=8,
        ),
    )
}

# Judged once the benchmark has run, apart from the night's status.
ACCURACY = Signal(
    "vanilla_ndcg",
    "vanilla's NDCG@10",
    "accuracy",
    "log",
    if_low="the data became harder to predict, or the model's settings no longer suit it",
    floor=0.02,
    unit_noise=1,
    anchored=True,
    tails=8,
)
ALL_SIGNALS = SIGNALS | {ACCURACY.name: ACCURACY}

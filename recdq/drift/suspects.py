"""The users and items to look at first when a signal drifts."""

import numpy as np
import pyarrow as pa

from recdq.drift.readings import MIN_USERS, Tonight, Traffic
from recdq.drift.results import Alert
from recdq.measures.fresh import History
from recdq.settings import Settings

LISTED = 20
SCHEMA = pa.schema(
    dict.fromkeys(("signal", "slice", "kind", "id", "why"), pa.string()) | {"value": pa.float64()}
)
Ranking = tuple[str, np.ndarray]  # why, and a value for each code; only those above 0 are listed


def find_suspects(
    alerts: list[Alert], traffic: Traffic, history: History | None, settings: Settings
) -> pa.Table:
    slices = traffic.largest_slices(settings.drift.max_slices)
    rows = []
    for alert in alerts:
        member = slices[alert.slice] if alert.slice else np.ones(len(traffic.events), bool)
        tonight = Tonight(traffic.events.take(member & traffic.is_tonight), history, settings.seed)
        before = traffic.events.take(member & ~traffic.is_tonight)
        for kind, rank in (("user", _users), ("item", _items)):
            ids = getattr(traffic.events, f"{kind}_ids")
            past = np.bincount(getattr(before, kind), minlength=len(ids))
            if len(tonight.events):
                why, values = rank(alert.signal, tonight, past / max(past.sum(), 1))
            else:
                why, values = "events before tonight, and none tonight", past
            rows += [
                (alert.signal, alert.slice, kind, ids[code].as_py(), why, float(values[code]))
                for code in np.argsort(-values, kind="stable")[:LISTED]
                if values[code] > 0
            ]
    return pa.Table.from_pylist([dict(zip(SCHEMA.names, row, strict=True)) for row in rows], SCHEMA)


def _users(signal: str, tonight: Tonight, usual_share: np.ndarray) -> Ranking:
    history = tonight.history
    if history and signal == "random_pick_share":
        return "items picked at random", tonight.random_picks
    if history and signal == "unknown_user_share":
        return "events, with no history", tonight.user_events * (history.lengths == 0)
    if history and signal in _ABOUT_HISTORIES and len(tonight.returning) >= MIN_USERS:
        misfit = np.zeros(len(usual_share))
        misfit[tonight.returning] = 1 - tonight.fresh.match
        return "share of other users' histories that fit their night better", misfit
    return "events tonight", tonight.user_events


def _items(signal: str, tonight: Tonight, usual_share: np.ndarray) -> Ranking:
    history = tonight.history
    if history and signal == "unknown_item_share":
        return "events, with no history", tonight.item_events * (history.counts == 0)
    if history and signal.startswith("history") and len(tonight.returning) >= MIN_USERS:
        items = tonight.entries[tonight.returning].indices
        misfit = np.bincount(items, -tonight.fresh.entry_affinity, len(usual_share))
        return "summed misfit with its users' histories", misfit * (history.counts > 0)
    usual = usual_share * len(tonight.events)
    change = np.abs(tonight.item_events - usual) / np.sqrt(usual + 1)
    return "standard deviations from its usual share of events", change


_ABOUT_HISTORIES = (
    "history_match",
    "history_affinity",
    "popularity_match",
    "fresh_conditional_surprise",
    "unseen_pair_share",
)

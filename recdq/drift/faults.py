"""Faults to plant in a copy of a night. Strength is the share of the night that each touches."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from recdq.drift.readings import Traffic

Rng = np.random.Generator
BOTS = 3


@dataclass(frozen=True)
class Fault:
    description: str
    strengths: tuple[float, ...]
    # None when the log lacks what the fault needs, such as ratings.
    plant: Callable[[Traffic, float, Rng], Traffic | None]


def _changed(traffic: Traffic, **columns: object) -> Traffic:
    return replace(traffic, events=replace(traffic.events, **columns))  # type: ignore[arg-type]


def _some(values: np.ndarray, share: float, rng: Rng) -> np.ndarray:
    return rng.permutation(values)[: round(share * len(values))]


def _recode(traffic: Traffic, role: str, old: np.ndarray, new: np.ndarray) -> Traffic:
    codes = getattr(traffic.events, role)
    mapping = np.arange(len(getattr(traffic.events, f"{role}_ids")), dtype=np.int32)
    mapping[old] = new
    return _changed(traffic, **{role: np.where(traffic.is_tonight, mapping[codes], codes)})


def _with_new_ids(traffic: Traffic, role: str, count: int) -> tuple[Traffic, np.ndarray]:
    ids = getattr(traffic.events, f"{role}_ids")
    added = pa.array([f"planted-{role}-{n}" for n in range(count)], ids.type)
    grown = _changed(traffic, **{f"{role}_ids": pa.concat_arrays([ids, added])})
    return grown, len(ids) + np.arange(count, dtype=np.int32)


def _with_copies(traffic: Traffic, share: float, rng: Rng) -> tuple[Traffic, np.ndarray]:
    """A share of tonight's events again, and a mask of the copies."""
    events = len(traffic.events)
    copies = _some(np.flatnonzero(traffic.is_tonight), share, rng)
    grown = traffic.take(np.concatenate((np.arange(events), copies)))
    return grown, np.arange(len(grown.events)) >= events


def swap_users(traffic: Traffic, share: float, rng: Rng) -> Traffic:
    # Passing nights round among tonight's own users leaves every column's distribution as it was.
    users = _some(np.unique(traffic.events.user[traffic.is_tonight]), share, rng)
    return _recode(traffic, "user", users, np.roll(users, 1))


def rekey_items(traffic: Traffic, share: float, rng: Rng) -> Traffic:
    items = _some(np.arange(traffic.events.shape[1]), share, rng)
    return _recode(traffic, "item", items, np.roll(items, 1))


def rename_items(traffic: Traffic, share: float, rng: Rng) -> Traffic:
    items = _some(np.arange(traffic.events.shape[1]), share, rng)
    traffic, new = _with_new_ids(traffic, "item", len(items))
    return _recode(traffic, "item", items, new)


def add_bots(traffic: Traffic, share: float, rng: Rng) -> Traffic:
    traffic, bots = _with_new_ids(traffic, "user", BOTS)
    traffic, added = _with_copies(traffic, share / (1 - share), rng)
    events = traffic.events
    user, item = events.user.copy(), events.item.copy()
    user[added] = rng.choice(bots, added.sum())
    item[added] = rng.integers(events.shape[1], size=added.sum())
    return _changed(traffic, user=user, item=item)


def duplicate_events(traffic: Traffic, share: float, rng: Rng) -> Traffic:
    return _with_copies(traffic, share, rng)[0]


def lose_events(traffic: Traffic, share: float, rng: Rng) -> Traffic:
    lost = traffic.is_tonight & (rng.random(len(traffic.events)) < share)
    anonymous = round(traffic.anonymous * (1 - share))
    return replace(traffic.take(np.flatnonzero(~lost)), anonymous=anonymous)


def lose_slice(traffic: Traffic, share: float, rng: Rng) -> Traffic | None:
    """The second largest, since losing the largest is little different from losing the night."""
    if len(slices := list(traffic.largest_slices(2).values())) < 2:
        return None
    lost = slices[1] & traffic.is_tonight & (rng.random(len(traffic.events)) < share)
    return traffic.take(np.flatnonzero(~lost))


def spike_item(traffic: Traffic, share: float, rng: Rng) -> Traffic:
    traffic, added = _with_copies(traffic, share / (1 - share), rng)
    events = traffic.events
    time = (
        None if events.time is None else events.time + added * rng.integers(10**6, size=len(added))
    )
    item = np.where(added, np.int32(rng.integers(events.shape[1])), events.item)
    return _changed(traffic, item=item, time=time)


def halve_ratings(traffic: Traffic, share: float, rng: Rng) -> Traffic | None:
    """A scale that grows fails validation. One that shrinks stays inside the rating range."""
    events = traffic.events
    if events.rating is None:
        return None
    users = _some(np.unique(events.user[traffic.is_tonight]), share, rng)
    changed = traffic.is_tonight & np.isin(events.user, users)
    return _changed(traffic, rating=np.where(changed, events.rating / 2, events.rating))


FAULTS = {
    "swapped-users": Fault("users' events filed under other users", (0.2, 0.5, 1), swap_users),
    "rekeyed-items": Fault("items given other items' ids", (0.1, 0.3, 1), rekey_items),
    "renamed-items": Fault("items given new ids", (0.1, 0.3, 1), rename_items),
    "bots": Fault("three new accounts picking random items", (0.05, 0.1, 0.3), add_bots),
    "duplicates": Fault("events sent twice", (0.1, 0.3, 0.7), duplicate_events),
    "lost-events": Fault("events lost at random", (0.3, 0.5, 0.8), lose_events),
    "lost-slice": Fault("the second largest slice lost", (0.5, 1), lose_slice),
    "popularity-spike": Fault("extra events on one item", (0.05, 0.1, 0.3), spike_item),
    "rating-scale": Fault("users' ratings halved", (0.3, 1), halve_ratings),
}

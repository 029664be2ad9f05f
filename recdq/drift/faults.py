"""Incidents to plant in a copy of a night. A size is the share of the night that one touches."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recdq.digests.rows import Rows, recode
from recdq.drift.planting import Ground, InapplicableError, Planted
from recdq.drift.results import Incident, Kind
from recdq.drift.traffic import MINUTE, Value
from recdq.events.times import DAY_MICROSECONDS
from recdq.events.watch import FORMS, MISSING, SMALLEST, value_codes
from recdq.sources.files import to_date


def _names(*values: Value) -> Callable[[Incident], bool]:
    return lambda incident: all(
        value.label in incident.where.get(value.column, ()) for value in values
    )


def _minutes(clock: str) -> int:
    return 60 * int(clock[:2]) + int(clock[3:])


def _without(ground: Ground, start: float, end: float) -> Planted:
    """The place is right if it is within an hour of the last and the next event."""
    clock = ground.clock
    lost = (clock >= start) & (clock < end)
    before = clock[clock < start].max(initial=0)
    after = clock[clock >= end].min(initial=DAY_MICROSECONDS)

    def is_place(incident: Incident) -> bool:
        first, last = (_minutes(each) * MINUTE for each in incident.hours or ("99:00", "99:00"))
        hour, resumed = 60 * MINUTE, min(end, clock.max())
        return bool(
            before - hour <= first <= start + hour and resumed - hour <= last <= after + hour
        )

    return Planted(ground.rows.take(~lost), is_place=is_place)


def stop_feed(ground: Ground, share: float) -> Planted:
    return _without(ground, np.quantile(ground.clock, 1 - share), DAY_MICROSECONDS)


def cut_out(ground: Ground, share: float) -> Planted:
    start = ground.rng.uniform(0.1, 0.9 - share)
    return _without(ground, *np.quantile(ground.clock, [start, start + share]))


def lose_at_random(ground: Ground, share: float) -> Planted:
    return Planted(ground.rows.take(ground.rng.random(len(ground.rows)) >= share))


def lose_platform(ground: Ground, share: float) -> Planted:
    value, inside = ground.platform(share)
    return Planted(ground.rows.take(~inside), is_place=_names(value))


def lose_type_on_platform(ground: Ground, share: float) -> Planted:
    (platform, on_it), (event, of_it) = ground.platform(share), ground.event_type(0.15)
    return Planted(ground.rows.take(~(on_it & of_it)), is_place=_names(platform, event))


def shift_times(ground: Ground, share: float) -> Planted:
    """Events that pass midnight leave the night."""
    shift = round(24 * share) * 60 * MINUTE * ground.rng.choice([-1, 1])
    stays = (ground.clock + shift >= 0) & (ground.clock + shift < DAY_MICROSECONDS)
    rows = replace(ground.rows, time=ground.rows.time + shift).take(stays)
    return Planted(
        rows, is_place=lambda found: abs((found.shift_hours or 0) - shift / MINUTE / 60) <= 1
    )


def truncate_times(ground: Ground, share: float) -> Planted:
    chosen = np.isin(ground.rows.user, ground.users(share)) | (share == 1)
    return Planted(replace(ground.rows, time=ground.rows.time - ground.clock * chosen), chosen)


def retry(ground: Ground, share: float) -> Planted:
    value, inside = ground.platform(share)
    again = ground.rows.take(inside & (ground.clock < DAY_MICROSECONDS - 10**6))
    assert again.time is not None
    return ground.adding(replace(again, time=again.time + 10**6), _names(value))


def load_twice(ground: Ground, share: float) -> Planted:
    return ground.adding(ground.rows.take(ground.some(np.arange(len(ground.rows)), share)))


def replay_yesterday(ground: Ground, share: float) -> Planted:
    night = int(ground.history.night.max(initial=0))
    old = ground.case.earlier_rows(night)
    old = old.take((old.user_keys() >> np.uint64(8) & np.uint64(255)) < 256 * share)
    days = ground.case.day - night
    time = None if old.time is None else old.time + days * DAY_MICROSECONDS
    return ground.adding(replace(old, time=time, night=old.night + days))


def merge_users(ground: Ground, share: float) -> Planted:
    chosen = np.isin(ground.rows.user, ground.users(share))
    one = ground.new_accounts(1).take(np.zeros(chosen.sum(), int))
    return Planted(
        ground.renamed(ground.rows, "user", chosen, one), chosen, lambda found: found.accounts == 1
    )


def _prefixed(ground: Ground, role: str, value: Value, chosen: np.ndarray) -> Planted:
    text = getattr(ground.rows, f"{role}s").text.take(getattr(ground.rows, role)[chosen])
    rows = ground.renamed(ground.rows, role, chosen, pc.binary_join_element_wise("app_", text, ""))
    return Planted(rows, chosen, _names(value) if value.column else Planted.is_place)


def _platform_or_users(ground: Ground, share: float, names: str) -> tuple[Value, np.ndarray]:
    try:
        return ground.value(share, names, True)
    except InapplicableError:
        return Value("", MISSING, None), np.isin(ground.rows.user, ground.users(share))


def prefix_users(ground: Ground, share: float) -> Planted:
    value, inside = _platform_or_users(ground, share, "platform")
    return _prefixed(ground, "user", value, inside & ground.case.tonight.known)


def prefix_items(ground: Ground, share: float) -> Planted:
    """Some users get a new version of the app, if the log has versions."""
    rows, chosen = ground.rows, np.isin(ground.rows.user, ground.users(share))
    if not (name := next((name for name in rows.columns if "version" in name.lower()), None)):
        return _prefixed(ground, "item", Value("", MISSING, None), chosen)
    value = Value(name, int(value_codes(pa.array(["99.1.0"]), 0)[0]), "99.1.0")
    planted = _prefixed(ground, "item", value, chosen)
    return replace(planted, rows=_with_value(planted.rows, value, chosen))


def _with_value(rows: Rows, value: Value, chosen: np.ndarray) -> Rows:
    codes = np.where(chosen, np.int32(value.code), rows.columns[value.column])
    labels = rows.labels[value.column] | ({value.code: value.label} if value.label else {})
    return replace(
        rows,
        columns=rows.columns | {value.column: codes},
        labels=rows.labels | {value.column: labels},
    )


def rekey_items(ground: Ground, share: float) -> Planted:
    rows, catalogue = ground.rows, ground.history.items.text
    catalogue = catalogue.take(np.unique(ground.history.item))
    moved = ground.some(np.arange(len(rows.items)), share)
    chosen = np.isin(rows.item, moved)
    other = ground.rng.integers(len(catalogue), size=len(rows.items))
    return Planted(
        ground.renamed(rows, "item", chosen, catalogue.take(other[rows.item[chosen]])), chosen
    )


def swap_users(ground: Ground, share: float) -> Planted:
    """Passing nights round among tonight's own users leaves every column's mix as it was."""
    users, table = ground.users(share), np.arange(len(ground.rows.users))
    table[users] = np.roll(users, 1)
    return Planted(
        replace(ground.rows, user=recode(ground.rows.user, table)), np.isin(ground.rows.user, users)
    )


def shuffle_users(ground: Ground, share: float) -> Planted:
    chosen = np.isin(ground.rows.user, ground.users(share))
    user = ground.rows.user.copy()
    user[chosen] = ground.rng.permutation(user[chosen])
    return Planted(replace(ground.rows, user=user), chosen)


def add_bots(ground: Ground, share: float) -> Planted:
    catalogue = np.unique(ground.history.item)
    picks = ground.rng.choice(catalogue, max(round(share * len(ground.rows)), 4))
    rows = ground.accounts_picking(4, ground.history.items.text.take(picks))
    return ground.adding(rows, lambda found: 3 <= found.accounts <= 6)


def shill(ground: Ground, share: float) -> Planted:
    """New accounts, `share` of the night's, each pick one item and four best sellers."""
    accounts, past = max(round(share * ground.case.tonight.users), 3), ground.history
    counts = np.bincount(past.item)
    best, pushed = np.argsort(-counts)[:50], ground.rng.choice(np.flatnonzero(counts))
    picks = np.append(np.full(accounts, pushed), ground.rng.choice(best, 4 * accounts))
    rows = ground.accounts_picking(accounts, past.items.text.take(picks))
    if rows.time is not None:
        rows = replace(
            rows, time=np.tile(rows.time[:accounts], 5) + np.arange(len(rows)) // accounts
        )
    item = Value(ground.case.names["item"], 0, past.items.text[pushed].as_py())
    return ground.adding(rows, lambda found: _names(item)(found) and found.accounts >= accounts / 2)


def spike_items(ground: Ground, share: float) -> Planted:
    past = ground.history
    items = past.items.text.take(ground.rng.choice(np.unique(past.item), 10, replace=False))
    chosen = ground.rng.random(len(ground.rows)) < share
    rows = ground.renamed(
        ground.rows, "item", chosen, items.take(ground.rng.integers(10, size=chosen.sum()))
    )
    column = ground.case.names["item"]
    return Planted(
        rows,
        chosen,
        lambda found: len(set(items.to_pylist()) & set(found.where.get(column, ()))) >= 7,
    )


def empty_column(ground: Ground, share: float) -> Planted:
    filled = sorted(
        name for name, codes in ground.rows.columns.items() if np.mean(codes != MISSING) > 0.5
    )
    if not filled:
        raise InapplicableError
    name = ground.rng.choice(filled)
    chosen = np.isin(ground.rows.user, ground.users(share)) | (share == 1)
    return Planted(
        _with_value(ground.rows, Value(name, MISSING, None), chosen),
        chosen,
        lambda found: name in found.where,
    )


def rename_type(ground: Ground, share: float) -> Planted:
    value, inside = ground.event_type(share)
    new = Value(value.column, int(value_codes(pa.array(["renamed"]), 0)[0]), "renamed")
    return Planted(
        _with_value(ground.rows, new, inside), inside, lambda found: value.column in found.where
    )


def price_in_cents(ground: Ground, share: float) -> Planted:
    rows = ground.rows
    priced = [n for n in rows.columns if any(w in n.lower() for w in ("price", "value", "amount"))]
    if not priced:
        raise InapplicableError
    codes, chosen = rows.columns[priced[0]], np.isin(rows.user, ground.users(share)) | (share == 1)
    grown = (codes % FORMS >= SMALLEST) & (codes % FORMS < FORMS - 14) & chosen
    columns = rows.columns | {priced[0]: codes + np.int32(13) * grown}  # √2¹³ is about 100
    return Planted(replace(rows, columns=columns), chosen, lambda found: priced[0] in found.where)


def delete_days(ground: Ground, share: float) -> Planted:
    having = [day for day, rows in ground.case.window_rows.items() if rows][1:-1]
    count = max(round(share * ground.case.settings.window_days), 1)
    if len(having) < count:
        raise InapplicableError
    days = having[(first := ground.rng.integers(len(having) - count + 1)) : first + count]
    return Planted(
        ground.rows,
        lost_days=days,
        is_place=lambda found: set(map(to_date, days)) <= set(found.days),
    )


@dataclass(frozen=True)
class Fault:
    description: str
    kinds: tuple[Kind, ...]
    sizes: tuple[float, ...]  # rising
    usual_size: float
    plant: Callable[[Ground, float], Planted]


_MISSING: tuple[Kind] = ("missing_events",)
FAULTS = {
    "stopped-feed": Fault(
        "the end of the day is absent", _MISSING, (0.05, 0.15, 0.4), 0.4, stop_feed
    ),
    "outage": Fault(
        "a stretch of the day is absent", _MISSING, (0.05, 0.1, 0.25, 0.5), 0.25, cut_out
    ),
    "lost-events": Fault(
        "events are lost at random", _MISSING, (0.3, 0.5, 0.7), 0.7, lose_at_random
    ),
    "lost-slice": Fault("a platform vanishes", _MISSING, (0.05, 0.2), 0.2, lose_platform),
    "lost-type": Fault(
        "an event type stops on one platform", _MISSING, (0.2, 0.5), 0.2, lose_type_on_platform
    ),
    "deleted-days": Fault("earlier days are deleted", _MISSING, (0.01, 0.055), 0.055, delete_days),
    "shifted-times": Fault(
        "times are hours off", ("shifted_times",), (2 / 24, 5 / 24), 5 / 24, shift_times
    ),
    "truncated-times": Fault(
        "times are truncated to midnight", ("shifted_times",), (0.1, 0.3, 1), 1, truncate_times
    ),
    "retries": Fault(
        "a platform sends everything again a second later",
        ("duplicate_events",),
        (0.05, 0.2),
        0.2,
        retry,
    ),
    "duplicates": Fault(
        "events are loaded twice", ("duplicate_events",), (0.05, 0.1, 0.3), 0.3, load_twice
    ),
    "replayed-day": Fault(
        "yesterday's rows are loaded under today's date",
        ("duplicate_events",),
        (0.1, 0.3, 1),
        1,
        replay_yesterday,
    ),
    "placeholder-id": Fault(
        "users appear under one new id", ("placeholder_id",), (0.03, 0.125, 0.3), 0.125, merge_users
    ),
    "renamed-users": Fault(
        "a platform's user ids gain a prefix", ("changed_user_ids",), (0.05, 0.2), 0.2, prefix_users
    ),
    "renamed-items": Fault(
        "a new app version prefixes item ids", ("changed_item_ids",), (0.05, 0.2), 0.2, prefix_items
    ),
    "rekeyed-items": Fault(
        "items get other items' ids", ("changed_item_ids",), (0.1, 0.3, 1), 0.3, rekey_items
    ),
    "swapped-users": Fault(
        "users' events are filed under other users",
        ("wrong_users",),
        (0.05, 0.2, 0.5, 1),
        0.2,
        swap_users,
    ),
    "shuffled-users": Fault(
        "user or session ids are shuffled among rows", ("wrong_users",), (0.2, 1), 1, shuffle_users
    ),
    "bots": Fault("four new accounts pick at random", ("bots",), (0.03, 0.1, 0.3), 0.1, add_bots),
    "popularity-spike": Fault(
        "ten items take the clicks", ("item_spike",), (0.1, 0.2, 0.5), 0.2, spike_items
    ),
    "shilling": Fault("new accounts push one item", ("item_spike", "bots"), (0.1, 0.3), 0.3, shill),
    "empty-column": Fault("a column is empty", ("changed_column",), (0.1, 0.3, 1), 1, empty_column),
    "renamed-type": Fault(
        "an event type is renamed", ("changed_column",), (0.15, 0.6), 0.15, rename_type
    ),
    "price-unit": Fault("prices are in cents", ("changed_column",), (0.2, 1), 1, price_in_cents),
}

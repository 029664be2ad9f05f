"""Shards: the events of a range of user keys, which are loaded and worked on one at a time."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from recdq.events.coded import Events
from recdq.events.keys import id_keys

SHARD_ROWS = 6_000_000

Loader = Callable[[], Events]


def cut_into_shards(events: Events, count: int | None = None) -> list[Loader]:
    """Loaders for events that are already in memory, as a night would cut the same rows."""
    count = count or max(-(-len(events) // SHARD_ROWS), 1)
    by_key = np.argsort(id_keys(events.user_ids), kind="stable")
    place = np.empty(len(by_key), np.int32)
    place[by_key] = np.arange(len(by_key))
    loaders: list[Loader] = []
    for users in np.array_split(by_key, count):
        first = place[users[0]] if len(users) else 0
        user = place[events.user] - first
        own = replace(events, user=user, user_ids=events.user_ids.take(users))
        loaders.append(partial(replace, own.take((user >= 0) & (user < len(users)))))
    return loaders

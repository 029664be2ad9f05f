"""Which rows train, validate and test. No outcome depends on row order or on how ids sort."""

from hashlib import blake2b
from itertools import pairwise

import numba
import numpy as np
import pyarrow as pa

from recdq.errors import TooSmallError
from recdq.events.coded import PARTS
from recdq.runtime.machine import cores, in_threads

TRAIN, VALIDATION, TEST = range(len(PARTS))
WEEK = 7
# The share of events that a held-out stretch aims for, and the range that it may have.
HELD_OUT_SHARE, HELD_OUT_RANGE = 0.1, (0.04, 0.2)


def hash_ids(ids: pa.Array, salt: str) -> np.ndarray:
    key = salt.encode()
    digests = (blake2b(i.encode(), digest_size=8, salt=key).digest() for i in ids.to_pylist())
    return np.frombuffer(b"".join(digests), "<u8")


def scramble(hashes: np.ndarray, seed: int = 0) -> np.ndarray:
    """SplitMix64's output function: another seed gives an unrelated order."""
    mixed = hashes + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


def place_in_user(user: np.ndarray, key: np.ndarray, ties: np.ndarray) -> np.ndarray:
    """Each row's place among its user's rows, from 0, by `key`, then `ties`. `user` is sorted."""
    place = np.empty(len(user), np.int32)
    cuts = np.searchsorted(user, user[:: len(user) // cores() + 1])
    parts = [slice(*span) for span in pairwise([*cuts, len(user)])]
    in_threads(lambda rows: _place(user[rows], key[rows], ties[rows], place[rows]), parts)
    return place


@numba.njit(nogil=True, cache=True)
def _place(user: np.ndarray, key: np.ndarray, ties: np.ndarray, place: np.ndarray) -> None:
    start = 0
    for stop in range(1, len(user) + 1):
        if stop == len(user) or user[stop] != user[start]:
            rows = start + np.argsort(ties[start:stop], kind="mergesort")
            for nth, row in enumerate(rows[np.argsort(key[rows], kind="mergesort")]):
                place[row] = nth
            start = stop


def hold_out(
    user: np.ndarray, place: np.ndarray, eligible: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """Each row's part: a user's first `sizes` eligible rows test and the next as many validate.

    Rows that are not eligible go with the stretch that they lie in, so where `place` counts back
    in time, no training row of a user is later than a held-out one.
    """
    owner, spot = user[eligible], place[eligible]
    nth = place_in_user(owner, spot, spot)
    part = np.full(len(user), TRAIN, np.int8)
    for held_out, stretches in ((VALIDATION, 2), (TEST, 1)):
        is_last = nth == stretches * sizes[owner] - 1
        last_place = np.full(len(sizes), -1)
        last_place[owner[is_last]] = spot[is_last]
        part[place <= last_place[user]] = held_out
    return part


def cut_by_time(time: np.ndarray, day: np.ndarray, days: int | None) -> np.ndarray:
    """Each event's part: the last stretch tests and the one before it validates."""
    part = np.full(len(time), TRAIN, np.int8)
    for held_out in (TEST, VALIDATION):
        rest = np.flatnonzero(part == TRAIN)
        last = _last_stretch(time[rest], day[rest], days)
        if last.all():
            fix = "lower benchmark.test_days" if days else "set benchmark.protocol to random"
            raise TooSmallError(
                f"The time cut leaves no events to train on; {fix}, or use a longer window."
            )
        part[rest[last]] = held_out
    return part


def _last_stretch(time: np.ndarray, day: np.ndarray, days: int | None) -> np.ndarray:
    """A week where that is a fair share, as it is in most nightly windows; else about a tenth."""
    last = day > day.max() - (days or WEEK)
    if days:
        return last
    for clock in (day, time):
        if HELD_OUT_RANGE[0] <= last.mean() <= HELD_OUT_RANGE[1]:
            break
        nth = int((1 - HELD_OUT_SHARE) * len(clock))
        tick = np.partition(clock, nth)[nth]
        proper = [mask for mask in (clock >= tick, clock > tick) if 0 < mask.sum() < len(mask)]
        last = min(proper, key=lambda mask: abs(mask.mean() - HELD_OUT_SHARE), default=last)
    return last

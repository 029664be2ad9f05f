"""A table of `user`, `item` and `rank` as a row of items for each user."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recdq.benchmark.metrics import LIST_LENGTH
from recdq.errors import InputError
from recdq.events.coded import renumber

EMPTY = -1


@dataclass(frozen=True)
class RankedLists:
    """Arrays with a row for each of `user_ids`, and an empty last row for users with no list."""

    user_ids: pa.Array
    item_ids: pa.Array
    top: np.ndarray  # places in `item_ids`, by rank. A gap stays empty, and so does a repeat.
    lengths: np.ndarray  # however long the list is
    repeats: np.ndarray  # items that were dropped from `top`, because they stand higher too
    has_tie: np.ndarray  # two items at one rank

    @classmethod
    def of(cls, lists: pa.Table) -> Self:
        if not lists.num_rows:
            raise InputError("The lists have no rows.")
        (user, user_ids), (item, item_ids), (rank, ranks) = (
            _coded(lists, name) for name in ("user", "item", "rank")
        )
        rows, place = len(user_ids) + 1, _places(ranks)[rank]
        lengths = np.bincount(user, minlength=rows)
        if not (judged := place < LIST_LENGTH).all():
            user, item, place = user[judged], item[judged], place[judged]
        top = np.full((rows, LIST_LENGTH), EMPTY, np.int32)
        top[user, place] = item
        filled = np.count_nonzero(top != EMPTY, axis=1)
        has_tie = filled < np.bincount(user, minlength=rows)
        _empty_repeats(top)
        repeats = filled - np.count_nonzero(top != EMPTY, axis=1)
        return cls(user_ids, item_ids, top, lengths, repeats, has_tie)

    def rows_of(self, user_ids: pa.Array) -> np.ndarray:
        """Each of these users' rows, which is -1 for one with no list."""
        rows = places_in(self.user_ids, user_ids)
        _require_a_match(rows, "user", self.user_ids)
        if (tied := np.flatnonzero(self.has_tie[rows])).size:
            user = user_ids[tied[0]].as_py()
            raise InputError(
                f"User {user!r} has two items at one rank; give one list for each user."
            )
        return rows

    def item_codes(self, item_ids: pa.Array) -> np.ndarray:
        """What turns `top` into places in these ids. An item that they lack becomes empty."""
        codes = places_in(item_ids, self.item_ids)
        _require_a_match(codes, "item", self.item_ids)
        return np.append(codes, np.int32(EMPTY))

    def have_commonest_list(self) -> np.ndarray:
        """Which rows have the list that most users share."""
        factors = np.random.default_rng(0).integers(2**64, size=LIST_LENGTH, dtype=np.uint64)
        keys = np.zeros(len(self.top), np.uint64)
        for items, factor in zip(self.top.T, factors, strict=True):
            keys += (items - EMPTY).astype(np.uint64) * factor
        lists, counts = np.unique_counts(keys[keys != 0])
        return keys == lists[counts.argmax()] if len(lists) else keys != 0


def arrange(
    lists: pa.Table, user_ids: pa.Array, item_ids: pa.Array
) -> tuple[np.ndarray, np.ndarray]:
    """Item codes by rank for each of these users, and their lists' lengths."""
    ranked = RankedLists.of(lists)
    rows = ranked.rows_of(user_ids)
    return ranked.item_codes(item_ids)[ranked.top[rows]], ranked.lengths[rows]


def places_in(ids: pa.Array, wanted: pa.Array) -> np.ndarray:
    """-1 where `ids` lacks one."""
    return pc.index_in(wanted.cast(pa.string()), ids.cast(pa.string())).fill_null(-1).to_numpy()


def _require_a_match(places: np.ndarray, kind: str, listed: pa.Array) -> None:
    if (places < 0).all():
        raise InputError(
            f"No {kind} of the lists, such as {listed[0].as_py()!r}, is in the events that they "
            "are judged on; check that ids are spelt alike and the date is right."
        )


def _coded(lists: pa.Table, name: str) -> tuple[np.ndarray, pa.Array]:
    """A column as places among its values, of which each is used."""
    if name not in lists.column_names or lists[name].null_count:
        raise InputError(f"Every row of the lists needs its `{name}`.")
    coded = lists[name].dictionary_encode().combine_chunks()
    codes, used = renumber(coded.indices.to_numpy(), len(coded.dictionary))
    return codes, coded.dictionary.take(used)


def _places(ranks: pa.Array) -> np.ndarray:
    problem = InputError("The lists' `rank` should be whole numbers from 1 or 0, best first.")
    try:
        rank = ranks.cast(pa.float64()).to_numpy()
    except pa.ArrowException:
        raise problem from None
    if not (np.isfinite(rank) & (rank >= 0) & (rank == rank.round())).all():
        raise problem
    return np.minimum(rank - min(rank.min(), 1), LIST_LENGTH).astype(np.int8)


def _empty_repeats(top: np.ndarray) -> None:
    ordered = np.sort(top)
    rows = np.flatnonzero(((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] != EMPTY)).any(1))
    faulty = top[rows]
    for later in range(1, LIST_LENGTH):
        faulty[(faulty[:, :later] == faulty[:, [later]]).any(1), later] = EMPTY
    top[rows] = faulty

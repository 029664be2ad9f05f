"""Segments of users: by their order in Conditional Surprise, and by a column's values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from recdq.benchmark.ties import Ties
from recdq.benchmark.verdicts import MIN_USERS
from recdq.matrix.entries import Entries
from recdq.measures.coherence import user_coherence

ALL, COLD = "all", "cold"
DECILES = tuple(f"decile-{number}" for number in range(1, 11))
MOST_COHERENT = DECILES[0]
MAX_VALUES = 20  # of one column


@dataclass(frozen=True)
class Segments:
    """Arrays by user code. A cold user, who has no entry, has place -1 and decile 0."""

    place: np.ndarray
    n_items: np.ndarray

    @classmethod
    def of(cls, entries: Entries, ties: Ties, cluster: str | None = None) -> Self:
        matrix = entries.to_matrix()
        # Equal users must tie, whichever order their sums were taken in.
        surprise = user_coherence(matrix.csr, cluster)["conditional_surprise"].round(10)
        in_order = matrix.users[np.lexsort((ties.user[matrix.users], surprise))]
        place = np.full(entries.shape[0], -1)
        place[in_order] = np.arange(len(in_order))
        return cls(place, np.bincount(entries.user, minlength=entries.shape[0]))

    @property
    def decile(self) -> np.ndarray:
        return np.where(self.place < 0, 0, 1 + 10 * self.place // self._count)

    def most_coherent(self, beta: float) -> np.ndarray:
        """A mask of D[0, β]."""
        return (self.place >= 0) & (self.place < round(beta * self._count, 6))

    def masks(self, users: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """`all` and each decile that holds any of these users, and which of them it holds."""
        yield ALL, np.ones(len(users), bool)
        decile = self.decile[users]
        for number in np.unique(decile[decile > 0]):
            yield DECILES[number - 1], decile == number

    def masks_with_cold(self, users: np.ndarray) -> dict[str, np.ndarray]:
        everyone, *deciles = self.masks(users)
        cold = self.place[users] < 0
        return dict([everyone, *[(COLD, cold)] * bool(cold.any()), *deciles])

    @property
    def _count(self) -> int:
        return int(self.place.max()) + 1


def usual_values(
    user: np.ndarray, values: pa.DictionaryArray, users: np.ndarray
) -> pa.DictionaryArray:
    """The value that each of `users` has in most of their events, or the first of those that tie.

    `user` and `values` have an element for each event.
    """
    codes, width = values.indices.fill_null(-1).to_numpy(), max(len(values.dictionary), 1)
    pairs, counts = np.unique_counts((user.astype(np.int64) * width + codes)[codes >= 0])
    owner, code = np.divmod(pairs, width)
    order = np.lexsort((-counts, owner))
    first = order[np.diff(owner[order], prepend=-1) > 0]
    usual = np.full(user.max() + 1, -1, np.int32)
    usual[owner[first]] = code[first]
    return pa.DictionaryArray.from_arrays(usual[users], values.dictionary, mask=usual[users] < 0)


def value_masks(columns: Mapping[str, pa.DictionaryArray]) -> dict[str, np.ndarray]:
    """Segments such as `platform=ios`, from each user's value in each column.

    A value that few users share is none: it could be judged on nothing, and could name a person.
    """
    masks = {}
    for name, values in columns.items():
        codes = values.indices.fill_null(-1).to_numpy()
        counts = np.bincount(codes[codes >= 0])
        for code in np.argsort(-counts, kind="stable")[:MAX_VALUES]:
            if MIN_USERS <= counts[code] < len(codes):
                masks[f"{name}={values.dictionary[code].as_py()}"] = codes == code
    return masks

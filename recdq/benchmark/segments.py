"""Users in order of Conditional Surprise, and the segments D[a, b] that the order gives."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from recdq.benchmark.ties import Ties
from recdq.matrix.entries import Entries
from recdq.measures.coherence import user_coherence

ALL = "all"
DECILES = tuple(f"decile-{number}" for number in range(1, 11))
MOST_COHERENT = DECILES[0]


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
        """Each segment that holds any of these users, and which of them it holds."""
        yield ALL, np.ones(len(users), bool)
        decile = self.decile[users]
        for number in np.unique(decile[decile > 0]):
            yield DECILES[number - 1], decile == number

    @property
    def _count(self) -> int:
        return int(self.place.max()) + 1

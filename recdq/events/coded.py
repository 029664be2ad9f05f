"""The clean events of a log, with ids coded as integers."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import pyarrow as pa

PARTS = ("train", "validation", "test")


@dataclass(frozen=True)
class Events:
    """Parallel arrays with one element for each event.

    `user` and `item` index `user_ids` and `item_ids`, which are sorted, so codes do not depend
    on the order of rows or files. The order of the events themselves means nothing.
    """

    user: np.ndarray
    item: np.ndarray
    user_ids: pa.Array
    item_ids: pa.Array
    time: np.ndarray | None = None  # microseconds since 1970 UTC
    day: np.ndarray | None = None  # days since 1970 in the dataset's time zone
    rating: np.ndarray | None = None
    part: np.ndarray | None = None  # index into PARTS, from a split column

    def __len__(self) -> int:
        return len(self.user)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.user_ids), len(self.item_ids)

    def take(self, rows: np.ndarray) -> Self:
        """Some of the events, by mask or index. Codes keep their meaning."""
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        taken = {name: c[rows] for name, c in columns.items() if isinstance(c, np.ndarray)}
        return replace(self, **taken)

    def compact(self) -> Self:
        """The same events without the ids that none of them uses."""
        user, users = renumber(self.user, len(self.user_ids))
        item, items = renumber(self.item, len(self.item_ids))
        user_ids, item_ids = self.user_ids.take(users), self.item_ids.take(items)
        return replace(self, user=user, item=item, user_ids=user_ids, item_ids=item_ids)


def renumber(codes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Close the gaps in `codes`. Returns the new codes and the old code of each."""
    used = np.zeros(size, bool)
    used[codes] = True
    if used.all():
        return codes, np.arange(size)
    return (np.cumsum(used, dtype=np.int32) - 1)[codes], np.flatnonzero(used)

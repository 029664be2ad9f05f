"""The users that every reading of a log must leave out."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recdq.settings import Settings
from recdq.storage.paths import locate
from recdq.storage.privacy import keyed_hashes, list_version, read_privacy, users_key


def hashed_ids(ids: pa.Array, key: str) -> pa.Array:
    return pa.array(keyed_hashes(ids.to_pylist(), key), pa.string())


class Forgotten:
    """The users that a dataset must leave out, as the store lists them now."""

    def __init__(self, settings: Settings) -> None:
        # Naming another store, or the log in another way, must not bring a user back.
        lists = [read_privacy(locate(store) / name) for store, name in settings.datasets_in_force]
        self._lists = [each for each in lists if each.forgotten]
        self._keys = [each.own_key or users_key(each, settings.dataset) for each in self._lists]
        hashing = self._lists and settings.privacy.hash_ids
        self._hash_key = users_key(lists[0], settings.dataset) if hashing else None
        self.version = list_version(*self._lists)

    def __bool__(self) -> bool:
        return bool(self._lists)

    def among(self, ids: pa.Array) -> np.ndarray:
        """Which of the ids are theirs. `forget` may have been given an id or its hash."""
        found = np.zeros(len(ids), bool)
        for form in (ids, hashed_ids(ids, self._hash_key)) if self._hash_key else (ids,):
            for privacy, key in zip(self._lists, self._keys, strict=True):
                listed = pa.array(privacy.forgotten)
                found |= pc.is_in(hashed_ids(form, key), listed).to_numpy(False)
        return found

"""What was counted of earlier nights, kept beside their digests so that each is counted once."""

import functools
import hashlib
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version

import numpy as np
import safetensors.numpy

from recdq.digests.cache import TALLY_SUFFIX
from recdq.digests.segments import write_cached
from recdq.drift.traffic import Tally
from recdq.storage.paths import Place, names_in

FORM = (1, version("recdq"))  # raise the number whenever a detector counts something else


def tally_name(*inputs: object) -> str:
    """The same for the same rows, counted in the same way."""
    return hashlib.sha256(repr((FORM, inputs)).encode()).hexdigest()[:32] + TALLY_SUFFIX


class Tallies:
    def __init__(self, folder: Place) -> None:
        self._folder, self._stored = folder, set(names_in(folder))

    def has(self, name: str) -> bool:
        return name in self._stored

    def get(self, name: str, count: Callable[[], Tally]) -> Tally:
        if self.has(name):
            with suppress(FileNotFoundError, safetensors.SafetensorError):
                return _read(self._folder / name)
        tally = {key: np.ascontiguousarray(values) for key, values in count().items()}
        write_cached(self._folder / name, safetensors.numpy.save(tally))
        self._stored.add(name)
        return tally


@functools.lru_cache(maxsize=256)  # a backfill's next night needs nearly the same ones
def _read(place: Place) -> Tally:
    return safetensors.numpy.load(place.read_bytes())

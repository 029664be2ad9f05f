"""Results that are kept for later steps without staying in this process's memory.

Large ones go to a temporary file that has no name, so nothing is left behind however the process
ends. Their arrays are mapped for as long as someone uses them, and the system caches the rest
where it has room.
"""

import mmap
import os
import pickle
import tempfile
import threading
import uuid
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, Generic, TypeVar

from recdq.errors import RecdqError

Value = TypeVar("Value")
BYTES_IN_MEMORY = 64_000_000  # of each Scratch; what comes after them goes to its file
_ALIGNMENT = 64

_by_name: "weakref.WeakValueDictionary[str, Scratch]" = weakref.WeakValueDictionary()
_naming = threading.Lock()


class Kept(Generic[Value]):
    """A value that `load()` gives back. Its arrays must not be changed."""

    def __init__(self, load: Callable[[], Value], scratch: "Scratch | None" = None) -> None:
        self.load, self._scratch = load, scratch

    def __reduce__(self) -> tuple:
        return (self._scratch or Scratch()).keep, (self.load(),)


class Scratch:
    """Room for values that are dropped at about the same time. The last one frees its file.

    The file is in TMPDIR if that is set, and otherwise in `folder`, since /tmp is often memory. A
    copy that is sent to another process has that process's own memory and temporary folder.
    """

    def __init__(self, folder: Path | None = None, name: str | None = None) -> None:
        self._folder = None if os.environ.get("TMPDIR") else folder
        self._name = name or uuid.uuid4().hex
        self._lock, self._in_memory = threading.Lock(), 0
        self._file: IO[bytes] | None = None

    def __reduce__(self) -> tuple:
        return _named, (self._name,)

    def keep(self, value: Value) -> Kept[Value]:
        buffers: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(value, 5, buffer_callback=buffers.append)
        arrays = [buffer.raw() for buffer in buffers]
        size = sum(map(len, arrays))
        with self._lock:
            if not size or self._in_memory + size <= BYTES_IN_MEMORY:
                self._in_memory += size
                return Kept(lambda: value, self)
            try:
                return Kept(self._write(outline, arrays), self)
            except FileNotFoundError:
                raise  # whoever removed the folder can say why
            except OSError as error:
                folder = self._folder or tempfile.gettempdir()
                raise RecdqError(
                    f"Scoring could not write its working files in {folder} "
                    f"({error.strerror}); make room there, or set TMPDIR to another folder."
                ) from None

    def _write(self, outline: bytes, arrays: list[memoryview]) -> Callable[[], Any]:
        if self._file is None:
            self._file = tempfile.TemporaryFile(buffering=0, dir=self._folder)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        file = self._file
        start = _round_up(file.seek(0, os.SEEK_END), mmap.ALLOCATIONGRANULARITY)
        spans, size = [], 0
        for array in arrays:
            file.seek(start + (first := _round_up(size, _ALIGNMENT)))
            spans.append(slice(first, first + len(array)))
            while array:
                array, size = array[file.write(array) :], spans[-1].stop

        def load() -> Any:
            # Numba would compile each kernel a second time for read-only arrays.
            mapped = mmap.mmap(file.fileno(), size, access=mmap.ACCESS_COPY, offset=start)
            return pickle.loads(outline, buffers=[memoryview(mapped)[span] for span in spans])

        return load


def _named(name: str) -> Scratch:
    with _naming:
        return _by_name.setdefault(name, Scratch(name=name))


def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple

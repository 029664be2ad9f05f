"""Records and lists as flat columns: `user.id` is a field, and each listed event is a row."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recdq.errors import InputError
from recdq.settings import Settings
from recdq.sources.columns import candidates, refuse_many_columns
from recdq.sources.names import plain

Path = tuple[str | None, ...]  # field names from the top. None steps into a list's elements


def name_of(path: Path) -> str:
    return ".".join(step for step in path if step is not None)


def lists_on(path: Path) -> list[Path]:
    return [path[:at] for at, step in enumerate(path) if step is None]


def event_lists(leaves: Sequence[Path], settings: Settings, source: str) -> set[Path]:
    """The lists that hold the users or the items, and those beside them of times or ratings."""
    refuse_many_columns(len(leaves), source)
    if not any(None in leaf for leaf in leaves):
        return set()
    names = [name_of(leaf) for leaf in leaves]

    def found(role: str) -> list[Path]:
        wanted = getattr(settings.columns, role)
        paths = [leaves[at] for at in candidates(names, role, wanted)]
        if wanted and not paths:  # it names the list, so that the error can name its fields
            return [p for p in leaves if plain(wanted) in (plain(name_of(n)) for n in lists_on(p))]
        return [] if any(None not in path for path in paths) else paths

    opened = {each for role in ("user", "item") for path in found(role) for each in lists_on(path)}
    parents = {each[:-1] for each in opened}
    beside = (path for role in ("time", "rating", "event") for path in found(role))
    return opened | {path[:-1] for path in beside if path[-1] is None and path[:-2] in parents}


def within(leaves: Sequence[Path], opened: set[Path]) -> list[Path]:
    """The log's columns. A list that holds no events stays one column."""
    cut = (next((each for each in lists_on(p) if each not in opened), p) for p in leaves)
    return list(dict.fromkeys(cut))


def spread(
    columns: Sequence[pa.Array], paths: Sequence[Path], source: str
) -> tuple[list[pa.Array], np.ndarray | None]:
    """A row for each event, and the row that each came from unless that is its own.

    A column is wrapped in as many lists as its path steps into.
    """
    columns, depths, origins = [*columns], [path.count(None) for path in paths], None
    for level in range(max(depths, default=0)):
        listed = [at for at, depth in enumerate(depths) if depth > level]
        lengths = [pc.list_value_length(columns[at]).fill_null(0).to_numpy() for at in listed]
        for at, own in zip(listed, lengths, strict=True):
            if not np.array_equal(own, lengths[0]):
                raise InputError(
                    f"In {source}, the lists {name_of(paths[listed[0]])!r} and "
                    f"{name_of(paths[at])!r} differ in length; export one row for each event."
                )
        rows = np.repeat(np.arange(len(lengths[0])), lengths[0])
        columns = [c.flatten() if at in listed else c.take(rows) for at, c in enumerate(columns)]
        origins = rows if origins is None else origins[rows]
    return columns, origins


def as_lists(lists: pa.Array, elements: pa.Array) -> pa.Array:
    """`elements` in lists of the same lengths as those of `lists`."""
    ends = np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy())
    return pa.LargeListArray.from_arrays(np.append(0, ends).astype(np.int64), elements)

"""Sources that come as Arrow with a schema: Parquet, tables, databases and frames."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain

import pyarrow as pa

from recdq.sources.nested import Path, as_lists, event_lists, name_of, spread, within
from recdq.sources.selection import Batch, Request, Selection
from recdq.sources.time_column import SAMPLED_ROWS

# The rows of some of the schema's columns, by position.
Scan = Callable[[list[int]], Iterable[Sequence[pa.Array]]]
ROWS_OF_LISTS = 2**12  # spread at a time


class Shape:
    """How a schema's columns become a log's. `peek` is called only if their names leave a doubt."""

    def __init__(
        self,
        schema: pa.Schema,
        peek: Scan,
        request: Request,
        source: str,
        partition: Mapping[str, str | None] | None = None,
    ) -> None:
        self._schema, self._peek, self._source = schema, peek, source
        own = [list(_leaves(field.type, (field.name,))) for field in schema]
        self._opened = event_lists([*chain(*own)], request.settings, source)
        self._paths = [(at, p) for at, paths in enumerate(own) for p in within(paths, self._opened)]
        header = [name_of(path) for _, path in self._paths]
        for at, field in enumerate(schema) if request.as_read else ():
            self._paths += [(at, path) for path in self._whole(field.type, (field.name,))]
        exported = [name_of(path) for _, path in self._paths[len(header) :]]
        self.selection = Selection(header, request, source, self._sample, partition, exported)
        self.positions = self._tops(self.selection.positions)  # of the schema's columns to fetch

    def batches(self, scanned: Iterable[Sequence[pa.Array]]) -> Generator[Batch]:
        """`scanned` has the columns at `positions`."""
        for columns in chain([self._no_rows(self.positions)], scanned):
            rows = max(len(columns[0]), 1)
            step = ROWS_OF_LISTS if self._opened else rows
            for start in range(0, rows, step):
                some = [column.slice(start, step) for column in columns]
                yield self.selection.batch(self._flat(some, self.selection.positions))

    def _tops(self, positions: list[int]) -> list[int]:
        return sorted({self._paths[at][0] for at in positions})

    def _no_rows(self, tops: list[int]) -> list[pa.Array]:
        return [pa.nulls(0, self._schema.field(at).type) for at in tops]

    def _flat(self, columns: Sequence[pa.Array], positions: list[int]) -> list[pa.Array]:
        fetched = dict(zip(self._tops(positions), columns, strict=True))
        wanted = [self._paths[at] for at in positions]
        leaves = [_follow(fetched[top], path[1:]) for top, path in wanted]
        return spread(leaves, [path for _, path in wanted], self._source)[0]

    def _sample(self, positions: list[int]) -> list[list[str]] | None:
        tops = self._tops(positions)
        first = next((columns for columns in self._peek(tops) if len(columns[0])), None)
        some = [column[:SAMPLED_ROWS] for column in first or self._no_rows(tops)]
        found = [_as_texts(column) for column in self._flat(some, positions)]
        return found if first or any(found) else None

    def _whole(self, kind: pa.DataType, path: Path) -> Iterator[Path]:
        """The largest pieces of a column that have one value for each event."""
        if not any(each[: len(path)] == path for each in self._opened):
            yield path
        else:
            for inner, step in _inside(kind):
                yield from self._whole(inner, (*path, step))


def _inside(kind: pa.DataType) -> list[tuple[pa.DataType, str | None]]:
    if pa.types.is_struct(kind):
        return [(field.type, field.name) for field in kind]
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return [(kind.value_type, None)] if is_list and not pa.types.is_map(kind) else []


def _leaves(kind: pa.DataType, path: Path) -> Iterator[Path]:
    if not (inside := _inside(kind)):
        yield path
    for inner, step in inside:
        yield from _leaves(inner, (*path, step))


def _follow(column: pa.Array, steps: Path) -> pa.Array:
    if not steps:
        return column
    if steps[0] is None:
        return as_lists(column, _follow(column.flatten(), steps[1:]))
    return _follow(column.flatten()[column.type.get_field_index(steps[0])], steps[1:])


def _as_texts(column: pa.Array) -> list[str]:
    if not len(column):  # its type must speak for it
        is_date = pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)
        return ["2000-01-01"] * is_date + ["00:00"] * pa.types.is_time(column.type)
    with suppress(pa.ArrowException):
        return [text for text in column[:SAMPLED_ROWS].cast(pa.string()).to_pylist() if text]
    return []


def read_stream(stream: pa.RecordBatchReader, request: Request, source: str) -> Iterator[Batch]:
    first = [batch for batch in [next(filter(len, stream), None)] if batch is not None]

    def scan(positions: list[int], batches: Iterable[pa.RecordBatch] = first) -> Iterator[list]:
        return (batch.select(positions).columns for batch in batches)

    shape = Shape(stream.schema, scan, request, source)
    return shape.batches(scan(shape.positions, chain(first, stream)))

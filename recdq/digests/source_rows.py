"""Going back to the source, for the columns that digests do not keep."""

from collections.abc import Collection, Iterator
from contextlib import closing, suppress

import pyarrow as pa

from recdq.digests.digesting import RUN_ROWS, Digester
from recdq.errors import InputError
from recdq.events.raw import Raw, gather
from recdq.runtime.progress import each
from recdq.sources.columns import AS_READ
from recdq.sources.files import LogFile


def runs_of(
    digester: Digester, parts: Collection[LogFile], excused: Collection[int] = ()
) -> Iterator[Raw]:
    """The parts' rows. A day that is `excused` may be broken."""
    for part in each([*parts], "Reading"):
        try:
            yield from gather(
                digester.listing.read(part, digester.request, digester.days), part, RUN_ROWS
            )
        except InputError:
            if part.day not in excused:
                raise


def source_schema(digester: Digester, parts: Collection[LogFile]) -> pa.Schema:
    """Every column of any part. One whose types disagree becomes text."""
    fields: dict[str, pa.Field] = {}
    for part in parts:
        with (
            suppress(InputError),
            closing(digester.listing.read(part, digester.request, digester.days)) as batches,
        ):
            for role, column in next((batch.columns for batch in batches), {}).items():
                if role.startswith(AS_READ):
                    kind = (
                        column.type.value_type
                        if pa.types.is_dictionary(column.type)
                        else column.type
                    )
                    field = pa.field(name := role.removeprefix(AS_READ), kind)
                    fields[name] = _either(fields.get(name, field), field)
    return pa.schema(fields.values())


def _either(one: pa.Field, other: pa.Field) -> pa.Field:
    try:
        return pa.unify_schemas(
            [pa.schema([one]), pa.schema([other])], promote_options="permissive"
        )[0]
    except pa.ArrowException:
        return one.with_type(pa.string())


def as_read(raw: Raw, schema: pa.Schema) -> pa.Table:
    columns = [
        pa.chunked_array([chunk.cast(field.type) for chunk in chunks], field.type)
        if (chunks := raw.columns.get(AS_READ + field.name))
        else pa.nulls(raw.rows, field.type)
        for field in schema
    ]
    return pa.table(columns, schema=schema)

"""One generated log, and the ways to hand it to recdq."""

import datetime as dt
import functools
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from recdq.events.rows import to_events
from recdq.operations.shop import shop_log

ZONE = "Europe/London"
FIRST, LAST = dt.date(2024, 3, 22), dt.date(2024, 4, 2)  # the clocks change on 31 March
QUICK = ("--store", "store", "--window-days", "7", "--skip", "structure,benchmark")


@functools.cache
def shop_rows():
    """With anonymous rows, repeats, ratings in halves and 64-bit ids."""
    log = shop_log(FIRST, (LAST - FIRST).days + 1, seed=5, visitors=60, items=90)
    user = pd.Series(pd.factorize(log["user_id"])[0], dtype="Int64")
    rows = {
        "user_id": (user - 2**62).mask(user < 0),
        "item_id": log["item_id"].to_numpy(),
        "rating": np.random.default_rng(0).choice([2, 3.5, 4, 5], len(log)),
        "timestamp": pd.to_datetime(log["timestamp"].to_numpy()).floor("s").tz_localize("UTC"),
        "country": log["country"].to_numpy(),
    }
    return pd.DataFrame(rows).astype({"timestamp": "datetime64[us, UTC]"})


def shuffled(seed):
    return shop_rows().sample(frac=1, random_state=seed).reset_index(drop=True)


def as_arrow(rows):
    return pa.Table.from_pandas(rows, preserve_index=False)


def by_day(rows):
    return rows.groupby(rows["timestamp"].dt.tz_convert(ZONE).dt.date)


def write_daily(rows, pattern):
    for date, own in by_day(rows):
        (path := Path(pattern.format(date))).parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".parquet":
            own.to_parquet(path, index=False)
        elif path.suffix == ".jsonl":
            own.to_json(path, orient="records", lines=True, date_format="iso")
        else:
            with pa.output_stream(path) as compressed_as_named:
                compressed_as_named.write(own.to_csv(index=False).encode())


def events_in(log):
    events = to_events(log.rows)
    user, item = events.user_ids.take(events.user), events.item_ids.take(events.item)
    return sorted(zip(user.to_pylist(), item.to_pylist(), events.rating, events.time, strict=True))


def expected_events(first=dt.date.min, last=dt.date.max):
    rows = shop_rows().dropna(subset="user_id")
    rows = rows[rows["timestamp"].dt.tz_convert(ZONE).dt.date.between(first, last)]
    columns = (rows["user_id"].astype(str), rows["item_id"].astype(str), rows["rating"])
    return sorted(zip(*columns, rows["timestamp"].astype("int64"), strict=True))


def from_warehouse(start, end):
    rows = shuffled(9)
    return as_arrow(rows[rows["timestamp"].between(start, end, "left")] if start else rows)


def from_dying_warehouse(start, end):
    table = from_warehouse(start, end)

    def batches():
        yield from table[:100].to_batches()
        raise ConnectionError("lost https://etl:hunter2-Zq81x@warehouse with token tok-Zq81x")

    return pa.RecordBatchReader.from_batches(table.schema, batches())


def from_nowhere(start, end):
    return None


def write(name, content):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return name

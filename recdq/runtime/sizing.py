"""How much memory a log needs, and the refusal of one that cannot fit.

The figures come from the peaks that `python -m benchmarks.night` measures, and from the sizes of
the arrays that each step holds.
"""

import math

from recdq.errors import RecdqError
from recdq.runtime.machine import free_memory

READING_BYTES_PER_ROW = 45
BENCHMARK_BYTES_PER_ROW = 120  # each model checks its own needs as well
SHARD_BYTES_PER_ROW = 60
COHERENCE_BYTES_PER_USER = 120  # with the smallest groups of items
PAIR_BYTES_PER_ENTRY = 18
# CS is a little quicker with fewer groups of items, which is not worth more memory than this.
PAIR_ENTRIES_AT_ONCE = 100_000_000
PAIR_ENTRIES_AT_ONCE_PER_USER = 8


def plan_pairs(entries: int, users: int, threads: int, room: float) -> tuple[int, int]:
    """How many groups of items CS needs for a job to fit in `room`, and how many of the `threads`
    that job can afford."""
    threads = int(min(threads, max(room / 4 / (16 * users), 1)))
    fitting = (room - (30 + 16 * threads) * users) / PAIR_BYTES_PER_ENTRY
    enough = max(PAIR_ENTRIES_AT_ONCE, PAIR_ENTRIES_AT_ONCE_PER_USER * users)
    # Every job visits every user, so groups smaller than this would save little.
    return math.ceil(entries / min(max(fitting, 2 * users), enough, 2**31)), threads


def perturbation_bytes(shard_entries: int, items: int, vectors: int) -> int:
    """For one fold or draw of RMSE_SC, whose solver holds so many `vectors`."""
    return 30 * shard_entries + 4 * vectors * items


def card_bytes(entries: int, shape: tuple[int, int], width: int, vectors: int) -> int:
    """For RMSE_SC on a GPU, with blocks of `width` vectors."""
    users, items = shape
    return 30 * entries + 12 * width * (users + min(entries, 500_000)) + 4 * vectors * items


def require_memory(needed: int, work: str, remedy: str = "") -> None:
    if needed > (free := free_memory()):
        raise RecdqError(
            f"{work} needs about {needed / 1e9:,.1f} GB more memory, but {free / 1e9:,.1f} GB is "
            f"free; {remedy}shorten --window-days, or give recdq more memory."
        )


def require_memory_to_read(rows: int, source: str) -> None:
    remedy = "keep a file for each day, "
    require_memory(rows * READING_BYTES_PER_ROW, f"Reading {rows:,} rows of {source}", remedy)

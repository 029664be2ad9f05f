"""How much memory a log needs, and the refusal of one that cannot fit.

The figures come from the peaks that `python -m benchmarks.night` measures.
"""

import math

from recdq.errors import RecdqError
from recdq.runtime.machine import free_memory

READING_BYTES_PER_ROW = 45
BENCHMARK_BYTES_PER_ROW = 120  # each model checks its own needs as well
SHARD_BYTES_PER_ROW = 60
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


def perturbation_bytes(shard_entries: int, items: int, width: int) -> int:
    """For one fold or draw of RMSE_SC, with blocks of `width` vectors."""
    return int(30 * shard_entries + 70 * width * items)


def card_bytes(entries: int, shape: tuple[int, int], width: int) -> int:
    """For RMSE_SC on a GPU."""
    users, items = shape
    return 30 * entries + width * (12 * users + 70 * items + 12 * min(entries, 500_000))


def scoring_bytes(shard_rows: int, users: int, items: int, width: int) -> int:
    """With one shard and one perturbation at a time. `width` is 0 without RMSE_SC."""
    coherence = 120 * users + 60 * items
    return SHARD_BYTES_PER_ROW * shard_rows + max(coherence, perturbation_bytes(0, items, width))


def require_memory(needed: int, work: str, remedy: str = "") -> None:
    if needed > (free := free_memory()):
        raise RecdqError(
            f"{work} needs about {needed / 1e9:,.1f} GB more memory, but {free / 1e9:,.1f} GB is "
            f"free; {remedy}shorten --window-days, or give recdq more memory."
        )


def require_memory_to_read(rows: int, source: str) -> None:
    remedy = "keep a file for each day, "
    require_memory(rows * READING_BYTES_PER_ROW, f"Reading {rows:,} rows of {source}", remedy)

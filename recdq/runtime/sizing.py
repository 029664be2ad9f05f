"""How much memory a log needs, and the refusal of one that cannot fit.

The figures come from the peaks that `python -m benchmarks.night` measures.
"""

from recdq.errors import RecdqError
from recdq.runtime.machine import free_memory

READING_BYTES_PER_ROW = 45
BENCHMARK_BYTES_PER_ROW = 120  # each model checks its own needs as well


def perturbation_bytes(entries: int, users: int, items: int) -> int:
    """For one fold or draw of RMSE_SC."""
    return 20 * entries + 600 * users + 4500 * items


def scoring_bytes(rows: int, users: int, items: int, structure: bool) -> int:
    """Beyond the events themselves, with one perturbation at a time."""
    coherence = 60 * rows + 200 * users
    return coherence + (600 * users + perturbation_bytes(rows, users, items) if structure else 0)


def require_memory(needed: int, work: str, remedy: str = "") -> None:
    if needed > (free := free_memory()):
        raise RecdqError(
            f"{work} needs about {needed / 1e9:,.1f} GB more memory, but {free / 1e9:,.1f} GB is "
            f"free; {remedy}shorten --window-days, or give recdq more memory."
        )


def require_memory_to_read(rows: int, source: str) -> None:
    remedy = "keep a file for each day, "
    require_memory(rows * READING_BYTES_PER_ROW, f"Reading {rows:,} rows of {source}", remedy)

"""The cores, memory and device that this process may use."""

import functools
import math
import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import psutil
from threadpoolctl import threadpool_limits

from recdq.runtime import cgroups
from recdq.runtime.devices import Placement

Job = TypeVar("Job")
Result = TypeVar("Result")


@functools.cache
def cores() -> int:
    limit = cgroups.cpu_limit()
    return _visible_cores() if limit >= _visible_cores() else math.ceil(limit)


def _visible_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@functools.cache
def respect_cpu_limit() -> None:
    """BLAS, Arrow and PyTorch start a thread for each of the host's cores, whatever a container
    may use of them, and are then throttled while they wait for each other."""
    if cores() == _visible_cores() or "OMP_NUM_THREADS" in os.environ:
        return
    os.environ["OMP_NUM_THREADS"] = str(cores())  # each of them reads this as it loads
    threadpool_limits(cores())
    for library, setter in (("pyarrow", "set_cpu_count"), ("torch", "set_num_threads")):
        if library in sys.modules:
            getattr(sys.modules[library], setter)(cores())


def in_threads(work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """Map over all cores, in order. `work` must spend its time outside the GIL.

    Plain threads sleep when idle. Numba's own pool spins, which starves BLAS and PyTorch on a
    small machine, and it does not survive the fork that starts an Airflow task.
    """
    jobs = list(jobs)
    if len(jobs) == 1:
        return [work(jobs[0])]
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(work, jobs))


def free_memory() -> int:
    """Bytes of the host's memory that can still be allocated."""
    return int(min(psutil.virtual_memory().available, cgroups.memory_left()))


def resolve_device(device: str) -> str:
    """Turn the `device` setting into `cpu` or `cuda`. It refuses a `cuda` that does not work."""
    return Placement(device, "recdq").device

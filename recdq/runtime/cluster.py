"""Where independent jobs run: this machine's threads, or the workers of a Dask cluster."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from recdq.errors import InputError, RecdqError
from recdq.runtime.machine import cores

SECONDS_TO_CONNECT = 30
SECONDS_WITHOUT_WORKERS = 300


@dataclass(frozen=True)
class Threads:
    threads: int

    def map(self, work: Callable, jobs: Sequence) -> Iterator[tuple[int, Any]]:
        """Each job's index and result."""
        if min(self.threads, len(jobs)) == 1:
            yield from enumerate(map(work, jobs))
            return
        with futures.ThreadPoolExecutor(self.threads) as pool:
            yield from enumerate(pool.map(work, jobs))


class Dask:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._wait_for_a_worker()
        self.threads = max(sum(client.nthreads().values()), 1)

    def map(self, work: Callable, jobs: Sequence) -> Iterator[tuple[int, Any]]:
        """Each job's index and result, as they finish. `work` reaches each worker only once."""
        import distributed

        # As a task, and not as scattered data, it outlives the workers that hold it.
        held = self._client.submit(pickle.loads, pickle.dumps(work), pure=False)
        waiting = {
            self._client.submit(_call, held, pickle.dumps(job), pure=False): index
            for index, job in enumerate(jobs)
        }
        deadly = 0
        while waiting:
            try:
                done, _ = distributed.wait(list(waiting), SECONDS_TO_CONNECT, "FIRST_COMPLETED")
            except TimeoutError:
                self._wait_for_a_worker()
                continue
            for future in done:
                index = waiting.pop(future)
                try:
                    result = future.result()
                except distributed.KilledWorker:
                    deadly += 1
                else:
                    yield index, result
        if deadly:
            raise WorkersDiedError(
                f"{deadly} of {len(jobs)} jobs ended every Dask worker that tried them, most "
                "likely for want of memory; give each worker more memory or fewer threads."
            )

    def _wait_for_a_worker(self) -> None:
        import distributed

        try:
            self._client.wait_for_workers(1, SECONDS_WITHOUT_WORKERS)
        except distributed.exceptions.WorkerStartTimeoutError:
            raise RecdqError(
                f"The Dask cluster has had no worker for {SECONDS_WITHOUT_WORKERS} s; start one, "
                "or run without --cluster."
            ) from None


class WorkersDiedError(RecdqError):
    """Some jobs have no result. It is raised after the others' results."""


@contextmanager
def workers(cluster: str | None, most_threads: int | None = None) -> Iterator[Threads | Dask]:
    """`cluster` is the address of a Dask scheduler. `most_threads` applies without one."""
    if cluster is None:
        yield Threads(cores() if most_threads is None else max(min(most_threads, cores()), 1))
        return
    try:
        import dask
        import distributed
    except ImportError:
        raise InputError("--cluster needs Dask; install recdq with its `dask` extra.") from None
    try:
        client = distributed.Client(cluster, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except ValueError as error:
        raise InputError(f"--cluster takes an address such as tcp://host:8786 ({error}).") from None
    except OSError:
        raise RecdqError(
            f"No Dask scheduler answers at {cluster}; start it and run again."
        ) from None
    quiet = {"distributed.admin.large-graph-warning-threshold": "1 PB"}
    try:
        with client, client.as_current(), dask.config.set(quiet):
            yield Dask(client)
    except (futures.CancelledError, distributed.comm.CommClosedError):
        raise RecdqError(f"The Dask scheduler at {cluster} went away; run again.") from None


def _call(work: Callable, job: bytes) -> Any:
    return work(pickle.loads(job))

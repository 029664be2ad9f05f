"""Where independent jobs run: this machine's threads, or the workers of a Dask cluster.

Both have the same methods. Like the built-in `map`, each takes a function and a column for each
of its arguments. An argument that `keep` returned reaches the function as its value, and a list of
them as a list of `Kept`.
"""

import pickle
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

from recdq.errors import InputError, RecdqError
from recdq.runtime.machine import cores, free_memory
from recdq.runtime.scratch import Kept, Scratch

SECONDS_TO_CONNECT = 30
SECONDS_WITHOUT_WORKERS = 300
# Of the memory that a job could have. Dask pauses a worker at 80% of its limit.
SHARE_FOR_A_JOB = 0.5
IDLE_WORKER_BYTES = 500_000_000

Held = Any  # a result that stays with the workers: a `Kept`, or a Dask future of one


@dataclass(frozen=True)
class Threads:
    threads: int
    folder: Path | None = None  # for this process's working files

    def map(self, work: Callable, *columns: Sequence) -> Iterator[tuple[int, Any]]:
        """Each job's index and result, in order. Few results ever wait to be taken."""
        jobs = list(zip(*columns, strict=True))
        if min(self.threads, len(jobs)) <= 1:
            yield from enumerate(_run(work, *job) for job in jobs)
            return
        pool, running = futures.ThreadPoolExecutor(self.threads), deque[futures.Future]()
        try:
            for index in range(len(jobs)):
                for job in jobs[index + len(running) : index + 2 * self.threads]:
                    running.append(pool.submit(_run, work, *job))
                yield index, running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def keep(self, work: Callable, *columns: Sequence) -> list[Held]:
        """Run the jobs, and leave their results where later jobs can use them."""
        return [kept for _, kept in self.map(partial(_keep, Scratch(self.folder), work), *columns)]

    def share(self, values: Sequence) -> list[Held]:
        """Let later jobs use values that are in this process's memory."""
        return [Kept(partial(_same, value)) for value in values]

    def total(self, work: Callable, *columns: Sequence) -> Any:
        """A sum that is too large to be made for each job. `work(total, *job)` adds a job's part to
        a running total, which is None at first, and returns that total."""
        jobs = list(zip(*columns, strict=True))
        runs = [jobs[first :: self.threads] for first in range(min(self.threads, len(jobs)))]
        return _add_up(self.map(partial(_accumulate, work), runs))

    def room(self) -> float:
        """The bytes that a job may take, if it runs alone."""
        return SHARE_FOR_A_JOB * free_memory()


class Dask:
    """Everything is a task, and not scattered data, so Dask can make again what a worker lost."""

    def __init__(self, client: Any, folder: Path | None) -> None:
        self._client, self.folder = client, folder
        self._wait_for_a_worker()
        self.threads = max(sum(client.nthreads().values()), 1)

    def map(self, work: Callable, *columns: Sequence) -> Iterator[tuple[int, Any]]:
        """Each job's index and result, as they finish. `work` reaches each worker only once."""
        jobs = [[self._pack(part) for part in job] for job in zip(*columns, strict=True)]
        homes = self._homes(jobs)
        yield from self._as_finished(self._submit(_call, work, jobs, homes))

    def keep(self, work: Callable, *columns: Sequence) -> list[Held]:
        jobs = [[self._pack(part) for part in job] for job in zip(*columns, strict=True)]
        in_turn = cycle(sorted(self._client.nthreads()) or [None])
        homes = [home or next(in_turn) for home in self._homes(jobs)]
        held = self._submit(_call, partial(_keep, Scratch(), work), jobs, homes)
        for _ in self._as_finished(list(held), fetch=False):
            pass
        return held

    def share(self, values: Sequence) -> list[Held]:
        return self.keep(_same, values)

    def total(self, work: Callable, *columns: Sequence) -> Any:
        """Each worker adds up the jobs whose data it holds, and sends one sum."""
        jobs = [[self._pack(part) for part in job] for job in zip(*columns, strict=True)]
        at_home = defaultdict(list)
        for job, home in zip(jobs, self._homes(jobs), strict=True):
            at_home[home].append(job)
        sums = self._submit(_call_total, work, [*at_home.values()], [*at_home])
        return _add_up(self._as_finished(sums))

    def room(self) -> float:
        """The bytes that a job may take, beside one on each of its worker's other threads."""
        limits = [
            max(worker["memory_limit"] - IDLE_WORKER_BYTES, 0) / worker["nthreads"]
            for worker in self._client.scheduler_info(n_workers=-1)["workers"].values()
            if worker["memory_limit"]
        ]
        return SHARE_FOR_A_JOB * min(limits, default=float("inf"))

    def _pack(self, argument: Any) -> Any:
        """As bytes, which Dask does not look into, unless it is held by the workers."""
        import distributed

        first = argument[0] if isinstance(argument, list) and argument else argument
        return argument if isinstance(first, distributed.Future) else pickle.dumps(argument, 5)

    def _homes(self, jobs: list[list]) -> list[str | None]:
        """A worker that holds each job's first argument; of several, the one with fewest jobs."""
        held = [job[0] for job in jobs if not isinstance(job[0], bytes | list)]
        holders = self._client.who_has(held) if held else {}
        homes, load = [], Counter[str | None]()
        for job in jobs:
            able = holders.get(getattr(job[0], "key", None), ())
            homes.append(home := min(able, key=load.__getitem__, default=None))
            load[home] += 1
        return homes

    def _submit(self, call: Callable, work: Callable, jobs: list, homes: list) -> list:
        submit = partial(self._client.submit, pure=False)
        shared = submit(pickle.loads, pickle.dumps(work, 5))
        return [
            submit(call, shared, job, workers=home, allow_other_workers=bool(home))
            for job, home in zip(jobs, homes, strict=True)
        ]

    def _as_finished(self, tasks: list, fetch: bool = True) -> Iterator[tuple[int, Any]]:
        """Empties `tasks`, so that the workers can drop each result once it is taken."""
        import distributed

        waiting, jobs, deadly = {task: index for index, task in enumerate(tasks)}, len(tasks), 0
        tasks.clear()
        while waiting:
            try:
                done, _ = distributed.wait(list(waiting), SECONDS_TO_CONNECT, "FIRST_COMPLETED")
            except TimeoutError:
                self._wait_for_a_worker()
                continue
            for task in done:
                index = waiting.pop(task)
                try:
                    result = task.result() if fetch or task.status != "finished" else None
                except distributed.KilledWorker:
                    deadly += 1
                else:
                    yield index, result
        if deadly:
            raise WorkersDiedError(
                f"{deadly} of {jobs} jobs ended every Dask worker that tried them, most "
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


Pool = Threads | Dask


class WorkersDiedError(RecdqError):
    """Some jobs have no result. It is raised after the others' results."""


@contextmanager
def workers(
    cluster: str | None, most_threads: int | None = None, folder: Path | None = None
) -> Iterator[Pool]:
    """`cluster` is the address of a Dask scheduler. `most_threads` applies without one."""
    if cluster is None:
        yield Threads(
            cores() if most_threads is None else max(min(most_threads, cores()), 1), folder
        )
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
            yield Dask(client, folder)
    except (futures.CancelledError, distributed.comm.CommClosedError):
        raise RecdqError(f"The Dask scheduler at {cluster} went away; run again.") from None


def _run(work: Callable, *job: Any) -> Any:
    return work(*(part.load() if isinstance(part, Kept) else part for part in job))


def _same(value: Any) -> Any:
    return value


def _keep(scratch: Scratch, work: Callable, *job: Any) -> Kept:
    return scratch.keep(work(*job))


def _accumulate(work: Callable, jobs: list[tuple]) -> Any:
    total = None
    for job in jobs:
        total = _run(work, total, *job)
    return total


def _add_up(results: Iterator[tuple[int, Any]]) -> Any:
    _, total = next(results)
    for _, part in results:
        total += part
    return total


def _unpack(job: list) -> list:
    return [pickle.loads(part) if isinstance(part, bytes) else part for part in job]


def _call(work: Callable, job: list) -> Any:
    return _run(work, *_unpack(job))


def _call_total(work: Callable, jobs: list[list]) -> Any:
    import distributed

    threads = Threads(distributed.get_worker().state.nthreads)
    return threads.total(work, *zip(*map(_unpack, jobs), strict=True))

"""What every contender's script does: read a job, run it, and write the result beside the split."""

import json
import os
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.models.scoring import Split, ndcg

LIST_LENGTH = 20
WARM_UP_USERS = 300
Job = dict[str, Any]
# Takes the training matrix into the library's own form, and returns the work to time: a fit and
# every user's list. That returns a last, untimed step, which turns the lists into one array.
Prepare = Callable[[sparse.csr_array, Job], Callable[[], Callable[[], np.ndarray]]]


def answer(run: Callable[[Split, Job], dict[str, Any]]) -> None:
    folder, job = Path(sys.argv[1]), json.loads(sys.argv[2])
    if job["one_core"]:
        os.sched_setaffinity(0, [random.choice(sorted(os.sched_getaffinity(0)))])
    (folder / "result.json").write_text(json.dumps(run(Split.load(folder), job)))


def warm_up_sample(train: sparse.csr_array) -> sparse.csr_array:
    """A small matrix to run on first, so that imports and compilation are not timed."""
    sample = train[:WARM_UP_USERS]
    return sample[:, np.unique(sample.indices)[:WARM_UP_USERS]]


def time_lists(prepare: Prepare, split: Split, job: Job) -> dict[str, Any]:
    """The least time of the job's repeats, and the accuracy of the lists."""
    prepare(warm_up_sample(split.train), job)()
    seconds = []
    for _ in range(job["repeats"]):
        work = prepare(split.train, job)
        start = time.perf_counter()
        collect = work()
        seconds.append(time.perf_counter() - start)
    return {"seconds": min(seconds), "validation": ndcg(collect(), split.validation)}


def lists_from_rows(
    users: np.ndarray, ranks: np.ndarray, items: np.ndarray, count: int
) -> np.ndarray:
    """Ranks count from 1."""
    lists = np.full((count, LIST_LENGTH), -1)
    lists[users, ranks - 1] = items
    return lists

"""One contender on one matrix, in a process of its own so that its peak memory is its own."""

import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks import baselines
from recdq import api

# A contender returns its result and, if only part of its work counts, that part's seconds.
Outcome = tuple[np.ndarray, float | None]


def _recdq_coherence(matrix: sparse.csr_array) -> Outcome:
    return api.user_coherence(matrix)[["surprise", "conditional_surprise"]].to_numpy().T, None


def _ten_svds(matrix: sparse.csr_array) -> Outcome:
    errors, seconds = np.zeros(matrix.nnz), 0.0
    for members, perturbed in baselines.perturbed_folds(matrix):
        start = time.perf_counter()
        factors = baselines.decompose(perturbed.matrix)
        seconds += time.perf_counter() - start
        errors[members] = baselines.errors_by_svds(matrix, members, perturbed, factors)
    return errors, seconds


CONTENDERS: dict[str, Callable[[sparse.csr_array], Outcome]] = {
    "coherence": _recdq_coherence,
    "sparse-gram": lambda matrix: (baselines.coherence_by_sparse_gram(matrix), None),
    "dense-blocks": lambda matrix: (baselines.coherence_by_dense_blocks(matrix), None),
    "interactions": lambda matrix: (api.interaction_complexity(matrix, device="cpu"), None),
    "ten-svds": _ten_svds,
}


def main(contender: str, matrix_file: str, repeats: str) -> None:
    matrix, times = sparse.load_npz(matrix_file), []
    for _ in range(int(repeats)):
        start = time.perf_counter()
        result, counted = CONTENDERS[contender](matrix)
        times.append(counted or time.perf_counter() - start)
    # getrusage would count the parent's memory at the fork as well.
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
    np.savez(Path(matrix_file).with_name("outcome"), result=result, seconds=min(times), peak=peak)


if __name__ == "__main__":
    main(*sys.argv[1:])

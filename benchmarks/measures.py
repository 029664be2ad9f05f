"""One contender on one matrix, in a process of its own so that its peak memory is its own."""

import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks import baselines
from benchmarks.generated import skewed_matrix
from benchmarks.perturbed import folds, sampled
from recdq import api

ENOUGH_SECONDS = 10  # a longer run is not repeated
# A contender returns its result and, if only part of its work counts, that part's seconds.
Outcome = tuple[np.ndarray, float | None]


def _recdq_coherence(matrix: sparse.csr_array) -> Outcome:
    return api.user_coherence(matrix)[["surprise", "conditional_surprise"]].to_numpy().T, None


def _timed_svds(matrix: sparse.csr_array, seconds: list[float]) -> tuple:
    start = time.perf_counter()
    factors = baselines.decompose(matrix)
    seconds.append(time.perf_counter() - start)
    return factors


def _ten_svds(matrix: sparse.csr_array) -> Outcome:
    """On the folds and perturbations that recdq draws with seed 0."""
    errors, seconds, entries = np.zeros(matrix.nnz), [], matrix.tocoo()
    for members, perturbed in folds(matrix, seed=0):
        cells = entries.row[members], entries.col[members]
        rebuilt = baselines.rebuilt_cells(matrix, _timed_svds(perturbed.matrix, seconds), *cells)
        errors[members] = np.abs(matrix.data[members] - rebuilt)
    return errors, sum(seconds)


def _two_svds(matrix: sparse.csr_array) -> Outcome:
    """On the perturbation that recdq draws with seed 0."""
    perturbed = sampled(matrix, 0.1, 0.7, seed=0)
    cells, errors, seconds = (perturbed.rows, perturbed.columns), [], []
    for decomposed in (perturbed.matrix, matrix):
        rebuilt = baselines.rebuilt_cells(matrix, _timed_svds(decomposed, seconds), *cells)
        errors.append(np.linalg.norm((perturbed.true_values - rebuilt).astype(float)))
    return np.array(errors[0] / errors[1]), sum(seconds)


def _recdq_dataset(matrix: sparse.csr_array) -> Outcome:
    return np.array(api.structural_complexity(matrix, device="cpu").rmse_sc), None


CONTENDERS: dict[str, Callable[[sparse.csr_array], Outcome]] = {
    "coherence": _recdq_coherence,
    "sparse-gram": lambda matrix: (baselines.coherence_by_sparse_gram(matrix), None),
    "dense-blocks": lambda matrix: (baselines.coherence_by_dense_blocks(matrix), None),
    "sorted-pairs": lambda matrix: (baselines.coherence_by_sorted_pairs(matrix), None),
    "dataset": _recdq_dataset,
    "two-svds": _two_svds,
    "interactions": lambda matrix: (api.interaction_complexity(matrix, device="cpu"), None),
    "ten-svds": _ten_svds,
}


def main(contender: str, matrix_file: str, repeats: str) -> None:
    matrix, times = sparse.load_npz(matrix_file), []
    if contender in ("coherence", "dataset", "interactions"):
        CONTENDERS[contender](skewed_matrix(300, 200, 5_000, seed=0))  # loads the compiled kernels
    while len(times) < int(repeats) and sum(times) < ENOUGH_SECONDS:
        start = time.perf_counter()
        result, counted = CONTENDERS[contender](matrix)
        times.append(counted or time.perf_counter() - start)
    # getrusage would count the parent's memory at the fork as well.
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
    np.savez(Path(matrix_file).with_name("outcome"), result=result, seconds=min(times), peak=peak)


if __name__ == "__main__":
    main(*sys.argv[1:])

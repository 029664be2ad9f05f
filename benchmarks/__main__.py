"""Time S, CS and RMSE_SC beside their SciPy baselines. Needs Linux and a quiet machine."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse, stats

from benchmarks.generated import SHAPES, shaped_matrix
from recdq.events import read_events
from recdq.matrix.entries import merge_repeats
from recdq.settings import Settings

REAL_LOGS = (
    "ml-100k.inter",
    "ml-1m-untimed.csv.gz",
    "amazon.tsv.gz",
    "online-retail",
    "deskdrop.csv.gz",
)


def matrices(log: str, seed: int) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The log's positive matrix and rating matrix."""
    if log in SHAPES:
        generated = shaped_matrix(log, seed)
        rated = generated[:, np.flatnonzero(np.bincount(generated.indices))]
        rated = rated[np.flatnonzero(np.diff(rated.indptr))].sorted_indices()
        return rated.sign(), rated
    path = f"{os.environ['RECDQ_TEST_DATA']}/{log}"
    entries = merge_repeats(read_events(Settings(dataset="log", log=path)))
    positive, rated = entries.positives(3).core(5), entries.core(5)
    return positive.to_matrix().csr, rated.to_matrix(rated=True).csr


def plain_versions(matrix: sparse.csr_array) -> list[str]:
    """Those that could be the quickest for the shape, and fit in memory."""
    pairs = np.square(np.diff(matrix.indptr), dtype=float).sum()
    if matrix.shape[1] > 50_000:
        return ["sorted-pairs"]
    return ["dense-blocks", *(["sparse-gram", "sorted-pairs"] if pairs < 3e8 else [])]


def run(contender: str, matrix: sparse.csr_array, repeats: int) -> dict[str, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        sparse.save_npz(file := Path(folder, "matrix.npz"), matrix, compressed=False)
        command = [sys.executable, "-m", "benchmarks.measures", contender, file, str(repeats)]
        subprocess.run(command, check=True)
        return dict(np.load(Path(folder, "outcome.npz")))


def print_row(
    log: str, matrix: sparse.csr_array, work: str, theirs: dict, ours: dict, agreement: str
) -> None:
    costs = [f"{side['seconds']:.3g} s, {side['peak']:,.0f} MB" for side in (theirs, ours)]
    ratio = f"{theirs['seconds'] / ours['seconds']:.1f}×"
    cells = (log.split(".")[0], f"{matrix.nnz:,}", work, *costs, ratio, agreement)
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    real_logs = REAL_LOGS if "RECDQ_TEST_DATA" in os.environ else ()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--logs", nargs="+", choices=[*real_logs, *SHAPES])
    parser.add_argument("--seed", type=int, default=2027, help="of the generated logs")
    parser.add_argument("--repeats", type=int, default=3, help="the least time is kept")
    parser.add_argument("--no-folds", action="store_true", help="leave out the ten `svds` calls")
    options = parser.parse_args()
    print(
        "| Log | Entries | Work | Baseline | recdq | Ratio | Agreement |",
        "|---" * 7 + "|",
        sep="\n",
    )
    for log in options.logs or [*real_logs, "dense"]:
        positive, rated = matrices(log, options.seed)
        plain = [run(name, positive, options.repeats) for name in plain_versions(positive)]
        theirs = min(plain, key=lambda outcome: outcome["seconds"])
        ours = run("coherence", positive, options.repeats)
        difference = np.abs(theirs["result"] - ours["result"]).max()
        print_row(log, positive, "S and CS", theirs, ours, f"within {difference:.0e}")

        theirs, ours = (run(name, rated, options.repeats) for name in ("two-svds", "dataset"))
        difference = abs(theirs["result"] - ours["result"])
        print_row(log, rated, "Dataset RMSE_SC", theirs, ours, f"within {difference:.0e}")

        if options.no_folds:
            continue
        theirs, ours = (run(name, rated, options.repeats) for name in ("ten-svds", "interactions"))
        spearman = stats.spearmanr(theirs["result"], ours["result"]).statistic
        print_row(log, rated, "RMSE_SC by interaction", theirs, ours, f"Spearman {spearman:.5f}")


if __name__ == "__main__":
    main()

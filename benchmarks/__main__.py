"""Time S, CS and RMSE_SC beside their SciPy baselines. Needs Linux and a quiet machine."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import sparse, stats

from benchmarks.generated import skewed_matrix
from recdq.logs import read_events
from recdq.matrix.entries import merge_repeats
from recdq.settings import Settings

REAL_LOGS = (
    "ml-100k.inter",
    "ml-1m-untimed.csv.gz",
    "amazon.tsv.gz",
    "online-retail",
    "deskdrop.csv.gz",
)


def matrices(seed: int) -> Iterator[tuple[str, sparse.csr_array, sparse.csr_array]]:
    """Each log's positive matrix and rating matrix."""
    folder = os.environ.get("RECDQ_TEST_DATA")
    for log in REAL_LOGS if folder else ():
        entries = merge_repeats(read_events(Settings(dataset="log", log=f"{folder}/{log}")))
        positive, rated = entries.positives(3).core(5), entries.core(5)
        yield log.split(".")[0], positive.to_matrix().csr, rated.to_matrix(rated=True).csr
    generated = skewed_matrix(70_000, 10_000, 5_000_000, seed)
    yield "generated", generated.sign(), generated


def run(contender: str, matrix: sparse.csr_array, repeats: int) -> dict[str, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        sparse.save_npz(file := Path(folder, "matrix.npz"), matrix, compressed=False)
        command = [sys.executable, "-m", "benchmarks.measures", contender, file, str(repeats)]
        subprocess.run(command, check=True)
        return dict(np.load(Path(folder, "outcome.npz")))


def row(log: str, matrix: sparse.csr_array, theirs: dict, ours: dict, agreement: str) -> str:
    costs = [f"{side['seconds']:.3g} s, {side['peak']:,.0f} MB" for side in (theirs, ours)]
    ratio = f"{theirs['seconds'] / ours['seconds']:.1f}×"
    return f"| {' | '.join((log, f'{matrix.nnz:,}', *costs, ratio, agreement))} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--seed", type=int, default=2027, help="of the generated log")
    parser.add_argument("--repeats", type=int, default=3, help="the least time is kept")
    options = parser.parse_args()
    rule = "|---" * 6 + "|"
    coherence = ["| S and CS | Entries | SciPy | recdq | Ratio | Largest difference |", rule]
    structure = [
        "| RMSE_SC by interaction | Entries | Ten `svds` | recdq | Ratio | Spearman |",
        rule,
    ]
    for log, positive, rated in matrices(options.seed):
        print(f"Timing {log}", file=sys.stderr)
        plain = [run(name, positive, options.repeats) for name in ("sparse-gram", "dense-blocks")]
        theirs = min(plain, key=lambda outcome: outcome["seconds"])
        ours = run("coherence", positive, options.repeats)
        difference = np.abs(theirs["result"] - ours["result"]).max()
        coherence.append(row(log, positive, theirs, ours, f"{difference:.0e}"))

        theirs, ours = (run(name, rated, options.repeats) for name in ("ten-svds", "interactions"))
        spearman = stats.spearmanr(theirs["result"], ours["result"]).statistic
        structure.append(row(log, rated, theirs, ours, f"{spearman:.5f}"))
    print(*coherence, "", *structure, sep="\n")


if __name__ == "__main__":
    main()

"""Time RMSE_SC, EASE and LightGCN on the GPU beside the same machine's CPU, against the goal.

The goal, for the `netflix` shape on an H100: the three in a minute together, and each ten times
as fast as on the CPU. Times include copying the matrix to the card, but not loading the kernels.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from scipy import sparse, stats

import recdq
from benchmarks.generated import SHAPES, shaped_matrix, skewed_matrix
from recdq.errors import RecdqError
from recdq.models.registry import create_model
from recdq.runtime.machine import cores, resolve_device

GOAL_SECONDS, GOAL_RATIO, GOAL_EPOCHS = 60, 10, 10
COMPARED_USERS = 200


def fit_and_score(name: str, params: dict, train: sparse.csr_array, device: str) -> np.ndarray:
    """Fetching a few scores also waits for the GPU to finish."""
    model = create_model(name, params, device, 0)
    model.fit(train, lambda _: 0.0)
    return model.score(np.arange(COMPARED_USERS), train[:COMPARED_USERS]).cpu().numpy().ravel()


def jobs(rated: sparse.csr_array, epochs: int) -> dict[str, Callable[..., np.ndarray]]:
    train, training = rated.sign(), {"epochs": epochs, "validate_every": epochs}
    return {
        "RMSE_SC by interaction": partial(recdq.interaction_complexity, rated),
        "`ease`": partial(fit_and_score, "ease", {}, train),
        f"`lightgcn`, {epochs} epochs": partial(fit_and_score, "lightgcn", training, train),
    }


def table(rated: sparse.csr_array, epochs: int) -> Iterator[str]:
    for work in jobs(skewed_matrix(COMPARED_USERS, 100, 4000, seed=0), 1).values():
        work(device="cuda"), work(device="cpu")
    yield "| Work | GPU | Its peak memory | CPU | Ratio | Spearman of their results |"
    yield "|---|---|---|---|---|---|"
    total, ratios = 0.0, []
    for name, work in jobs(rated, epochs).items():
        torch.cuda.reset_peak_memory_stats()
        seconds, results = [], []
        for device in ("cuda", "cpu"):
            start = time.perf_counter()
            results.append(work(device=device)[:5_000_000])
            seconds.append(time.perf_counter() - start)
        total += seconds[0]
        ratios.append(seconds[1] / seconds[0])
        yield (
            f"| {name} | {seconds[0]:.1f} s | {torch.cuda.max_memory_allocated() / 1e9:.1f} GB | "
            f"{seconds[1]:.1f} s | {ratios[-1]:.1f}× | {stats.spearmanr(*results).statistic:.4f} |"
        )
    yield (
        f"\nThe GPU took {total:.1f} s in all, and its lowest ratio is {min(ratios):.1f}×. "
        f"The goal is {GOAL_SECONDS} s and {GOAL_RATIO}×, for `netflix` and {GOAL_EPOCHS} epochs."
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, default="netflix")
    parser.add_argument("--epochs", type=int, default=GOAL_EPOCHS)
    options = parser.parse_args()
    try:
        resolve_device("cuda")
    except RecdqError as error:
        parser.exit(1, f"{error}\n")
    print(f"`{options.shape}` on {torch.cuda.get_device_name()} beside {cores()} cores\n")
    for line in table(shaped_matrix(options.shape, seed=2027), options.epochs):
        print(line, flush=True)


if __name__ == "__main__":
    main()

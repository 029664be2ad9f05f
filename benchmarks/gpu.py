"""Time the decomposition, training and ranking on the GPU beside the CPU."""

import argparse
import sys
import time
from collections.abc import Callable

import numpy as np
import torch
from scipy import stats

import recdq
from benchmarks.generated import SHAPES, shaped_matrix
from recdq.models.ranking import top_k
from recdq.models.registry import create_model

MODELS = {"ease": {}, "lightgcn": {"epochs": 1}, "recvae": {"epochs": 1}}


def timed(work: Callable, *arguments: object, **options: object) -> tuple[object, str]:
    start = time.perf_counter()
    result = work(*arguments, **options)
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return result, f"{time.perf_counter() - start:.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, default="dense")
    parser.add_argument("--devices", nargs="+", choices=["cpu", "cuda"], default=["cuda", "cpu"])
    options = parser.parse_args()
    if "cuda" in options.devices and not torch.cuda.is_available():
        sys.exit("PyTorch sees no GPU.")
    rated = shaped_matrix(options.shape, seed=2027)
    train, users, scores = rated.sign(), np.arange(rated.shape[0]), []
    print("| Device | Work | Time |\n|---|---|---|")
    for device in options.devices:
        errors, seconds = timed(recdq.interaction_complexity, rated, device=device)
        scores.append(errors)
        print(f"| {device} | RMSE_SC by interaction | {seconds} |", flush=True)
        for name, params in MODELS.items():
            model = create_model(name, params, device, 0)
            _, seconds = timed(model.fit, train, lambda model: 0.0)
            print(f"| {device} | `{name}`, {'one epoch' if params else 'fit'} | {seconds} |")
            _, seconds = timed(top_k, model, users, train, train, 20, 0)
            print(f"| {device} | `{name}`, top 20 for all users | {seconds} |", flush=True)
    if len(scores) == 2:
        print(f"\nThe devices' RMSE_SC agree at Spearman {stats.spearmanr(*scores).statistic:.5f}.")


if __name__ == "__main__":
    main()

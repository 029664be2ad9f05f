"""RecBole, stopping early on validation NDCG@10 or at the job's cap. It saves no checkpoints."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.utils import get_model, get_trainer, init_seed

from benchmarks.models.contenders.protocol import Job, answer
from benchmarks.models.scoring import PARTS, Split


class CapReached(BaseException):
    """Not an Exception, so that no library catches it."""


def stop_at_cap(*_: Any) -> None:
    raise CapReached


def learning_curve(split: Split, job: Job) -> dict[str, Any]:
    Path("log").mkdir(exist_ok=True)
    for part in PARTS:
        cells = np.column_stack(getattr(split, part).nonzero())
        header = "user_id:token\titem_id:token"
        np.savetxt(f"log/log.{part}.inter", cells, "%d", "\t", header=header, comments="")
    settings = {
        "data_path": ".",
        "benchmark_filename": list(PARTS),
        "metrics": ["NDCG"],
        "valid_metric": "NDCG@10",
        "use_gpu": False,
        **job["params"],
    }
    config = Config(model=job["model"], dataset="log", config_dict=settings)
    init_seed(config["seed"], config["reproducibility"])
    train, validation, _ = data_preparation(config, create_dataset(config))
    model_class = get_model(job["model"])
    torch.optim.Adam([torch.zeros(1)])  # its first use imports the compiler, which is not timed
    curve, validating, capped = [], 0.0, True

    def timed(evaluate: Callable, *args: Any, **options: Any) -> Any:
        nonlocal validating
        began = time.process_time()
        score, details = evaluate(*args, **options)
        now = time.process_time()
        validating += now - began
        curve.append({"seconds": now - start, "validating": validating, "validation": score})
        return score, details

    signal.signal(signal.SIGPROF, stop_at_cap)
    signal.setitimer(signal.ITIMER_PROF, job["cap"])
    start = time.process_time()
    with suppress(CapReached):
        model = model_class(config, train.dataset)
        trainer = get_trainer(config["MODEL_TYPE"], job["model"])(config, model)
        # Not every one of its trainers calls a callback.
        trainer._valid_epoch = partial(timed, trainer._valid_epoch)
        trainer.fit(train, validation, verbose=False, saved=False)
        signal.setitimer(signal.ITIMER_PROF, 0)
        capped = False
    return {"curve": curve, "capped": capped, "seconds": time.process_time() - start}


if __name__ == "__main__":
    answer(learning_curve)

"""RecBole with its defaults, stopping early on validation NDCG@10. It saves no checkpoints."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.utils import get_model, get_trainer, init_seed

from benchmarks.models.contenders.protocol import Job, answer
from benchmarks.models.scoring import PARTS, Split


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
    model = get_model(job["model"])(config, train.dataset)
    trainer = get_trainer(config["MODEL_TYPE"], job["model"])(config, model)

    curve, start = [], time.perf_counter()
    validating = 0.0
    evaluate = trainer._valid_epoch

    def timed_validation(*args: Any, **options: Any) -> Any:
        nonlocal validating
        began = time.perf_counter()
        score, details = evaluate(*args, **options)
        now = time.perf_counter()
        validating += now - began
        curve.append({"seconds": now - start, "validating": validating, "validation": score})
        return score, details

    trainer._valid_epoch = timed_validation  # not every one of its trainers calls a callback
    trainer.fit(train, validation, verbose=False, saved=False)
    return {"curve": curve}


if __name__ == "__main__":
    answer(learning_curve)

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.models.contenders import protocol
from benchmarks.models.contenders.protocol import Job
from benchmarks.models.scoring import Split, ndcg
from recdq.models.base import Model
from recdq.models.ranking import top_k
from recdq.models.registry import create_model


def lists(model: Model, train: sparse.csr_array, seen: sparse.csr_array, k: int = 10) -> np.ndarray:
    return top_k(model, np.arange(train.shape[0]), train, seen, k, seed=0)[0]


def new_model(job: Job, **changes: Any) -> Model:
    """A model that runs every epoch, if the job sets their number."""
    params = job["params"] | changes
    model = create_model(job["model"], params, job["device"], job.get("seed", 0))
    if "epochs" in params and hasattr(model.params, "validate_every"):
        model.params = model.params.model_copy(update={"validate_every": params["epochs"]})
    return model


def prepare(train: sparse.csr_array, job: Job) -> Callable:
    def work() -> Callable:
        model = new_model(job)
        model.fit(train, lambda _: 0.0)
        items = lists(model, train, train, protocol.LIST_LENGTH)
        return lambda: items

    return work


def learning_curve(split: Split, job: Job) -> dict[str, Any]:
    """A fit with early stopping: each look at validation, and the final model's accuracy."""
    train, curve = split.train, []
    brief = {"epochs": 1} if hasattr(new_model(job).params, "epochs") else {}
    prepare(protocol.warm_up_sample(train), job | {"params": brief})()
    clock = time.process_time if job.get("one_core") else time.perf_counter
    model, start = new_model(job), clock()

    def validate(model: Model) -> float:
        accuracy = ndcg(lists(model, train, train), split.validation)
        curve.append({"seconds": clock() - start, "validation": accuracy})
        return accuracy

    model.fit(train, validate)
    if not curve:  # a model with a closed form never asks
        validate(model)
    return {
        "seconds": clock() - start,
        "curve": curve,
        "validation": ndcg(lists(model, train, train), split.validation),
        "test": ndcg(lists(model, train, train + split.validation), split.test),
    }


def epoch_time(split: Split, job: Job) -> dict[str, Any]:
    """The time of a second epoch, so that setting up is left out."""
    marks = []
    model = create_model(job["model"], {"epochs": 2, "validate_every": 1}, job["device"], 0)

    def mark(model: Model) -> float:
        lists(model, split.train[:1], split.train[:1])  # waits for a GPU to finish
        marks.append(time.perf_counter())
        return 0.0

    model.fit(split.train, mark)
    return {"seconds": marks[1] - marks[0]}


def run(split: Split, job: Job) -> dict[str, Any]:
    if job["task"] == "lists":
        return protocol.time_lists(prepare, split, job)
    return {"curve": learning_curve, "epoch": epoch_time}[job["task"]](split, job)


if __name__ == "__main__":
    protocol.answer(run)

"""The comparisons. Each takes a log's runner and a model's name, and yields rows of a table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from benchmarks.models.floors import FLOORS
from recdq.models.registry import model_class

Row = dict[str, str]
Result = dict[str, Any]
# run(contender, task, model, params)
Run = Callable[[str, str, str, dict[str, Any]], Result]

PEERS = {
    "ease": ("lenskit", "rectools"),
    "wmf": ("implicit",),
    "bpr": ("implicit",),
    "itemknn": ("implicit",),
}
# The parameter that trades time for accuracy, and implicit's default for it.
EFFORT = {"wmf": ("epochs", 15), "bpr": ("epochs", 100), "itemknn": ("neighbours", 20)}
EFFORT_LADDER = (1, 2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 50, 70, 100)
EQUAL_QUALITY = 0.99
RECBOLE_NAMES = {
    "lightgcn": "LightGCN",
    "neumf": "NeuMF",
    "multidae": "MultiDAE",
    "multivae": "MultiVAE",
    "recvae": "RecVAE",
}


def accuracy(run: Run, log: str, model: str) -> Iterator[Row]:
    result = run("recdq", "curve", model, {})
    yield {
        "Validation NDCG@10": f"{result['validation']:.4f}",
        "Test NDCG@10": f"{result['test']:.4f}",
        "Floor": f"{FLOORS[model]:.3f}" if log == "ml-100k" else "",
        "Fit (s)": f"{result['seconds']:.2f}",
    }


def fit_and_rank(run: Run, log: str, model: str) -> Iterator[Row]:
    params = model_class(model).Params().model_dump()
    for peer in PEERS[model]:
        if model in EFFORT:
            full = run(peer, "lists", model, params | dict([EFFORT[model]]))
            target = EQUAL_QUALITY * full["validation"]
            theirs, ours = (_soonest(run, who, model, params, target) for who in (peer, "recdq"))
        else:
            theirs, ours = (run(who, "lists", model, params) for who in (peer, "recdq"))
        yield {
            "Peer": peer,
            "Effort (peer, recdq)": f"{theirs.get('effort', '–')}, {ours.get('effort', '–')}",
            "Peer NDCG@10": f"{theirs['validation']:.4f}",
            "recdq NDCG@10": f"{ours['validation']:.4f}",
            **_times(theirs, ours),
        }


def _soonest(run: Run, who: str, model: str, params: dict[str, Any], target: float) -> Result:
    """The run with the least effort that reaches the target, or else the one with the most."""
    for effort in EFFORT_LADDER:
        result = run(who, "lists", model, params | {EFFORT[model][0]: effort})
        if result["validation"] >= target:
            return result | {"effort": effort}
    return result | {"effort": f"{effort} (not reached)"}


def time_to_best(run: Run, log: str, model: str) -> Iterator[Row]:
    their_curve = run("recbole", "curve", RECBOLE_NAMES[model], {})["curve"]
    theirs = max(their_curve, key=lambda look: look["validation"])
    ours = run("recdq", "curve", model, {})
    reached = [look for look in ours["curve"] if look["validation"] >= theirs["validation"]]
    yield {
        "RecBole's best": f"{theirs['validation']:.4f}",
        "recdq's best": f"{ours['validation']:.4f}",
        "RecBole validating (s)": f"{theirs['validating']:.2f}",
        **_times(theirs, reached[0] if reached else None),
    }


def epoch_time(run: Run, log: str, model: str) -> Iterator[Row]:
    yield {"One epoch (s)": f"{run('recdq', 'epoch', model, {})['seconds']:.3f}"}


def _times(theirs: Result, ours: Result | None) -> Row:
    return {
        "Peer (s)": f"{theirs['seconds']:.2f}",
        "recdq (s)": f"{ours['seconds']:.2f}" if ours else "not reached",
        "Ratio": f"{theirs['seconds'] / ours['seconds']:.1f}×" if ours else "",
    }


@dataclass(frozen=True)
class Table:
    title: str
    rows: Callable[[Run, str, str], Iterator[Row]]
    models: tuple[str, ...]
    logs: tuple[str, ...]


LARGER_LOGS = ("ml-1m-half", "generated-5m")
TABLES = {
    "accuracy": Table("Default settings", accuracy, tuple(FLOORS), ("ml-100k",)),
    "peers": Table(
        "Fit plus top-20 for all users. Effort is the fewest epochs or neighbours that bring a "
        f"side to {EQUAL_QUALITY:.0%} of the peer's validation NDCG@10 at its default effort",
        fit_and_rank,
        tuple(PEERS),
        LARGER_LOGS,
    ),
    "recbole": Table(
        "Time to RecBole's best validation NDCG@10, validation included on both sides",
        time_to_best,
        tuple(RECBOLE_NAMES),
        ("ml-100k",),
    ),
    "epochs": Table("One training epoch", epoch_time, tuple(RECBOLE_NAMES), LARGER_LOGS),
}

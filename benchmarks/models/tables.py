"""The comparisons. Each takes a log's runner and a model's name, and yields rows of a table."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from benchmarks.models.floors import FLOORS, REFERENCES
from benchmarks.models.logs import GENERATED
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
RACE_COLUMNS = ("RecBole's validation", "RecBole (s)", "Of it, validating", "recdq (s)", "Ratio")
WITH_EPOCHS = ("lightgcn", "neumf", "multidae", "multivae", "recvae")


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
        if peer == "lenskit" and log == GENERATED:
            continue  # it ranks one user at a time, and is by far the slower on the smaller log
        if model in EFFORT:
            # The peer's best, not its last: implicit's BPR gets worse well before its default.
            tried = list(_efforts(run, peer, model, params, EFFORT[model][1]))
            target = EQUAL_QUALITY * max(result["validation"] for result in tried)
            theirs = _soonest(tried, target)
            ours = _soonest(_efforts(run, "recdq", model, params, EFFORT_LADDER[-1]), target)
        else:
            theirs, ours = (run(who, "lists", model, params) for who in (peer, "recdq"))
        yield {
            "Peer": peer,
            "Effort (peer, recdq)": f"{theirs.get('effort', '–')}, {ours.get('effort', '–')}",
            "Peer NDCG@10": f"{theirs['validation']:.4f}",
            "recdq NDCG@10": f"{ours['validation']:.4f}",
            **_times(theirs, ours),
        }


def _efforts(run: Run, who: str, model: str, params: dict[str, Any], most: int) -> Iterator[Result]:
    for effort in EFFORT_LADDER:
        if effort <= most:
            yield run(who, "lists", model, params | {EFFORT[model][0]: effort}) | {"effort": effort}


def _soonest(results: Iterable[Result], target: float) -> Result:
    """The first run that reaches the target, or else the last."""
    for result in results:
        if result["validation"] >= target:
            return result
    return result | {"effort": f"{result['effort']} (not reached)"}


def beside_recbole(run: Run, log: str, model: str) -> Iterator[Row]:
    ours, reference = run("recdq", "curve", model, {}), REFERENCES[model]
    row = {
        "Test": f"{ours['test']:.4f}",
        "Reference": f"{reference.test:.4f}" if reference.test and log == "ml-100k" else "–",
        "Floor": f"{FLOORS[model]:.3f}" if log == "ml-100k" else "–",
        "Validation": f"{ours['validation']:.4f}",
        "Whole fit (s)": f"{ours['seconds']:.2f}",
    }
    if reference.recbole:
        theirs = run("recbole", "curve", reference.recbole, reference.settings)
        yield row | race(ours["curve"], theirs)
    else:
        yield row | dict.fromkeys(RACE_COLUMNS, "–")


def race(ours: list[Result], theirs: Result) -> Row:
    """How soon each side reaches RecBole's best validation score.

    Where RecBole was stopped at its cap, its best is either the one seen or comes after the cap.
    In the second case recdq is timed to its own best. The case with the lower ratio is given, which
    is a lower bound provided that RecBole would not end above recdq's best.
    """
    unseen = {"validation": 0, "seconds": theirs["seconds"]}
    best = max(theirs["curve"], key=itemgetter("validation"), default=unseen)
    # RecBole rounds its scores to four places.
    reached = next((at for at in ours if round(at["validation"], 4) >= best["validation"]), None)
    their_time, our_time = best["seconds"], reached["seconds"] if reached else None
    if our_time and theirs["capped"]:
        later = theirs["seconds"], max(ours, key=itemgetter("validation"))["seconds"]
        their_time, our_time = min((their_time, our_time), later, key=lambda t: t[0] / t[1])
    bound = "≥ " if theirs["capped"] else ""
    cells = (
        f"{bound}{best['validation']:.4f}" if theirs["curve"] else "none yet",
        f"{bound}{their_time:.1f}",
        f"{best['validating'] / best['seconds']:.0%}" if theirs["curve"] else "–",
        f"{our_time:.2f}" if our_time else "not reached",
        f"{bound}{their_time / our_time:.1f}×" if our_time else "–",
    )
    return dict(zip(RACE_COLUMNS, cells, strict=True))


def epoch_time(run: Run, log: str, model: str) -> Iterator[Row]:
    yield {"One epoch (s)": f"{run('recdq', 'epoch', model, {})['seconds']:.3f}"}


def _times(theirs: Result, ours: Result) -> Row:
    return {
        "Peer (s)": f"{theirs['seconds']:.2f}",
        "recdq (s)": f"{ours['seconds']:.2f}",
        "Ratio": f"{theirs['seconds'] / ours['seconds']:.1f}×",
    }


@dataclass(frozen=True)
class Table:
    title: str
    rows: Callable[[Run, str, str], Iterator[Row]]
    models: tuple[str, ...]
    logs: tuple[str, ...]
    # Whether both sides run on one core, and are timed in CPU seconds.
    one_core: bool = False


LARGER_LOGS = ("ml-1m-half", "generated-5m")
TABLES = {
    "accuracy": Table("Default settings", accuracy, tuple(FLOORS), ("ml-100k",)),
    "peers": Table(
        "Fit plus top-20 for all users. Effort is the fewest epochs or neighbours that bring a "
        f"side to {EQUAL_QUALITY:.0%} of the peer's best validation NDCG@10 up to its default",
        fit_and_rank,
        tuple(PEERS),
        LARGER_LOGS,
    ),
    "recbole": Table(
        "NDCG@10, and CPU seconds on one core to RecBole's best validation score",
        beside_recbole,
        tuple(REFERENCES),
        ("ml-100k",),
        one_core=True,
    ),
    "epochs": Table("One training epoch", epoch_time, WITH_EPOCHS, LARGER_LOGS),
}

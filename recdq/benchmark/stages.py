"""The benchmark's stages. Each may run in its own process: they share only a scratch folder."""

import logging
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from recdq.benchmark.comparison import compare_outcomes
from recdq.benchmark.outcome import Outcome
from recdq.benchmark.plan import Plan, make_plan
from recdq.benchmark.recipes import RECIPES, ROUTED, VANILLA
from recdq.benchmark.selection import route
from recdq.benchmark.split import TrainingData, load_arrays, save_arrays, users_of
from recdq.benchmark.summary import ArmSummary, BenchmarkSummary
from recdq.errors import InputError, RecdqError
from recdq.events.coded import Events
from recdq.matrix.entries import Entries
from recdq.runtime.cluster import WorkersDiedError, workers
from recdq.runtime.machine import resolve_device
from recdq.runtime.progress import step
from recdq.runtime.sizing import BENCHMARK_BYTES_PER_ROW, require_memory
from recdq.settings import Settings

logger = logging.getLogger(__name__)
PLAN, TEST, RESULTS = "plan.json", "test", "results"
Split = tuple[Plan, TrainingData, Entries]
Work = Callable[[str, Path | None], Outcome]
# PyTorch's seed belongs to the process, and one arm uses all of a machine's cores.
_one_at_a_time = threading.Lock()


def check_names(settings: Settings) -> None:
    """Refuse an unknown recipe, model or model parameter before any work is done."""
    from recdq.models.registry import create_model

    benchmark, recipes = settings.benchmark, [*RECIPES, ROUTED]
    for recipe in benchmark.recipes:
        if recipe not in recipes:
            raise InputError(f"There is no recipe `{recipe}`; there are {', '.join(recipes)}.")
    for model in (*benchmark.models, *benchmark.params):
        create_model(model, benchmark.params.get(model, {}), "cpu", settings.seed)


def split(events: Events, settings: Settings, folder: Path) -> list[str]:
    """Prepare what the arms share, and return the key of each arm to `train`."""
    check_names(settings)
    work = f"A benchmark on {len(events):,} events"
    remedy = "run nights with --skip benchmark, "
    require_memory(BENCHMARK_BYTES_PER_ROW * len(events), work, remedy)
    plan, data, test = make_plan(events, settings)
    shutil.rmtree(folder / RESULTS, ignore_errors=True)  # they belong to another split
    (folder / RESULTS).mkdir(parents=True)
    data.save(folder)
    save_arrays(folder / TEST, vars(test))
    (folder / PLAN).write_text(plan.model_dump_json(), encoding="utf-8")
    return list(plan.arms)


def train(
    settings: Settings,
    folder: Path,
    arms: Sequence[str],
    tuned: Mapping[str, dict],
    keep: Path | None,
) -> None:
    """Fit and test arms. Each one's model and training rows go to `keep / arm`."""
    work = partial(_train_arm, settings, load_split(folder), tuned)
    if settings.cluster:
        outcomes = on_cluster(work, arms, keep, settings.cluster)
    else:
        outcomes = (work(arm, keep) for arm in arms)
    with step("Training", len(arms)) as advance:
        for outcome in outcomes:
            outcome.save(folder / RESULTS)
            advance()


def _train_arm(
    settings: Settings, split: Split, tuned: Mapping[str, dict], arm: str, keep: Path | None
) -> Outcome:
    from recdq.benchmark.training import run_arm

    resolve_device(settings.device)  # a missing GPU is the call's fault, not one model's
    plan, data, test = split
    model = plan.arms[arm].model
    planned = plan.arms[arm].model_copy(update={"tuned": plan.is_tuned(model, tuned)})
    params = tuned[arm] if planned.tuned else {}
    for_routing = plan.routed and planned.recipe == VANILLA
    outcome = attempt(
        planned, lambda: run_arm(data, test, settings, planned, params, for_routing, keep)
    )
    unused = not planned.tuned and any(key in tuned for key in plan.keys_of(model))
    return replace(outcome, tuning_unused=unused)


def attempt(arm: ArmSummary, run: Callable[[], Outcome]) -> Outcome:
    try:
        return run()
    except Exception as error:  # a model, perhaps a plug-in, must not stop the others
        expected = isinstance(error, RecdqError)
        reason = str(error) if expected else f"{type(error).__name__}: {error}"
        logger.warning("%s failed: %s", arm.key, reason)
        logger.debug("Where %s failed:", arm.key, exc_info=True)
        return Outcome.failed(arm, reason)


def compare(settings: Settings, folder: Path) -> tuple[pa.Table, BenchmarkSummary]:
    """The table has no rows for an arm that failed; the summary gives the reason."""
    plan, data, test = load_split(folder)
    outcomes = [Outcome.load(folder / RESULTS, arm) for arm in plan.arms.values()]
    notes = [*plan.split.notes, *_tuning_notes(outcomes)]
    if plan.routed:
        vanillas = [outcome for outcome in outcomes if outcome.arm.recipe == VANILLA]
        deciles = (data.segments.decile[users_of(part)] for part in (data.validation, test))
        if routed := route(vanillas, *deciles):
            outcomes.append(routed)
        else:
            notes.append("routed was left out: it needs two trained models and validation rows.")
    benchmark = settings.benchmark
    table, arms = compare_outcomes(outcomes, users_of(test), data.segments, benchmark)
    described = plan.split.model_dump() | {"notes": notes}
    return table, BenchmarkSummary(
        **described, margin=benchmark.margin, confidence=benchmark.confidence, arms=arms
    )


def load_split(folder: Path) -> Split:
    plan = Plan.model_validate_json((folder / PLAN).read_bytes())
    return plan, TrainingData.load(folder), Entries(**load_arrays(folder / TEST))


def _tuning_notes(outcomes: list[Outcome]) -> list[str]:
    notes = []
    for model in dict.fromkeys(outcome.arm.model for outcome in outcomes):
        own = [outcome for outcome in outcomes if outcome.arm.model == model]
        if len({outcome.arm.tuned for outcome in own if outcome.test is not None}) > 1:
            raise RecdqError(
                f"Only some of {model}'s arms were trained with tuned parameters, so they cannot "
                "be compared; train them all again."
            )
        if any(outcome.tuning_unused for outcome in own):
            notes.append(
                f"{model} ran untuned, because only some of its arms have tuned parameters; "
                "tune again."
            )
    return notes


def on_cluster(
    work: Work, arms: Sequence[str], keep: Path | None, cluster: str
) -> Iterator[Outcome]:
    try:
        with workers(cluster) as pool:
            for _, (outcome, files) in pool.map(partial(_on_worker, work, keep is not None), arms):
                for name, content in files.items():
                    assert keep is not None
                    (keep / name).parent.mkdir(parents=True, exist_ok=True)
                    (keep / name).write_bytes(content)
                yield outcome
    except WorkersDiedError as error:  # those arms are reported as failed, and the others stand
        logger.warning("%s", error)


def _on_worker(work: Work, keeps: bool, arm: str) -> tuple[Outcome, dict[Path, bytes]]:
    with _one_at_a_time, tempfile.TemporaryDirectory() as folder:
        outcome = work(arm, Path(folder) if keeps else None)
        files = (file for file in Path(folder).rglob("*") if file.is_file())
        return outcome, {file.relative_to(folder): file.read_bytes() for file in files}

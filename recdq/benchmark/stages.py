"""The benchmark's stages. Each may run in its own process: they share only a scratch folder."""

import logging
import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from recdq.benchmark.comparison import compare_outcomes
from recdq.benchmark.outcome import NO_RESULT, Outcome
from recdq.benchmark.plan import Plan, make_plan, sample_users
from recdq.benchmark.recipes import RECIPES, ROUTED, VANILLA
from recdq.benchmark.selection import compare_models, recommend, route
from recdq.benchmark.split import (
    TrainingData,
    load_arrays,
    load_events,
    save_arrays,
    save_events,
    users_of,
)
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
PLAN, TEST, RESULTS, WINDOW = "plan.json", "test", "results", "window"
KEPT_IN = "kept-in"  # a file beside the results that names the folder of their models
RECOMMENDED = "recommended"  # among the kept models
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


def split(events: Events, settings: Settings, folder: Path, user_share: float = 1.0) -> list[str]:
    """Prepare what the arms share, and return the key of each arm to `train`.

    A `user_share` below 1 says that the events are already a sample. Otherwise one is drawn here,
    if they are too many.
    """
    check_names(settings)
    if user_share == 1:
        events, user_share = sample_users(events, settings)
    work = f"A benchmark on {len(events):,} events"
    remedy = "run nights with --skip benchmark, "
    require_memory(BENCHMARK_BYTES_PER_ROW * len(events), work, remedy)
    plan, data, test = make_plan(events, settings, user_share)
    shutil.rmtree(folder / RESULTS, ignore_errors=True)  # they belong to another split
    (folder / RESULTS).mkdir(parents=True)
    data.save(folder)
    save_arrays(folder / TEST, vars(test))
    save_events(folder / WINDOW, events)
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
    if keep is not None:
        (folder / RESULTS / KEPT_IN).write_bytes(os.fsencode(keep.resolve()))
    with step("Training", len(arms)) as advance:
        for outcome in _run(work, arms, keep, settings):
            outcome.save(folder / RESULTS)
            advance()


def _train_arm(
    settings: Settings, split: Split, tuned: Mapping[str, dict], arm: str, keep: Path | None
) -> Outcome:
    from recdq.benchmark.training import run_arm

    if settings.device == "cuda":  # a missing GPU is the call's fault, not one model's
        resolve_device(settings.device)
    plan, data, test = split
    model = plan.arms[arm].model
    is_tuned = plan.is_tuned(model, tuned)
    params = tuned[plan.tuned_as(arm)] if is_tuned else {}
    planned = plan.arms[arm].model_copy(update={"tuned": is_tuned, "params": params})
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


def compare(
    settings: Settings, folder: Path, keep: Path | None = None
) -> tuple[pa.Table, BenchmarkSummary]:
    """Compare the arms, recommend one, and refit that into `keep / "recommended"`.

    `keep` is by default the folder that `train` was given, if that is still there. The table has no
    rows for an arm that failed; the summary gives the reason.
    """
    plan, data, test = load_split(folder)
    outcomes = [Outcome.load(folder / RESULTS, arm) for arm in plan.arms.values()]
    notes = [*plan.split.notes, *_tuning_notes(outcomes)]
    if plan.routed:
        vanillas = [outcome for outcome in outcomes if outcome.arm.recipe == VANILLA]
        parts = (data.choosing, data.choosing.validation), (data, test)
        deciles = (rows.segments.decile[users_of(held_out)] for rows, held_out in parts)
        if routed := route(vanillas, *deciles):
            outcomes.append(routed)
        else:
            notes.append("routed was left out: it needs two trained models and validation rows.")
    benchmark = settings.benchmark
    table, arms = compare_outcomes(outcomes, users_of(test), data.segments, benchmark)
    masks = data.segments.masks_with_cold(users_of(test))
    recommendation = recommend(outcomes, masks, plan.titles, benchmark)
    if recommendation and (keep or (folder / RESULTS / KEPT_IN).exists()):
        [best] = (outcome for outcome in outcomes if outcome.arm.key == recommendation.arm)
        problem = _save_recommended(settings, folder, data, best, keep)
        recommendation.saved = problem is None
        recommendation.saved_note = problem or _fitted_on(plan.split.user_share)
    return table, BenchmarkSummary(
        **plan.split.model_dump() | {"notes": notes},
        margin=benchmark.margin,
        confidence=benchmark.confidence,
        arms=arms,
        models=compare_models(outcomes, benchmark),
        recommendation=recommendation,
    )


def _save_recommended(
    settings: Settings, folder: Path, data: TrainingData, best: Outcome, keep: Path | None
) -> str | None:
    """Returns what went wrong, if anything did."""
    if keep is None:
        keep = Path(os.fsdecode((folder / RESULTS / KEPT_IN).read_bytes()))
        if not keep.is_dir():
            return "It was not refitted on the whole window, as the models' folder is out of reach."
    events = load_events(folder / WINDOW, data.user_ids, data.item_ids)
    if settings.device == "cuda":  # only the tasks that train are sent to a machine with a GPU
        settings = settings.model_copy(update={"device": "auto"})
    with step("Refitting on the whole window"):
        done = list(
            _run(partial(_refit, events, data, settings, best), [RECOMMENDED], keep, settings)
        )
    error = done[0].arm.error if done else NO_RESULT
    return error and f"Its refit on the whole window failed. {error}"


def _refit(
    events: Events,
    data: TrainingData,
    settings: Settings,
    best: Outcome,
    name: str,
    keep: Path | None,
) -> Outcome:
    from recdq.benchmark.training import refit_on_window

    assert keep is not None
    here = settings.model_copy(update={"cluster": None})  # a worker must not wait for the others
    return attempt(best.arm, lambda: refit_on_window(events, data, here, best, keep / name))


def _fitted_on(user_share: float) -> str:
    if user_share == 1:
        return f"It is saved as models/{RECOMMENDED}, refitted on the whole window."
    return (
        f"It is saved as models/{RECOMMENDED}, refitted on every day of the window but only on the "
        f"sampled {100 * user_share:.3g}% of users. All other users get the best sellers."
    )


def run(
    events: Events, settings: Settings, tune: bool, keep: Path | None
) -> tuple[pa.Table, BenchmarkSummary]:
    """All three stages in one process, after tuning if asked. Its models replace `keep`'s."""
    from recdq.benchmark import tuning

    params = tuning.tune(events, settings) if tune else {}
    with tempfile.TemporaryDirectory() as scratch:
        with step("Splitting"):
            arms = split(events, settings, Path(scratch))
        for earlier in keep.glob("*/model.json") if keep else ():  # or they would pass for these
            shutil.rmtree(earlier.parent)
        train(settings, Path(scratch), arms, params, keep)
        return compare(settings, Path(scratch))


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


def _run(
    work: Work, arms: Sequence[str], keep: Path | None, settings: Settings
) -> Iterator[Outcome]:
    """Here or on the Dask cluster, whose workers share no folder with us, so files travel."""
    if not settings.cluster:
        yield from (work(arm, keep) for arm in arms)
        return
    try:
        with workers(settings.cluster) as pool:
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

"""One log's samples, and what the studies across logs measure on each."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import cache, cached_property
from pathlib import Path

from recdq.analysis.studies.checkpoints import fingerprint, folder_for, remembered
from recdq.analysis.studies.subsample import subsample
from recdq.analysis.studies.summary import METRICS
from recdq.analysis.trials import first_fit, with_benchmark
from recdq.benchmark.metrics import column
from recdq.benchmark.plan import arm_key, make_plan
from recdq.benchmark.recipes import VANILLA
from recdq.benchmark.ties import Ties
from recdq.errors import InputError, RecdqError, TooSmallError
from recdq.events import read_events
from recdq.events.coded import Events
from recdq.matrix.entries import Entries, merge_repeats
from recdq.measures.structure import Structure
from recdq.runtime.progress import step
from recdq.settings import Settings

SAMPLES = 3
PROTOCOLS = {"random": "random", "temporal": "ordered"}


class Sample:
    def __init__(
        self, log: Events, entries: Entries, number: int, settings: Settings, folder: Path
    ) -> None:
        self.entries, self.number, self.dataset = entries, number, settings.dataset
        self.timed = entries.time is not None and bool(entries.time.min() < entries.time.max())
        ids = log.user_ids, log.item_ids
        self._events = Events(entries.user, entries.item, *ids, entries.time, rating=entries.rating)
        # A.1's own filters stand in for the k-core. A log under the target still differs by seed.
        seed = (settings.seed * SAMPLES + number) % 2**32
        self._settings = settings.model_copy(update={"min_core": 1, "seed": seed})
        self._folder = folder

    def complexity(self, p: float, alpha: float) -> dict[str, float]:
        def measure() -> dict:
            return asdict(
                self._structure.dataset(self._settings.seed, p, alpha, self.entries.time)[0]
            )

        return remembered(self._folder, f"{self.number}.p{p!r}.alpha{alpha!r}", measure)

    def best_accuracy(self, split: str) -> dict[str, tuple[str, float]]:
        """For each metric, the model that won it on validation, and that model's test result."""
        settings = with_benchmark(self._settings, protocol=PROTOCOLS[split], recipes=(VANILLA,))
        planned = cache(lambda: make_plan(self._events.compact(), settings))

        def accuracy(model: str) -> dict:
            key = arm_key(model, VANILLA)

            def train() -> dict:
                plan, data, test = planned()
                outcome = first_fit(data, test, settings, plan.arms[key])
                if outcome.test is None or outcome.validation is None:
                    raise RecdqError(
                        f"{model} failed on a sample of {self.dataset}, so no model can be called "
                        f"the best; leave it out of --models and run again ({outcome.arm.error})"
                    )
                parts = outcome.validation, outcome.test
                return {m: [float(column(part, m).mean()) for part in parts] for m in METRICS}

            return remembered(self._folder, f"{self.number}.{split}.{key}", train)

        found = {model: accuracy(model) for model in settings.benchmark.models}
        best = {}
        for metric in METRICS:
            validation = {model: results[metric][0] for model, results in found.items()}
            winner = max(validation, key=validation.__getitem__)
            best[metric] = winner, found[winner][metric][1]
        return best

    @cached_property
    def _structure(self) -> Structure:
        matrix, settings = self.entries.to_matrix(rated=True).csr, self._settings
        return Structure(matrix, settings.structure.rank, settings.device)


def visit_samples(
    logs: Sequence[Settings], target: int, checkpoints: Path, visit: Callable[[Sample], None]
) -> list[str]:
    """One log is in memory at a time. Returns notes on the samples."""
    if len({settings.dataset for settings in logs}) < len(logs):
        raise InputError("Two of the logs have the same name; give each its own in recdq.yaml.")
    notes, seen = [], dict[str, str]()
    with step("Samples", SAMPLES * len(logs)) as advance:
        for settings in logs:
            name, events = settings.dataset, read_events(settings)
            content = fingerprint(events)
            if seen.setdefault(content, name) != name:
                raise InputError(f"{seen[content]} and {name} are the same log; leave one out.")
            folder = folder_for(checkpoints, f"{target} of {content}", settings)
            sizes = []
            try:
                for sample in _samples(events, settings, target, folder):
                    visit(sample)
                    sizes.append(len(sample.entries))
                    advance()
            except TooSmallError as error:
                raise TooSmallError(f"{name} is too small for this study: {error}") from None
            if max(sizes) < 0.9 * target:
                notes.append(f"{name}'s samples have at most {max(sizes):,} of {target:,} entries.")
            if not sample.timed:
                notes.append(f"{name} has no times, so it has no temporal split.")
    return notes


def _samples(events: Events, settings: Settings, target: int, folder: Path) -> Iterator[Sample]:
    entries, ties = merge_repeats(events), Ties.of(events, settings.seed)
    for number in range(SAMPLES):
        drawn = subsample(entries, ties, number, target)
        if not len(drawn):
            raise TooSmallError("Its users share too few items to leave a sample.")
        yield Sample(events, drawn, number, settings, folder)

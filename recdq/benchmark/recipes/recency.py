"""`recency`: vanilla's model, scoring from a history in which older entries weigh less."""

from recdq.benchmark.recipes.base import Recipe, Variant, every_row
from recdq.benchmark.split import TrainingData
from recdq.settings.benchmark import BenchmarkSettings


def _variants(data: TrainingData, settings: BenchmarkSettings, *_: float) -> list[Variant]:
    rows = every_row(data)
    return [
        Variant(rows, half_life=events, choice=f"half-life of {events:g} events")
        for events in sorted(set(settings.half_lives), reverse=True)
    ]


RECIPES = {"recency": Recipe(_variants, needs_times=True, needs_history=True)}

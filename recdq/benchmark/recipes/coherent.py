"""`coherent`: train on the users with the lowest CS alone (the coherence paper, §5.6)."""

from recdq.benchmark.recipes.base import Recipe, Variant
from recdq.benchmark.segments import MOST_COHERENT
from recdq.benchmark.split import TrainingData
from recdq.settings.benchmark import BenchmarkSettings


def _variants(data: TrainingData, settings: BenchmarkSettings, *_: float) -> list[Variant]:
    return [
        Variant(data.segments.most_coherent(beta)[data.train.user], beta, choice=f"β = {beta:g}")
        for beta in sorted(set(settings.betas), reverse=True)
    ]


RECIPES = {"coherent": Recipe(_variants, chooses_rows=True, judged_on=MOST_COHERENT)}

"""The Python functions, a file for each job. `import recdq` loads this package on first use."""

from recdq.api.benchmarking import Benchmark, benchmark
from recdq.api.evaluation import Evaluation, evaluate
from recdq.api.measures import interaction_complexity, structural_complexity, user_coherence
from recdq.api.nights import clean, history, incidents, quarantine, run
from recdq.api.scores import Scores, score

__all__ = [
    "Benchmark",
    "Evaluation",
    "Scores",
    "benchmark",
    "clean",
    "evaluate",
    "history",
    "incidents",
    "interaction_complexity",
    "quarantine",
    "run",
    "score",
    "structural_complexity",
    "user_coherence",
]
